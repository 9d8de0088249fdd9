-- Precedes every script. keys.h describes the keys, and defines OUTBOX_STALL_MS.
--
-- KEYS[1]  the shard's meta
-- KEYS[2]  a key that never exists. Redis Cluster starts no script that misses a key while its slot
--          is on the move, so a script may use all of the shard's keys and never stops halfway.
-- ARGV[1]  the caller's format, and the server's replication id as the caller has just read it

local call = redis.call
local meta = KEYS[1]
local base = string.sub(meta, 1, -5)

local time = call('TIME')
local now_us = time[1] * 1000000 + time[2]
local now = math.floor(now_us / 1000)

-- Redis would turn a number into text slowly, and a long one with an exponent.
local function text(number)
  return string.format('%d', number)
end

local function rebuilding()
  return redis.error_reply('REBUILDING Redis is being checked against Kafka')
end

-- Notes when the shard was first found closed on this server. Nothing was claimed after that, so
-- runs that come due during a long rebuild are in no doubt.
local function note_closed()
  if call('HGET', meta, 'closed_on') ~= ARGV[1] then
    call('HSET', meta, 'closed_on', ARGV[1], 'closed_ms', text(now))
  end
end

local function is_behind(outbox_since_ms)
  return outbox_since_ms and now - outbox_since_ms > OUTBOX_STALL_MS
end

-- How many requests a rate allows now, and the time up to which it has been used. Up to 20 ms of
-- unused time is made up, or a high rate would never be reached.
local function pace(rate, paced_us)
  paced_us = math.max(tonumber(paced_us) or now_us, now_us - 20000)
  if paced_us > now_us + 2000000 then -- the clock has been set back
    paced_us = now_us
  end
  return math.floor((now_us - paced_us) * rate / 1000000) + 1, paced_us
end

