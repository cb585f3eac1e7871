id: aggregator
metrics_listen: ":2021"
throttle:
  path: quotas.yaml
processors:
  - {type: parse_json, field: log, merge: true, if: 'kubernetes.labels.format == "json"'}
  # Once more, for what only parsing brings out, and for senders that did not redact.
  - {type: redact}
outputs:
  - name: mongo
    type: mongo
    connection_string: ${MONGO_URI}
    database: logs
    collection: $kubernetes['namespace_name']
    queue_limit: 6g
    expire_after: 14d
    indexes: [kubernetes.pod_name time _id]
