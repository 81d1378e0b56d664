-- Acknowledge a batch of messages and publish their answers, as one step.
--
-- KEYS[1..9]  model, messages, results, errors, served, ids, cues, edits, older ids
-- ARGV[1]     consumer group
-- ARGV[2]     the claims token from before the batch was read, or ""
-- ARGV[3]     model version
-- ARGV[4]     JSON: entry ids, ascending
-- ARGV[5]     JSON: their labels
-- ARGV[6]     JSON: [confidences, own ids, [[field, values]...], [[entry id, error fields]...]]
-- ARGV[7..8]  if there are cues: JSON of the rules' names, and a CUE of cues.py for each entry
--
-- Returns nothing. Fails with WRONGTYPE before any write.
--@include checks.lua
--@include sortable.lua
local model, messages, results, errors, served, ids, cues, edits, older_ids = unpack(KEYS)
local group, claims, version = ARGV[1], ARGV[2], ARGV[3]
local entries, labels = cjson.decode(ARGV[4]), cjson.decode(ARGV[5])
local confidences, own_ids, optional, rejections = unpack(cjson.decode(ARGV[6]))
local call, null = redis.call, cjson.null

expect("stream", 2, 4)
expect("zset", 5, 5)
expect("hash", 6, 6)
local has_cues = ARGV[8] ~= nil
-- A batch with no cues may still hold the original of an edit that has one.
local has_bot = has_cues or (#own_ids > 0 and call("EXISTS", cues) == 1)
local has_older_ids = has_bot and call("EXISTS", older_ids) == 1
if has_bot then
  expect("zset", 7, 8)
  expect("hash", 9, 9)
end

-- XACK succeeds once per entry, but for many entries it gives only a count. While the token stands,
-- nobody else has been given these, so one XACK will do.
local undisputed = call("HGET", model, "claims") == claims
if undisputed and #entries > 0 then call("XACK", messages, group, unpack(entries)) end

-- Notes what the entries from `first` to `last` were served, given as JSON, and leaves their cues.
local function record(first, last, listed, result)
  local start = sortable(entries[last]) .. "[" .. listed .. ","
  call("ZADD", served, 0, start .. '"' .. result .. '"]')
  if has_cues then
    local size = #ARGV[8] / #entries
    call("ZADD", cues, 0, start .. ARGV[7] .. "]\n" .. string.sub(ARGV[8], (first - 1) * size + 1, last * size))
  end
end

local function content(entry)
  local flat, fields = (call("XRANGE", messages, entry, entry)[1] or { entry, {} })[2], {}
  for at = 1, #flat, 2 do fields[flat[at]] = flat[at + 1] end
  return (fields.values or "") .. " " .. (fields.text or "")
end

-- All versions of a message but the first are edits. "=" marks one that repeats the first, or the one before it.
local function mark_edit(entry, before, first)
  local position, text = sortable(entry), content(entry)
  call("ZREM", edits, position, position .. "=")
  call("ZADD", edits, 0, position .. ((text == content(before) or text == content(first)) and "=" or ""))
end

-- Versions can be answered in any order, so this entry may also come before one that is answered.
local function mark_edits(entry, others)
  local first, before, after = entry, nil, nil
  for other in string.gmatch(others, "%S+") do
    if is_before(entry, other) then
      if not after or is_before(other, after) then after = other end
    else
      if not before or is_before(before, other) then before = other end
      if is_before(other, first) then first = other end
    end
  end
  if before then mark_edit(entry, before, first) end
  if after then mark_edit(after, entry, first) end
end

local function index(id, entry)
  local others = ""
  if call("HSETNX", ids, id, entry) == 0 then
    others = call("HGET", ids, id)
    -- An edited message lists its entries, about the last twenty.
    call("HSET", ids, id, string.match(string.sub(" " .. others, -320), " (.*)") .. " " .. entry)
  end
  if has_older_ids then others = others .. " " .. (call("HGET", older_ids, id) or "") end
  if has_bot and #others > 1 then mark_edits(entry, others) end
end

local extra = {}
for i = 1, #entries do
  local entry = entries[i]
  if undisputed or call("XACK", messages, group, entry) == 1 then
    local id, size = own_ids[i] or null, 0
    if id == null then
      id = entry
    else
      size, extra[1], extra[2] = 2, "entry", entry
      index(id, entry)
    end
    for column = 1, #optional do
      local value = optional[column][2][i]
      if value ~= null then
        size, extra[size + 1], extra[size + 2] = size + 2, optional[column][1], value
      end
    end
    local result = call("XADD", results, "*", "id", id, "label", labels[i], "confidence", confidences[i],
      "version", version, unpack(extra, 1, size))
    if not undisputed then
      record(i, i, cjson.encode({ entry }) .. "," .. cjson.encode({ labels[i] }), result)
    elseif i == 1 then
      record(1, #entries, ARGV[4] .. "," .. ARGV[5], result)
    end
  end
end

for _, rejected in ipairs(rejections) do
  if call("XACK", messages, group, rejected[1]) == 1 then call("XADD", errors, "*", unpack(rejected[2])) end
end
