-- Store what a learner worked out, as one step, unless the model has changed since it looked.
--
-- KEYS[1..4]  model, labels, ledger, parked
-- KEYS[5]     metrics window
-- KEYS[6..9]  log, receipts, errors, metrics
-- KEYS[10..]  the counts of each label in the change
-- ARGV[1]     JSON: the Change of records.py, which is also the log's entry
-- ARGV[2]     JSON: the other writes, as Ledger.commit lists them
-- ARGV[3..4]  the log's new position, and the oldest position to keep
--
-- Returns 1, or 0 if the head has moved. Fails with WRONGTYPE before any write.
--@include checks.lua
local model, labels, ledger, parked, window, log, receipts, errors, metrics = unpack(KEYS, 1, 9)
local change, writes = cjson.decode(ARGV[1]), cjson.decode(ARGV[2])

if redis.call("HGET", model, "head") ~= change.before then return 0 end
expect("hash", 2, 4)
expect("zset", 5, 5)
expect("stream", 6, 9)
expect("hash", 10, #KEYS)

local function update(hash, set, delete)
  in_slices("HSET", hash, set)
  in_slices("HDEL", hash, delete)
end

-- The metrics of a thousand labels are more values than unpack takes, and XADD cannot be sliced.
local function spread(values, first)
  if #values - first < 7900 then return unpack(values, first) end
  return values[first], spread(values, first + 1)
end

local function publish(stream, entries)
  for _, fields in ipairs(entries) do redis.call("XADD", stream, "*", spread(fields, 1)) end
end

-- First, because it is the one write that can still be refused: by its id, or for lack of memory.
redis.call("XADD", log, "MINID", ARGV[4], ARGV[3] .. "-0", "change", ARGV[1])
for i, label in ipairs(change.labels) do
  local counts, kept, zeroed = label.counts, 0, {}
  for at = 1, #counts, 2 do
    if counts[at + 1] == "0" then
      zeroed[#zeroed + 1] = counts[at]
    else
      kept, counts[kept + 1], counts[kept + 2] = kept + 2, counts[at], counts[at + 1]
    end
  end
  for at = #counts, kept + 1, -1 do counts[at] = nil end
  update(KEYS[9 + i], counts, zeroed)
end
update(model, unpack(writes.model))
update(labels, unpack(writes.labels))
update(ledger, unpack(writes.ledger))
update(parked, unpack(writes.parked))
in_slices("ZREM", window, writes.left)
in_slices("ZADD", window, writes.joined)
publish(metrics, writes.metrics)
publish(errors, writes.errors)
publish(receipts, writes.receipts)
return 1
