-- Queue a failed delivery again, once.
--
-- KEYS[1..4]  errors, replayed, forgetting, the outbox
-- ARGV[1..3]  its error's position, its message's id, and the job, or "" to change nothing
--
-- Returns "", or the reason for not doing so.
--@include checks.lua
local errors, replayed, forgetting, outbox = unpack(KEYS)
local position, id, job = unpack(ARGV)
if redis.call("SISMEMBER", forgetting, id) == 1 then return "forgotten" end
if #redis.call("XRANGE", errors, position, position) == 0 then return "trimmed" end
if redis.call("ZSCORE", replayed, position) then return "already_replayed" end
if job == "" then return "" end

local function time_of(entry) return string.match(entry, "^%d+") end
expect("zset", 4, 4)
redis.call("ZADD", outbox, "NX", time_of(position), job)
redis.call("ZADD", replayed, time_of(position), position)
local oldest = redis.call("XRANGE", errors, "-", "+", "COUNT", 1)[1][1]
redis.call("ZREMRANGEBYSCORE", replayed, "-inf", "(" .. time_of(oldest))
return ""
