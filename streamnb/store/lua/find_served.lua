-- Look up every version of some messages, with the records that say what they were served.
--
-- KEYS[1..4]  ids, older ids, served, messages
-- ARGV[1]     JSON: at most a few thousand message ids
--
-- Returns {number of an id, entry, number of a record, ...}, {record...}. A version is answered if its
-- record lists it.
--@include sortable.lua
local ids, older_ids, served, messages = unpack(KEYS)
local wanted, call = cjson.decode(ARGV[1]), redis.call

local found, size, records, numbers = {}, 0, {}, {}
local from, to, number = "", "", nil

-- Records cover separate ranges and are named by their last entry, so only the next one can match.
local function find_record(position)
  if position < from or position > to then
    local record = call("ZRANGEBYLEX", served, "[" .. position, "+", "LIMIT", 0, 1)[1]
    if not record then return nil end
    if not numbers[record] then
      records[#records + 1] = record
      numbers[record] = #records
    end
    from, to, number = position, string.sub(record, 1, 40), numbers[record]
  end
  return number
end

local function look_up(place, entry)
  local position = sortable(entry)
  local record = position and find_record(position)
  -- pcall, because a user's id can look like an entry id and yet be out of range.
  local message = record and redis.pcall("XRANGE", messages, entry, entry)[1]
  if message then size, found[size + 1], found[size + 2], found[size + 3] = size + 3, place, message, record end
end

for place, id in ipairs(wanted) do look_up(place, id) end
for _, index in ipairs({ older_ids, ids }) do
  for place, entries in ipairs(call("HMGET", index, unpack(wanted))) do
    if entries then
      for entry in string.gmatch(entries, "%S+") do look_up(place, entry) end
    end
  end
end
return { found, records }
