# Prometheus rules for `uvtrace collect --metrics`. List this file under rule_files.
groups:
  - name: uvtrace
    rules:
      - alert: EventLoopStuck
        expr: uvtrace_stall_age_seconds > 2
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.service }} has not looked for I/O for {{ $value | humanizeDuration }}'
          description: The stall_begin line in the log of {{ $labels.instance }} names the code.

      - alert: EventLoopOftenBlocked
        expr: sum without (cause) (rate(uvtrace_stalled_seconds_total[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.service }} is blocked for {{ $value | humanizePercentage }} of the time'
          description: Run `uvtrace report` on the trace of {{ $labels.instance }}.

      - alert: EventLoopSaturated
        expr: >
          sum without (phase, queue) (rate(uvtrace_busy_seconds_total[5m]))
          / (sum without (phase, queue) (rate(uvtrace_busy_seconds_total[5m]))
             + rate(uvtrace_waiting_seconds_total[5m]))
          > 0.9
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.service }} is busy for {{ $value | humanizePercentage }} of the time'

      - alert: ThreadPoolCongested
        expr: histogram_quantile(0.99, rate(uvtrace_pool_wait_seconds_bucket[5m])) > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'Pool jobs of {{ $labels.service }} wait {{ $value | humanizeDuration }} to start'
          description: Raise UV_THREADPOOL_SIZE, or queue less file, DNS, zlib and crypto work.

      - alert: UvtraceLosesEvents
        expr: increase(uvtrace_lost_events_total[10m]) > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: The collector on {{ $labels.instance }} falls behind {{ $labels.service }}
          description: Give it more CPU, or give the rings folder more space.

      - alert: UvtraceCannotWrite
        expr: uvtrace_store_failing == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: The collector on {{ $labels.instance }} cannot write its trace
