-- Note one person's reaction to a message, or command on it, and add feedback if their verdict changes.
-- Their verdict is their latest command or standing reaction, in whatever order the events arrive.
--
-- KEYS[1..2]  feedback, the note of what this person has said of this message
-- ARGV[1..3]  the event's order, its emoji or "" for a command, and its label or "" if it takes one back
-- ARGV[4]     the seconds to keep the note for
-- ARGV[5..]   the feedback's other fields
local stream, note = unpack(KEYS)
local order, means, label, seconds = unpack(ARGV, 1, 4)
local said = cjson.decode(redis.call("GET", note) or "{}")
if said[means] and tonumber(order) <= tonumber(said[means].order) then return end

local function verdict()
  local latest
  for emoji, one in pairs(said) do
    if (one.label ~= "" or emoji == "") and not (latest and tonumber(one.order) <= tonumber(latest.order)) then latest = one end
  end
  return latest
end

local before = verdict()
said[means] = { order = order, label = label }
local after = verdict()
-- The XADD goes first: if Redis refuses it, the retry must not look like a repeat.
if not after or after.label == "" then
  -- `undo` takes back this person's label alone, so a colleague's stands.
  if not after or after ~= before then redis.call("XADD", stream, "*", "undo", 0, unpack(ARGV, 5)) end
elseif after ~= before then
  redis.call("XADD", stream, "*", "label", after.label, unpack(ARGV, 5))
end
redis.call("SET", note, cjson.encode(said), "EX", seconds)
