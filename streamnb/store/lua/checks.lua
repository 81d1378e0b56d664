-- Redis does not roll back a failed script, so scripts check their keys and rights before the first write.
local WRITES = {
  stream = { { "XADD", "*", "name", "value" } },
  hash = { { "HSET", "name", "value" }, { "HDEL", "name" } },
  zset = { { "ZADD", "0", "name" }, { "ZREM", "name" } },
}

local function expect(kind, first, last)
  for _, write in ipairs(redis.acl_check_cmd and first <= last and WRITES[kind] or {}) do
    if not redis.acl_check_cmd(write[1], KEYS[first], unpack(write, 2)) then
      error({ err = "NOPERM this user has no permissions to run the '" .. write[1] .. "' command" })
    end
  end
  for i = first, last do
    local found = redis.call("TYPE", KEYS[i]).ok
    if found ~= kind and found ~= "none" then
      error({ err = "WRONGTYPE " .. KEYS[i] .. " is a " .. found .. ", not a " .. kind })
    end
  end
end

-- unpack takes fewer than 8,000 values. The slice is even, to keep names with their values.
local function in_slices(command, key, values, start)
  for first = start or 1, #values, 4000 do
    redis.call(command, key, unpack(values, first, math.min(first + 3999, #values)))
  end
end
