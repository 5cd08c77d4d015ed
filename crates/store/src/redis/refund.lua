-- KEYS[2] is a bucket, ARGV[3] its interval and ARGV[4] the units to return. A full bucket has no key.
local value = redis.call('MGET', KEYS[2])[1]
if value then
  local full_at, interval = string.match(value, '^(%-?%d+) ?(%d*)')
  interval = tonumber(interval) or tonumber(ARGV[3])
  local refunded = string.format('%d %d', full_at - interval * ARGV[4], interval)
  redis.call('SET', KEYS[2], refunded, 'KEEPTTL')
end
return reply(0)
