package ingest

import (
	"context"
	"fmt"
	"slices"

	"github.com/chute-ingest/chute/ingest/intent"
	"github.com/chute-ingest/chute/ingest/kafka"
)

// ledger is what a term has committed for its own partitions. Only the writing
// goroutine changes it, and after an error the term ends.
type ledger struct {
	pipeline *Pipeline
	lease    *lease
	// topics never changes.
	topics  map[string]kafka.Topic
	entries map[kafka.Partition]*entry
}

type entry struct {
	kafka.Position
	intent.Metadata
	// briefDone are ids in Done that no partition carries once this entry is stored.
	briefDone []intent.ID
	changed   bool
}

func (l *ledger) positions() map[kafka.Partition]kafka.Position {
	positions := make(map[kafka.Partition]kafka.Position, len(l.entries))
	for p, e := range l.entries {
		positions[p] = e.Position
	}
	return positions
}

// settle moves the entry past a batch's range, and tells those who still carry the batch.
func (e *entry) settle(id intent.ID, r intent.Range) {
	e.Position, e.Open, e.changed = kafka.Position{Offset: r.End, LeaderEpoch: r.LeaderEpoch}, nil, true
	if id != (intent.ID{}) {
		e.Done = append(e.Done, id)
	}
}

// commit settles one batch and records another, or its acknowledgements so far,
// together with any other change. Either may be nil.
func (l *ledger) commit(ctx context.Context, delivered, open *batch) error {
	if delivered != nil {
		allOwn := len(l.own(delivered)) == len(delivered.ranges)
		for p, e := range l.own(delivered) {
			e.settle(delivered.ID, delivered.ranges[p].Range)
			if allOwn {
				e.briefDone = append(e.briefDone, delivered.ID)
			}
		}
	}
	if open != nil && open.token != "" {
		for p, e := range l.own(open) {
			e.Open, e.changed = &intent.Intent{Batch: open.Batch, Range: open.ranges[p].Range}, true
		}
	}
	if err := l.store(ctx); err != nil {
		return err
	}
	if delivered != nil {
		l.pipeline.metrics.settled(delivered)
	}
	l.pipeline.metrics.expectGaps(l.topics)
	if open == nil {
		open = l.inherited()
	}
	l.pipeline.progress.committed(l.positions(), open)
	return nil
}

// inherited stands for a batch that an earlier term has left open, if there is one.
func (l *ledger) inherited() (oldest *batch) {
	for _, e := range l.entries {
		if e.Open != nil && (oldest == nil || e.Open.Batch.Time.Before(oldest.sealedAt)) {
			oldest = &batch{sealedAt: e.Open.Batch.Time}
		}
	}
	return oldest
}

func (l *ledger) own(b *batch) map[kafka.Partition]*entry {
	own := map[kafka.Partition]*entry{}
	for p := range b.ranges {
		if e := l.entries[p]; e != nil {
			own[p] = e
		}
	}
	return own
}

func (l *ledger) store(ctx context.Context) error {
	offsets := map[kafka.Partition]kafka.Committed{}
	for p, e := range l.entries {
		if !e.changed {
			continue
		}
		text, err := e.Encode()
		if err != nil {
			return fmt.Errorf("partition %s: %w", p, err)
		}
		offsets[p] = kafka.Committed{Position: e.Position, Metadata: text, TopicID: e.TopicID}
	}
	if len(offsets) == 0 {
		return nil
	}
	if err := l.lease.commit(ctx, offsets); err != nil {
		return err
	}
	for p := range offsets {
		e := l.entries[p]
		e.Done = slices.DeleteFunc(e.Done, func(id intent.ID) bool { return slices.Contains(e.briefDone, id) })
		e.briefDone, e.changed = nil, false
	}
	return nil
}
