id: agent
metrics_listen: ":2021"
kubernetes:
  node_name: ${NODE_NAME}
  path_key: file
  offset_key: offset
  multiline: [java, python, go]
default_tag: kube.$kubernetes['namespace_name']
processors:
  - {type: redact}
outputs:
  - name: aggregators
    type: forward
    # SRV records name the pods, so a restarted aggregator keeps its tenants.
    discovery:
      srv: _forward._tcp.sluice-aggregator.${NAMESPACE}.svc.cluster.local
    hash_key: [kubernetes.namespace_name]
    # A record that fits in a MongoDB document then arrives in one piece.
    max_message_size: 17m
    shared_key: ${FORWARD_KEY}
