-- Store what a learner worked out, as one step, unless the model has changed since it looked.
--
-- KEYS[1]     log
-- KEYS[2..]   the hashes (first the model, its labels and its ledger), sorted sets and streams of ARGV[2], then the
--             stream for receipts, and then the counts and the notes of each label in the change
-- ARGV[1]     JSON: the Change of records.py, which is also the log's entry
-- ARGV[2]     JSON: [[[set, delete] per hash], [[add, remove] per sorted set], [entries per stream],
--             [version, then the columns of Receipts in commit.py]]
-- ARGV[3..4]  the log's new position, and the oldest position to keep
--
-- Returns how many examples there now are, "stale" if the head has moved, or "damaged" if part of the model
-- is gone. Fails with WRONGTYPE or NOPERM before any write.
--@include hashes.lua
local change = cjson.decode(ARGV[1])
local hashes, sorted_sets, streams, receipts = unpack(cjson.decode(ARGV[2]))
local last_hash = 1 + #hashes
local last_sorted_set = last_hash + #sorted_sets
local last_stream = last_sorted_set + #streams + 1

if redis.call("HGET", KEYS[2], "head") ~= change.before then return "stale" end
expect("hash", 2, last_hash)
expect("zset", last_hash + 1, last_sorted_set)
expect("stream", last_sorted_set + 1, last_stream)
expect("hash", last_stream + 1, #KEYS)

local function sizes() return redis.call("HLEN", KEYS[3]), redis.call("HLEN", KEYS[4]) end
local labels, examples = sizes()
local expected = redis.call("HMGET", KEYS[2], "labels", "examples")
if labels ~= tonumber(expected[1] or 0) or examples ~= tonumber(expected[2] or 0) then return "damaged" end

-- The metrics of a thousand labels are more values than unpack takes, and XADD cannot be sliced.
local function spread(values, i)
  if #values - i < 7900 then return unpack(values, i) end
  return values[i], values[i + 1], values[i + 2], values[i + 3], spread(values, i + 4)
end

-- First, because it is the one write that can still be refused: by its id, or for lack of memory.
local function log(call) return call("XADD", KEYS[1], "MINID", ARGV[4], ARGV[3] .. "-0", "change", ARGV[1]) end
local logged = log(redis.pcall)
if type(logged) == "table" then
  -- A stray entry lies ahead. Without the log, workers only have to load the model afresh.
  if string.find(logged.err, "equal or smaller") then redis.call("UNLINK", KEYS[1]) end
  log(redis.call)
end
write_labels(change.labels, last_stream)
for i, writes in ipairs(hashes) do update(KEYS[1 + i], unpack(writes)) end
labels, examples = sizes()
redis.call("HSET", KEYS[2], "labels", labels, "examples", examples)
for i, writes in ipairs(sorted_sets) do
  in_slices("ZREM", KEYS[last_hash + i], writes[2])
  in_slices("ZADD", KEYS[last_hash + i], writes[1])
end
for i, entries in ipairs(streams) do
  for _, fields in ipairs(entries) do redis.call("XADD", KEYS[last_sorted_set + i], "*", spread(fields, 1)) end
end
local call, stream, version, entries, ids, outcomes, learned, now = redis.call, KEYS[last_stream], unpack(receipts)
for i, entry in ipairs(entries) do
  call("XADD", stream, "*", "entry", entry, "id", ids[i], "outcome", outcomes[i], "label", learned[i], "version", version,
    "now", now[i])
end
return examples
