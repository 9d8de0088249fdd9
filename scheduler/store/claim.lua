-- Leases due members, taking turns among the sites. It is also the workers' heartbeat.
--
-- ARGV[2]  how many at most; 0 claims nothing
-- ARGV[3]  the lease in ms. Its end is the claim's token: a later claim always ends later.
-- ARGV[4]  the concurrency of a site without its own
-- ARGV[5]  the missed-run grace in ms
--
-- ARGV[6]  the pool of the deployment's webhook, or ''
-- ARGV[7]  the permits of a server's pool that is not listed below
-- ARGV[8...13] the worker's room, in runs and in bytes, for each of: a site with nothing in flight,
--          a quick site, and any other
-- ARGV[14...] for each pool: its name, the worker's spare permits, and '1' if the operator set it
--
-- Replies {wait, now_us, next turn or -1, missed_before_ms, doubt_ms, tz_newest, outbox_since_ms,
-- {pools that sites wait for}}, and then for each site that was served: its name, its pool,
-- {member, end of the lease that ran out, ...}, {member, ...}.
-- `wait` is 0, or 1 while the watermark is stale, or 2 while the outbox is behind.

local wanted = tonumber(ARGV[2])
local lease_end = now + ARGV[3]
local grace = tonumber(ARGV[5])
local turns = base .. 'turns'
local now_text, lease_text = text(now), text(lease_end)

local state = call('HMGET', meta, 'replication_id', 'watermark_ms', 'outbox_since_ms',
  'heartbeat_ms', 'missed_before_ms', 'doubt_ms', 'tz_newest')
if state[1] ~= ARGV[1] then
  note_closed()
  return rebuilding()
end
if math.abs(now - (state[2] or 0)) > WATERMARK_SLACK_MS or is_behind(state[3]) then
  return { is_behind(state[3]) and 2 or 1, now_us, -1, 0, 0, 0, 0, {} }
end

local silence = now - (state[4] or 0)
local missed_before = tonumber(state[5]) or 0
if silence > grace then
  missed_before = now - grace
end
if silence >= 1000 or silence < 0 then
  call('HSET', meta, 'heartbeat_ms', now_text, 'missed_before_ms', text(missed_before))
end
local reply = { 0, now_us, -1, missed_before, tonumber(state[6]) or 0, tonumber(state[7]) or 0,
  tonumber(state[3]) or 0 }

local function first_score(key)
  return tonumber(call('ZRANGE', key, '0', '0', 'WITHSCORES')[2])
end

