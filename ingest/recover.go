package ingest

import (
	"cmp"
	"context"
	"slices"

	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/internal/kafka"
)

// recover builds the ledger from what Kafka stores, and returns the batches of
// this member's partitions that may not have been written in full.
func (t *term) recover() ([]*ledger.Manifest, error) {
	p := t.pipeline
	group, err := p.starter.ReadGroup(t.filling, t.lease.partitions)
	if err != nil {
		return nil, err
	}
	if err := p.starter.Place(t.filling, group, t.lease.partitions, t.HasRows); err != nil {
		return nil, err
	}
	var unfinished []*ledger.Manifest
	t.ledger, unfinished = ledger.Recover(group, t.lease.partitions)
	t.topics, t.unplaced = group.Topics, slices.DeleteFunc(slices.Clone(t.lease.partitions), t.ledger.Owns)
	if err := t.commit(nil, nil); err != nil {
		return nil, err
	}
	return unfinished, p.starter.Committed(t.working, group, p.writeLetters)
}

// commit settles one batch and records another, or its acknowledgements so far,
// together with any other change. Either may be nil. After an error the term ends.
func (t *term) commit(delivered, open *batch) error {
	if delivered != nil {
		t.ledger.Settle(&delivered.Manifest)
	}
	if open != nil {
		t.ledger.Record(&open.Manifest)
	}
	offsets, err := t.ledger.Changes()
	if err == nil && len(offsets) > 0 {
		err = t.lease.commit(t.working, offsets)
	}
	if err != nil {
		return err
	}
	t.ledger.Stored()
	if delivered != nil {
		t.pipeline.metrics.settled(delivered)
	}
	t.pipeline.metrics.expectGaps(t.topics)
	t.showProgress(open)
	return nil
}

// showProgress, given no batch, shows one that an earlier term has left open.
func (t *term) showProgress(open *batch) {
	if open == nil {
		t.pipeline.lag.Committed(t.ledger.Positions(), t.ledger.OpenSince(), nil)
	} else {
		t.pipeline.lag.Committed(t.ledger.Positions(), open.sealedAt, open.Extents)
	}
}

// repairPositions moves positions that the log no longer has. It passes over a
// partition whose leader does not answer, as the reader ends the term at a gap or a cut.
func (t *term) repairPositions() error {
	positions := t.ledger.Positions()
	readable, err := t.readable(t.filling, positions)
	if err != nil && len(readable) == 0 {
		return err
	}
	for _, p := range kafka.Sorted(readable) {
		from, to := positions[p].Offset, max(readable[p].Start, readable[p].End)
		if from == to {
			continue
		}
		if from < to {
			t.reportGap(p, from, to)
		} else {
			t.pipeline.log.Warn("the log has been cut below the committed offset; reading on from the cut", "partition", p.String(), "committed", from, "cut", to)
		}
		t.ledger.Move(p, to)
	}
	return t.commit(nil, nil)
}

// readable returns what is left of each log below a position that was once
// read: retention moves the start, an unclean leader election the end. With an
// error it still returns the partitions whose leaders have answered.
func (t *term) readable(ctx context.Context, upTo map[kafka.Partition]kafka.Position) (map[kafka.Partition]kafka.Span, error) {
	broker := t.pipeline.options.Broker
	bounds, boundsErr := broker.Bounds(ctx, kafka.Sorted(upTo))
	answering := map[kafka.Partition]kafka.Position{}
	for p := range bounds {
		answering[p] = upTo[p]
	}
	surviving, err := broker.Surviving(ctx, answering)
	spans := make(map[kafka.Partition]kafka.Span, len(upTo))
	for p, end := range surviving {
		spans[p] = kafka.Span{Partition: p, Start: bounds[p].Start, End: end}
	}
	return spans, cmp.Or(boundsErr, err)
}

func (t *term) reportGap(p kafka.Partition, from, to int64) {
	t.pipeline.log.Error("retention has deleted records before they were stored; going on from the earliest one left",
		"partition", p.String(), "first", from, "last", to-1)
	t.pipeline.metrics.gaps.WithLabelValues(p.Topic).Add(float64(to - from))
}
