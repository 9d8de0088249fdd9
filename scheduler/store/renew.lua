-- Prolongs leases that have not run out.
--
-- ARGV[2]    the lease in ms
-- ARGV[3...] for each: site, member, the end of its lease
--
-- Replies with the new end of each lease, or 0 for one that is lost.

if call('HGET', meta, 'replication_id') ~= ARGV[1] then
  return rebuilding()
end

local lease_end = now + ARGV[2]
local reply = {}
for i = 3, #ARGV, 3 do
  local claimed = base .. 'claimed/' .. ARGV[i]
  local held = call('ZSCORE', claimed, ARGV[i + 1]) == ARGV[i + 2] and tonumber(ARGV[i + 2]) > now
  if held then
    call('ZADD', claimed, text(lease_end), ARGV[i + 1])
  end
  reply[#reply + 1] = held and lease_end or 0
end
return reply
