--@include checks.lua
local function update(hash, set, delete)
  in_slices("HSET", hash, set)
  in_slices("HDEL", hash, delete)
end

-- Takes names and counts in turn. A count of zero deletes its field.
local function write_counts(hash, counts)
  local kept, zeroed = 0, {}
  for at = 1, #counts, 2 do
    if counts[at + 1] == "0" then
      zeroed[#zeroed + 1] = counts[at]
    else
      kept, counts[kept + 1], counts[kept + 2] = kept + 2, counts[at], counts[at + 1]
    end
  end
  for at = #counts, kept + 1, -1 do counts[at] = nil end
  update(hash, counts, zeroed)
end

-- The keys after `last` are the counts and the notes of each LabelChange.
local function write_labels(labels, last)
  for i, label in ipairs(labels) do
    write_counts(KEYS[last + 2 * i - 1], label.counts)
    write_counts(KEYS[last + 2 * i], label.notes)
  end
end
