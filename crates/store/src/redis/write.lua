-- KEYS[2] holds the records. ARGV[3] and ARGV[4] are the expected revision and epoch, and ARGV[5] is
-- 1 to start a new epoch. Pairs of a record's name and text follow; an empty text deletes the record.
-- Returns the number of connected replicas, or -1 if the version is not the expected one.
if revision ~= tonumber(ARGV[3]) or epoch ~= ARGV[4] then return reply(-1) end
-- Redis refuses only a script's first write when it is out of memory, so all are applied or none.
redis.call('HINCRBY', KEYS[1], 'revision', 1)
commits = redis.call('HINCRBY', KEYS[1], 'commits', 1)
for index = 6, #ARGV, 2 do
  if ARGV[index + 1] == '' then
    redis.call('HDEL', KEYS[2], ARGV[index])
  else
    redis.call('HSET', KEYS[2], ARGV[index], ARGV[index + 1])
  end
end
if ARGV[5] == '1' then start_new_epoch() end
return reply(tonumber(string.match(replication, 'connected_slaves:(%d+)')) or 0)
