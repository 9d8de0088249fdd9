-- Takes or prolongs a duty that one process at a time does for the shard.
--
-- ARGV[2]  the duty (see shard.h)
-- ARGV[3]  the caller's token
-- ARGV[4]  the lease in ms

local duty = ARGV[2] == 'restore' and 'recovery' or ARGV[2]
-- A recovery's token holds only on the server that it began on.
local token = duty == 'recovery' and ARGV[3] .. ARGV[1] or ARGV[3]
local state = call('HMGET', meta, 'replication_id', duty .. '_token', duty .. '_until_ms')

if duty ~= 'recovery' and state[1] ~= ARGV[1] then
  return rebuilding()
end
-- Another process has just recovered this shard. A second recovery would treat every run that came
-- due during the first as possibly sent. Only a restore, which an operator asks for, may close it.
if ARGV[2] == 'recovery' and state[1] == ARGV[1] then
  return redis.error_reply('CONFLICT another process has finished the recovery')
end
-- A lease that ends later than a new one would was taken before the clock was set back.
local left = (state[3] or 0) - now
if state[2] and state[2] ~= token and left > 0 and left <= tonumber(ARGV[4]) then
  return redis.error_reply('CONFLICT another process has the ' .. duty)
end

call('HSET', meta, duty .. '_token', token, duty .. '_until_ms', text(now + ARGV[4]))
if duty == 'recovery' then
  call('HDEL', meta, 'replication_id', 'relay_token')
  note_closed()
end
return state[2] == token and 1 or 0
