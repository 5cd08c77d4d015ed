-- KEYS[2] is the index of the id partitions. Deletes those that end before ARGV[3].
local expired = redis.call('ZRANGEBYSCORE', KEYS[2], '-inf', '(' .. ARGV[3], 'WITHSCORES')
for index = 1, #expired, 2 do
  redis.call('UNLINK', expired[index])
  redis.call('ZREM', KEYS[2], expired[index])
  swept_until = math.max(swept_until, tonumber(expired[index + 1]))
end
if #expired > 0 then
  redis.call('HSET', KEYS[1], 'swept_until', string.format('%d', swept_until))
end
return reply(0)
