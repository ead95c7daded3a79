package ingest

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/deadletter"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/kafka"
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

// dropRejected reads the batch again and finds the rejected records by halving.
// Real inserts would do for none of that: a token stands for one block.
func (t *term) dropRejected(b *batch, rejected rejections) error {
	t.pipeline.log.Warn(siftingNotice, "batch", b.ID.String())
	t.pipeline.sifting.Store(true)
	defer t.pipeline.sifting.Store(false)
	stager, err := t.newStager()
	if err != nil {
		return err
	}
	s := &sifter{term: t, stager: stager, rejected: rejected, rehearsals: map[int]deliver.Rehearsal{}}
	for shard, rejection := range rejected {
		s.rehearsals[shard] = t.Shards[shard].Rehearse(rejection.Replica)
		defer s.rehearsals[shard].Close()
	}
	s.trial = &batch{Batch: b.Batch}
	if err := t.layOut(s.trial); err != nil {
		return err
	}
	found := false
	err = t.reread(b, func(p kafka.Partition, offsets *offsetRange, records []*kgo.Record) error {
		s.found = nil
		if err := s.sift(slices.DeleteFunc(records, func(r *kgo.Record) bool { return offsets.isRefused(r.Offset) })); err != nil || len(s.found) == 0 {
			return err
		}
		found = true
		var letters []*kgo.Record
		for _, letter := range s.found {
			// Without a note in the intent, a replay may store the record after all.
			if t.ledger.entries[p] == nil || b.resent || !offsets.Refused.Insert(letter.Origin.Offset) {
				offsets.unrecorded = append(offsets.unrecorded, letter.Origin.Offset)
				letter.PossiblyStored = true
			}
			letter.TopicID = offsets.topicID
			letters = append(letters, t.letter(letter))
		}
		slices.Sort(offsets.unrecorded)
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

// sifter tries records on the shards that rejected their blocks.
type sifter struct {
	*term
	stager     *stager
	rejected   rejections
	rehearsals map[int]deliver.Rehearsal
	trial      *batch
	found      []deadletter.Letter
}

func (s *sifter) sift(records []*kgo.Record) error {
	objection, err := s.try(records)
	switch {
	case err != nil || objection == nil:
		return err
	case len(records) > 1:
		if err := s.sift(records[:len(records)/2]); err != nil {
			return err
		}
		return s.sift(records[len(records)/2:])
	}
	letter := deadletter.Letter{Origin: records[0], Refusal: &decode.Refusal{Cause: objection.Cause, Value: objection.Detail}}
	for shard := range s.trial.Shards {
		if rejection := s.rejected[shard]; s.trial.block(shard).Rows() > 0 && (rejection == nil || rejection.MaybeStored) {
			letter.PossiblyStored = true
		}
	}
	s.found = append(s.found, letter)
	return nil
}

func (s *sifter) try(records []*kgo.Record) (*deliver.Objection, error) {
	s.trial.blocks.Reset()
	s.stager.addAll(s.trial, records, func(*kgo.Record, *decode.Refusal) bool { return true }, nil)
	for _, shard := range slices.Sorted(maps.Keys(s.rehearsals)) {
		rows := s.trial.block(shard)
		if rows.Rows() == 0 {
			continue
		}
		query, columns, err := s.Plan.InsertInto(deliver.RehearsalTable, rows, s.trial.Time)
		if err != nil {
			return nil, err
		}
		if objection, err := s.rehearsals[shard].Try(s.working, query, columns); objection != nil || err != nil {
			return objection, err
		}
	}
	return nil, nil // no objection
}
