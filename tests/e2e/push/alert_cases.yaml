# For `promtool test rules`: each rule fires for the worker in trouble, and not for its healthy neighbour.
rule_files:
  - ../../../conf/alerts.yaml
tests:
  - interval: 1m
    input_series:
      # A sink forwards a lost worker only once.
      - {series: 'proctally_worker_lost{job="j",worker="marked"}', values: '0 1'}
      - {series: 'proctally_worker_report_timestamp_seconds{job="j",worker="marked"}', values: '0 0'}
      - {series: 'proctally_worker_lost{job="j",worker="moved",sink="a"}', values: '1x15'}
      - {series: 'proctally_worker_report_timestamp_seconds{job="j",worker="moved",sink="a"}', values: '0x15'}
      - {series: 'proctally_worker_report_timestamp_seconds{job="j",worker="moved",sink="b"}', values: '60+60x15'}
      - {series: 'proctally_worker_running{job="j",worker="well",team="before"}', values: '1 stale'}
      - {series: 'proctally_worker_report_timestamp_seconds{job="j",worker="well",team="before"}', values: '0 stale'}
      - {series: 'proctally_worker_running{job="j",worker="silent"}', values: '1 1'}
      - {series: 'proctally_worker_report_timestamp_seconds{job="j",worker="silent"}', values: '0 60'}
      - {series: 'proctally_worker_running{job="j",worker="done"}', values: '1 0'}
      - {series: 'proctally_worker_report_timestamp_seconds{job="j",worker="done"}', values: '0 60'}
      - {series: 'proctally_worker_running{job="j",worker="well"}', values: '1x15'}
      - {series: 'proctally_worker_report_timestamp_seconds{job="j",worker="well"}', values: '0+60x15'}
      - {series: 'proctally_gc_pause_seconds_total{job="j",worker="paused",runtime="jvm"}', values: '0+30x15'}
      - {series: 'proctally_gc_pause_seconds_total{job="j",worker="well",runtime="jvm"}', values: '0+3x15'}
      - {series: 'proctally_rss_bytes{job="j",worker="full"}', values: '95x15'}
      - {series: 'proctally_worker_request_memory_bytes{job="j",worker="full"}', values: '100x15'}
      - {series: 'proctally_rss_bytes{job="j",worker="well"}', values: '300x15'}
      - {series: 'proctally_pss_bytes{job="j",worker="well"}', values: '60x15'}
      - {series: 'proctally_worker_request_memory_bytes{job="j",worker="well"}', values: '100x15'}
      - {series: 'proctally_footprint_bytes{job="j",worker="on_tmpfs"}', values: '95x15'}
      - {series: 'proctally_rss_bytes{job="j",worker="on_tmpfs"}', values: '2x15'}
      - {series: 'proctally_worker_request_memory_bytes{job="j",worker="on_tmpfs"}', values: '100x15'}
      - {series: 'proctally_footprint_bytes{job="j",worker="maps_a_file"}', values: '2x15'}
      - {series: 'proctally_rss_bytes{job="j",worker="maps_a_file"}', values: '95x15'}
      - {series: 'proctally_worker_request_memory_bytes{job="j",worker="maps_a_file"}', values: '100x15'}
      - {series: 'proctally_heap_used_bytes{job="j",worker="leaky"}', values: '95x15'}
      - {series: 'proctally_heap_max_bytes{job="j",worker="leaky"}', values: '100x15'}
      - {series: 'proctally_heap_used_bytes{job="j",worker="well"}', values: '95x11 30 95x3'}
      - {series: 'proctally_heap_max_bytes{job="j",worker="well"}', values: '100x15'}
    promql_expr_test:
      - expr: count by (alertname, worker) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="ProctallyWorkerLost",worker="marked"}', value: 1}
          - {labels: '{alertname="ProctallyWorkerLost",worker="silent"}', value: 1}
          - {labels: '{alertname="ProctallyGcShareHigh",worker="paused"}', value: 1}
          - {labels: '{alertname="ProctallyMemoryNearRequest",worker="full"}', value: 1}
          - {labels: '{alertname="ProctallyMemoryNearRequest",worker="on_tmpfs"}', value: 1}
          - {labels: '{alertname="ProctallyHeapNearLimit",worker="leaky"}', value: 1}

  - interval: 1m
    input_series:
      # Remote write sends the end once. A Pushgateway or a sink shows it at each scrape.
      - {series: 'proctally_worker_exit_status{job="j",worker="pushed"}', values: '_ 137'}
      - {series: 'proctally_worker_running{job="j",worker="pushed"}', values: '1 0'}
      - {series: 'proctally_worker_report_timestamp_seconds{job="j",worker="pushed"}', values: '0 60'}
      - {series: 'proctally_worker_exit_status{job="j",worker="scraped"}', values: '_ 1x30'}
      - {series: 'proctally_worker_running{job="j",worker="scraped"}', values: '1 0x30'}
      - {series: 'proctally_worker_report_timestamp_seconds{job="j",worker="scraped"}', values: '0 60x30'}
      - {series: 'proctally_worker_exit_status{job="j",worker="succeeded"}', values: '_ 0'}
      - {series: 'proctally_worker_running{job="j",worker="succeeded"}', values: '1 0'}
      - {series: 'proctally_worker_report_timestamp_seconds{job="j",worker="succeeded"}', values: '0 60'}
      - {series: 'proctally_worker_exit_status{job="j",worker="retrying"}', values: '_ 1'}
      - {series: 'proctally_worker_running{job="j",worker="retrying"}', values: '1 0 1x30'}
      - {series: 'proctally_worker_report_timestamp_seconds{job="j",worker="retrying"}', values: '0+60x30'}
      - {series: 'proctally_worker_exit_status{job="j",worker="moved",sink="a"}', values: '_ 1x30'}
      - {series: 'proctally_worker_running{job="j",worker="moved",sink="a"}', values: '1 0x30'}
      - {series: 'proctally_worker_report_timestamp_seconds{job="j",worker="moved",sink="a"}', values: '0 60x30'}
      - {series: 'proctally_worker_report_timestamp_seconds{job="j",worker="moved",sink="b"}', values: '_ _ 120+60x30'}
    promql_expr_test:
      - expr: count by (worker) (ALERTS{alertname="ProctallyWorkerFailed",alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{worker="pushed"}', value: 1}
          - {labels: '{worker="scraped"}', value: 1}
      - expr: ALERTS{alertname="ProctallyWorkerFailed"}
        eval_time: 20m
        exp_samples: []
