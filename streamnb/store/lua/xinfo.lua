-- Turns a reply of names and values into a table.
local function by_name(flat)
  local fields = {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields
end

-- Returns what XINFO says of a consumer group, or nil if there is none.
local function find_group(stream, name)
  if redis.call("EXISTS", stream) == 0 then return nil end
  for _, flat in ipairs(redis.call("XINFO", "GROUPS", stream)) do
    local group = by_name(flat)
    if group.name == name then return group end
  end
end
