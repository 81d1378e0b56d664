-- Replace a member of a set that is sorted by text, unless it has been taken meanwhile.
--
-- KEYS[1]     the sorted set
-- ARGV[1..2]  the old member, and the new
if redis.call("ZREM", KEYS[1], ARGV[1]) == 1 then redis.call("ZADD", KEYS[1], 0, ARGV[2]) end
