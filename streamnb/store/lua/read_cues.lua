-- Take the bot's lease, and read the cues that no unanswered message comes before.
--
-- KEYS[1..5]  model, messages, cues, edits, the bot's lease
-- ARGV[1..2]  consumer group, the caller's time
--
-- Returns {} if there are none or the lease is taken, or else the time, the model's head, the bot's
-- head, the records of cues, and the edits among them.
--@include sortable.lua
--@include clock.lua
local model, messages, cues, edits, lease = unpack(KEYS)
local MOST_BYTES, MOST_RECORDS = 1000000, 1000

local oldest = redis.call("XPENDING", messages, ARGV[1])[2]
local limit, records, bytes = oldest and "(" .. sortable(oldest) or "+", {}, 0
if redis.call("ZLEXCOUNT", cues, "-", limit) == 0 or not redis.call("SET", lease, 1, "NX", "PX", 1000) then return {} end
while bytes < MOST_BYTES and #records < MOST_RECORDS do
  local some = redis.call("ZRANGEBYLEX", cues, "-", limit, "LIMIT", #records, 8)
  for _, record in ipairs(some) do records[#records + 1], bytes = record, bytes + #record end
  if #some < 8 then break end
end
local edited = redis.call("ZRANGEBYLEX", edits, "-", "(" .. string.sub(records[#records], 1, 40) .. "~")
local heads = redis.call("HMGET", model, "head", "bot_head")
return { whole(now_or(ARGV[2])), heads[1] or "", heads[2] or "", records, edited }
