-- Pads an entry id to 40 digits, so that ids sort as text.
local function sortable(entry)
  local milliseconds, sequence = string.match(entry, "^(%d+)%-(%d+)$")
  if not milliseconds then return nil end
  return string.rep("0", 20 - #milliseconds) .. milliseconds .. string.rep("0", 20 - #sequence) .. sequence
end