local lines = call('SMEMBERS', base .. 'waiting')
reply[#reply + 1] = lines
local LINES = #reply
if wanted == 0 then
  reply[3] = first_score(turns) or -1
  return reply
end

local QUICK_MS = 60000 -- how long a quick answer counts
local MOST_SITES = 32 -- each may cost a new connection, and other shards wait meanwhile
local FIRST, QUICK, OTHER = 1, 2, 3
local runs, bytes, permits, is_set = {}, {}, {}, {}

local function is_quick(site)
  return (tonumber(call('ZSCORE', base .. 'quick', site)) or 0) > now - QUICK_MS
end

-- How many runs of the site the worker has room for, and the bytes that each may take.
local function room_for(site, count, is_idle)
  local largest = call('ZMSCORE', base .. 'largest', site, site .. '/feeds')
  local size = 4 * ((largest[1] or 0) + (largest[2] or 0)) -- as read, decoded, copied and sent
  local function fitting(kind)
    return math.min(count, runs[kind], size > 0 and math.floor(bytes[kind] / size) or count)
  end
  local room = fitting(OTHER)
  if room < count and is_quick(site) then
    room = fitting(QUICK)
  end
  -- The largest runs are refused first, so that there is room left for smaller ones.
  if room <= 0 and is_idle and 8 * size <= bytes[FIRST] then
    room = 1
  end
  return room, size
end

-- The first part of the pool that has a permit for the site, and how many it may take. Without
-- one, the parts in which it can wait.
local function part_for(site, pool, is_idle)
  local is_servers = string.find(pool, ':', 1, true)
  local function spare(part)
    permits[part] = permits[part] or (is_servers and tonumber(ARGV[7]) or 0)
    return permits[part]
  end
  if spare(pool) > 0 then
    return pool, permits[pool]
  end
  local parts = { pool }
  if is_servers and not is_set[pool] then
    if is_quick(site) then
      parts[#parts + 1] = pool .. '/quick'
      if spare(parts[#parts]) > 0 then
        return parts[#parts], permits[parts[#parts]]
      end
    end
    if is_idle then
      parts[#parts + 1] = pool .. '/first'
      if spare(parts[#parts]) > 0 then
        return parts[#parts], 1
      end
    end
  end
  return nil, 0, parts
end

-- A probe takes the newest due series that has drawn no error, or else another one each time.
local function probe_rank(site, due, probes)
  local count = call('ZCOUNT', due, '-inf', now_text)
  if count == 0 then
    return 0
  end
  local newest = call('ZRANGE', due, text(math.max(count - 1000, 0)), text(count - 1))
  local erred = call('SMISMEMBER', base .. 'erred/' .. site, unpack(newest))
  for i = #newest, 1, -1 do
    if erred[i] == 0 then
      return count - #newest + i - 1
    end
  end
  return probes % count
end

-- Leases up to `count` members: first those whose lease ran out, then due ones from `rank` on.
local function lease(site, pool, count, rank, has_lost)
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
    reply[#reply + 1] = pool
    reply[#reply + 1] = lost
    reply[#reply + 1] = fresh
  end
  if #fresh > 0 then
    call('ZREMRANGEBYRANK', due, text(rank), text(rank + #fresh - 1))
  end
  return n / 2
end

-- An action counts from when it is accepted, so a site waits until its actions' jobs are done.
local any_jobs = call('EXISTS', base .. 'site_jobs') == 1
local function has_action_job(site)
  return any_jobs
    and call('ZLEXCOUNT', base .. 'site_jobs', '[' .. site .. '/*', '(' .. site .. '/,') > 0
end

-- Returns how many it leased, and when the site is worth another look. That is nil if it waits for
-- a commit or in a pool's line.
local function serve(site, share)
  local due, claimed = base .. 'due/' .. site, base .. 'claimed/' .. site
  local limits_key = base .. 'limits/' .. site
  local limits = call('HMGET', limits_key, 'concurrency', 'rate', 'probe_ms', 'probes', 'paced_us',
    'pool')
  local concurrency = tonumber(limits[1]) or 0
  local rate = tonumber(limits[2]) or 0
  local probe_ms = tonumber(limits[3]) or 0
  local pool = limits[6] ~= '/' and limits[6] or ARGV[6]

  if probe_ms < 0 then
    return 0, nil
  elseif has_action_job(site) then
    return 0, now + 50
  elseif probe_ms > now then
    return 0, probe_ms
  elseif probe_ms > 0 then
    concurrency = 1
  elseif concurrency == 0 then
    concurrency = tonumber(ARGV[4])
  end

  local first_lease = first_score(claimed)
  local in_flight = first_lease and call('ZCOUNT', claimed, '(' .. now_text, '+inf') or 0
  local count, paced_us = math.min(concurrency - in_flight, share), 0
  if rate > 0 then
    local allowed
    allowed, paced_us = pace(rate, limits[5])
    count = math.min(count, allowed)
  end

  local leased, lacks_room, parts = 0, false, nil
  if count > 0 then
    local room, size = room_for(site, count, in_flight == 0)
    local part, most
    count, lacks_room = room, room < count
    if pool ~= '' and count > 0 then
      part, most, parts = part_for(site, pool, in_flight == 0)
      count = math.min(count, most)
    end
    if count > 0 then
      leased = lease(site, part or '', count, probe_ms > 0 and probe_rank(site, due, limits[4]) or 0,
        first_lease and first_lease <= now)
      for kind = FIRST, OTHER do
        runs[kind], bytes[kind] = runs[kind] - leased, math.max(bytes[kind] - leased * size, 0)
      end
      if part then
        permits[part] = permits[part] - leased
      end
    end
  end
  if rate > 0 and leased > 0 then
    paced_us = paced_us + math.ceil(leased * 1000000 / rate)
    call('HSET', limits_key, 'paced_us', text(paced_us))
  end

  -- A commit for the site brings each of these times forward.
  local next_ms = first_lease or (leased > 0 and lease_end) or math.huge
  if in_flight + leased < concurrency then
    next_ms = math.min(first_score(due) or math.huge, next_ms)
  elseif next_ms <= now then
    next_ms = now + 500
  end
  if next_ms <= now and parts then
    for _, part in ipairs(parts) do
      call('ZADD', base .. 'waiting/' .. part, 'NX', text(now_us), site)
      call('SADD', base .. 'waiting', part)
    end
    return 0, nil
  elseif next_ms <= now and lacks_room then
    next_ms = now + (in_flight + leased > 0 and 2000 or 250)
  end
  return leased, next_ms < math.huge and math.max(next_ms, now, math.ceil(paced_us / 1000)) or nil
end

local function take_turn(site, share)
  local leased, next_ms = serve(site, math.min(share, wanted))
  if next_ms then
    call('ZADD', turns, text(next_ms), site)
  else
    call('ZREM', turns, site)
  end
  wanted = wanted - leased
  return leased
end

-- Sites that wait for a pool come first, but leave a share of the claim to the others.
local function serve_lines()
  local ready = {}
  for _, pool in ipairs(lines) do
    ready[#ready + 1] = (permits[pool] or 0) > 0 and pool or nil
  end
  local share = math.ceil(wanted / (#ready + 1))
  for _, pool in ipairs(ready) do
    local line, left = base .. 'waiting/' .. pool, share
    while left > 0 and wanted > 0 and permits[pool] > 0 do
      local site = call('ZPOPMIN', line)[1]
      left = site and left - math.max(take_turn(site, math.min(left, 8)), 1) or 0
    end
    if call('EXISTS', line) == 0 then
      call('SREM', base .. 'waiting', pool)
    end
  end
end

-- Opening connections to thousands of sites takes a second or so. The sites that have just answered
-- need not wait for that, and may take a quarter of the claim.
local function serve_quick_sites()
  local sites = call('ZRANGE', base .. 'quick', '+inf', text(now - QUICK_MS), 'BYSCORE', 'REV',
    'LIMIT', '0', '64')
  local left = math.min(math.floor(wanted / 4), MOST_SITES)
  for i, turn in ipairs(#sites > 0 and call('ZMSCORE', turns, unpack(sites)) or {}) do
    if left > 0 and turn and tonumber(turn) <= now then
      left = left - math.max(take_turn(sites[i], math.min(left, 8)), 1)
    end
  end
end

for kind = FIRST, OTHER do
  runs[kind], bytes[kind] = tonumber(ARGV[6 + 2 * kind]), tonumber(ARGV[7 + 2 * kind])
end
for i = 14, #ARGV, 3 do
  permits[ARGV[i]], is_set[ARGV[i]] = tonumber(ARGV[i + 1]), ARGV[i + 2] == '1'
end
serve_lines()
local sites = call('ZRANGE', turns, '-inf', now_text, 'BYSCORE', 'LIMIT', '0', text(MOST_SITES))
if #sites == MOST_SITES then
  serve_quick_sites()
end
local share = math.max(math.ceil(wanted / math.max(#sites, 1)), 8)
for _, site in ipairs(sites) do
  if wanted > 0 then
    take_turn(site, share)
  end
end
reply[LINES] = call('SMEMBERS', base .. 'waiting')
reply[3] = first_score(turns) or -1
return reply
