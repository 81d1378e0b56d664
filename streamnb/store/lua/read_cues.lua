-- Take the bot's lease, and read the cues that no unanswered message comes before.
--
-- KEYS[1..5]  model, messages, cues, edits, the bot's lease
-- ARGV[1..2]  consumer group, the caller's time
-- ARGV[3..4]  the caller's token, and the position to read after or ""
--
-- Returns {} if there are none or the lease is taken, or else the time, the model's head, the bot's
-- head, the records of cues, and the edits among them.
--@include sortable.lua
--@include clock.lua
local model, messages, cues, edits, lease = unpack(KEYS)
local MOST_BYTES, MOST_RECORDS = 1500000, 1000

local oldest = redis.call("XPENDING", messages, ARGV[1])[2]
local limit, records, bytes = oldest and "(" .. sortable(oldest) or "+", {}, 0
local start = ARGV[4] == "" and "-" or "(" .. ARGV[4] .. "~"
if redis.call("ZLEXCOUNT", cues, start, limit) == 0 or (redis.call("GET", lease) or ARGV[3]) ~= ARGV[3] then return {} end
redis.call("DEL", lease) -- A full Redis lets a script run on if its first write takes no memory.
redis.call("SET", lease, ARGV[3], "PX", 1000)
while bytes < MOST_BYTES and #records < MOST_RECORDS do
  local some = redis.call("ZRANGEBYLEX", cues, start, limit, "LIMIT", #records, 8)
  for _, record in ipairs(some) do records[#records + 1], bytes = record, bytes + #record end
  if #some < 8 then break end
end
local edited = redis.call("ZRANGEBYLEX", edits, "-", "(" .. string.sub(records[#records], 1, 40) .. "~")
local heads = redis.call("HMGET", model, "head", "bot_head")
return { whole(now_or(ARGV[2])), heads[1] or "", heads[2] or "", records, edited }
