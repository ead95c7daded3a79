// Package kafka is one pipeline's access to the brokers, through franz-go. It
// makes requests and reports answers; the delivery protocol is package ingest's.
//
// Membership, reading and all other requests have a client each. So a stalled
// reader never delays a heartbeat, and a reader can be thrown away, with all that
// it has cached about positions and topics, without leaving the group.
package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// requestTimeout bounds a request with its retries, so that a fault is reported while it lasts.
	requestTimeout = 10 * time.Second
	// dialTimeout bounds a connection or the search for a token. It is shorter, so that the request names the cause.
	dialTimeout = 8 * time.Second
)

// DefaultClientID names the client to the brokers, unless Options has another name.
const DefaultClientID = "chute"

// Options says which brokers, group and topics a pipeline uses.
type Options struct {
	Brokers []string
	Group   string
	Topics  []string
	// ClientID may be empty, for DefaultClientID.
	ClientID string
	// InstanceID, if set, makes the membership static.
	InstanceID     string
	SessionTimeout time.Duration
	// Rack, if set, lets brokers send a Reader to a follower nearby. Replays and
	// all questions about offsets still go to the leader.
	Rack     string
	Security Security
}

// Client may be used by several goroutines at once.
type Client struct {
	options    Options
	requests   *kgo.Client
	admin      *kadm.Client
	compressor compressor
	// label is that of the last Join.
	label       atomic.Pointer[string]
	credentials atomic.Pointer[credentials]

	// cluster is the id that the brokers first gave.
	cluster atomic.Pointer[string]
	lately  atomic.Pointer[layouts]
	// coordinator is the group's, as last found, or noBroker. It will do for a commit, which a deposed one cannot store.
	coordinator atomic.Int32
}

// New does not connect yet.
func New(o Options) (*Client, error) {
	o.ClientID = cmp.Or(o.ClientID, DefaultClientID)
	c := &Client{options: o}
	c.coordinator.Store(noBroker)
	if err := c.Rotate(o.Security); err != nil {
		return nil, err
	}
	var err error
	if c.compressor.Compressor, err = kgo.DefaultCompressor(kgo.ZstdCompression(), kgo.GzipCompression()); err != nil {
		return nil, err
	}
	requests, err := c.newClient(append(producerOptions(&c.compressor), kgo.RetryTimeout(requestTimeout/2))...)
	if err != nil {
		return nil, err
	}
	c.requests, c.admin = requests, kadm.NewClient(requests)
	return c, nil
}

// Close frees the client. Members and readers are closed on their own.
func (c *Client) Close() { c.requests.Close() }

func (c *Client) newClient(extra ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(c.options.Brokers...),
		kgo.ClientID(c.options.ClientID),
		kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(time.Second),
		kgo.MetadataMaxAge(30 * time.Second),
		kgo.RetryBackoffFn(func(failures int) time.Duration {
			return min(50*time.Millisecond<<min(failures, 5), time.Second)
		}),
	}, c.securityOptions(), extra)...)
}

// Partition names a partition.
type Partition struct {
	Topic  string
	Number int32
}

// PartitionOf returns the partition that r was read from.
func PartitionOf(r *kgo.Record) Partition { return Partition{r.Topic, r.Partition} }

func (p Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Number) }

// Sorted returns the keys of m in order.
func Sorted[V any](m map[Partition]V) []Partition {
	return slices.SortedFunc(maps.Keys(m), func(a, b Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
	})
}

// TopicNames returns the distinct topics of partitions, in order.
func TopicNames(partitions []Partition) []string {
	names := make([]string, len(partitions))
	for i, p := range partitions {
		names[i] = p.Topic
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Position is the next offset to read, and the leader epoch of the record before it, or -1.
type Position struct {
	Offset      int64
	LeaderEpoch int32
}

var errNoAnswer = errors.New("the broker's answer leaves it out")
