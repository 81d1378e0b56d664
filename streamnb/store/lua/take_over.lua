-- Claim pending messages, and remove consumers that have long held none.
--
-- KEYS[1..2]  model, messages
-- ARGV[1..2]  consumer group, consumer
-- ARGV[3]     milliseconds for which a message must have been left
-- ARGV[4]     1 to take this consumer's own messages instead, however recent
-- ARGV[5]     the most to take
-- ARGV[6]     a fresh claims token
-- ARGV[7]     milliseconds after which an idle consumer is removed
--
-- Returns the entries. One that was deleted stays pending, and comes back with no fields.
--@include xinfo.lua
local model, messages = unpack(KEYS)
local group, consumer, idle, own, count, token, grace = unpack(ARGV)

local pending
if own == "1" then
  pending = redis.call("XPENDING", messages, group, "-", "+", count, consumer)
else
  pending = redis.call("XPENDING", messages, group, "IDLE", idle, "-", "+", count)
end

local entries = {}
if #pending > 0 then redis.call("HSET", model, "claims", token) end
for i, held in ipairs(pending) do
  local entry = held[1]
  -- XCLAIM would drop a deleted entry without a trace.
  entries[i] = redis.call("XRANGE", messages, entry, entry)[1]
  if entries[i] then
    redis.call("XCLAIM", messages, group, consumer, 0, entry)
  else
    entries[i] = { entry, {} }
  end
end

for _, flat in ipairs(redis.call("XINFO", "CONSUMERS", messages, group)) do
  local other = by_name(flat)
  if other.name ~= consumer and other.pending == 0 and other.idle > tonumber(grace) then
    redis.call("XGROUP", "DELCONSUMER", messages, group, other.name)
  end
end
return entries
