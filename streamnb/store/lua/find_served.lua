-- Look up every version of some messages, with the records that say what they were served.
--
-- KEYS[1..4]  ids, older ids, served, messages
-- ARGV[1]     JSON: at most a few thousand message ids
-- ARGV[2..3]  the bytes after which it stops, and the longest that a valid field can be
--
-- Returns {number of an id, entry, number of a record, ...}, {record...}, how many ids it got through, and
-- the size of their messages. A version is answered if its record lists it.
--@include shorten.lua
--@include sortable.lua
local ids, older_ids, served, messages = unpack(KEYS)
local wanted, most, longest, call = cjson.decode(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), redis.call

local bytes, record_bytes = 0, 0
local found, size, records, numbers = {}, 0, {}, {}
local from, to, number = "", "", nil

-- Records cover separate ranges and are named by their last entry, so only the next one can match.
local function find_record(position)
  if position < from or position > to then
    local record = call("ZRANGEBYLEX", served, "[" .. position, "+", "LIMIT", 0, 1)[1]
    if not record then return nil end
    if not numbers[record] then
      records[#records + 1], record_bytes = record, record_bytes + #record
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
  if message then
    size, found[size + 1], found[size + 2], found[size + 3] = size + 3, place, message, record
    bytes = bytes + shorten(message[2], longest)
  end
end

local function look_up_each(place, entries)
  for entry in string.gmatch(entries, "%S+") do look_up(place, entry) end
end

local older, newer = call("HMGET", older_ids, unpack(wanted)), call("HMGET", ids, unpack(wanted))
for place, id in ipairs(wanted) do
  look_up(place, id)
  if older[place] then look_up_each(place, older[place]) end
  if newer[place] then look_up_each(place, newer[place]) end
  if bytes + record_bytes >= most then return { found, records, place, bytes } end
end
return { found, records, #wanted, bytes }
