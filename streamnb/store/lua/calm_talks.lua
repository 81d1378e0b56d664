-- Clear the mood of some conversations and keep the rest of their records, under a new head for the bot.
--
-- KEYS[1..3]  model, talks, older talks
-- ARGV[1]     the new head
-- ARGV[2..3]  the bytes of a record that come before its mood, and those that end with it
-- ARGV[4..]   the keys of the conversations
local before, through = tonumber(ARGV[2]), tonumber(ARGV[3])
for talks = 2, 3 do
  for i = 4, #ARGV do
    local record = redis.call("HGET", KEYS[talks], ARGV[i])
    if record and #record > before then
      local calm = string.sub(record, 1, before) .. string.rep("\0", through - before) .. string.sub(record, through + 1)
      redis.call("HSET", KEYS[talks], ARGV[i], calm)
    end
  end
end
redis.call("HSET", KEYS[1], "bot_head", ARGV[1])
