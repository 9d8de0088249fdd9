-- Leases due members, taking turns among the sites. It is also the workers' heartbeat.
--
-- ARGV[2]  how many at most; 0 claims nothing
-- ARGV[3]  the lease in ms. Its end is the claim's token: a later claim always ends later.
-- ARGV[4]  the concurrency of a site without its own
-- ARGV[5]  the missed-run grace in ms
--
-- Replies {wait, now_us, next turn or -1, missed_before_ms, doubt_ms, tz_newest}, and then for each
-- site that was served: its name, {member, end of the lease that ran out, ...}, {member, ...}.
-- `wait` is 0, or 1 while events are awaited after a recovery, or 2 while the outbox is behind.

local wanted = tonumber(ARGV[2])
local lease_end = now + ARGV[3]
local grace = tonumber(ARGV[5])
local turns = base .. 'turns'
local now_text, lease_text = text(now), text(lease_end)

local state = call('HMGET', meta, 'replication_id', 'awaited', 'outbox_since_ms', 'heartbeat_ms',
  'missed_before_ms', 'doubt_ms', 'tz_newest')
if state[1] ~= ARGV[1] then
  return rebuilding()
end
if state[2] or is_behind(state[3]) then
  return { state[2] and 1 or 2, now_us, -1, 0, 0, 0 }
end

local silence = now - (state[4] or 0)
local missed_before = tonumber(state[5]) or 0
if silence > grace then
  missed_before = now - grace
end
if silence >= 1000 or silence < 0 then
  call('HSET', meta, 'heartbeat_ms', now_text, 'missed_before_ms', text(missed_before))
end
local reply = { 0, now_us, -1, missed_before, tonumber(state[6]) or 0, tonumber(state[7]) or 0 }

local function first_score(key)
  return tonumber(call('ZRANGE', key, '0', '0', 'WITHSCORES')[2])
end

-- Leases up to `count` members: first those whose lease ran out, then due ones from `rank` on.
local function lease(site, count, rank, has_lost)
  local due, claimed = base .. 'due/' .. site, base .. 'claimed/' .. site
  local lost, fresh = {}, {}
  if has_lost then
    lost = call('ZRANGE', claimed, '-inf', now_text, 'BYSCORE', 'LIMIT', '0', text(count),
      'WITHSCORES')
  end
  if #lost / 2 < count then
    fresh = call('ZRANGE', due, '-inf', now_text, 'BYSCORE', 'LIMIT', text(rank),
      text(count - #lost / 2))
  end

  local pairs_, n = {}, 0
  for i = 1, #lost, 2 do
    pairs_[n + 1], pairs_[n + 2], n = lease_text, lost[i], n + 2
  end
  for i = 1, #fresh do
    pairs_[n + 1], pairs_[n + 2], n = lease_text, fresh[i], n + 2
  end
  if n > 0 then
    call('ZADD', claimed, unpack(pairs_))
    reply[#reply + 1] = site
    reply[#reply + 1] = lost
    reply[#reply + 1] = fresh
  end
  if #fresh > 0 then
    call('ZREMRANGEBYRANK', due, text(rank), text(rank + #fresh - 1))
  end
  return n / 2
end

-- Returns how many it leased, and when the site is worth another look (nil: not before a commit).
local function serve(site, share)
  local due, claimed = base .. 'due/' .. site, base .. 'claimed/' .. site
  local limits_key = base .. 'limits/' .. site
  local limits = call('HMGET', limits_key, 'concurrency', 'rate', 'probe_ms', 'probes', 'paced_us')
  local room = tonumber(limits[1]) or 0
  local rate = tonumber(limits[2]) or 0
  local probe_ms = tonumber(limits[3]) or 0
  local rank = 0

  if probe_ms < 0 then
    return 0, nil
  elseif probe_ms > now then
    return 0, probe_ms
  elseif probe_ms > 0 then
    room = 1 -- a probe, with another series each time
    rank = (limits[4] + 1) % math.max(call('ZCOUNT', due, '-inf', now_text), 1)
  elseif room == 0 then
    room = tonumber(ARGV[4])
  end

  local first_lease = first_score(claimed)
  if first_lease then
    room = room - call('ZCOUNT', claimed, '(' .. now_text, '+inf')
  end
  local count = math.min(room, share)
  local paced_us = 0
  if rate > 0 then
    -- Up to 20 ms of unused time is made up, or a high rate would never be reached.
    paced_us = math.max(tonumber(limits[5]) or now_us, now_us - 20000)
    count = math.min(count, math.floor((now_us - paced_us) * rate / 1000000) + 1)
  end

  local leased = count > 0 and lease(site, count, rank, first_lease and first_lease <= now) or 0
  if rate > 0 and leased > 0 then
    paced_us = paced_us + math.ceil(leased * 1000000 / rate)
    call('HSET', limits_key, 'paced_us', text(paced_us))
  end
  if leased >= room then
    return leased, now + 500 -- a commit brings it forward; this is for leases that run out
  end
  local next_ms = math.min(first_score(due) or math.huge,
    first_lease or (leased > 0 and lease_end) or math.huge)
  return leased, next_ms < math.huge and math.max(next_ms, now, math.ceil(paced_us / 1000)) or nil
end

if wanted > 0 then
  local sites = call('ZRANGE', turns, '-inf', now_text, 'BYSCORE', 'LIMIT', '0', ARGV[2])
  local share = math.max(math.ceil(wanted / math.max(#sites, 1)), 8)
  for _, site in ipairs(sites) do
    local leased, next_ms = serve(site, math.min(share, wanted))
    if next_ms then
      call('ZADD', turns, text(next_ms), site)
    else
      call('ZREM', turns, site)
    end
    wanted = wanted - leased
    if wanted == 0 then
      break
    end
  end
end

reply[3] = first_score(turns) or -1
return reply
