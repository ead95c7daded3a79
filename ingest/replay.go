package ingest

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/deadletter"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/kafka"
)

// replay builds an open batch again from its ranges, other members' too, and
// sends it under its own token. Several members may do so at once.
func (t *term) replay(b *batch) error {
	p := t.pipeline
	if !t.canReplay(len(b.Shards), b.Fingerprint) {
		p.mu.Lock()
		former := p.former
		p.mu.Unlock()
		if former != nil && former.canReplay(len(b.Shards), b.Fingerprint) {
			return t.replayTo(former, b)
		}
		if !p.options.Resend {
			p.batchOpen = false // a drain would wait in vain
			return b.routedOtherwise()
		}
		// Derived, not drawn, so that every member and every retry takes the same new token.
		b.Shards, b.resent = t.currentShards(), true
		b.token = fmt.Sprintf("%s-%x", b.ID, t.fingerprint(len(b.Shards)))
		p.log.Warn("resending a batch under the new routing; rows may be stored twice", "batch", b.ID.String(), "ranges", b.describeRanges())
	}
	p.log.Info("replaying an open batch", "batch", b.ID.String(), "ranges", b.describeRanges())
	p.metrics.replays.Inc()
	p.batchOpen = true
	p.progress.committed(t.ledger.positions(), b)

	if err := t.layOut(b); err != nil {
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
	b.takeBlocks()
	if err := t.ledger.commit(t.working, b, nil); err != nil {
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

func (b *batch) routedOtherwise() error {
	return fmt.Errorf("batch %s (%s) was sealed under another table, sharding key, mapping or list of shards, and may be partly stored: "+
		"bring the old ones back until it is written, or run `chute run --resend`, which may store its rows twice", b.ID, b.describeRanges())
}

// replayTo finishes a batch that was still open when the routing changed.
func (t *term) replayTo(former *Destination, b *batch) error {
	detour := *t
	outdated := *former
	outdated.CheckColumns = nil
	detour.target = t.pipeline.newTarget(&outdated)
	defer detour.close()
	return detour.replay(b)
}

// rebuild fills the batch's blocks anew from Kafka.
func (t *term) rebuild(b *batch) error {
	s, err := t.newStager()
	if err != nil {
		return err
	}
	b.blocks.Reset()
	b.letters, b.letterBytes, b.refusedAnew, b.records, b.unmatched = nil, 0, false, recordCounts{}, 0
	return t.reread(b, func(p kafka.Partition, offsets *offsetRange, records []*kgo.Record) error {
		counted := b.records
		t.restage(s, b, offsets, records)
		if t.ledger.entries[p] == nil { // its owner counts its records
			b.records = counted
		}
		return nil
	})
}

// reread passes on, in runs, what the logs still hold of the batch's ranges.
func (t *term) reread(b *batch, take func(kafka.Partition, *offsetRange, []*kgo.Record) error) error {
	ends := map[kafka.Partition]kafka.Position{}
	for p, offsets := range b.ranges {
		ends[p] = kafka.Position{Offset: offsets.End, LeaderEpoch: offsets.LeaderEpoch}
	}
	readable, err := t.readable(t.working, ends)
	if err != nil {
		return err
	}
	for _, p := range kafka.Sorted(b.ranges) {
		offsets, left := b.ranges[p], readable[p]
		if left.start > offsets.Start && t.ledger.entries[p] != nil && !offsets.gapReported {
			offsets.gapReported = true
			t.reportGap(p, offsets.Start, min(left.start, offsets.End))
		}
		// By position: the range's last offset may be compacted, aborted or a marker.
		for next := max(offsets.Start, left.start); next < left.end; {
			var records []*kgo.Record
			if records, next, err = t.pipeline.options.Broker.Fetch(t.working, p, offsets.topicID, next, t.Limits.FetchBytes); err != nil {
				return err
			}
			records = slices.DeleteFunc(records, func(r *kgo.Record) bool {
				return r.Offset >= left.end || offsets.LeaderEpoch >= 0 && r.LeaderEpoch > offsets.LeaderEpoch
			})
			if err := t.prepare(t.working, t.pipeline.rereadWaiter, records); err != nil {
				return err
			}
			if err := take(p, offsets, records); err != nil {
				return err
			}
		}
	}
	return nil
}

// restage adds one range's records. Those refused at first stay refused, even if they would pass now.
func (t *term) restage(s *stager, b *batch, offsets *offsetRange, records []*kgo.Record) {
	veto := func(r *kgo.Record) *decode.Refusal {
		if offsets.isRefused(r.Offset) {
			return &decode.Refusal{Cause: "refused when its batch was first built, under an earlier schema or mapping"}
		}
		return nil
	}
	refuse := func(r *kgo.Record, refusal *decode.Refusal) bool {
		b.records.refused++
		if atFirst := offsets.isRefused(r.Offset); !atFirst || b.LettersPending && !offsets.lettersStored {
			b.addLetter(t.letter(deadletter.Letter{Origin: r, TopicID: offsets.topicID, Refusal: refusal, PossiblyStored: !atFirst}))
			b.refusedAnew = b.refusedAnew || !atFirst
		}
		return true
	}
	s.addAll(b, records, refuse, veto)
}
