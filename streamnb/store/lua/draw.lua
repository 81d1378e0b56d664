-- Take the first message of a review queue.
--
-- KEYS[1]     queue
-- KEYS[2]     for the audit queue: the ids drawn, whose labels may count as audit labels
-- ARGV[1..2]  the time, and the most drawn ids to keep
--
-- Returns {id, priority}, or {} if the queue is empty.
local drawn = redis.call("ZPOPMAX", KEYS[1])
if drawn[1] and KEYS[2] then
  redis.call("ZADD", KEYS[2], ARGV[1], drawn[1])
  redis.call("ZREMRANGEBYRANK", KEYS[2], 0, string.format("%d", -1 - ARGV[2]))
end
return drawn
