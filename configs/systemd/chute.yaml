# The configuration of chute.service, which reloads it when it changes.
# /usr/share/doc/chute/docs/configuration.md has every key.

# Before you raise these two, raise MemoryMax and TimeoutStopSec with "systemctl edit chute".
memory_limit: 512MiB
drain_timeout: 25s

kafka:
  brokers: [kafka-1.example.com:9092]

clickhouse:
  addresses: [ch-node-01.example.com:9000] # any nodes that have the table
  user: ingest
  password: ${CLICKHOUSE_PASSWORD} # from chute.env

pipelines:
  - name: events
    topics: [events]
    table: analytics.events # the Distributed table
