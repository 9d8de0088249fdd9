-- Checks that nothing has changed, and only then writes.
--
-- ARGV[2]    the token of the recovery that commits, or ''
-- ARGV[3]    '1' to wait while the outbox is behind
-- ARGV[4...] commands, each as: the number of its arguments, verb, key, arguments.
--            The checks come first: HMGET and ZMSCORE, each followed by the expected replies.
--            Of a record that is its first nine bytes, the revision; '' stands for none.
--
-- Replies 1, or 0 if it has to wait.

local state = call('HMGET', meta, 'replication_id', 'recovery_token', 'outbox_since_ms')
if ARGV[2] == '' and state[1] ~= ARGV[1] or ARGV[2] ~= '' and state[2] ~= ARGV[2] .. ARGV[1] then
  return rebuilding()
end
if ARGV[3] == '1' and is_behind(state[3]) then
  return 0
end

local ARGV, sub = ARGV, string.sub
local at, last = 4, #ARGV
local outbox_id
while at <= last do
  local count, verb = tonumber(ARGV[at]), ARGV[at + 1]
  local result = call(unpack(ARGV, at + 1, at + 2 + count))
  at = at + 3 + count

  if verb == 'HMGET' or verb == 'ZMSCORE' then
    for i = 1, count do
      local found = result[i] or ''
      if (found ~= '' and verb == 'HMGET' and sub(found, 1, 9) or found) ~= ARGV[at + i - 1] then
        return redis.error_reply('CONFLICT a record has changed')
      end
    end
    at = at + count
  elseif verb == 'XADD' then
    outbox_id = result
  elseif verb == 'HINCRBY' and result == 0 then
    call('HDEL', ARGV[at - 3], ARGV[at - 2])
  end
end

if outbox_id then
  call('HSET', meta, 'outbox_id', outbox_id, 'outbox_since_ms', state[3] or text(now))
end
return 1
