# TLS and logins for all three servers. Without ca_file, certificates are verified
# against the system's authorities. See docs/security.md.
kafka:
  brokers: [kafka-1.example.com:9093]
  tls: true
  sasl:
    mechanism: SCRAM-SHA-512
    user: chute
    password: ${KAFKA_PASSWORD}
clickhouse:
  addresses: [ch-node-01.example.com:9440]
  tls: true
  user: ingest
  password: ${CLICKHOUSE_PASSWORD}
schema_registry:
  url: https://registry.example.com
  user: chute
  password: ${REGISTRY_PASSWORD}
pipelines:
  - name: events
    topics: [events]
    table: analytics.events
    format: avro
