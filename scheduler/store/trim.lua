-- Ends a relay's duty, and drops the entries that Kafka has.
--
-- ARGV[2]  the relay's token
-- ARGV[3]  the time part of the last entry's id, or '' to drop nothing
-- ARGV[4]  its sequence part, plus one
-- ARGV[5]  the offset on the state topic after this round
--
-- Replies 1 if that offset has gone back, which means a new topic; else 0.

local state = call('HMGET', meta, 'replication_id', 'relay_token', 'state_offset')
if state[1] ~= ARGV[1] or state[2] ~= ARGV[2] then
  return redis.error_reply('CONFLICT the relay has lost its duty')
end
call('HDEL', meta, 'relay_token')
if ARGV[3] == '' then
  return 0
end

local outbox = base .. 'outbox'
call('XTRIM', outbox, 'MINID', ARGV[3] .. '-' .. ARGV[4])
call('HSET', meta, 'state_offset', ARGV[5], 'relayed_ms', text(now))
local oldest = call('XRANGE', outbox, '-', '+', 'COUNT', '1')[1]
if oldest then
  call('HSET', meta, 'outbox_since_ms', string.match(oldest[1], '%d+'))
else
  call('HDEL', meta, 'outbox_since_ms')
end
return tonumber(ARGV[5]) <= tonumber(state[3] or 0) and 1 or 0
