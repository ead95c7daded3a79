// Package start decides where a group begins in each partition, and whether it may go on
// at all: after another consumer, on a recreated topic, beside other members. It commits nothing.
package start

import (
	"context"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/internal/kafka"
)

// InitialOffset says where a group without offsets starts. At most one field is
// set. With none, it starts at the earliest record, and only on an empty table.
type InitialOffset struct {
	Edge  string // Earliest or Latest
	Group string // another group, whose offsets are taken over
	Time  time.Time
}

// The edges of a log.
const (
	Earliest = "earliest"
	Latest   = "latest"
)

// Broker is the part of *kafka.Client that a Starter uses.
type Broker interface {
	Members(ctx context.Context) ([]kafka.Member, error)
	Offsets(ctx context.Context) (map[kafka.Partition]kafka.Committed, error)
	Topics(ctx context.Context, names []string) (map[string]kafka.Topic, error)
	// Bounds returns what it has found out even with an error.
	Bounds(ctx context.Context, partitions []kafka.Partition) (map[kafka.Partition]kafka.Bounds, error)

	History
}

// History is the part of a Broker that only an InitialOffset with a group or a time needs.
type History interface {
	OffsetsOf(ctx context.Context, group string) (map[kafka.Partition]kafka.Committed, error)
	ReadersOf(ctx context.Context, group string, topics []string) ([]kafka.Member, error)
	FirstSince(ctx context.Context, topics []string, since time.Time) (map[kafka.Partition]kafka.Arrival, error)
	Scan(ctx context.Context, topic string, take func(*kgo.Record)) error
}

// Options are the pipeline's, of the same names.
type Options struct {
	Name, Group        string
	Topics             []string
	DeadLetterTopic    string
	InitialOffset      InitialOffset
	NewTopicsFromStart bool
	SessionTimeout     time.Duration

	Broker Broker
	Log    *slog.Logger
}

// Starter remembers what earlier terms of a pipeline saw. It is for one goroutine.
type Starter struct {
	options Options

	topicIDs  map[string][16]byte
	formerIDs map[[16]byte]bool // of topics that have been recreated since
	// recreated also has the topics that did not exist.
	recreated  map[string]bool
	hadOffsets bool
	// strangerSince is when another writer was first seen in the group.
	strangerSince time.Time
	takeover      takeover
}

// New returns a Starter that has seen nothing.
func New(o Options) *Starter {
	return &Starter{options: o, topicIDs: map[string][16]byte{}, formerIDs: map[[16]byte]bool{}, recreated: map[string]bool{}}
}
