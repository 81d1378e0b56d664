-- Store what the bot made of some cues, as one step, unless another worker has.
--
-- KEYS[1..9]  model, the bot's lease, talks, cues, edits, replies, alerts, and two outboxes
-- ARGV[1..2]  the bot's head as it was read, and a new one
-- ARGV[3]     the position of the last record that was taken
-- ARGV[4]     1 to give up the lease
-- ARGV[5..6]  the time after which it is out of date, and the caller's time
-- ARGV[7]     JSON: [replies and alerts as Entries of cues.py, [time, job, ...], [time, job, ...]]
-- ARGV[8..]   the key and the record of each conversation
--
-- Returns 1, or 0 if the head has moved or it is out of date. Fails with WRONGTYPE or NOPERM before any write.
--@include checks.lua
--@include clock.lua
local model, lease, talks, cues, edits = unpack(KEYS)
local call = redis.call
if call("EXISTS", model) == 0 or (call("HGET", model, "bot_head") or "") ~= ARGV[1] then return 0 end
if now_or(ARGV[6]) > tonumber(ARGV[5]) then return 0 end
expect("hash", 3, 3)
expect("zset", 4, 5)
expect("stream", 6, 7)
expect("zset", 8, 9)
local writes = cjson.decode(ARGV[7])

local function publish(stream, forms, fillings)
  local blanks_of, at = {}, 1
  for number, form in ipairs(forms) do
    blanks_of[number] = {}
    for place, value in ipairs(form) do
      if value == cjson.null then table.insert(blanks_of[number], place) end
    end
  end
  while fillings[at] do
    local form, blanks = forms[fillings[at]], blanks_of[fillings[at]]
    for i = 1, #blanks do form[blanks[i]] = fillings[at + i] end
    call("XADD", stream, "*", unpack(form))
    at = at + 1 + #blanks
  end
end

-- First, so that a full Redis lets the script run on. "~" sorts after the JSON that follows a record's position.
for _, taken in ipairs({ cues, edits }) do call("ZREMRANGEBYLEX", taken, "-", "(" .. ARGV[3] .. "~") end
call("HSET", model, "bot_head", ARGV[2])
if ARGV[4] == "1" then call("DEL", lease) end
in_slices("HSET", talks, ARGV, 8)
for i = 1, 2 do publish(KEYS[5 + i], unpack(writes[i])) end
for i = 3, 4 do in_slices("ZADD", KEYS[5 + i], writes[i]) end
return 1
