# A whole configuration. The cluster, its weights, the local table, the sharding
# key and the columns come from the server. docs/configuration.md has every key.
kafka:
  brokers: [kafka-1:9092]
clickhouse:
  addresses: [ch-node-01:9000] # any nodes that have the table
  user: ingest
  password: ${CLICKHOUSE_PASSWORD}
pipelines:
  - name: events
    topics: [events]
    table: analytics.events # the Distributed table
