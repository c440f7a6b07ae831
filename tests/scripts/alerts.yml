rule_files: [../../packaging/watch/alerts.yml]
tests:
  - interval: 1m
    # A spike at 10 minutes, a mild incident at 20, and another spike at 30.
    input_series:
      - series: tracer_incident_duration_seconds_count{target="db",function="sort",cause="running",instance="a"}
        values: _x10 1x9 2x9 3x10
      - series: tracer_incident_duration_seconds_bucket{target="db",function="sort",cause="running",instance="a",le="0.1"}
        values: _x10 0x9 1x20
    alert_rule_test:
      - eval_time: 11m
        alertname: SlowWork
        exp_alerts: &firing
          - exp_labels: {severity: warning, target: db, function: sort, cause: running, instance: a}
            exp_annotations: {summary: "db on a took over 100 ms, running in sort"}
      - {eval_time: 21m, alertname: SlowWork, exp_alerts: []}
      - {eval_time: 31m, alertname: SlowWork, exp_alerts: *firing}
      - {eval_time: 38m, alertname: SlowWork, exp_alerts: []}
