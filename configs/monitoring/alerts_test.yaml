# promtool test rules alerts_test.yaml
# Each case also holds series that must not fire, and a time at which the alert must be quiet.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: ChuteDown
    interval: 1m
    input_series:
      - {series: 'up{job="chute", instance="a"}', values: 1 0x20}
      - {series: 'up{job="chute", instance="restarted"}', values: 1 0 0 1x20}
      - {series: 'up{job="other", instance="a"}', values: 0x20}
    alert_rule_test:
      - {alertname: ChuteDown, eval_time: 4m}
      - alertname: ChuteDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: chute, instance: a, severity: critical}
            exp_annotations:
              summary: "chute at a does not answer."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutedown

  - name: ChuteAbsent
    interval: 1m
    input_series:
      - {series: 'chute_build_info{job="chute", instance="a"}', values: 1x5 stale}
    alert_rule_test:
      - {alertname: ChuteAbsent, eval_time: 9m}
      - alertname: ChuteAbsent
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No instance of chute reports metrics."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chuteabsent

  - name: ChutePipelineStopped
    interval: 1m
    input_series:
      - {series: 'chute_pipeline_state{job="chute", instance="a", state="stopped", pipeline="events"}', values: 0 0 1x10}
      - {series: 'chute_pipeline_state{job="chute", instance="a", state="running", pipeline="sound"}', values: 1x12}
      - {series: 'chute_pipeline_state{job="chute", instance="a", state="stopped", pipeline="sound"}', values: 0x12}
    alert_rule_test:
      - {alertname: ChutePipelineStopped, eval_time: 2m}
      - alertname: ChutePipelineStopped
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: chute, pipeline: events, severity: critical}
            exp_annotations:
              summary: "Pipeline events has stopped and needs an operator."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutepipelinestopped

  - name: ChutePipelineWaiting
    interval: 1m
    input_series:
      - {series: 'chute_pipeline_waiting{job="chute", instance="a", cause="clickhouse", pipeline="events"}', values: 0x5 1 1 1 1 0 1x10}
      - {series: 'chute_pipeline_waiting{job="chute", instance="a", cause="kafka", pipeline="events"}', values: 0x5 1 1 0x15}
    alert_rule_test:
      - {alertname: ChutePipelineWaiting, eval_time: 9m}
      - alertname: ChutePipelineWaiting
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: chute, pipeline: events, cause: clickhouse, severity: critical}
            exp_annotations:
              summary: "Pipeline events is held up by clickhouse."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutepipelinewaiting

  - name: ChuteLagHigh
    interval: 1m
    input_series:
      - {series: 'chute_lag_seconds{job="chute", instance="a", pipeline="events"}', values: 0+60x20}
      - {series: 'chute_lag_seconds{job="chute", instance="b", pipeline="events"}', values: 4x20}
      - {series: 'chute_lag_seconds{job="chute", instance="a", pipeline="sound"}', values: 0 900 600 310 5x16}
    alert_rule_test:
      - {alertname: ChuteLagHigh, eval_time: 10m}
      - alertname: ChuteLagHigh
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: chute, pipeline: events, severity: warning}
            exp_annotations:
              summary: "Pipeline events is over five minutes behind."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutelaghigh

  - name: ChuteLagGrowing
    interval: 1m
    input_series:
      - {series: 'chute_lag_seconds{job="chute", instance="a", pipeline="events"}', values: 0+60x30}
      - {series: 'chute_lag_seconds{job="chute", instance="a", pipeline="recovering"}', values: 9000-100x30}
    alert_rule_test:
      - {alertname: ChuteLagGrowing, eval_time: 20m}
      - alertname: ChuteLagGrowing
        eval_time: 21m
        exp_alerts:
          - exp_labels: {job: chute, pipeline: events, severity: critical}
            exp_annotations:
              summary: "Pipeline events is over 15 minutes behind and not catching up."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutelaggrowing

  - name: ChuteBatchStuck
    interval: 1m
    input_series:
      - {series: 'chute_open_batch_age_seconds{job="chute", instance="a", pipeline="events"}', values: 0+60x20}
      - {series: 'chute_open_batch_age_seconds{job="chute", instance="a", pipeline="sound"}', values: 1x20}
    alert_rule_test:
      - {alertname: ChuteBatchStuck, eval_time: 11m}
      - alertname: ChuteBatchStuck
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: chute, pipeline: events, severity: critical}
            exp_annotations:
              summary: "A batch of pipeline events has been open for over ten minutes."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutebatchstuck

  - name: ChuteFallback
    interval: 1m
    input_series:
      - {series: 'chute_shard_fallback{job="chute", instance="a", shard="1", pipeline="events"}', values: 1x20}
      - {series: 'chute_shard_fallback{job="chute", instance="a", shard="2", pipeline="events"}', values: 1x5 0x15}
    alert_rule_test:
      - {alertname: ChuteFallback, eval_time: 9m}
      - alertname: ChuteFallback
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: chute, pipeline: events, shard: "1", severity: warning}
            exp_annotations:
              summary: "Pipeline events writes to a fallback replica of shard 1."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutefallback

  - name: ChuteReplicaDown
    interval: 1m
    input_series:
      - {series: 'chute_replica_healthy{job="chute", instance="a", replica="ch-1:9000", pipeline="events"}', values: 0x20}
      - {series: 'chute_replica_healthy{job="chute", instance="a", replica="ch-1:9000", pipeline="clicks"}', values: 0x20}
      - {series: 'chute_replica_healthy{job="chute", instance="a", replica="ch-2:9000", pipeline="events"}', values: 1x20}
    alert_rule_test:
      - {alertname: ChuteReplicaDown, eval_time: 9m}
      - alertname: ChuteReplicaDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: chute, replica: "ch-1:9000", severity: warning}
            exp_annotations:
              summary: "Replica ch-1:9000 cannot take inserts."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutereplicadown

  - name: ChuteOneCopy
    interval: 1m
    input_series:
      - {series: 'chute_shard_degraded{job="chute", instance="a", shard="1", pipeline="events"}', values: 1x30}
      - {series: 'chute_blocks_total{job="chute", instance="a", shard="1", copies="1", pipeline="events"}', values: 0+12x30}
      - {series: 'chute_shard_degraded{job="chute", instance="a", shard="1", pipeline="idle"}', values: 1x30}
      - {series: 'chute_blocks_total{job="chute", instance="a", shard="1", copies="1", pipeline="idle"}', values: 7x30}
    alert_rule_test:
      - {alertname: ChuteOneCopy, eval_time: 14m}
      - alertname: ChuteOneCopy
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: chute, pipeline: events, shard: "1", severity: warning}
            exp_annotations:
              summary: "Shard 1 keeps new rows of pipeline events on one copy only."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chuteonecopy

  - name: ChuteInsertErrors
    interval: 1m
    input_series:
      - {series: 'chute_insert_errors_total{job="chute", instance="a", shard="1", class="wait", pipeline="events"}', values: 0+3x30}
      - {series: 'chute_insert_errors_total{job="chute", instance="a", shard="2", class="wait", pipeline="events"}', values: 0 4x30}
    alert_rule_test:
      - {alertname: ChuteInsertErrors, eval_time: 14m}
      - alertname: ChuteInsertErrors
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: chute, pipeline: events, shard: "1", class: wait, severity: warning}
            exp_annotations:
              summary: "Inserts of pipeline events keep failing on shard 1: wait."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chuteinserterrors

  - name: ChuteErrors
    interval: 1m
    input_series:
      - {series: 'chute_errors_total{job="chute", instance="a", class="kafka", pipeline="events"}', values: 0+3x30}
      - {series: 'chute_errors_total{job="chute", instance="a", class="registry", pipeline="events"}', values: 0 4x30}
    alert_rule_test:
      - {alertname: ChuteErrors, eval_time: 14m}
      - alertname: ChuteErrors
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: chute, pipeline: events, class: kafka, severity: warning}
            exp_annotations:
              summary: "Pipeline events keeps meeting errors: kafka."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chuteerrors

  - name: ChuteDeadLetters
    interval: 1m
    input_series:
      - {series: 'chute_records_total{job="chute", instance="a", outcome="stored", pipeline="events"}', values: 0+1000x20}
      - {series: 'chute_records_total{job="chute", instance="a", outcome="dead_letter", pipeline="events"}', values: 0+10x20}
      - {series: 'chute_records_total{job="chute", instance="a", outcome="stored", pipeline="sound"}', values: 0+100000x20}
      - {series: 'chute_records_total{job="chute", instance="a", outcome="dead_letter", pipeline="sound"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: ChuteDeadLetters, eval_time: 4m}
      - alertname: ChuteDeadLetters
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: chute, pipeline: events, severity: warning}
            exp_annotations:
              summary: "Pipeline events refuses over 0.1% of its records."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutedeadletters

  - name: ChuteRetentionGap
    interval: 1m
    input_series:
      - {series: 'chute_retention_gap_offsets_total{job="chute", instance="a", topic="events", pipeline="events"}', values: _x5 500x90}
      - {series: 'chute_retention_gap_offsets_total{job="chute", instance="a", topic="other", pipeline="events"}', values: 0x95}
    alert_rule_test:
      - {alertname: ChuteRetentionGap, eval_time: 80m}
      - alertname: ChuteRetentionGap
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: chute, pipeline: events, topic: events, severity: critical}
            exp_annotations:
              summary: "Retention has deleted records of events before pipeline events stored them."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chuteretentiongap

  - name: ChutePossibleDoubles
    interval: 1m
    input_series:
      - {series: 'chute_possible_doubles_total{job="chute", instance="a", shard="1", pipeline="events"}', values: 0x70 1x90}
      - {series: 'chute_possible_doubles_total{job="chute", instance="a", shard="2", pipeline="events"}', values: 0x160}
    alert_rule_test:
      - {alertname: ChutePossibleDoubles, eval_time: 140m}
      - alertname: ChutePossibleDoubles
        eval_time: 72m
        exp_alerts:
          - exp_labels: {job: chute, pipeline: events, shard: "1", severity: warning}
            exp_annotations:
              summary: "Pipeline events may have stored rows twice on shard 1."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutepossibledoubles

  - name: ChuteSkew
    interval: 1m
    input_series:
      - {series: 'chute_rows_total{job="chute", instance="a", shard="1", pipeline="events"}', values: 0+90000x70}
      - {series: 'chute_rows_total{job="chute", instance="a", shard="2", pipeline="events"}', values: 0+10000x70}
      - {series: 'chute_shard_weight_ratio{job="chute", instance="a", shard="1", pipeline="events"}', values: 0.5x70}
      - {series: 'chute_shard_weight_ratio{job="chute", instance="a", shard="2", pipeline="events"}', values: 0.5x70}
      - {series: 'chute_rows_total{job="chute", instance="a", shard="1", pipeline="weighted"}', values: 0+90000x70}
      - {series: 'chute_rows_total{job="chute", instance="a", shard="2", pipeline="weighted"}', values: 0+10000x70}
      - {series: 'chute_shard_weight_ratio{job="chute", instance="a", shard="1", pipeline="weighted"}', values: 0.9x70}
      - {series: 'chute_shard_weight_ratio{job="chute", instance="a", shard="2", pipeline="weighted"}', values: 0.1x70}
      - {series: 'chute_rows_total{job="chute", instance="a", shard="1", pipeline="trickle"}', values: 0+90x70}
      - {series: 'chute_rows_total{job="chute", instance="a", shard="2", pipeline="trickle"}', values: 0+10x70}
      - {series: 'chute_shard_weight_ratio{job="chute", instance="a", shard="1", pipeline="trickle"}', values: 0.5x70}
      - {series: 'chute_shard_weight_ratio{job="chute", instance="a", shard="2", pipeline="trickle"}', values: 0.5x70}
    alert_rule_test:
      - {alertname: ChuteSkew, eval_time: 29m}
      - alertname: ChuteSkew
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: chute, pipeline: events, shard: "1", severity: info}
            exp_annotations:
              summary: "Shard 1 gets over 1.5 times its share of the rows of pipeline events."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chuteskew

  - name: ChuteMemoryOverLimit
    interval: 1m
    input_series:
      - {series: 'chute_memory_used_bytes{job="chute", instance="a"}', values: 600x10}
      - {series: 'chute_memory_limit_bytes{job="chute", instance="a"}', values: 512x10}
      - {series: 'chute_memory_used_bytes{job="chute", instance="b"}', values: 500x10}
      - {series: 'chute_memory_limit_bytes{job="chute", instance="b"}', values: 512x10}
    alert_rule_test:
      - {alertname: ChuteMemoryOverLimit, eval_time: 4m}
      - alertname: ChuteMemoryOverLimit
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: chute, instance: a, severity: warning}
            exp_annotations:
              summary: "chute at a uses more memory than memory_limit."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutememoryoverlimit

  - name: ChuteConfigRejected
    interval: 1m
    input_series:
      - {series: 'chute_config_in_force{job="chute", instance="a"}', values: 0x10}
      - {series: 'chute_config_in_force{job="chute", instance="b"}', values: 1x10}
    alert_rule_test:
      - {alertname: ChuteConfigRejected, eval_time: 4m}
      - alertname: ChuteConfigRejected
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: chute, instance: a, severity: warning}
            exp_annotations:
              summary: "chute at a has rejected its configuration file."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chuteconfigrejected

  - name: ChuteClusterChanged
    interval: 1m
    input_series:
      - {series: 'chute_pipeline_notice{job="chute", instance="a", pipeline="events"}', values: 1x40}
      - {series: 'chute_pipeline_notice{job="chute", instance="a", pipeline="sound"}', values: 0x40}
    alert_rule_test:
      - {alertname: ChuteClusterChanged, eval_time: 29m}
      - alertname: ChuteClusterChanged
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: chute, pipeline: events, severity: warning}
            exp_annotations:
              summary: "The cluster differs from what pipeline events goes by."
              runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chuteclusterchanged
