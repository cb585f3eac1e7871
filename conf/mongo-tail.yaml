# New documents of a capped collection, or of any collection in a replica set, as lines of JSON on
# standard output.
#   fluent-bit -e in_mongo_tail.so -e out_sluice.so -c mongo-tail.yaml
# Edit the variables below, or delete one to take it from the environment.
env:
  STATE_DIR: /var/lib/sluice
  MONGO_URI: mongodb://127.0.0.1:27017/logs

service:
  flush: 1
  hot_reload: on
  # Fluent Bit's chunks, and in .sluice the queues and quota counts.
  storage.path: ${STATE_DIR}/chunks
  scheduler.cap: 300

pipeline:
  inputs:
    - name: mongo_tail
      tag: events
      connection_string: ${MONGO_URI}
      collection: events
      id_store_file: ${STATE_DIR}/events.position
      storage.type: filesystem

  outputs:
    - name: sluice
      match: '*'
      workers: 2
      # Chunks wait here only while a queue is full. Past this size, Fluent Bit discards the oldest.
      storage.total_limit_size: 2G

      type: file
      path: "-"
