-- ARGV[3]: if an id that expires after this time has been swept, the clock has been set back.
if swept_until > tonumber(ARGV[3]) then start_new_epoch() end
local eviction_policy = string.match(redis.call('INFO', 'memory'), 'maxmemory_policy:([%w-]+)')
return reply({ revision, eviction_policy or 'unknown' })
