// Package config reads chute's YAML file, checks it and fills in the defaults.
// It talks to no server. Only the daemon and the command line import it; other
// packages take plain options.
package config

import (
	"crypto/sha256"
	"time"

	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/secret"
	"github.com/chute-ingest/chute/internal/tlsconn"
	"github.com/chute-ingest/chute/topology"
)

// Values of the enumerated keys, as they stand in a loaded Config.
const (
	Earliest = "earliest"
	Latest   = "latest"

	ExactlyOnce = "exactly_once"
	AtLeastOnce = "at_least_once"

	FormatJSON     = "json"
	FormatCSV      = "csv"
	FormatTSV      = "tsv"
	FormatAvro     = "avro"
	FormatProtobuf = "protobuf"
)

// Config is a checked configuration with its defaults filled in.
// It is plain data, files included, so a reload can compare two.
type Config struct {
	Datacenter     string
	MemoryLimit    int64 // bytes
	DrainTimeout   time.Duration
	Admin          Admin
	Kafka          Kafka
	ClickHouse     ClickHouse
	SchemaRegistry SchemaRegistry
	Topology       topology.Options
	Pipelines      []Pipeline
}

// Admin configures the HTTP endpoints.
type Admin struct {
	Listen string
	Pprof  bool
}

// Kafka configures the consumers of all pipelines.
type Kafka struct {
	Brokers        []string // host:port
	SessionTimeout time.Duration
	InstanceID     string // empty without static membership
	ClientID       string
	Rack           string
	Security       kafka.Security
}

// ClickHouse says how to reach the cluster.
type ClickHouse struct {
	Addresses   []string // host:port
	User        string
	Password    secret.Text      // from password or password_file
	Compression string           // auto, none, lz4 or zstd
	TLS         *tlsconn.Options // nil for plain text
}

// SchemaRegistry says how to reach a Confluent-compatible registry. URL is empty without one.
type SchemaRegistry struct {
	URL, User string
	Password  secret.Text
	TLS       *tlsconn.Options
}

// Pipeline moves some topics into one table.
type Pipeline struct {
	Name            string
	Topics          []string
	TopicsPattern   string // a regular expression for whole names, in place of Topics
	Table           string // as typed
	Group           string
	InitialOffset   InitialOffset
	Format          string
	CSV             CSV
	Schema          Schema
	Root            string // a path, as typed
	Filter          string
	ShardingKey     string
	Broadcast       string
	DeadLetterTopic string
	Delivery        string // ExactlyOnce or AtLeastOnce
	MinCopies       int    // 0 for auto
	Batch           Batch
	Settings        map[string]string
	Columns         map[string]ColumnMapping // by column name
}

// InitialOffset says where a group without offsets starts. At most one field is set.
type InitialOffset struct {
	Edge  string // Earliest or Latest
	Group string
	Time  time.Time
}

// CSV configures the csv and tsv formats.
type CSV struct {
	Header    string // auto, present or absent; empty means auto
	Separator byte   // 0 for the format's own
}

// Schema names the file that describes Avro or Protobuf records. File is empty with a registry.
type Schema struct {
	File, Message string
	// Digest makes a change of the file a change of the configuration.
	Digest [sha256.Size]byte
}

// Batch limits a batch. MaxRows and MaxBytes are 0 when not given.
type Batch struct {
	MaxWait  time.Duration
	MaxRows  int
	MaxBytes int64
}

// ColumnMapping says where a column's value comes from. At most one of Path, Kafka and SQL is set.
type ColumnMapping struct {
	Path  string // as typed
	Kafka string // topic, partition, offset, timestamp, key, headers or value
	SQL   string
	// Unit is s, ms, us or ns, for a time given as a number; Layout is for one given as text.
	Unit, Layout string
}
