--@include checks.lua
local function update(hash, set, delete)
  in_slices("HSET", hash, set)
  in_slices("HDEL", hash, delete)
end

-- The keys after `last` are the counts and the notes of each LabelChange.
local function write_labels(labels, last)
  for i, label in ipairs(labels) do
    update(KEYS[last + 2 * i - 1], unpack(label.counts))
    update(KEYS[last + 2 * i], unpack(label.notes))
  end
end
