# For Traefik's file provider. It puts the gate in front of an application on port 3000, with
# `gaptcha serve --path-prefix /captcha` on port 8080. Replace the site key below.

http:
  routers:
    gaptcha:
      rule: Host(`example.com`) && PathPrefix(`/captcha/`)
      service: gaptcha
      tls: {}
    application:
      rule: Host(`example.com`)
      middlewares: [gaptcha-gate]
      service: application
      tls: {}

  middlewares:
    gaptcha-gate:
      forwardAuth:
        address: http://127.0.0.1:8080/captcha/gate/auth?sitekey=SITEKEY
        # Otherwise a client could write X-Forwarded-Uri itself.
        trustForwardHeader: false

  services:
    gaptcha:
      loadBalancer:
        serversTransport: gaptcha
        servers:
          - url: http://127.0.0.1:8080
    application:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000

  serversTransports:
    gaptcha:
      forwardingTimeouts:
        # Below Gaptcha's --client-seconds, after which it closes an idle connection.
        idleConnTimeout: 5s
