-- Look up messages by id, with the records that say what they were served.
--
-- KEYS[1..3]  ids, served, messages
-- ARGV[1..]   message ids
--
-- Returns {{id, entry id, fields}...}, {record...}. A message is answered if a record lists it.
--@include sortable.lua
local ids, served, messages = unpack(KEYS)

local found, records, listed = {}, {}, {}
for _, id in ipairs(ARGV) do
  local entry = redis.call("HGET", ids, id) or id
  local position = sortable(entry)
  -- Records cover separate ranges and are named by their last entry, so only the next one can match.
  local record = position and redis.call("ZRANGEBYLEX", served, "[" .. position, "+", "LIMIT", 0, 1)[1]
  -- pcall, because a user's id can look like an entry id and yet be out of range.
  local message = record and redis.pcall("XRANGE", messages, entry, entry)[1]
  if message then
    found[#found + 1] = { id, message[1], message[2] }
    if not listed[record] then
      listed[record] = true
      records[#records + 1] = string.sub(record, #position + 1)
    end
  end
end
return { found, records }
