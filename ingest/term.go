package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/ingest/kafka"
	"github.com/chute-ingest/chute/internal/retry"
)

const (
	// watchInterval is how often the lag is measured and the topics are looked at.
	watchInterval = 5 * time.Second
	// calmPeriod is how long a term must last for the fault before it to count as over.
	calmPeriod = time.Second
	// stallPeriod is how long a partition's fetches must fail to be reported. A change of leader takes less.
	stallPeriod = 5 * time.Second
)

// term is the pipeline's work under one lease and one destination. It starts
// from what Kafka stores and nothing else, so every fault has the same cure:
// end the term, drop what is in memory, and begin another.
type term struct {
	pipeline *Pipeline
	*target
	lease  *lease
	ledger *ledger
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
	defer p.progress.reset()
	open, err := t.recover()
	if err != nil {
		return err
	}
	var background sync.WaitGroup
	defer background.Wait()
	watching, stopWatching := context.WithCancel(t.working)
	defer stopWatching()
	background.Go(func() { t.watch(watching) })

	for _, b := range open {
		if err := t.replay(b); err != nil {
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
	f, err := newFiller(t)
	if err != nil {
		return err
	}
	var filled sync.WaitGroup
	var readErr error
	filled.Go(func() { readErr = f.run() })
	if err = t.write(f); err != nil {
		t.abort(err)
	}
	filled.Wait()
	return errors.Join(err, readErr)
}

// write delivers the filler's batches until it has no more.
func (t *term) write(f *filler) error {
	calm := time.NewTimer(calmPeriod)
	defer calm.Stop()
	var delivered *batch
	for {
		var next *batch
		more := true
		if delivered != nil {
			// If the next batch is ready, its intent rides along with this one's settlement.
			select {
			case next, more = <-f.sealed:
			default:
			}
		} else {
			select {
			case next, more = <-f.sealed:
			case <-calm.C:
				t.pipeline.termWaiter.Succeeded()
				continue
			}
		}
		if t.working.Err() != nil { // record no batch that cannot be written
			next, more = nil, false
		}
		if next != nil {
			if stale := t.confirmColumns(next); stale != nil {
				err := t.ledger.commit(t.working, delivered, nil)
				t.pipeline.batchOpen = delivered != nil && err != nil
				return errors.Join(stale, err)
			}
			t.seal(next)
			t.pipeline.batchOpen = true
		}
		if err := t.ledger.commit(t.working, delivered, next); err != nil {
			return err
		}
		if t.pipeline.batchOpen = next != nil; !more {
			return nil
		}
		if delivered = next; next != nil {
			t.pipeline.termWaiter.Succeeded()
			t.sorter.Sort(next.blocks)
			if err := t.store(next); err != nil {
				return err
			}
			f.spare <- next.takeBlocks()
		}
	}
}

// watch measures the lag, and notices what a reader would wait on in silence.
func (t *term) watch(ctx context.Context) {
	for {
		if err := t.pipeline.brokerWaiter.Do(ctx, func() error { return t.look(ctx) }); err != nil || retry.Sleep(ctx, watchInterval) != nil {
			return
		}
	}
}

func (t *term) look(ctx context.Context) error {
	o := &t.pipeline.options
	topics, err := o.Broker.Topics(ctx, o.Topics)
	if mustStop(err) {
		t.abort(err)
	}
	if err != nil {
		return err
	}
	for name, topic := range topics {
		if known, ok := t.ledger.topics[name]; ok && known.ID != topic.ID {
			t.abort(fmt.Errorf("%w: topic %s has been recreated", errRejoin, name))
			return nil
		}
	}
	bounds, err := o.Broker.Bounds(ctx, t.lease.partitions)
	if err == nil || len(bounds) > 0 {
		t.pipeline.progress.measured(bounds)
	}
	if slices.ContainsFunc(t.unplaced, func(p kafka.Partition) bool { _, answers := bounds[p]; return answers }) {
		t.stopFilling(errReassigned)
	}
	if reader := t.pipeline.reader.Load(); reader != nil && err == nil {
		err = (*reader).Stalled(stallPeriod)
	}
	return errors.Join(missingTopics(o.Topics, topics), err)
}

func missingTopics(names []string, existing map[string]kafka.Topic) error {
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, exists := existing[name]
		return exists
	})
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("no such topic: %q", missing)
}
