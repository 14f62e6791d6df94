# UNTESTED: no node has run this. Set the image and the sink's URL, and give it the sink's token:
#   kubectl create secret generic proctally --from-file=push.token
apiVersion: v1
kind: ConfigMap
metadata:
  name: proctally
data:
  agent.yaml: |
    sink: http://proctally-sink:9788
    token_file: /run/secrets/proctally/push.token
    state_dir: /var/lib/proctally
    workers:
      # A container that sets PROCTALLY_WATCH=etl is a worker of the job etl, named after its pod.
      - env: PROCTALLY_WATCH
        job: ${env:PROCTALLY_WATCH}
        name: ${env:HOSTNAME}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: proctally
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: proctally}
  template:
    metadata:
      labels: {app.kubernetes.io/name: proctally}
    spec:
      hostPID: true
      # For the node's host name, under which the state directory keeps its reports. The agent opens no port.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      containers:
        - name: agent
          image: registry.example/proctally:latest
          command: [proctally, watch, --config, /etc/proctally/agent.yaml]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH]
          resources:
            requests: {cpu: 20m, memory: 64Mi}
          volumeMounts:
            - {name: config, mountPath: /etc/proctally, readOnly: true}
            - {name: token, mountPath: /run/secrets/proctally, readOnly: true}
            - {name: state, mountPath: /var/lib/proctally}
      volumes:
        - {name: config, configMap: {name: proctally}}
        - {name: token, secret: {secretName: proctally}}
        - {name: state, hostPath: {path: /var/lib/proctally, type: DirectoryOrCreate}}
