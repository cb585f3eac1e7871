# Prometheus alert rules for sluice. docs/metrics.md says what to do about each.
groups:
  - name: sluice
    rules:
      - alert: SluiceRecordsLost
        expr: increase(sluice_output_dropped_records_total{reason!="invalid"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} lost records for output {{ $labels.output }}: {{ $labels.reason }}"

      - alert: SluiceOutputDown
        expr: sluice_output_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach output {{ $labels.output }}"

      - alert: SluiceOutputBehind
        expr: sluice_queue_oldest_age_seconds > 600 and sluice_output_up == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Output {{ $labels.output }} of {{ $labels.instance }} is up, but refuses records or is slow"

      - alert: SluiceQueueNearlyFull
        expr: sluice_queue_bytes / (sluice_queue_limit_bytes > 0) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The queue of {{ $labels.output }} on {{ $labels.instance }} is at {{ $value | humanizePercentage }} of its limit"

      # A full queue has room again for a moment after each write, so one sample says little.
      - alert: SluiceQueueFull
        expr: avg_over_time(sluice_queue_full[5m]) > 0.5
        labels: {severity: critical}
        annotations:
          summary: "The queue of {{ $labels.output }} on {{ $labels.instance }} is full"

      # Damage may be found at the start, before the first scrape, so a new series counts too.
      - alert: SluiceQueueDamaged
        expr: >-
          increase(sluice_queue_damaged_frames_total[15m]) > 0
          or (sluice_queue_damaged_frames_total > 0 unless sluice_queue_damaged_frames_total offset 15m)
        labels: {severity: critical}
        annotations:
          summary: "A part of the queue of {{ $labels.output }} on {{ $labels.instance }} could not be read"

      - alert: SluiceQueueOrphaned
        expr: sluice_orphaned_queue_bytes > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a backlog that no output sends"

      - alert: SluiceSecondaryInUse
        expr: increase(sluice_output_diverted_records_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Records for {{ $labels.output }} went to its secondary on {{ $labels.instance }}"

      - alert: SluicePeerDown
        expr: avg by (job, id, output, peer) (sluice_forward_peer_up) <= 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Half or more of the senders cannot reach {{ $labels.peer }}"

      - alert: SluiceRecordsSetAside
        expr: sum by (job, id, output) (increase(sluice_output_set_aside_records_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Output {{ $labels.output }} stored records as __broken_data"

      - alert: SluiceConfigInvalid
        expr: sluice_config_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs its last good pipeline, since its files are invalid"

      - alert: SluiceQuotaFileInvalid
        expr: sluice_quota_file_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps its old quotas, since the file of throttle {{ $labels.throttle }} is invalid"

      - alert: SluiceGroupThrottled
        expr: sum by (job, id, throttle, quota, group) (sluice_quota_group_throttled_records) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.group }} is over quota {{ $labels.quota }}"

      - alert: SluicePanicked
        expr: increase(sluice_panics_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} recovered from a panic"

      # From Fluent Bit's own metrics, which name an output sluice.N unless it has an Alias.
      - alert: SluiceBufferDiscarded
        expr: increase(fluentbit_output_dropped_records_total{name=~"sluice.*"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Fluent Bit on {{ $labels.instance }} discarded chunks of {{ $labels.name }}"

      - alert: SluiceKubernetesWatchDown
        expr: sluice_kubernetes_watch_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot watch {{ $labels.resource }}, so new ones' records lack labels"

      # Fluent Bit has this series only from the first such line on, so its appearing counts too.
      - alert: SluiceLongLinesSkipped
        expr: >-
          increase(fluentbit_input_long_line_skipped_total[15m]) > 0
          or (fluentbit_input_long_line_skipped_total > 0 unless last_over_time(fluentbit_input_long_line_skipped_total[1h] offset 15m))
        labels: {severity: warning}
        annotations:
          summary: "Fluent Bit on {{ $labels.instance }} skipped lines longer than Buffer_Max_Size"
