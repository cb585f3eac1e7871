# A Kubernetes node shared by tenants. Each namespace has a quota on this node and its own
# collection; the platform's logs go to a Forward peer. Each output has its own queue, so neither
# waits for the other. Secrets are redacted.
#   fluent-bit -e out_sluice.so -c multi-tenant.yaml
# Edit the variables below, or delete one to take it from the environment.
# In a pod, fill NODE_NAME from the field spec.nodeName.
env:
  NODE_NAME: node-1
  STATE_DIR: /var/lib/sluice
  MONGO_URI: mongodb://127.0.0.1:27017/logs
  PEERS: 127.0.0.1:24225,127.0.0.1:24226
  METRICS_LISTEN: 127.0.0.1:2021

service:
  flush: 0.5
  hot_reload: on
  # Fluent Bit's chunks, and in .sluice the queues and quota counts.
  storage.path: ${STATE_DIR}/chunks
  scheduler.cap: 300

pipeline:
  inputs:
    - name: tail
      # One tag for all files makes one chunk at each flush. sluice finds the pod by the path.
      tag: kube
      path: /var/log/containers/*.log
      path_key: file
      offset_key: offset
      db: ${STATE_DIR}/tail.db
      db.locking: true
      read_from_head: on
      refresh_interval: 5
      # Four rounds of large reads a second cost less than a wake-up for each line.
      inotify_watcher: false
      buffer_chunk_size: 128K
      file_cache_advise: off
      # A longer line is skipped, with a warning and a count in Fluent Bit's metrics.
      buffer_max_size: 32M
      skip_long_lines: on
      storage.type: filesystem
      # Large files are read no faster than they are sent on.
      storage.pause_on_chunks_overlimit: on

  outputs:
    - name: sluice
      match: '*'
      workers: 1
      # Chunks wait here only while a queue is full. Past this size, Fluent Bit discards the oldest.
      storage.total_limit_size: 2G

      # Fluent Bit fills in variables only up to a value's first other closing brace, so they come first.
      config: |
        metrics_listen: ${METRICS_LISTEN}
        kubernetes:
          node_name: ${NODE_NAME}
          path_key: file
          offset_key: offset
          multiline: [java, python, go]
        outputs:
          - name: tenants
            type: mongo
            connection_string: ${MONGO_URI}
            collection: $kubernetes['namespace_name']
            expire_after: 14d
            indexes: [kubernetes.pod_name time _id]
          - name: platform
            type: forward
            servers: ${PEERS}
            hash_key: [kubernetes.pod_name]
        throttle:
          # The container runtime sets the times, so the event clock can believe a backlog of any age.
          quotas:
            - {name: system, match_by: {kubernetes.namespace_name: kube-system}, bucket_size: -1}
            - {name: tenants, group_by: [kubernetes.namespace_name], bucket_size: 60000, duration: 60s, clock: event}
        processors:
          - {type: redact}
        routes:
          - name: platform
            match:
              - namespaces: [kube-system]
              - namespace_labels: {team: platform}
            outputs: [platform]
        default_route:
          name: tenants
          processors:
            - {type: parse_json, field: log, merge: true, if: 'kubernetes.labels.format == "json"'}
          outputs: [tenants]
