-- Counts the events that the API takes for a site. A call is let in unless the site is more than a
-- second ahead of its rate, so a batch of any size can pass, and later ones wait for it.
--
-- ARGV[2]  the site
-- ARGV[3]  how many events
-- ARGV[4]  the rate of a site without its own
--
-- Replies 0, or the milliseconds until the site may send again.

local LONGEST_WAIT_US = 600 * 1000000
local key = base .. 'sent/' .. ARGV[2]
local rate = tonumber(call('HGET', base .. 'limits/' .. ARGV[2], 'event_rate')) or 0
rate = rate > 0 and rate or tonumber(ARGV[4])
local ahead_us = math.min(math.max((call('GET', key) or 0) - now_us, 0), LONGEST_WAIT_US)
if rate == 0 then
  return 0
elseif ahead_us >= 1000000 then
  return math.floor(ahead_us / 1000) - 999
end
ahead_us = math.min(ahead_us + math.ceil(ARGV[3] * 1000000 / rate), LONGEST_WAIT_US)
call('SET', key, text(now_us + ahead_us), 'PX', text(math.floor(ahead_us / 1000) + 1))
return 0
