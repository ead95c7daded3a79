package ingest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/ingest/fill"
	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/internal/kafka"
)

const (
	// calmPeriod is how long a term must last for the fault before it to count as over.
	calmPeriod = time.Second
)

// term is the pipeline's work under one lease and one destination. It starts
// from what Kafka stores and nothing else, so every fault has the same cure:
// end the term, drop what is in memory, and begin another.
type term struct {
	pipeline *Pipeline
	*target
	lease  *lease
	ledger *ledger.Ledger
	topics map[string]kafka.Topic
	sorter *batcher.Sorter
	// unplaced are leased partitions without an offset, whose leaders could not say where to start.
	unplaced []kafka.Partition

	// working ends when the term must; filling may end earlier, to let open batches finish.
	working, filling   context.Context
	abort, stopFilling context.CancelCauseFunc
	release            func()
}

func (p *Pipeline) beginTerm(ctx context.Context, lease *lease) *term {
	t := &term{pipeline: p, lease: lease}
	for t.target == nil {
		p.mu.Lock()
		wanted := p.wanted
		if p.target != nil && p.target.Destination == wanted {
			t.target, p.term = p.target, t
			t.bind(ctx)
		}
		p.mu.Unlock()
		if t.target == nil {
			p.adopt(wanted)
		}
	}
	t.sorter = &batcher.Sorter{Keys: t.Plan.Order, Room: t.Limits.MaxBytes / 2}
	return t
}

func (t *term) bind(ctx context.Context) {
	leased, release := until(ctx, t.lease.held)
	t.working, t.abort = context.WithCancelCause(leased)
	t.filling, t.stopFilling = context.WithCancelCause(t.working)
	t.release = release
}

// heedDrain lets a drain end the filling, until stop is called.
func (t *term) heedDrain() (stop func() bool) {
	return context.AfterFunc(t.pipeline.draining, func() { t.stopFilling(errDraining) })
}

func (p *Pipeline) endTerm(t *term) {
	t.release()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.term = nil
}

// outcome replaces an error that is only the echo of the term's end with its cause.
func (t *term) outcome(err error) error {
	if t.filling.Err() == nil || errors.Is(err, kafka.ErrUnanswered) || mustStop(err) {
		return err
	}
	if t.working.Err() != nil {
		return context.Cause(t.working)
	}
	return context.Cause(t.filling)
}

func (t *term) run() error {
	p := t.pipeline
	defer p.lag.Reset()
	open, err := t.recover()
	if err != nil {
		return err
	}
	var background sync.WaitGroup
	defer background.Wait()
	watching, stopWatching := context.WithCancel(t.working)
	defer stopWatching()
	background.Go(func() { t.watch(watching) })

	for _, m := range open {
		if err := t.replay(m); err != nil {
			return err
		}
	}
	if p.batchOpen = false; p.draining.Err() != nil {
		return nil
	}
	defer t.heedDrain()()
	if err := t.repairPositions(); err != nil {
		return err
	}
	return t.stream()
}

// stream writes one batch while the next one fills.
func (t *term) stream() error {
	p := t.pipeline
	defer p.reader.Store(nil)
	f, err := fill.New(fill.Options{
		Recipe: t.recipe(), From: t.ledger.Positions(), Topics: t.topics, Follow: p.follow, Shards: t.currentShards,
		Workers: p.options.Workers, SchemaWaiter: p.schemaWaiter, Fetched: p.lag.Fetched,
	})
	if err != nil {
		return err
	}
	var filled sync.WaitGroup
	var readErr error
	filled.Go(func() { readErr = f.Run(t.working, t.filling) })
	if err = t.write(f); err != nil {
		t.abort(err)
	}
	filled.Wait()
	return errors.Join(err, readErr)
}

// follow keeps the reader in sight, so that a stalled one is reported.
func (p *Pipeline) follow(from map[kafka.Partition]kafka.Position, budget int) (kafka.Reader, error) {
	reader, err := p.options.Broker.Follow(from, budget)
	if err == nil {
		p.reader.Store(&reader)
	}
	return reader, err
}

// write delivers the filler's batches until it has no more.
func (t *term) write(f *fill.Filler) error {
	calm := time.NewTimer(calmPeriod)
	defer calm.Stop()
	var delivered *batch
	for {
		var filled *fill.Batch
		more := true
		if delivered != nil {
			// If the next batch is ready, its intent rides along with this one's settlement.
			select {
			case filled, more = <-f.Sealed():
			default:
			}
		} else {
			select {
			case filled, more = <-f.Sealed():
			case <-calm.C:
				t.pipeline.termWaiter.Succeeded()
				continue
			}
		}
		if t.working.Err() != nil { // record no batch that cannot be written
			filled, more = nil, false
		}
		var next *batch
		if filled != nil {
			next = newBatch(filled)
			if stale := t.confirmColumns(next); stale != nil {
				err := t.commit(delivered, nil)
				t.pipeline.batchOpen = delivered != nil && err != nil
				return errors.Join(stale, err)
			}
			t.seal(next)
			t.pipeline.batchOpen = true
		}
		if err := t.commit(delivered, next); err != nil {
			return err
		}
		if t.pipeline.batchOpen = next != nil; !more {
			return nil
		}
		if delivered = next; next != nil {
			t.pipeline.termWaiter.Succeeded()
			t.sorter.Sort(next.Blocks)
			if err := t.store(next); err != nil {
				return err
			}
			f.Recycle(filled)
		}
	}
}
