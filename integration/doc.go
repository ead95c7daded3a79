// Package integration holds the tests that run the chute binary against real
// ClickHouse nodes and a Kafka broker. It has no code of its own: testcluster
// starts the servers and dataset supplies the records.
package integration
