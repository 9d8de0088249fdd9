-- Leases a worker its part of some pools. It runs in POOL_SHARD, whether that is open or not, so
-- that the counts are back by the time a rebuild has ended.
--
-- ARGV[2]    the worker
-- ARGV[3...] for each pool: its name, concurrency and rate; how many requests the worker has in
--            flight, and how many it would like to have; the lease in ms
--
-- Replies, for each pool: how many the worker may have in flight; and, if the pool has a rate, how
-- many it may start now and in how many microseconds there will be more.

local worker = ARGV[2]

-- What the other workers hold and want, and how many they are.
local function others(key)
  local held, wanted, count = 0, 0, 0
  local fields = call('HGETALL', key)
  for i = 1, #fields, 2 do
    local holds, wants, until_ms = string.match(fields[i + 1], '(%d+) (%d+) (%d+)')
    if holds and tonumber(until_ms) <= now then
      call('HDEL', key, fields[i])
    elseif holds and fields[i] ~= worker then
      held, wanted, count = held + holds, wanted + wants, count + 1
    end
  end
  return held, wanted, count
end

local reply = {}
for i = 3, #ARGV, 6 do
  local key = base .. 'permits/' .. ARGV[i]
  local concurrency, rate = tonumber(ARGV[i + 1]), tonumber(ARGV[i + 2])
  local used, wanted, lease_ms = tonumber(ARGV[i + 3]), tonumber(ARGV[i + 4]), tonumber(ARGV[i + 5])

  -- A worker gets an even share, or more if the others do not want theirs.
  local held_by_others, wanted_by_others, count = others(key)
  local share = math.max(math.ceil(concurrency / (count + 1)), concurrency - wanted_by_others)
  local permits = math.max(math.min(wanted, share, concurrency - held_by_others), 0)
  if wanted > 0 then
    call('HSET', key, worker,
      string.format('%d %d %d', math.max(permits, used), wanted, now + lease_ms))
  else
    call('HDEL', key, worker)
  end

  local starts, wait_us = 0, 0
  if rate > 0 and permits > used then
    local paced_us
    starts, paced_us = pace(rate, call('HGET', key, 'paced_us'))
    starts = math.max(math.min(starts, permits - used), 0)
    paced_us = paced_us + math.ceil(starts * 1000000 / rate)
    call('HSET', key, 'paced_us', text(paced_us))
    wait_us = math.max(paced_us - now_us, 0)
  end
  if call('PTTL', key) < lease_ms then
    call('PEXPIRE', key, text(lease_ms))
  end
  reply[#reply + 1] = { permits, starts, wait_us }
end
return reply
