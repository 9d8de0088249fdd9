-- Ends a recovery: from now on the shard is trusted on this server.
--
-- ARGV[2]  the recovery's token
-- ARGV[3]  the store's format
-- ARGV[4]  how far the state topic was read
-- ARGV[5]  '1' if the shard has been in use, so that requests may have been forgotten

if call('HGET', meta, 'recovery_token') ~= ARGV[2] .. ARGV[1] then
  return rebuilding()
end

call('HSET', meta, 'replication_id', ARGV[1], 'format', ARGV[3], 'state_offset', ARGV[4],
  'opened_ms', text(now))
if ARGV[5] == '1' then
  note_closed()
  call('HSET', meta, 'doubt_ms', text(math.min(call('HGET', meta, 'closed_ms'), now)))
end
call('HDEL', meta, 'recovery_token', 'behind', 'migrating', 'watermark_ms', 'closed_on', 'closed_ms')
return 1
