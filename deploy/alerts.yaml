# Prometheus alerting rules. Add this file to `rule_files`, and scrape each node's admin listener
# with `job_name: gaptcha`. A site's dashboard page is at /SITEKEY.

groups:
  - name: gaptcha
    rules:
      - alert: GaptchaNodeDown
        expr: up{job="gaptcha"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer. Check the process and its log."

      - alert: GaptchaStoreDown
        expr: gaptcha_store_ready == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot issue or verify tokens. Its log names the store's error."

      - alert: GaptchaVerificationErrors
        expr: increase(gaptcha_verifications_total{result="internal-error"}[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "siteverify returned internal-error on {{ $labels.instance }}. Check the store and its disk."

      - alert: GaptchaWrongSecret
        expr: |
          sum(increase(gaptcha_verifications_total{result="invalid-input-secret"}[15m])) >= 5
          and sum(increase(gaptcha_verifications_total{result="invalid-input-secret"}[15m]))
            > 0.1 * sum(increase(gaptcha_verifications_total[15m]))
        labels: { severity: warning }
        annotations:
          summary: "Over 10% of siteverify calls have a wrong secret. A back end may have missed a rotation."

      - alert: GaptchaAllowanceLow
        expr: max by (sitekey) (gaptcha_allowance_used) >= 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Site {{ $labels.sitekey }} has used 90% of its allowance. Raise it if the traffic is real."

      - alert: GaptchaAllowanceExhausted
        # The second term excludes a site whose allowance is 0 on purpose.
        expr: |
          sum by (sitekey) (increase(gaptcha_outcomes_total{outcome="turned_away",reason="allowance_empty"}[15m])) > 0
          and max by (sitekey) (max_over_time(gaptcha_allowance_used[15m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "Site {{ $labels.sitekey }} refuses visitors without a camera. Its dashboard page suggests an allowance."

      - alert: GaptchaWrongHost
        expr: sum by (sitekey) (increase(gaptcha_outcomes_total{outcome="turned_away",reason="wrong_host"}[15m])) >= 5
        labels: { severity: warning }
        annotations:
          summary: "Site {{ $labels.sitekey }} gets requests from an unlisted host. If the page is yours, add its host."

      - alert: GaptchaSourceLimited
        expr: |
          sum by (sitekey) (
            increase(gaptcha_outcomes_total{outcome="turned_away",reason=~"ip_limit|subnet_limit|subnet_share"}[15m])
          ) >= 10
        labels: { severity: info }
        annotations:
          summary: "An address or subnet is at its limit on site {{ $labels.sitekey }}: a bot, or a shared network that needs a CIDR rule."

      - alert: GaptchaStreamsAtCapacity
        expr: avg_over_time(gaptcha_streams[10m]) > 0.9 * (gaptcha_capacity > 0)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} runs over 90% of its camera streams. Add cores or nodes."

      - alert: GaptchaNoCamera
        expr: gaptcha_capacity == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} accepts no camera streams. Check its hand models and --streams."
