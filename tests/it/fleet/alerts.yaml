rule_files: [../../../examples/prometheus/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'imagebump_last_success_timestamp_seconds{repository="a"}', values: 0x1600}
      - {series: 'imagebump_last_success_timestamp_seconds{repository="b"}', values: 0+60x1600}
      - {series: 'imagebump_oldest_wait_timestamp_seconds{repository="a",cause="merge"}', values: 0x1600}
      - {series: 'imagebump_oldest_wait_timestamp_seconds{repository="b",cause="declined"}', values: 0x1600}
      - {series: imagebump_settings_valid, values: 0x1600}
    promql_expr_test:
      - expr: count by (alertname, repository) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples:
          - {labels: '{alertname="ImagebumpAbsent"}', value: 1}
          - {labels: '{alertname="ImagebumpSettingsRefused"}', value: 1}
          - {labels: '{alertname="ImagebumpRepositoryFailing", repository="a"}', value: 1}
          - {labels: '{alertname="ImagebumpUpdateStuck", repository="a"}', value: 1}
