-- Delete messages or feedback, and answer each that has no answer yet with an error.
--
-- KEYS[1..3]  model, messages or feedback, errors
-- ARGV[1]     the consumer group for messages, or "" for feedback
-- ARGV[2]     a fresh token
-- ARGV[3]     JSON: [[entry id, error fields]...]
--
-- Returns how many it answered. The model's field deleted:STREAM becomes the highest deleted entry, and
-- the highest that anything else has deleted, which tells `errors replay` whether a history is whole.
--@include checks.lua
--@include xinfo.lua
--@include sortable.lua
local model, stream, errors = unpack(KEYS)
local group, answered = ARGV[1], 0
expect("stream", 2, 3)
local taken = group == "" and redis.call("HGET", model, "cursor") or find_group(stream, group)["last-delivered-id"]

local function last_deleted() return by_name(redis.call("XINFO", "STREAM", stream))["max-deleted-entry-id"] end
local note = "deleted:" .. string.match(stream, "%a+$")
local after_erasing, by_others = string.match(redis.call("HGET", model, note) or "", "^(%S+) (%S+)$")
if after_erasing ~= last_deleted() then by_others = last_deleted() end

for _, erased in ipairs(cjson.decode(ARGV[3])) do
  local entry = erased[1]
  if redis.call("XDEL", stream, entry) == 1
    and (is_before(taken, entry) or (group ~= "" and redis.call("XACK", stream, group, entry) == 1)) then
    redis.call("XADD", errors, "*", unpack(erased[2]))
    answered = answered + 1
  end
end
redis.call("HSET", model, note, last_deleted() .. " " .. by_others)
-- A worker may have them in hand. With a new token, it cannot answer them again.
if answered > 0 then redis.call("HSET", model, group == "" and "head" or "claims", ARGV[2]) end
return answered
