-- For wrk: posts each line of a file once, writes the responses to another, and prints the seconds.

local ffi = require("ffi")
ffi.cdef("typedef struct { long s, ns; } timespec; int clock_gettime(int, timespec *);")

local function get_monotonic_seconds()
  local time, monotonic = ffi.new("timespec"), 1
  ffi.C.clock_gettime(monotonic, time)
  return tonumber(time.s) + tonumber(time.ns) / 1e9
end

-- wrk calls request() once for validation before the run starts.
local requests, responses, sent = {}, {}, -1
local output, padding_request, start

function init(arguments)
  output, padding_request = arguments[2], wrk.format("GET", "/nothing")
  for body in io.lines(arguments[1]) do
    -- Each request comes from a different /24 subnet.
    local n = #requests
    local address = string.format("10.%d.%d.1", math.floor(n / 256) % 256, n % 256)
    local headers = { ["Origin"] = "https://shop.example", ["X-Forwarded-For"] = address }
    for index = 3, #arguments, 2 do headers[arguments[index]] = arguments[index + 1] end
    requests[n + 1] = wrk.format("POST", nil, headers, body)
  end
end

function request()
  sent = sent + 1
  if sent == 1 then start = get_monotonic_seconds() end
  return requests[sent] or padding_request
end

function response(status, _, body)
  if status == 404 then return end
  responses[#responses + 1] = status == 204 and '{"no_content":true}' or body
  if #responses == #requests then
    io.stderr:write(get_monotonic_seconds() - start)
    assert(io.open(output, "w")):write(table.concat(responses, "\n"))
    os.exit(0)
  end
end
