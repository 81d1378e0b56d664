-- Remove a consumer, unless that would discard messages that it holds.
--
-- KEYS[1]     messages
-- ARGV[1..2]  consumer group, consumer
if #redis.call("XPENDING", KEYS[1], ARGV[1], "-", "+", 1, ARGV[2]) == 0 then
  redis.call("XGROUP", "DELCONSUMER", KEYS[1], ARGV[1], ARGV[2])
end
