-- Write part of a model that is being rebuilt.
--
-- KEYS[1..2]  its labels and its ledger
-- KEYS[3..]   the counts and the notes of each label in ARGV[1]
-- ARGV[1]     JSON: [LabelChanges, [set, delete] for the labels, [set, delete] for the ledger]
-- ARGV[2]     seconds until the keys expire
--@include hashes.lua
local labels, label_writes, ledger_writes = unpack(cjson.decode(ARGV[1]))
update(KEYS[1], unpack(label_writes))
update(KEYS[2], unpack(ledger_writes))
write_labels(labels, 2)
for _, key in ipairs(KEYS) do redis.call("EXPIRE", key, ARGV[2]) end
