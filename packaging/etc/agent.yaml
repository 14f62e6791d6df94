# The config of proctally.service; proctally.yaml(5) lists every key. After a change:
#   proctally check --config /etc/proctally/agent.yaml && systemctl reload proctally

# Without a sink, reports stay on this host: proctally dump /var/lib/proctally
# sink: http://127.0.0.1:9788
# token_file: /etc/proctally/push.token

workers:
  # A process that starts with PROCTALLY_WATCH=etl in its environment is a worker of the job etl.
  - env: PROCTALLY_WATCH
    job: ${env:PROCTALLY_WATCH}

  # - job: database
  #   cgroup: /system.slice/postgresql.service

  # - job: train
  #   name: rank-${rank}
  #   match: 'trainer.py --rank (?<rank>\d+)'
