# Shared by all data centres, whose pods form one consumer group. The variables
# come from the pod, so they change together with the limits that they must fit.
datacenter: ${DATACENTER}
memory_limit: ${MEMORY_LIMIT}
drain_timeout: ${DRAIN_TIMEOUT}

admin:
  listen: ":9464" # the default, loopback, is out of the reach of probes and Prometheus

kafka:
  brokers:
    - kafka-1.dc1.example.com:9092
    - kafka-1.dc2.example.com:9092
    - kafka-1.dc3.example.com:9092
  instance_id: ${DATACENTER}-${POD_NAME} # each data centre has a chute-0
  # rack: ${DATACENTER} # reads from nearby followers, if broker.rack has the same names

clickhouse:
  addresses:
    - ch-01.dc1.example.com:9000
    - ch-02.dc2.example.com:9000
    - ch-03.dc3.example.com:9000
  user: ingest
  password_file: /run/secrets/chute/clickhouse-password

topology:
  hosts:
    - {match: "*.dc1.example.com", datacenter: dc1}
    - {match: "*.dc2.example.com", datacenter: dc2}
    - {match: "*.dc3.example.com", datacenter: dc3}

pipelines:
  - name: events
    topics: [events]
    table: analytics.events
