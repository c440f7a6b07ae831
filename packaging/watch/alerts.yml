groups:
  - name: tracer
    rules:
      # The second half is for a series that was born with its first spike, which increase() misses.
      - alert: SlowWork
        expr: |
          increase(tracer_incident_duration_seconds_count[5m])
            - ignoring(le) increase(tracer_incident_duration_seconds_bucket{le="0.1"}[5m]) > 0.5
          or
          (tracer_incident_duration_seconds_count
            - ignoring(le) tracer_incident_duration_seconds_bucket{le="0.1"} > 0
            unless last_over_time(tracer_incident_duration_seconds_count[1h] offset 5m))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }} on {{ $labels.instance }} took over 100 ms, {{ $labels.cause }} in {{ $labels.function }}"
      - alert: StalledWork
        expr: tracer_stalls > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Work on {{ $labels.instance }} has been stalled for a minute"
      - alert: WatchIsLosingIncidents
        expr: increase(tracer_dropped_total{what=~"occurrences|summaries|lines|spans"}[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: "The watch on {{ $labels.instance }} is dropping {{ $labels.what }}"
