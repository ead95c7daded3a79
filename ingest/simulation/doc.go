// Package simulation holds only tests. They run the real ingest.Pipeline in
// virtual time against models of Kafka and ClickHouse, under seeded faults, and
// then account for every record. docs/simulation.md describes the models.
package simulation
