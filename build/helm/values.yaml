# Values for the fluent-bit chart of fluent/helm-charts: one tier of agents that write to MongoDB.
# The official image stays as it is, and an init container brings sluice. See docs/deployment.md.
initContainers:
  - name: sluice
    image: registry.example.com/sluice-init:VERSION
    securityContext:
      runAsNonRoot: true
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    volumeMounts:
      - {name: sluice, mountPath: /plugins}

args:
  - --plugin=/plugins/out_sluice.so
  - --workdir=/fluent-bit/etc/conf
  - --config=/fluent-bit/etc/conf/fluent-bit.conf

env:
  - name: NODE_NAME
    valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
  - name: MONGO_URI
    valueFrom: {secretKeyRef: {name: sluice, key: mongo-uri}}

extraVolumes:
  - {name: sluice, emptyDir: {}}
  - {name: state, hostPath: {path: /var/lib/sluice, type: DirectoryOrCreate}}
extraVolumeMounts:
  - {name: sluice, mountPath: /plugins, readOnly: true}
  - {name: state, mountPath: /var/lib/sluice}

extraPorts:
  - {name: sluice-metrics, port: 2021, containerPort: 2021, protocol: TCP}
# The alerts read two ports, and annotations name one: the pods name sluice's, and the service Fluent Bit's.
podAnnotations: {prometheus.io/scrape: "true", prometheus.io/port: "2021"}
service:
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "2020", prometheus.io/path: /api/v2/metrics/prometheus}
serviceMonitor:
  enabled: true # where the Prometheus Operator is installed
  additionalEndpoints:
    # honorLabels keeps the agent's own namespace from replacing the tenant's in the namespace label.
    - {port: sluice-metrics, path: /metrics, honorLabels: true}

# It runs as root, who owns the node's log files, but with none of root's capabilities.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1536Mi} # room for the longest line; see docs/deployment.md
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
terminationGracePeriodSeconds: 60
readinessProbe:
  httpGet: {path: /, port: http}

config:
  service: |
    [SERVICE]
        Flush           0.5
        Grace           20
        HTTP_Server     On
        HTTP_Listen     0.0.0.0
        HTTP_Port       2020
        # Fluent Bit's chunks, and in .sluice the queues and quota counts.
        storage.path    /var/lib/sluice/chunks
        scheduler.cap   300
        storage.metrics On
  inputs: |
    [INPUT]
        Name              tail
        # One tag for all files makes one chunk at each flush. sluice finds the pod by the path.
        Tag               kube
        Path              /var/log/containers/*.log
        Path_Key          file
        Offset_Key        offset
        DB                /var/lib/sluice/tail.db
        DB.locking        true
        Read_from_Head    On
        Refresh_Interval  5
        # Four rounds of large reads a second cost less than a wake-up for each line.
        Inotify_Watcher   false
        Buffer_Chunk_Size 128K
        File_Cache_Advise Off
        # A longer line is skipped, with a warning and a count in Fluent Bit's metrics.
        Buffer_Max_Size   32M
        Skip_Long_Lines   On
        storage.type      filesystem
        # Large files are read no faster than they are sent on.
        storage.pause_on_chunks_overlimit On
  # sluice does the work of the chart's kubernetes filter.
  filters: ""
  outputs: |
    [OUTPUT]
        Name                     sluice
        Match                    *
        # With more, the pieces of a line could pass each other.
        Workers                  1
        # Chunks wait here only while a queue is full. Past this size, Fluent Bit discards the oldest.
        storage.total_limit_size 2G
        Config_File              pipeline.yaml
  extraFiles:
    pipeline.yaml: |
      metrics_listen: ":2021"
      kubernetes:
        node_name: ${NODE_NAME}
        path_key: file
        offset_key: offset
        multiline: [java, python, go]
      throttle:
        default: {group_by: [kubernetes.namespace_name], bucket_size: 60000, duration: 60s, clock: event}
      processors:
        - {type: redact}
      outputs:
        - name: mongo
          type: mongo
          connection_string: ${MONGO_URI}
          database: logs
          collection: $kubernetes['namespace_name']
          expire_after: 14d
          indexes: [kubernetes.pod_name time _id]
