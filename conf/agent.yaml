# An example for `proctally run` and `proctally watch`. Try it with
#   proctally check --config conf/agent.yaml
# Every option is a key here. A flag beats PROCTALLY_<OPTION> in the environment, which beats this file.

# Names. Without them the job is named after the command, and the worker after its rank or its host.
job: etl
# run_id: 2026-12-25
labels:
  team: ads

# What each worker asked for. One that goes over it is flagged, never stopped.
request: cpu=2,memory=4GiB

# Durations and sizes carry a unit.
interval: 1s
report_interval: 5s

# Reports always go to the state directory. These send them elsewhere too.
# dump: /var/tmp/etl.json
# sink: http://127.0.0.1:9788
# token_file: /etc/proctally/push.token
# ca_file: /etc/proctally/ca.pem
# remote_write: http://127.0.0.1:8428/api/v1/write
# pushgateway: http://127.0.0.1:9091
# otlp: http://127.0.0.1:4318
flush_timeout: 2s

# Local reports, their history, and what receivers have yet to acknowledge.
# state_dir: /var/lib/proctally
state_limit: 256MiB

# When a run's history has to make room, its summary stays for `proctally runs` and `proctally usage`.
summary_retention: 365d

# Proportional memory counts shared pages once. It costs more, so it is off unless asked for.
pss: false

# I/O by filesystem. Under watch it needs CAP_BPF and CAP_PERFMON. A mount can be given a scheme's name.
trace_fs: false
fs_source: auto
# schemes:
#   /mnt/lake: s3

# Every collector is on unless it is switched off here. `proctally check` lists them.
collectors:
  jvm: true
  heap: true

# Ready-made rules for all the workers of spark, slurm or yarn. They come after those below.
# preset: [slurm]

# What `watch` looks for. The first entry that matches a process wins.
workers:
  # ${group} and ${env:NAME} fill in name, job, run_id and labels.
  - name: executor-${id}
    match: 'ExecutorBackend.*--executor-id (?<id>\d+).*--app-id (?<app>\S+)'
    job: spark
    run_id: ${app}
    labels:
      container: ${env:CONTAINER_ID}

  # match, user and env can be combined. Each topmost process that passes them all is a worker.
  - env: TASK_NAME
    job: ${env:TASK_NAME}

  - name: trainer
    pidfile: /run/trainer.pid
    request: memory=16GiB

  - name: database
    cgroup: /system.slice/postgresql.service
