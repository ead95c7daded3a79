package ingest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/internal/retry"
)

// progressInterval is how long a batch stays open before the acknowledgements
// so far are committed. A replay then skips those shards, however late it comes.
const progressInterval = 2 * time.Second

// deliver writes what is pending of a recorded batch: its blocks, all at once,
// and its dead letters. It returns the shards that rejected theirs, to be passed in next time.
func (t *term) deliver(b *batch, earlier rejections) (rejections, error) {
	// Once a block without such a record is stored, a replay that accepts the
	// record again can neither store it nor know that it lacks a letter.
	letters := b.Letters
	if b.RefusedAnew {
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
		rows := b.Block(i)
		if !b.Shards[i].Pending || rows.Rows() == 0 {
			continue
		}
		block := &deliver.Block{
			Rows: rows.Rows(), Batch: b.token, Quorum: b.Shards[i].Quorum,
			Check:  func(ctx context.Context) error { return fence.check(ctx, i) },
			Sealed: b.sealedAt, Replayed: b.replayed || earlier[i] != nil && earlier[i].MaybeStored, Ranges: b.DescribeRanges,
		}
		var err error
		if block.Statement, err = t.Plan.Insert(rows, b.Time); err != nil {
			return nil, retry.Final(err)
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
	return t.commit(nil, b)
}

func (t *term) sendLetters(ctx context.Context, letters []*kgo.Record) error {
	p := t.pipeline
	return p.letterWaiter.Do(ctx, func() error {
		if err := p.writeLetters(ctx, letters); err != nil {
			return fmt.Errorf("dead letters: %w", err)
		}
		if count, due := p.refused.Add(len(letters)); due {
			p.log.Warn("records were refused; the dead letters say why", "count", count, "topic", p.options.DeadLetterTopic)
		}
		return nil
	})
}

// writeLetters writes to the dead-letter topic. If that is missing, it is created for the next attempt.
func (p *Pipeline) writeLetters(ctx context.Context, records []*kgo.Record) error {
	if err := p.options.Broker.Produce(ctx, records); err != nil {
		return errors.Join(err, p.options.Broker.EnsureLetterTopic(ctx, p.options.DeadLetterTopic))
	}
	return nil
}
