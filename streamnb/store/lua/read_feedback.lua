-- Read feedback, in a reply of bounded size however large the entries are.
--
-- KEYS[1]     feedback
-- ARGV[1..3]  the cursor, the most entries, the longest that a valid field can be
--@include shorten.lua
local entries, cursor, most, bytes = {}, ARGV[1], tonumber(ARGV[2]), 0
local longest = tonumber(ARGV[3])
while #entries < most and bytes < MOST_BYTES do
  -- Each call costs a seek, so it asks for more once the entries have proved small.
  local asked = math.min(bytes < #entries * 4000 and 64 or 4, most - #entries)
  local some = redis.call("XRANGE", KEYS[1], "(" .. cursor, "+", "COUNT", asked)
  for _, entry in ipairs(some) do
    entries[#entries + 1], cursor, bytes = entry, entry[1], bytes + shorten(entry[2], longest)
  end
  if #some < asked then break end
end
return entries
