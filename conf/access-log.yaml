# Apache or nginx access logs, parsed and enriched, into MongoDB. GEOIP_DB is a MaxMind city
# database, which you supply.
#   fluent-bit -e out_sluice.so -c access-log.yaml
# Edit the variables below, or delete one to take it from the environment.
env:
  STATE_DIR: /var/lib/sluice
  LOG_FILES: /var/log/nginx/access.log
  GEOIP_DB: /var/lib/GeoIP/GeoLite2-City.mmdb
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
      tag: access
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

      # Fluent Bit fills in variables only up to a value's first other closing brace, so they come first.
      config: |
        geoip2data: ${GEOIP_DB}
        outputs:
          - type: mongo
            connection_string: ${MONGO_URI}
            collection: access
        processors:
          - {type: grok, field: log, pattern: "%{COMBINEDAPACHELOG}", failure_key: error}
          - {type: date_parser, field: timestamp, pattern: "dd/MMM/yyyy:HH:mm:ss Z", destination: "@timestamp"}
          - {type: convert, field: response, to: int}
          - {type: convert, field: bytes, to: int}
          - {type: decode_url, field: request, destination: url}
          - {type: geoip2, field: clientip, destination: geo, types: [country, city, location]}
          - {type: user_agent, field: agent, destination: ua}
