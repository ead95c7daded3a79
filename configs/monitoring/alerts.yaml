# Prometheus alert rules for chute. docs/runbook.md says what to do about each.
groups:
  - name: chute
    rules:
      - alert: ChuteDown
        expr: up{job=~".*chute.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "chute at {{ $labels.instance }} does not answer."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutedown

      - alert: ChuteAbsent
        expr: absent(chute_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No instance of chute reports metrics."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chuteabsent

      - alert: ChutePipelineStopped
        expr: max by (job, pipeline) (chute_pipeline_state{state="stopped"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} has stopped and needs an operator."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutepipelinestopped

      - alert: ChutePipelineWaiting
        expr: max by (job, pipeline, cause) (avg_over_time(chute_pipeline_waiting[5m])) > 0.7
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} is held up by {{ $labels.cause }}."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutepipelinewaiting

      - alert: ChuteLagHigh
        expr: max by (job, pipeline) (chute_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} is over five minutes behind."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutelaghigh

      - alert: ChuteLagGrowing
        expr: |
          max by (job, pipeline) (chute_lag_seconds) > 900
          and deriv(max by (job, pipeline) (chute_lag_seconds)[10m:1m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} is over 15 minutes behind and not catching up."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutelaggrowing

      - alert: ChuteBatchStuck
        expr: max by (job, pipeline) (chute_open_batch_age_seconds) > 600
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A batch of pipeline {{ $labels.pipeline }} has been open for over ten minutes."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutebatchstuck

      - alert: ChuteFallback
        expr: max by (job, pipeline, shard) (chute_shard_fallback) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} writes to a fallback replica of shard {{ $labels.shard }}."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutefallback

      - alert: ChuteReplicaDown
        expr: min by (job, replica) (chute_replica_healthy) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Replica {{ $labels.replica }} cannot take inserts."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutereplicadown

      - alert: ChuteOneCopy
        expr: |
          max by (job, pipeline, shard) (chute_shard_degraded) == 1
          and sum by (job, pipeline, shard) (rate(chute_blocks_total{copies="1"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Shard {{ $labels.shard }} keeps new rows of pipeline {{ $labels.pipeline }} on one copy only."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chuteonecopy

      - alert: ChuteInsertErrors
        expr: sum by (job, pipeline, shard, class) (rate(chute_insert_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Inserts of pipeline {{ $labels.pipeline }} keep failing on shard {{ $labels.shard }}: {{ $labels.class }}."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chuteinserterrors

      - alert: ChuteErrors
        expr: sum by (job, pipeline, class) (rate(chute_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} keeps meeting errors: {{ $labels.class }}."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chuteerrors

      - alert: ChuteDeadLetters
        expr: |
          sum by (job, pipeline) (rate(chute_records_total{outcome="dead_letter"}[10m]))
            / sum by (job, pipeline) (rate(chute_records_total[10m])) > 0.001
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} refuses over 0.1% of its records."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutedeadletters

      # The second clause sees a count that had risen before its first scrape.
      - alert: ChuteRetentionGap
        expr: |
          sum by (job, pipeline, topic) (
            increase(chute_retention_gap_offsets_total[1h]) > 0
            or (chute_retention_gap_offsets_total > 0 unless last_over_time(chute_retention_gap_offsets_total[1h] offset 1h))
          )
        labels: {severity: critical}
        annotations:
          summary: "Retention has deleted records of {{ $labels.topic }} before pipeline {{ $labels.pipeline }} stored them."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chuteretentiongap

      - alert: ChutePossibleDoubles
        expr: |
          sum by (job, pipeline, shard) (
            increase(chute_possible_doubles_total[1h]) > 0
            or (chute_possible_doubles_total > 0 unless last_over_time(chute_possible_doubles_total[1h] offset 1h))
          )
        labels: {severity: warning}
        annotations:
          summary: "Pipeline {{ $labels.pipeline }} may have stored rows twice on shard {{ $labels.shard }}."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutepossibledoubles

      - alert: ChuteSkew
        expr: |
          (
            sum by (job, pipeline, shard) (rate(chute_rows_total[30m]))
            / on (job, pipeline) group_left () (sum by (job, pipeline) (rate(chute_rows_total[30m])) > 100)
          ) / max by (job, pipeline, shard) (chute_shard_weight_ratio > 0) > 1.5
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "Shard {{ $labels.shard }} gets over 1.5 times its share of the rows of pipeline {{ $labels.pipeline }}."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chuteskew

      - alert: ChuteMemoryOverLimit
        expr: chute_memory_used_bytes > chute_memory_limit_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "chute at {{ $labels.instance }} uses more memory than memory_limit."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chutememoryoverlimit

      - alert: ChuteConfigRejected
        expr: chute_config_in_force == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "chute at {{ $labels.instance }} has rejected its configuration file."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chuteconfigrejected

      - alert: ChuteClusterChanged
        expr: max by (job, pipeline) (chute_pipeline_notice) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The cluster differs from what pipeline {{ $labels.pipeline }} goes by."
          runbook_url: https://github.com/chute-ingest/chute/blob/main/docs/runbook.md#chuteclusterchanged
