-- Add entries to a stream, in order. Redis refuses the first XADD or none, so it adds all or nothing.
--
-- KEYS[1]    messages or feedback
-- ARGV[1]    how many entries there are
-- ARGV[2..]  for each field: its name, then its value in each entry, or the byte 255 where it has none
--
-- Returns the entry ids, with blanks between them.
local stream, count, args, call = KEYS[1], tonumber(ARGV[1]), ARGV, redis.call
local absent, last = string.char(255), #args
local entries, fields = {}, {}

for entry = 1, count do
  local size = 0
  for name = 2, last, count + 1 do
    local value = args[name + entry]
    if value ~= absent then
      fields[size + 1], fields[size + 2], size = args[name], value, size + 2
    end
  end
  entries[entry] = call("XADD", stream, "*", unpack(fields, 1, size))
end
return table.concat(entries, " ")
