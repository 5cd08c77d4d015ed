# As much of a Rails controller as ruby-recaptcha needs.

require 'net/http'
require 'recaptcha'

url, sitekey, secret = ARGV
Recaptcha.configure do |config|
  config.api_server_url = "#{url}/recaptcha/api.js"
  config.verify_url = "#{url}/recaptcha/api/siteverify"
  config.site_key = sitekey
  config.secret_key = secret
  config.hostname = 'shop.example'
end

Request = Struct.new(:remote_ip)
Controller = Struct.new(:params, :request) { include Recaptcha::Verify }

$stdin.each_line(chomp: true) do |token|
  controller = Controller.new({ 'g-recaptcha-response' => token }, Request.new('192.0.2.1'))
  puts controller.verify_recaptcha(env: 'production', timeout: 30) ? 'pass' : 'fail'
end
