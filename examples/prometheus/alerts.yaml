# Alerts for `imagebump serve`. Raise the first threshold if passes are more than two hours apart.
groups:
  - name: imagebump
    rules:
      - alert: ImagebumpRepositoryFailing
        expr: time() - imagebump_last_success_timestamp_seconds > 6 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.repository }} has had no pass without an error for hours."
      - alert: ImagebumpUpdateStuck
        expr: time() - imagebump_oldest_wait_timestamp_seconds{cause=~"lookup|branch|merge"} > 24 * 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "An update in {{ $labels.repository }} has waited for a day, and needs a person ({{ $labels.cause }})."
      - alert: ImagebumpUpdateWaiting
        expr: time() - imagebump_oldest_wait_timestamp_seconds{cause=~"hold|review"} > 30 * 24 * 3600
        labels: {severity: info}
        annotations:
          summary: "An update in {{ $labels.repository }} has waited for 30 days ({{ $labels.cause }})."
      - alert: ImagebumpSettingsRefused
        expr: imagebump_settings_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The last reload was refused, so the settings from before still apply.
      - alert: ImagebumpAbsent
        expr: absent(imagebump_build_info)
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: imagebump is down, or its metrics cannot be read.
