-- Moves the shard's watermark: the time before which every event that Kafka took has been applied.
-- Every process calls it several times a second, so it is also what notices a clock that went back.
--
-- ARGV[2]  the new watermark, or 0 if there is none
-- ARGV[3]  the claims' lease in ms
-- ARGV[4]  the missed-run grace in ms
-- ARGV[5...] for each position that the watermark was worked out from: its hash, and 1 if it
--          belongs to an events topic that has since been re-created
--
-- Replies with how many ms the watermark is behind.

local state = call('HMGET', meta, 'replication_id', 'opened_ms', 'watermark_ms', 'watched_ms',
  'went_back_ms', 'doubt_ms')
if state[1] ~= ARGV[1] then
  return rebuilding()
end
local opened, watermark = tonumber(state[2]), tonumber(state[3]) or 0

local function cap(field, latest, value)
  if (tonumber(call('HGET', meta, field)) or 0) > latest then
    call('HSET', meta, field, text(value or latest))
  end
end

-- Whatever was timed by the wrong clock would otherwise wait until the right one has caught up.
local function cap_times()
  for _, field in ipairs({ 'opened_ms', 'heartbeat_ms', 'doubt_ms', 'outbox_since_ms', 'relayed_ms',
    'tz_seen_ms', 'resumed_ms' }) do
    cap(field, now)
  end
  cap('watermark_ms', now, 0)
  cap('missed_before_ms', now - ARGV[4])
  local lease_end = now + ARGV[3]
  for _, site in ipairs(call('ZRANGE', base .. 'turns', '0', '-1')) do
    call('ZADD', base .. 'turns', 'LT', text(now), site)
    local claimed = base .. 'claimed/' .. site
    for _, member in ipairs(call('ZRANGE', claimed, '(' .. text(lease_end), '+inf', 'BYSCORE')) do
      call('ZADD', claimed, text(lease_end), member)
    end
  end
end

if math.max(opened, tonumber(state[4]) or 0) > now + 1000 then
  state[5] = now
  call('HSET', meta, 'went_back_ms', text(now))
end
call('HSET', meta, 'watched_ms', text(now))
-- Processes read the clock only once a second, so wrong times may still arrive for a while.
if state[5] and math.abs(now - state[5]) < 2000 then
  cap_times()
  return 0
elseif state[5] then
  -- No tz data has this version, so the keeper starts a correction, which also mends sites' times.
  call('HSET', meta, 'tz_corrected', '1')
  call('HDEL', meta, 'went_back_ms')
end

-- Once the new topic has grown as long as the old one, its length no longer gives them away.
local function has_old_position()
  local key, hashes = base .. 'old_positions', {}
  for i = 5, #ARGV, 2 do
    hashes[#hashes + 1] = ARGV[i]
    if ARGV[i + 1] == '1' then
      call('SADD', key, ARGV[i])
    end
  end
  for _, hash in ipairs(call('EXISTS', key) == 1 and hashes or {}) do
    if call('SISMEMBER', key, hash) == 1 then
      return true
    end
  end
  return false
end

-- Positions that were read before the shard was opened may be those of data that is gone.
local through = tonumber(ARGV[2])
if not has_old_position() and through >= opened and through > watermark and through <= now then
  local is_new_shard = watermark == 0 and not state[6]
  if through - watermark > WATERMARK_SLACK_MS and not is_new_shard then
    call('HSET', meta, 'resumed_ms', ARGV[2])
  end
  watermark = through
  call('HSET', meta, 'watermark_ms', ARGV[2])
end
return now - math.max(watermark, opened)
