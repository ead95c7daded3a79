package ingest

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/ingest/sift"
	"github.com/chute-ingest/chute/internal/kafka"
)

// rejections holds, by a shard's place, why it did not take its block.
type rejections map[int]*deliver.RejectedError

// store delivers a recorded batch. Records whose rows the server rejects are
// dead-lettered, and the rest is sent again under the same token.
func (t *term) store(b *batch) error {
	var rejected rejections
	for {
		var err error
		if rejected, err = t.deliver(b, rejected); err != nil || len(rejected) == 0 {
			return err
		}
		first := slices.Min(slices.Collect(maps.Keys(rejected)))
		// The search may take long, and a replay must not repeat the other shards.
		err = t.recordProgress(b)
		if err == nil {
			err = t.dropRejected(b, rejected)
		}
		if err != nil {
			return fmt.Errorf("shard %d: %w; %w", first+1, rejected[first], err)
		}
		if err := t.rebuild(b); err != nil {
			return err
		}
	}
}

const siftingNotice = "the server has rejected a block; looking for the records at fault"

var errNoRowAtFault = errors.New("no row is at fault by itself, so a view, ORDER BY or an index must be repaired")

// dropRejected reads the batch again and dead-letters the records at fault.
func (t *term) dropRejected(b *batch, rejected rejections) error {
	t.pipeline.log.Warn(siftingNotice, "batch", b.ID.String())
	t.pipeline.sifting.Store(true)
	defer t.pipeline.sifting.Store(false)
	s, err := sift.New(sift.Options{
		Recipe: t.recipe(), Batch: &b.Manifest, Rejected: rejected, Shards: t.Shards, Broker: t.pipeline.options.Broker, SchemaWaiter: t.pipeline.rereadWaiter,
	})
	if err != nil {
		return err
	}
	defer s.Close()
	found := false
	err = t.reread(b, func(p kafka.Partition, offsets *ledger.Extent, records []*kgo.Record) error {
		atFault, err := s.Sift(t.working, slices.DeleteFunc(records, func(r *kgo.Record) bool { return offsets.IsRefused(r.Offset) }))
		if err != nil || len(atFault) == 0 {
			return err
		}
		found = true
		var letters []*kgo.Record
		for _, letter := range atFault {
			// Without a note in the intent, a replay may store the record after all.
			if !t.ledger.Owns(p) || b.resent || !offsets.Refused.Insert(letter.Origin.Offset) {
				offsets.Unrecorded = append(offsets.Unrecorded, letter.Origin.Offset)
				letter.PossiblyStored = true
			}
			letter.TopicID = offsets.TopicID
			letters = append(letters, t.recipe().Letter(letter))
		}
		slices.Sort(offsets.Unrecorded)
		// The note comes first, or a replay could store a record whose letter says otherwise.
		b.LettersPending = true
		if err := t.recordProgress(b); err != nil {
			return err
		}
		if err := t.sendLetters(t.working, letters); err != nil {
			return err
		}
		b.LettersPending = false
		return t.recordProgress(b)
	})
	if err == nil && !found {
		return errNoRowAtFault
	}
	return err
}
