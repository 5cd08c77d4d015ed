-- Runs a batch of requests, as `ConsumeRequest::execute` and `Bucket` do in Rust. batch.rs describes
-- the keys and ARGV[3]. Times are microseconds, which a double holds exactly.
-- Returns for each request 0 (consumed), -1 (already consumed), -2 (stale) or { bucket index, wait }.
local data, unpack_fields, call = ARGV[3], struct.unpack, redis.call
local last_bucket_key, request_count, offset = unpack_fields('<I4I4', data)
local epoch_number = tonumber(epoch)

-- Each bucket is read once and written once, however many requests charge it. By index in KEYS.
local full_ats, intervals, charged_ats = {}, {}, {}
for first = 3, last_bucket_key, 1000 do
  local values = call('MGET', unpack(KEYS, first, math.min(first + 999, last_bucket_key)))
  for index = 1, #values do
    if values[index] then
      local full_at, interval = string.match(values[index], '^(%-?%d+) ?(%d*)')
      full_ats[first + index - 1], intervals[first + index - 1] = tonumber(full_at), tonumber(interval)
    end
  end
end

local results, partition_ends, has_consumed = {}, {}, false
local charge_keys, charge_full_ats, charge_intervals = {}, {}, {}
for request = 1, request_count do
  local now, bucket_count, partition_key
  now, bucket_count, partition_key, offset = unpack_fields('<dI4I4', data, offset)

  local longest_wait, longest_index, charge_count = 0, 0, 0
  for index = 1, bucket_count do
    local key, capacity, cost, interval, period, max_time_to_full
    key, capacity, cost, interval, period, max_time_to_full, offset =
      unpack_fields('<I4I4I4ddd', data, offset)
    local time_to_full, stored_interval = (full_ats[key] or now) - now, intervals[key] or interval
    if time_to_full <= 0 or time_to_full > max_time_to_full then
      time_to_full, stored_interval = 0, interval
    end
    local wait = time_to_full + (cost - capacity) * stored_interval
    if wait > period then wait = period end
    if wait > longest_wait then longest_wait, longest_index = wait, index - 1 end
    if cost > 0 then
      if stored_interval ~= interval then
        time_to_full = math.floor(time_to_full / stored_interval * interval)
      end
      charge_count = charge_count + 1
      charge_keys[charge_count], charge_intervals[charge_count] = key, interval
      charge_full_ats[charge_count] = now + time_to_full + cost * interval
    end
  end

  local result = longest_wait > 0 and { longest_index, longest_wait } or 0
  if partition_key > 0 then
    local id_epoch, expires_at, partition_end, id, idempotency_hash
    id_epoch, expires_at, partition_end, id, idempotency_hash, offset =
      unpack_fields('<I4ddc24I4c0', data, offset)
    if id_epoch ~= epoch_number or expires_at <= swept_until then
      result = -2
    elseif result == 0 then
      if call('HSETNX', KEYS[partition_key], id, idempotency_hash) == 1 then
        partition_ends[partition_key], has_consumed = partition_end, true
      else
        result = -1
      end
    end
  end

  if result == 0 then
    for index = 1, charge_count do
      local key = charge_keys[index]
      full_ats[key], intervals[key], charged_ats[key] =
        charge_full_ats[index], charge_intervals[index], now
    end
  end
  results[request] = result
end

for key, now in pairs(charged_ats) do
  local value = string.format('%d %d', full_ats[key], intervals[key])
  call('SET', KEYS[key], value, 'PX', string.format('%d', (full_ats[key] - now) / 1000 + 1))
end
for key, partition_end in pairs(partition_ends) do
  call('ZADD', KEYS[2], 'NX', string.format('%d', partition_end), KEYS[key])
end
if has_consumed then commits = call('HINCRBY', KEYS[1], 'commits', 1) end
return reply(results)
