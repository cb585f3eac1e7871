# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: lost records count, and ones dropped as invalid do not
    interval: 1m
    input_series:
      - series: 'sluice_output_dropped_records_total{instance="a", output="db", reason="queue_full"}'
        values: 0x10 5x10
      - series: 'sluice_output_dropped_records_total{instance="a", output="db", reason="invalid"}'
        values: 0+1x20
    alert_rule_test:
      - {alertname: SluiceRecordsLost, eval_time: 9m, exp_alerts: []}
      - alertname: SluiceRecordsLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, output: db, reason: queue_full}
            exp_annotations: {summary: "a lost records for output db: queue_full"}

  - name: a short outage is not reported
    interval: 1m
    input_series:
      - series: 'sluice_output_up{instance="a", output="db"}'
        values: 1 0x10
      - series: 'sluice_output_up{instance="b", output="db"}'
        values: 1 0 0 0 1x10
    alert_rule_test:
      - {alertname: SluiceOutputDown, eval_time: 4m, exp_alerts: []}
      - alertname: SluiceOutputDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, output: db}
            exp_annotations: {summary: "a cannot reach output db"}

  - name: a busy output is not behind, and neither is one that is down
    interval: 1m
    input_series:
      - series: 'sluice_queue_oldest_age_seconds{instance="a", output="db"}'
        values: 0+60x40
      - series: 'sluice_output_up{instance="a", output="db"}'
        values: 1x40
      - series: 'sluice_queue_oldest_age_seconds{instance="b", output="db"}'
        values: 2x40
      - series: 'sluice_output_up{instance="b", output="db"}'
        values: 1x40
      - series: 'sluice_queue_oldest_age_seconds{instance="c", output="db"}'
        values: 0+60x40
      - series: 'sluice_output_up{instance="c", output="db"}'
        values: 0x40
    alert_rule_test:
      - {alertname: SluiceOutputBehind, eval_time: 20m, exp_alerts: []}
      - alertname: SluiceOutputBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, output: db}
            exp_annotations: {summary: "Output db of a is up, but refuses records or is slow"}

  - name: a queue fills, and a limit of 0 is no share
    interval: 1m
    input_series:
      - series: 'sluice_queue_bytes{instance="a", output="db"}'
        values: 50x10 90x10
      - series: 'sluice_queue_limit_bytes{instance="a", output="db"}'
        values: 100x20
      - series: 'sluice_queue_bytes{instance="b", output="db"}'
        values: 5x20
      - series: 'sluice_queue_limit_bytes{instance="b", output="db"}'
        values: 0x20
    alert_rule_test:
      - {alertname: SluiceQueueNearlyFull, eval_time: 10m, exp_alerts: []}
      - alertname: SluiceQueueNearlyFull
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, output: db}
            exp_annotations: {summary: "The queue of db on a is at 90% of its limit"}

  - name: a queue that is mostly full is reported, and one that was for a moment is not
    interval: 1m
    input_series:
      - series: 'sluice_queue_full{instance="a", output="db"}'
        values: 0x10 1 1 0 1 1
      - series: 'sluice_queue_full{instance="b", output="db"}'
        values: 0x13 1 0
    alert_rule_test:
      - {alertname: SluiceQueueFull, eval_time: 11m, exp_alerts: []}
      - alertname: SluiceQueueFull
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, output: db}
            exp_annotations: {summary: "The queue of db on a is full"}

  - name: damage is reported when it is found at the start, and later
    interval: 1m
    input_series:
      - series: 'sluice_queue_damaged_frames_total{instance="a", output="db"}'
        values: 1x30 2x10
      - series: 'sluice_queue_damaged_frames_total{instance="b", output="db"}'
        values: 0x40
    alert_rule_test:
      - {alertname: SluiceQueueDamaged, eval_time: 25m, exp_alerts: []}
      - alertname: SluiceQueueDamaged
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, output: db}
            exp_annotations: {summary: "A part of the queue of db on a could not be read"}
      - alertname: SluiceQueueDamaged
        eval_time: 33m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, output: db}
            exp_annotations: {summary: "A part of the queue of db on a could not be read"}

  - name: a backlog without an output is reported
    interval: 1m
    input_series:
      - series: 'sluice_orphaned_queue_bytes{instance="a"}'
        values: 4096x20
      - series: 'sluice_orphaned_queue_bytes{instance="b"}'
        values: 0x20
    alert_rule_test:
      - {alertname: SluiceQueueOrphaned, eval_time: 10m, exp_alerts: []}
      - alertname: SluiceQueueOrphaned
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a has a backlog that no output sends"}

  - name: the secondary's alert ends by itself
    interval: 1m
    input_series:
      - series: 'sluice_output_diverted_records_total{instance="a", output="db"}'
        values: 0 0 7x30
    alert_rule_test:
      - {alertname: SluiceSecondaryInUse, eval_time: 25m, exp_alerts: []}
      - alertname: SluiceSecondaryInUse
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, output: db}
            exp_annotations: {summary: "Records for db went to its secondary on a"}

  - name: a peer is reported once, and not for one sender's trouble
    interval: 1m
    input_series:
      - series: 'sluice_forward_peer_up{instance="a", peer="agg-0"}'
        values: 0x40
      - series: 'sluice_forward_peer_up{instance="b", peer="agg-0"}'
        values: 1x15 0x25
      - series: 'sluice_forward_peer_up{instance="c", peer="agg-0"}'
        values: 1x40
    alert_rule_test:
      - {alertname: SluicePeerDown, eval_time: 15m, exp_alerts: []}
      - alertname: SluicePeerDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, peer: agg-0}
            exp_annotations: {summary: "Half or more of the senders cannot reach agg-0"}

  - name: records set aside are reported once for the fleet
    interval: 1m
    input_series:
      - series: 'sluice_output_set_aside_records_total{instance="a", output="db"}'
        values: 0x10 1x10
      - series: 'sluice_output_set_aside_records_total{instance="b", output="db"}'
        values: 0x10 2x10
    alert_rule_test:
      - {alertname: SluiceRecordsSetAside, eval_time: 9m, exp_alerts: []}
      - alertname: SluiceRecordsSetAside
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, output: db}
            exp_annotations: {summary: "Output db stored records as __broken_data"}

  - name: a pipeline stays invalid, and one that was mended is not reported
    interval: 1m
    input_series:
      - series: 'sluice_config_ok{instance="a"}'
        values: 1 0x10
      - series: 'sluice_config_ok{instance="b"}'
        values: 1 0 0 1x10
    alert_rule_test:
      - {alertname: SluiceConfigInvalid, eval_time: 4m, exp_alerts: []}
      - alertname: SluiceConfigInvalid
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a runs its last good pipeline, since its files are invalid"}

  - name: a quota file stays invalid
    interval: 1m
    input_series:
      - series: 'sluice_quota_file_ok{instance="a", throttle="top"}'
        values: 1 0x10
    alert_rule_test:
      - {alertname: SluiceQuotaFileInvalid, eval_time: 4m, exp_alerts: []}
      - alertname: SluiceQuotaFileInvalid
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, throttle: top}
            exp_annotations: {summary: "a keeps its old quotas, since the file of throttle top is invalid"}

  - name: a burst is not reported
    interval: 1m
    input_series:
      - series: 'sluice_quota_group_throttled_records{instance="a", quota="default", group="shop"}'
        values: 500x20
      - series: 'sluice_quota_group_throttled_records{instance="a", quota="default", group="batch"}'
        values: 900 900 stale
    alert_rule_test:
      - {alertname: SluiceGroupThrottled, eval_time: 10m, exp_alerts: []}
      - alertname: SluiceGroupThrottled
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: info, quota: default, group: shop}
            exp_annotations: {summary: "shop is over quota default"}

  - name: a panic is reported
    interval: 1m
    input_series:
      - series: 'sluice_panics_total{instance="a"}'
        values: 0x10 1x10
    alert_rule_test:
      - {alertname: SluicePanicked, eval_time: 9m, exp_alerts: []}
      - alertname: SluicePanicked
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a recovered from a panic"}

  - name: Fluent Bit's other outputs are not ours
    interval: 1m
    input_series:
      - series: 'fluentbit_output_dropped_records_total{instance="a", name="sluice.0"}'
        values: 0x10 900x10
      - series: 'fluentbit_output_dropped_records_total{instance="a", name="es.1"}'
        values: 0+5x20
    alert_rule_test:
      - {alertname: SluiceBufferDiscarded, eval_time: 9m, exp_alerts: []}
      - alertname: SluiceBufferDiscarded
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, name: sluice.0}
            exp_annotations: {summary: "Fluent Bit on a discarded chunks of sluice.0"}

  - name: the first skipped line is reported, and so is a later one
    interval: 1m
    input_series:
      - series: 'fluentbit_input_long_line_skipped_total{instance="a", name="tail.0"}'
        values: _x10 1x30 2x10
    alert_rule_test:
      - {alertname: SluiceLongLinesSkipped, eval_time: 9m, exp_alerts: []}
      - {alertname: SluiceLongLinesSkipped, eval_time: 35m, exp_alerts: []}
      - alertname: SluiceLongLinesSkipped
        eval_time: 12m
        exp_alerts: &skipped
          - exp_labels: {severity: warning, instance: a, name: tail.0}
            exp_annotations: {summary: "Fluent Bit on a skipped lines longer than Buffer_Max_Size"}
      - {alertname: SluiceLongLinesSkipped, eval_time: 45m, exp_alerts: *skipped}

  - name: a watch that stays down is reported
    interval: 1m
    input_series:
      - series: 'sluice_kubernetes_watch_up{instance="a", resource="pods"}'
        values: 1 0x5 1 0x20
    alert_rule_test:
      - {alertname: SluiceKubernetesWatchDown, eval_time: 12m, exp_alerts: []}
      - alertname: SluiceKubernetesWatchDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, resource: pods}
            exp_annotations: {summary: "a cannot watch pods, so new ones' records lack labels"}
