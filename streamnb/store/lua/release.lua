-- Give up a lease, unless it has expired and passed to someone else.
--
-- KEYS[1]  lease
-- ARGV[1]  the holder's token
if redis.call("GET", KEYS[1]) == ARGV[1] then redis.call("DEL", KEYS[1]) end
