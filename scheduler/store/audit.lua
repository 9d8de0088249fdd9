#!lua flags=no-writes
-- Some of a site's series with their members, as of one moment.
--
-- KEYS:  due/SITE, claimed/SITE, then each series' table
-- ARGV:  for each series its member, then for each its entry
-- Reply: the due scores, the claimed scores and the records; nil where there is none
local count = #KEYS - 2
local records = {}
for i = 1, count do
  records[i] = redis.call('HGET', KEYS[2 + i], ARGV[count + i])
end
return {
  redis.call('ZMSCORE', KEYS[1], unpack(ARGV, 1, count)),
  redis.call('ZMSCORE', KEYS[2], unpack(ARGV, 1, count)),
  records,
}
