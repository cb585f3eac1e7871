# Log files into MongoDB, a collection a day. Name, Match and the last three keys do that; the rest
# makes it outlast outages and restarts.
#   fluent-bit -e out_sluice.so -c mongo.yaml
# Edit the variables below, or delete one to take it from the environment.
env:
  STATE_DIR: /var/lib/sluice
  LOG_FILES: /var/log/app/*.log
  MONGO_URI: mongodb://127.0.0.1:27017/logs

service:
  flush: 1
  hot_reload: on
  # Fluent Bit's chunks, and in .sluice the queues and quota counts.
  storage.path: ${STATE_DIR}/chunks
  scheduler.cap: 300

pipeline:
  inputs:
    - name: tail
      tag: app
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
      workers: 2
      # Chunks wait here only while a queue is full. Past this size, Fluent Bit discards the oldest.
      storage.total_limit_size: 2G

      type: mongo
      connection_string: ${MONGO_URI}
      collection: $TAG-%Y%m%d
