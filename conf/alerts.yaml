# Prometheus alert rules; vmalert reads them too. They work whether the series come from a scrape of a sink,
# remote write, OTLP or a Pushgateway. Add this file under `rule_files`, and set the thresholds to taste.
groups:
  - name: proctally
    rules:
      # A sink marks lost workers itself. With no sink, the last report says "running" and grows old; 120 s
      # suits report intervals of up to 40 s. Only a worker's newest series counts, since it may have
      # restarted with other labels or on another sink.
      - alert: ProctallyWorkerLost
        expr: |
          max by (job, run_id, worker) (
            topk by (job, run_id, worker) (1, last_over_time(proctally_worker_report_timestamp_seconds[30m]))
            and (
              last_over_time(proctally_worker_lost[30m]) == 1
              or (
                last_over_time(proctally_worker_running[30m]) == 1
                and time() - last_over_time(proctally_worker_report_timestamp_seconds[30m]) > 120
              )
            )
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }}/{{ $labels.worker }} stopped reporting without a final report"
          description: Its agent was killed, its host is down, or it cannot reach its receiver.

      # Fires for 15 minutes after a worker's last attempt has ended with a status other than 0, and ends if the
      # worker starts again. Its value is the exit code, or 128 plus the signal.
      - alert: ProctallyWorkerFailed
        expr: |
          max by (job, run_id, worker) (
            last_over_time(proctally_worker_exit_status[15m]) != 0
            and last_over_time(proctally_worker_running[15m]) == 0
            and topk by (job, run_id, worker) (1, last_over_time(proctally_worker_report_timestamp_seconds[15m]))
              > time() - 900
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }}/{{ $labels.worker }} ended with status {{ $value }}, and has not started again"
          description: "`proctally dump --job {{ $labels.job }}` says why, where that is known."

      - alert: ProctallyGcShareHigh
        expr: |
          sum by (job, run_id, worker) (rate(proctally_gc_pause_seconds_total[5m])) > 0.2
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }}/{{ $labels.worker }} spends {{ $value | humanizePercentage }} of its time in GC pauses"
          description: Its heap is probably too small for its live data.

      # Needs --request memory=SIZE. For an agent that sends no footprint, it uses PSS or else RSS.
      - alert: ProctallyMemoryNearRequest
        expr: |
          (
            max by (job, run_id, worker) (proctally_footprint_bytes)
            or max by (job, run_id, worker) (proctally_pss_bytes)
            or max by (job, run_id, worker) (proctally_rss_bytes)
          ) / max by (job, run_id, worker) (proctally_worker_request_memory_bytes > 0) > 0.9
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }}/{{ $labels.worker }} uses {{ $value | humanizePercentage }} of the memory that it asked for"
          description: A scheduler may kill it. `proctally size` suggests a request.

      # A healthy heap fills up between collections, so the rule looks at its low points.
      - alert: ProctallyHeapNearLimit
        expr: |
          min_over_time(proctally_heap_used_bytes[5m]) / (proctally_heap_max_bytes > 0) > 0.9
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.runtime }} heap of {{ $labels.job }}/{{ $labels.worker }} stays {{ $value | humanizePercentage }} full"
          description: Collections no longer free enough. Raise the heap limit, or look for a leak.
