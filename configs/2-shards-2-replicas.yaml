# Two shards of two replicas, spelt out. Each shard takes inserts on one replica
# and keeps the other for queries; that one is written only while the first is down.
# chute checks this list against system.clusters when it starts.
datacenter: dc1

kafka:
  brokers: [kafka-1:9092, kafka-2:9092, kafka-3:9092]

clickhouse:
  addresses: [ch-node-01:9000, ch-node-03:9000]
  user: ingest
  password: ${CLICKHOUSE_PASSWORD}

topology:
  shards:
    - weight: 1
      replicas:
        - {address: ch-node-01:9000, role: write, datacenter: dc1}
        - {address: ch-node-02:9000, role: read, datacenter: dc2}
    - weight: 1
      replicas:
        - {address: ch-node-03:9000, role: write, datacenter: dc1}
        - {address: ch-node-04:9000, role: read, datacenter: dc2}

pipelines:
  - name: events
    topics: [events]
    table: analytics.events
    columns:
      user_id: context.user.id
      received_at: {kafka: timestamp}
