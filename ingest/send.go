package ingest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/intent"
)

// progressInterval is how long a batch stays open before the acknowledgements
// so far are committed. A replay then skips those shards, however late it comes.
const progressInterval = 2 * time.Second

var (
	errSuperseded = errors.New("another member has settled the batch")
	errWritten    = errors.New("another member has written the block")
)

// deliver writes what is pending of a recorded batch: its blocks, all at once,
// and its dead letters. It returns the shards that rejected theirs, to be passed in next time.
func (t *term) deliver(b *batch, earlier rejections) (rejections, error) {
	// Once a block without such a record is stored, a replay that accepts the
	// record again can neither store it nor know that it lacks a letter.
	letters := b.letters
	if b.refusedAnew {
		if err := t.sendLetters(t.working, letters); err != nil {
			return nil, err
		}
		letters, b.LettersPending = nil, false
	}
	ctx, cancel := context.WithCancel(t.working)
	var senders sync.WaitGroup
	defer senders.Wait()
	defer cancel()

	type result struct {
		shard   int
		pending *bool
		err     error
	}
	results := make(chan result, len(b.Shards)+1)
	outstanding := 0
	send := func(shard int, pending *bool, write func() error) {
		outstanding++
		senders.Go(func() { results <- result{shard, pending, write()} })
	}
	fence := newFence(t.pipeline.options.Broker, b)
	for i := range b.Shards {
		rows := b.block(i)
		if !b.Shards[i].Pending || rows.Rows() == 0 {
			continue
		}
		block := &deliver.Block{
			Rows: rows.Rows(), Batch: b.token, Quorum: b.Shards[i].Quorum,
			Check:  func(ctx context.Context) error { return fence.check(ctx, i) },
			Sealed: b.sealedAt, Replayed: b.replayed || earlier[i] != nil && earlier[i].MaybeStored, Ranges: b.describeRanges,
		}
		var err error
		if block.Statement, err = t.Plan.Insert(rows, b.Time); err != nil {
			return nil, stopError{err}
		}
		send(i, &b.Shards[i].Pending, func() error { return t.shards[i].Write(ctx, block) })
	}
	if len(letters) > 0 {
		send(-1, &b.LettersPending, func() error { return t.sendLetters(ctx, letters) })
	}

	rejected := rejections{}
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for unrecorded := false; outstanding > 0; {
		select {
		case r := <-results:
			outstanding--
			if rejection, ok := errors.AsType[*deliver.RejectedError](r.err); ok {
				rejected[r.shard] = rejection
				continue
			}
			if r.err != nil && !errors.Is(r.err, errWritten) {
				return nil, r.err
			}
			*r.pending, unrecorded = false, true
		case <-ticker.C:
			t.yieldHoldup(b)
			if unrecorded {
				if err := t.recordProgress(b); err != nil {
					return nil, err
				}
				unrecorded = false
			}
		}
	}
	return rejected, nil
}

func (t *term) recordProgress(b *batch) error {
	if b.resent { // what a new token has achieved says nothing of the one in the intent
		return nil
	}
	return t.ledger.commit(t.working, nil, b)
}

func (t *term) sendLetters(ctx context.Context, letters []*kgo.Record) error {
	p := t.pipeline
	return p.letterWaiter.Do(ctx, func() error {
		if err := p.archive(ctx, letters); err != nil {
			return fmt.Errorf("dead letters: %w", err)
		}
		if count, due := p.refused.Add(len(letters)); due {
			p.log.Warn("records were refused; the dead letters say why", "count", count, "topic", p.options.DeadLetterTopic)
		}
		return nil
	})
}

// archive writes to the dead-letter topic. If that is missing, it is created for the next attempt.
func (p *Pipeline) archive(ctx context.Context, records []*kgo.Record) error {
	if err := p.options.Broker.Produce(ctx, records); err != nil {
		return errors.Join(err, p.options.Broker.EnsureArchive(ctx, p.options.DeadLetterTopic))
	}
	return nil
}

// fence stops a frozen or slow member from sending a block that others have
// written, perhaps so long ago that the server has forgotten its token.
type fence struct {
	broker Broker
	batch  *batch

	// Shards take turns, and share a fetch that began after they asked.
	turn   chan struct{}
	begun  atomic.Int64
	passed int64
	// written marks the shards whose acknowledgement some partition has recorded.
	written []bool
}

func newFence(broker Broker, b *batch) *fence {
	return &fence{broker: broker, batch: b, turn: make(chan struct{}, 1), written: make([]bool, len(b.Shards))}
}

// check fails unless every partition of the batch still carries its id, and
// waits for the shard.
func (f *fence) check(ctx context.Context, shard int) error {
	asked := f.begun.Load()
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if f.passed <= asked {
		if err := f.fetch(ctx); err != nil {
			return err
		}
	}
	if f.written[shard] {
		return errWritten
	}
	return nil
}

func (f *fence) fetch(ctx context.Context) error {
	fetch := f.begun.Add(1)
	offsets, err := f.broker.Offsets(ctx)
	if err != nil {
		return err
	}
	for p := range f.batch.ranges {
		stored, err := intent.Decode(offsets[p].Metadata)
		if err != nil || stored == nil || stored.Open == nil || stored.Open.Batch.ID != f.batch.ID {
			return errSuperseded
		}
		if f.batch.resent { // the intent's shards are those of the old token
			continue
		}
		for i, shard := range stored.Open.Batch.Shards[:min(len(stored.Open.Batch.Shards), len(f.written))] {
			f.written[i] = f.written[i] || !shard.Pending
		}
	}
	f.passed = fetch
	return nil
}
