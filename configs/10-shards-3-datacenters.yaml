# Ten shards of three replicas, one in each of three data centres. The 30 nodes
# are discovered; the cluster lists each shard as ch-NN.dc1, ch-NN.dc2, ch-NN.dc3.
# Every instance runs this file, with its own DATACENTER, in one consumer group.
datacenter: ${DATACENTER}
memory_limit: 4GiB

admin:
  listen: 0.0.0.0:9464

kafka:
  brokers:
    - kafka-1.dc1.example.com:9092
    - kafka-1.dc2.example.com:9092
    - kafka-1.dc3.example.com:9092

clickhouse:
  addresses:
    - ch-01.dc1.example.com:9000
    - ch-02.dc2.example.com:9000
    - ch-03.dc3.example.com:9000
  user: ingest
  password: ${CLICKHOUSE_PASSWORD}

topology:
  # Replicas 0 and 2 of each shard (dc1, dc3) write; replica 1 (dc2) serves queries.
  read_write_mod: 2
  hosts:
    - {match: "*.dc1.example.com", datacenter: dc1}
    - {match: "*.dc2.example.com", datacenter: dc2}
    - {match: "*.dc3.example.com", datacenter: dc3}

pipelines:
  - name: events
    topics: [events]
    table: analytics.events
    batch: {max_wait: 10s} # fewer, larger parts spare Keeper
