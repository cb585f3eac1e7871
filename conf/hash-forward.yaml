# Log files to two Forward peers. Every host sends a file of a given path to the same peer, and to
# the other while that one is down.
#   fluent-bit -e out_sluice.so -c hash-forward.yaml
# Edit the variables below, or delete one to take it from the environment.
env:
  STATE_DIR: /var/lib/sluice
  LOG_FILES: /var/log/app/*.log
  PEERS: 127.0.0.1:24225,127.0.0.1:24226

service:
  # A flush takes at most 128 chunks, and each tag has its own.
  flush: 0.5
  hot_reload: on
  # Fluent Bit's chunks, and in .sluice the queues and quota counts.
  storage.path: ${STATE_DIR}/chunks
  scheduler.cap: 300

pipeline:
  inputs:
    - name: tail
      tag: app.*
      path: ${LOG_FILES}
      db: ${STATE_DIR}/tail.db
      read_from_head: on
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

      type: forward
      servers: ${PEERS}
      # The tag is app.var.log.app.NAME.log; this hashes all but its last part.
      hash_key_slice: 0..-2
      compress: gzip
