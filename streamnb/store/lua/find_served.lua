-- Look up every version of some messages, with the records that say what they were served.
--
-- KEYS[1..4]  ids, older ids, served, messages
-- ARGV[1..]   message ids
--
-- Returns {{id, entry id, fields, number of a record}...}, {record...}. A version is answered if that lists it.
--@include sortable.lua
local ids, older_ids, served, messages = unpack(KEYS)

local found, records, numbers = {}, {}, {}

local function look_up(id, entry)
  local position = sortable(entry)
  -- Records cover separate ranges and are named by their last entry, so only the next one can match.
  local record = position and redis.call("ZRANGEBYLEX", served, "[" .. position, "+", "LIMIT", 0, 1)[1]
  -- pcall, because a user's id can look like an entry id and yet be out of range.
  local message = record and redis.pcall("XRANGE", messages, entry, entry)[1]
  if not message then return end
  if not numbers[record] then
    records[#records + 1] = record
    numbers[record] = #records
  end
  found[#found + 1] = { id, message[1], message[2], numbers[record] }
end

for _, id in ipairs(ARGV) do
  look_up(id, id)
  for _, index in ipairs({ older_ids, ids }) do
    for entry in string.gmatch(redis.call("HGET", index, id) or "", "%S+") do look_up(id, entry) end
  end
end
return { found, records }
