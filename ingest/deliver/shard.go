// Package deliver gets one block into one shard: it chooses the replica, falls
// back, and decides when the block is durable. It knows nothing of Kafka.
package deliver

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	"github.com/chute-ingest/chute/topology"
)

// Block is a shard's rows of one batch. Delivery only reads it.
type Block struct {
	chconn.Statement
	Rows int
	// Batch is the stem of the deduplication token.
	Batch  string
	Quorum bool
	// Check runs between the server's header and the data of every attempt.
	// Its error ends the delivery.
	Check func(context.Context) error
	// Sealed is when the block may first have been sent. With Replayed it may
	// have been stored, by an earlier owner or an earlier Write.
	Sealed   time.Time
	Replayed bool
	// Ranges describes the batch's records, for the log.
	Ranges func() string
}

// Options describe a shard and what counts as durable on it.
type Options struct {
	Shard      topology.Shard
	Datacenter string
	Dial       Dialer
	// Rehearse, if set, lets Write end with a *RejectedError.
	Rehearse func(topology.Replica) Rehearsal
	// Try reports whether a replica would take every kind of block. It stores nothing.
	Try        func(context.Context, topology.Replica) error
	Replicated bool
	// Copies is the number of replicas that the tables have.
	Copies int
	// MinCopies is 0 for auto.
	MinCopies int
	// Window is how long the tables are expected to remember a token.
	Window  time.Duration
	Log     *slog.Logger
	Metrics *Metrics
}

// Shard writes one block at a time. Any goroutine may call Status.
type Shard struct {
	options Options
	metrics shardMetrics
	// A block must pass through every lane, by way of any one of its replicas.
	lanes []*lane

	stop    context.CancelFunc
	probers sync.WaitGroup

	mu       sync.Mutex
	progress Progress
}

// Progress counts a shard's rows since the Shard was made.
type Progress struct {
	RowsSent         int64 `json:"rows_sent"`
	RowsAcknowledged int64 `json:"rows_acknowledged"`
	// Copies is how many replicas were known to hold the last acknowledged block.
	Copies int `json:"copies"`
	// Degraded says why that was one of two.
	Degraded string `json:"degraded,omitempty"`
}

// NewShard connects when it first has to. The caller must Close the shard.
func NewShard(o Options) *Shard {
	o.Log = o.Log.With("shard", o.Shard.Number)
	s := &Shard{options: o, metrics: o.Metrics.forShard(o.Shard)}
	replicas := o.Shard.Preferred(o.Datacenter)
	if o.Replicated {
		s.lanes = []*lane{s.newLane(replicas)}
	} else {
		for i := range replicas {
			s.lanes = append(s.lanes, s.newLane(replicas[i:i+1]))
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	for _, lane := range s.lanes {
		s.probers.Go(func() { lane.reviveReplicas(ctx) })
	}
	return s
}

// Close frees the connections. No Write may be running.
func (s *Shard) Close() {
	s.stop()
	s.probers.Wait()
	s.metrics.close()
	for _, lane := range s.lanes {
		for _, replica := range lane.replicas {
			replica.disconnect()
		}
	}
}

// UsesQuorum says which mode a new token takes. A shard that may go on with one
// copy never uses quorum: a part whose quorum was once pending can be discarded
// after it has been acknowledged.
func (s *Shard) UsesQuorum() bool {
	o := &s.options
	return o.Replicated && (o.MinCopies > 1 || o.MinCopies == 0 && o.Copies > 2)
}

// quorum returns the value of insert_quorum for a block, and the copies that it proves.
func (o *Options) quorum(block *Block) (setting string, copies int) {
	switch {
	case !block.Quorum || !o.Replicated:
		return "0", 1
	case o.MinCopies > 1:
		return strconv.Itoa(o.MinCopies), o.MinCopies
	default:
		return "auto", o.Copies/2 + 1
	}
}

// Write returns nil once the block is durable. It waits out every fault, and
// fails only when ctx ends, block.Check does, or rows are rejected;
// the block may then be stored or not.
func (s *Shard) Write(ctx context.Context, block *Block) error {
	s.update(func(p *Progress) { p.RowsSent += int64(block.Rows) })
	acks := make([]acknowledgement, len(s.lanes))
	group, ctx := errgroup.WithContext(ctx)
	for i, lane := range s.lanes {
		group.Go(func() (err error) {
			acks[i], err = lane.write(ctx, block)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		if veto, ok := errors.AsType[vetoError](err); ok {
			return veto.error
		}
		return err
	}
	if at := slices.IndexFunc(acks, func(a acknowledgement) bool { return a.rejected != nil }); at >= 0 {
		rejected := acks[at].rejected
		rejected.MaybeStored = slices.ContainsFunc(acks, func(a acknowledgement) bool { return a.rejected == nil || a.rejected.MaybeStored })
		return rejected
	}
	total := acknowledgement{degraded: acks[0].degraded}
	for _, ack := range acks {
		total.copies += ack.copies
	}
	s.metrics.acknowledged(total.copies)
	s.update(func(p *Progress) {
		switch {
		case total.degraded == p.Degraded:
		case total.degraded != "":
			s.options.Log.Warn("acknowledging with one copy", "cause", total.degraded)
		default:
			s.options.Log.Info("acknowledging with two copies again")
		}
		p.RowsAcknowledged += int64(block.Rows)
		p.Copies, p.Degraded = total.copies, total.degraded
	})
	return nil
}

func (s *Shard) update(change func(*Progress)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.progress)
}
