throttle:
  default: {group_by: [kubernetes.namespace_name], bucket_size: 500, duration: 1d, action: drop}
routes:
  - name: web
    match: [{labels: {app: nginx}}]
    tag: web
    processors: [{type: parse_json, field: log}]
    outputs: [peers]
  - name: apps
    match: [{namespaces: [kube-system], negate: true}, {labels: {app: nginx}, negate: true}]
    tag: apps
    outputs: [peers]
default_route: drop
outputs:
  - name: peers
    type: forward
    hash_key: [kubernetes.namespace_name]
    servers:
      - {name: peer-a, host: 127.0.0.1, port: "${PEER_A_PORT}"}
      - {name: peer-b, host: 127.0.0.1, port: "${PEER_B_PORT}"}
metrics_listen: "${METRICS_ADDR}"
