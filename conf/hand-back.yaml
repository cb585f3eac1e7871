# One tenant's logs go to Loki, through Fluent Bit's own output; the others go to Forward peers.
# sluice hands the tenant's records back to Fluent Bit over a Unix socket, with a tag that selects
# that output. Any other output of Fluent Bit can stand in Loki's place.
#   fluent-bit -e out_sluice.so -c hand-back.yaml
# Edit the variables below, or delete one to take it from the environment.
env:
  STATE_DIR: /var/lib/sluice
  SOCKET: /var/lib/sluice/back.sock
  PEERS: 127.0.0.1:24225,127.0.0.1:24226
  LOKI_HOST: 127.0.0.1
  LOKI_PORT: 3100

service:
  flush: 0.5
  hot_reload: on
  # Otherwise a reload waits for as long as Loki is down.
  hot_reload.ensure_thread_safety: off
  storage.path: ${STATE_DIR}/chunks
  scheduler.cap: 300

pipeline:
  inputs:
    - name: tail
      tag: kube.*
      path: /var/log/containers/*.log
      multiline.parser: cri, docker
      db: ${STATE_DIR}/tail.db
      read_from_head: on
      # A longer line is skipped, with a warning and a count in Fluent Bit's metrics.
      buffer_max_size: 32M
      skip_long_lines: on
      storage.type: filesystem
      # Large files are read no faster than they are sent on.
      storage.pause_on_chunks_overlimit: on

    # Records come back here. From then on it is Fluent Bit that keeps and retries them.
    - name: forward
      unix_path: ${SOCKET}
      unix_perm: "0600"
      # Room for the longest line that tail reads.
      buffer_max_size: 40M
      storage.type: filesystem

  filters:
    - name: kubernetes
      match: kube.*
      kube_url: https://kubernetes.default.svc:443
      # A pod whose description outgrew the buffer would lose its labels.
      buffer_size: 2M
      annotations: off

  outputs:
    - name: sluice
      # Not *, which would also take the records that come back.
      match: kube.*
      workers: 1
      # Chunks wait here only while a queue is full. Past this size, Fluent Bit discards the oldest.
      storage.total_limit_size: 2G

      output.1: '{name: back, type: forward, servers: "unix://${SOCKET}", max_message_size: 36m}'
      output.2: '{name: peers, type: forward, servers: "${PEERS}", hash_key: kubernetes.namespace_name}'
      route.1: '{name: shop, match: [{namespaces: [shop]}], tag: loki.shop, outputs: [back]}'
      default_route: '{name: others, outputs: [peers]}'

    - name: loki
      match: loki.*
      host: ${LOKI_HOST}
      port: ${LOKI_PORT}
      labels: namespace=$kubernetes['namespace_name']
      workers: 1
      retry_limit: no_limits
      # Past this much backlog, Fluent Bit discards the oldest chunks.
      storage.total_limit_size: 2G
