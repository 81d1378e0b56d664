-- Add a platform's message to the stream, unless it is a retry, is overtaken, or changes nothing.
--
-- KEYS[1..2]  messages, the note of the last event on the same message
-- ARGV[1..2]  the event's order, and a digest of its text
-- ARGV[3]     the seconds to keep the note for
-- ARGV[4..]   the entry's fields
--
-- Returns the entry id, or nil.
local stream, note = unpack(KEYS)
local order, content, seconds = unpack(ARGV, 1, 3)

local last_order, last_content = string.match(redis.call("GET", note) or "", "^(%S+) (%S+)$")
if last_order and tonumber(order) <= tonumber(last_order) then return false end
-- The XADD goes first: if Redis refuses it, the retry must not look like a repeat.
local entry = content ~= last_content and redis.call("XADD", stream, "*", unpack(ARGV, 4))
redis.call("SET", note, order .. " " .. content, "EX", seconds)
return entry
