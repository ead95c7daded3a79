# A dimension table that every shard holds in full, so that joins with it are local.
kafka:
  brokers: [kafka-1:9092]

clickhouse:
  addresses: [ch-node-01:9000]
  user: ingest
  password: ${CLICKHOUSE_PASSWORD}

pipelines:
  - name: customers
    topics: [shop.public.customers]
    table: analytics.customers # the local table, not a Distributed one
    broadcast: main # the cluster whose shards each get every row
    root: payload.after # where a change event holds the row
