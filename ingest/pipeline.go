// Package ingest runs a pipeline: it consumes records, seals them into batches,
// delivers those, commits, and recovers what an earlier owner left open.
// docs/delivery.md explains why that stores every record once.
//
// It reaches Kafka through Broker and ClickHouse through deliver.Dialer alone,
// so that a simulation can drive all of it.
package ingest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/lag"
	"github.com/chute-ingest/chute/ingest/start"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/retry"
)

// Broker is the part of *kafka.Client that a pipeline uses.
type Broker interface {
	start.Broker
	kafka.Fetcher

	Join(label string, listener kafka.Listener) (leave func(), err error)
	Commit(as kafka.Generation, offsets map[kafka.Partition]kafka.Committed) error

	// Surviving returns what it has found out even with an error.
	Surviving(ctx context.Context, positions map[kafka.Partition]kafka.Position) (map[kafka.Partition]int64, error)
	Follow(from map[kafka.Partition]kafka.Position, budget int) (kafka.Reader, error)

	EnsureLetterTopic(ctx context.Context, topic string) error
	Produce(ctx context.Context, records []*kgo.Record) error
}

// Options are what stays the same for a pipeline's life.
type Options struct {
	Name, Group     string
	Topics          []string
	DeadLetterTopic string
	InitialOffset   start.InitialOffset
	// NewTopicsFromStart confines start.Latest to the topics that the group began with.
	NewTopicsFromStart bool
	SessionTimeout     time.Duration
	// Resend lets a batch that was sealed under another routing be sent under a new token.
	Resend bool
	// Workers is how many goroutines decode at once.
	Workers int

	Broker Broker
	Log    *slog.Logger
	// Registerer must add the pipeline label.
	Registerer prometheus.Registerer
}

// Pipeline moves the records of some topics to a Destination. Any goroutine may
// call its methods.
type Pipeline struct {
	options    Options
	log        *slog.Logger
	metrics    *metrics
	lag        *lag.Tracker
	firstLabel start.Label
	// Each waits for one thing: the next term, the brokers while a term runs, the dead-letter topic, a schema
	// for new records, a schema for those that are read again.
	termWaiter, brokerWaiter, letterWaiter, schemaWaiter, rereadWaiter *retry.Waiter

	// reader is the term's, while it has one.
	reader atomic.Pointer[kafka.Reader]
	// refused keeps a steady flow of dead letters from filling the log.
	refused retry.Tally

	// sifting is true while rejected rows are being looked for.
	sifting atomic.Bool

	draining context.Context
	drain    context.CancelFunc

	mu sync.Mutex
	// wanted becomes target between two terms.
	wanted *Destination
	// former is the last destination that routed otherwise, if any.
	former *Destination
	target *target
	term   *term

	// The rest is for Run's goroutine alone.
	starter *start.Starter
	// batchOpen is true while a batch that this pipeline has begun to write may be unsettled.
	batchOpen bool
}

// New returns a pipeline that does nothing until Run.
func New(o Options, destination *Destination) *Pipeline {
	p := &Pipeline{
		options:      o,
		log:          o.Log,
		lag:          &lag.Tracker{},
		starter:      o.newStarter(),
		termWaiter:   retry.New(o.Log),
		brokerWaiter: retry.New(o.Log),
		letterWaiter: retry.New(o.Log),
		schemaWaiter: retry.New(o.Log),
		rereadWaiter: retry.New(o.Log),
		wanted:       destination,
		firstLabel:   start.NewLabel(destination.TableIDs),
	}
	p.metrics = newMetrics(o.Registerer, p.lag)
	p.draining, p.drain = context.WithCancel(context.Background())
	return p
}

func (o Options) newStarter() *start.Starter {
	return start.New(start.Options{
		Name: o.Name, Group: o.Group, Topics: o.Topics, DeadLetterTopic: o.DeadLetterTopic, InitialOffset: o.InitialOffset,
		NewTopicsFromStart: o.NewTopicsFromStart, SessionTimeout: o.SessionTimeout, Broker: o.Broker, Log: o.Log,
	})
}

// label also names the table as it was at start: after a table is replaced,
// the instances notice one by one.
func (p *Pipeline) label() start.Label {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.firstLabel.With(start.NewLabel(p.wanted.TableIDs))
}

var errDraining = errors.New("the pipeline is draining")

func mustStop(err error) bool {
	return retry.IsFinal(err) || errors.Is(err, kafka.ErrFenced) || errors.Is(err, kafka.ErrOtherCluster)
}

// mustRejoin is true where only a new generation fences a commit that may still be
// on its way, and where the member has been expelled without its knowledge.
func mustRejoin(err error) bool {
	return errors.Is(err, kafka.ErrUnanswered) || errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kafka.ErrAstray) || errors.Is(err, start.ErrRejoin)
}

// Run returns nil after Drain, the cause when ctx ends, and any other error when
// an operator must act. It waits out all other faults. Whenever it returns,
// nothing is lost: an open batch is left for the next owner.
func (p *Pipeline) Run(ctx context.Context) error {
	defer p.adopt(nil)
	var member *membership
	leave := func() {
		if member != nil {
			member.leave()
			member = nil
		}
	}
	defer leave()

	undrained, cancel := until(ctx, p.draining)
	defer cancel()
	// A drain outlasts a fault or a rebalance to finish its batch: the next
	// start may come after the servers have forgotten the token.
	goesOn := func() bool { return ctx.Err() == nil && (p.draining.Err() == nil || p.batchOpen) }
	idle := func() context.Context {
		if p.batchOpen {
			return ctx
		}
		return undrained
	}
	for goesOn() {
		var err error
		if member == nil {
			member, err = p.join(idle(), p.label())
		}
		if err == nil {
			err = p.serve(ctx, idle(), member)
		}
		if mustStop(err) {
			return err
		}
		if mustRejoin(err) {
			leave()
		}
		if isFault(err) && goesOn() {
			_ = p.termWaiter.Wait(idle(), err)
		}
	}
	return context.Cause(ctx)
}

// isFault tells an error to report and back off from apart from a term's ordinary end.
func isFault(err error) bool {
	return err != nil && !errors.Is(err, errReassigned) && !errors.Is(err, errRedirected) && !errors.Is(err, errDraining)
}

// Drain makes Run deliver and commit what it has read, leave the group and return.
// While a batch is open only the end of Run's context cuts that short.
func (p *Pipeline) Drain() { p.drain() }

// serve runs one term, if the group grants a lease before idle ends.
func (p *Pipeline) serve(ctx, idle context.Context, member *membership) error {
	lease, err := member.acquire(idle)
	if err != nil {
		return err
	}
	t := p.beginTerm(ctx, lease)
	defer p.endTerm(t)
	if !p.batchOpen {
		defer t.heedDrain()()
	}
	if !member.label.Overlaps(start.NewLabel(t.TableIDs)) {
		return fmt.Errorf("%w: the table has been replaced", start.ErrRejoin)
	}
	if err := p.starter.CheckMembers(t.filling, member.label); err != nil {
		return t.outcome(err)
	}
	return t.outcome(t.run())
}

// until returns a context that also ends when other does, with its cause.
func until(ctx, other context.Context) (context.Context, context.CancelFunc) {
	merged, cancel := context.WithCancelCause(ctx)
	if other.Err() != nil {
		cancel(context.Cause(other))
	}
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return merged, func() {
		stop()
		cancel(nil)
	}
}
