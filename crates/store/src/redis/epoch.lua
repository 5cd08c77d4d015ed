-- The start of every script: it begins a new epoch if redeemed ids may have been lost.
-- KEYS[1] is the head. ARGV[1] is a random epoch to use if one is needed; ARGV[2] is the highest
-- commit count that the caller has seen.
local replication = redis.pcall('INFO', 'replication')
if type(replication) ~= 'string' then
  return redis.error_reply('ERR Gaptcha runs INFO in Lua scripts to detect restarts and ' ..
    'failovers, and this server or its ACL refuses that: ' .. tostring(replication.err))
end
if not string.find(replication, 'role:master', 1, true) then
  return redis.error_reply('READONLY this server is a replica; --store must name the primary')
end
-- A server takes a new replication id whenever it starts or is promoted.
local replid = string.match(replication, 'master_replid:(%x+)')
if not replid then
  return redis.error_reply('ERR Gaptcha needs master_replid in INFO to detect restarts and failovers')
end

local head = redis.call('HMGET', KEYS[1], 'replid', 'epoch', 'revision', 'commits', 'swept_until')
local epoch, revision = head[2], tonumber(head[3]) or 0
local commits, swept_until = tonumber(head[4]) or 0, tonumber(head[5]) or 0

local function start_new_epoch()
  -- The count skips past what other nodes may have seen, so that they keep this epoch.
  epoch, swept_until, commits = ARGV[1], 0, math.max(commits, tonumber(ARGV[2])) + 1e9
  redis.call('HSET', KEYS[1], 'replid', replid, 'epoch', epoch, 'swept_until', 0,
    'commits', string.format('%d', commits))
end

-- Keys that are restored into a running server keep its replication id, but lower the count.
if head[1] ~= replid or commits < tonumber(ARGV[2]) then
  start_new_epoch()
end

local function reply(output)
  return { epoch, commits, output }
end

