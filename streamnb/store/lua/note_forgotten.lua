-- Note the ids that `forget` sets to work on.
--
-- KEYS[1..2]  forgetting, forgotten
-- ARGV[1]     the caller's time
-- ARGV[2..]   id, digest, id, digest, ...
--@include clock.lua
local now = whole(now_or(ARGV[1]))
for i = 2, #ARGV, 2 do
  redis.call("SADD", KEYS[1], ARGV[i])
  redis.call("HSET", KEYS[2], ARGV[i + 1], now)
end
