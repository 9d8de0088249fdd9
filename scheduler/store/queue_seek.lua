#!lua flags=no-writes
-- The members of a sorted set that follow a place, which need not be in the set.
--
-- KEYS:  the set
-- ARGV:  the place's score, its member, how many
-- Reply: member, score, member, score, ...
local set, score, member, count = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3])

-- Lua's own < follows the server's locale, and sorted sets compare bytes.
local function follows(a, b)
  for i = 1, math.min(#a, #b) do
    local x, y = string.byte(a, i), string.byte(b, i)
    if x ~= y then return x > y end
  end
  return #a > #b
end

local low = redis.call('ZCOUNT', set, '-inf', '(' .. score)
local high = redis.call('ZCOUNT', set, '-inf', score)
while low < high do
  local middle = math.floor((low + high) / 2)
  if follows(redis.call('ZRANGE', set, middle, middle)[1], member) then
    high = middle
  else
    low = middle + 1
  end
end
return redis.call('ZRANGE', set, low, low + count - 1, 'WITHSCORES')
