package ingest

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/fill"
	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/internal/kafka"
)

// replay builds an open batch again from its ranges, other members' too, and
// sends it under its own token. Several members may do so at once.
func (t *term) replay(m *ledger.Manifest) error {
	p := t.pipeline
	b := newBatch(&fill.Batch{Manifest: *m})
	b.token, b.sealedAt, b.replayed = m.ID.String(), m.Time, true
	if !t.canReplay(len(b.Shards), b.Fingerprint) {
		p.mu.Lock()
		former := p.former
		p.mu.Unlock()
		if former != nil && former.canReplay(len(b.Shards), b.Fingerprint) {
			return t.replayTo(former, m)
		}
		if !p.options.Resend {
			p.batchOpen = false // a drain would wait in vain
			return routedOtherwise(m)
		}
		// Derived, not drawn, so that every member and every retry takes the same new token.
		b.Shards, b.resent = t.currentShards(), true
		b.token = fmt.Sprintf("%s-%x", b.ID, t.fingerprint(len(b.Shards)))
		p.log.Warn("resending a batch under the new routing; rows may be stored twice", "batch", b.ID.String(), "ranges", b.DescribeRanges())
	}
	p.log.Info("replaying an open batch", "batch", b.ID.String(), "ranges", b.DescribeRanges())
	p.metrics.replays.Inc()
	p.batchOpen = true
	t.showProgress(b)

	if err := t.recipe().LayOut(b.Batch); err != nil {
		return err
	}
	if err := t.rebuild(b); err != nil {
		return err
	}
	if err := t.confirmColumns(b); err != nil {
		return err
	}
	if err := t.store(b); err != nil {
		return err
	}
	b.TakeBlocks()
	if err := t.commit(b, nil); err != nil {
		return err
	}
	p.termWaiter.Succeeded()
	return nil
}

// yieldHoldup ends the wait for a term whose batch is being sent. A replay may be
// about to fail as the last one did, so that wait goes on until another takes its place.
func (t *term) yieldHoldup(b *batch) {
	p := t.pipeline
	if !b.replayed || p.letterWaiter.Cause() != nil || slices.ContainsFunc(t.shards, func(s *deliver.Shard) bool { return s.Status().Waiting != "" }) {
		p.termWaiter.Succeeded()
	}
}

func routedOtherwise(m *ledger.Manifest) error {
	return fmt.Errorf("batch %s (%s) was sealed under another table, sharding key, mapping or list of shards, and may be partly stored: "+
		"bring the old ones back until it is written, or run `chute run --resend`, which may store its rows twice", m.ID, m.DescribeRanges())
}

// replayTo finishes a batch that was still open when the routing changed.
func (t *term) replayTo(former *Destination, m *ledger.Manifest) error {
	detour := *t
	outdated := *former
	outdated.CheckColumns = nil
	detour.target = t.pipeline.newTarget(&outdated)
	defer detour.close()
	return detour.replay(m)
}

// rebuild fills the batch's blocks anew from Kafka.
func (t *term) rebuild(b *batch) error {
	s, err := t.recipe().NewStager()
	if err != nil {
		return err
	}
	b.Empty()
	return t.reread(b, func(p kafka.Partition, offsets *ledger.Extent, records []*kgo.Record) error {
		counted := b.Counts
		s.Restage(b.Batch, offsets, records)
		if !t.ledger.Owns(p) { // its owner counts its records
			counted.Unmatched = b.Counts.Unmatched
			b.Counts = counted
		}
		return nil
	})
}

// reread passes on, some at a time, what the logs still hold of the batch's ranges.
func (t *term) reread(b *batch, take func(kafka.Partition, *ledger.Extent, []*kgo.Record) error) error {
	ends := map[kafka.Partition]kafka.Position{}
	for p, offsets := range b.Extents {
		ends[p] = kafka.Position{Offset: offsets.End, LeaderEpoch: offsets.LeaderEpoch}
	}
	readable, err := t.readable(t.working, ends)
	if err != nil {
		return err
	}
	for _, p := range kafka.Sorted(b.Extents) {
		offsets, left := b.Extents[p], readable[p]
		if left.Start > offsets.Start && t.ledger.Owns(p) && !b.gapsReported[p] {
			b.gapsReported[p] = true
			t.reportGap(p, offsets.Start, min(left.Start, offsets.End))
		}
		left.TopicID, left.Start = offsets.TopicID, max(offsets.Start, left.Start)
		reader := kafka.SpanReader{Fetcher: t.pipeline.options.Broker, Budget: t.Limits.FetchBytes}
		err := reader.Read(t.working, left, func(records []*kgo.Record) (bool, error) {
			records = slices.DeleteFunc(records, func(r *kgo.Record) bool { return offsets.LeaderEpoch >= 0 && r.LeaderEpoch > offsets.LeaderEpoch })
			if err := t.recipe().Prepare(t.working, t.pipeline.rereadWaiter, records); err != nil {
				return false, err
			}
			return true, take(p, offsets, records)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
