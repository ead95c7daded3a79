package ingest

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/deadletter"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/kafka"
	"github.com/chute-ingest/chute/internal/chconn"
)

// controlRecords is how many records are tried at each place in the search for one that passes.
const controlRecords = 16

var errEveryRowFails = errors.New("every row that was tried fails, so the fault may be the table's; no record is refused until one passes")

// sifter finds by halving the records that the shards reject. Real inserts would
// do for none of that: a token stands for one block.
type sifter struct {
	*term
	stager     *stager
	rejected   rejections
	rehearsals map[int]deliver.Rehearsal
	// sifted is the batch at fault; trial holds the rows that are being tried.
	sifted, trial *batch
	// passed holds, by shard, the last records that it was seen to take.
	passed map[int][]*kgo.Record
	// run is what sift was last given.
	run   []*kgo.Record
	found []deadletter.Letter
}

func (t *term) newSifter(b *batch, rejected rejections) (*sifter, error) {
	stager, err := t.newStager()
	if err != nil {
		return nil, err
	}
	s := &sifter{term: t, stager: stager, rejected: rejected, rehearsals: map[int]deliver.Rehearsal{}, sifted: b, trial: &batch{Batch: b.Batch}, passed: map[int][]*kgo.Record{}}
	for shard, rejection := range rejected {
		s.rehearsals[shard] = t.Shards[shard].Rehearse(rejection.Replica)
	}
	return s, t.layOut(s.trial)
}

func (s *sifter) close() {
	for _, rehearsal := range s.rehearsals {
		rehearsal.Close()
	}
}

// sift returns a letter for each of the records that is at fault.
func (s *sifter) sift(records []*kgo.Record) ([]deadletter.Letter, error) {
	s.run, s.found = records, nil
	err := s.halve(records)
	return s.found, err
}

func (s *sifter) halve(records []*kgo.Record) error {
	shard, objection, err := s.try(records)
	switch {
	case err != nil || objection == nil:
		return err
	case len(records) > 1:
		if err := s.halve(records[:len(records)/2]); err != nil {
			return err
		}
		return s.halve(records[len(records)/2:])
	}
	if !objection.Constraint {
		if guilty, err := s.confirm(shard, records); err != nil {
			return fmt.Errorf("%s: %w", objection.Cause, err)
		} else if !guilty {
			return nil
		}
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

// confirm reports whether a record that has failed does so again after another row has passed.
// A fault of the table's may begin or end at any time, but cannot explain all three answers.
func (s *sifter) confirm(shard int, record []*kgo.Record) (bool, error) {
	if err := s.findControl(shard); err != nil {
		return false, err
	}
	s.stage(record)
	objection, err := s.tryRows(shard, s.trial.block(shard))
	return objection != nil, err
}

func (s *sifter) stage(records []*kgo.Record) {
	s.trial.blocks.Reset()
	s.stager.addAll(s.trial, records, func(*kgo.Record, *decode.Refusal) bool { return true }, nil)
}

// try returns the first shard that objects to the records.
func (s *sifter) try(records []*kgo.Record) (int, *deliver.Objection, error) {
	s.stage(records)
	for _, shard := range slices.Sorted(maps.Keys(s.rehearsals)) {
		if objection, err := s.tryRows(shard, s.trial.block(shard)); objection != nil || err != nil {
			return shard, objection, err
		}
		if s.trial.block(shard).Rows() > 0 {
			s.passed[shard] = records
		}
	}
	return 0, nil, nil
}

func (s *sifter) tryRows(shard int, rows *column.Block) (*deliver.Objection, error) {
	if rows.Rows() == 0 {
		return nil, nil // no objection
	}
	statement, err := s.Plan.InsertInto(deliver.RehearsalTable, rows, s.trial.Time)
	if err != nil {
		return nil, err
	}
	return s.rehearsals[shard].Try(s.working, statement)
}

// findControl looks for a row that a shard takes now: an error is a row's only if the INSERT can
// succeed without it. It tries what has passed before, a blank row, records of the batch, and then the newest
// and the preceding ones of the logs, so that a batch of nothing but bad records does not wait for ever.
func (s *sifter) findControl(shard int) error {
	if found, err := s.tryEach(shard, s.passed[shard]); found || err != nil {
		return err
	}
	blank, err := s.Plan.Blank()
	if err != nil {
		return err
	}
	if found, err := s.tryControl(shard, blank); found || err != nil {
		return err
	}
	if found, err := s.tryEach(shard, s.run); found || err != nil {
		return err
	}
	partitions := kafka.Sorted(s.sifted.ranges)
	bounds, err := s.pipeline.options.Broker.Bounds(s.working, partitions)
	if err != nil {
		return err
	}
	for _, p := range partitions {
		offsets, log := s.sifted.ranges[p], bounds[p]
		for _, end := range []int64{log.Stable, offsets.Start} {
			if from := max(end-controlRecords, log.Start); from < end {
				if found, err := s.tryFrom(shard, p, from); found || err != nil {
					return err
				}
			}
		}
	}
	return errEveryRowFails
}

func (s *sifter) tryFrom(shard int, p kafka.Partition, offset int64) (bool, error) {
	records, _, err := s.pipeline.options.Broker.Fetch(s.working, p, s.sifted.ranges[p].topicID, offset, s.Limits.FetchBytes)
	if err != nil {
		return false, err
	}
	records = records[:min(len(records), controlRecords)]
	if err := s.prepare(s.working, s.pipeline.termWaiter, records); err != nil {
		return false, err
	}
	return s.tryEach(shard, records)
}

// tryEach tries records one by one, spread over all of them, whichever shard their rows belong to.
func (s *sifter) tryEach(shard int, records []*kgo.Record) (bool, error) {
	for i := 0; i < len(records); i += (len(records)-1)/controlRecords + 1 {
		s.stage(records[i : i+1])
		for _, rows := range s.trial.blocks.Blocks {
			if found, err := s.tryControl(shard, rows); err != nil {
				return false, err
			} else if found {
				s.passed[shard] = records[i : i+1]
				return true, nil
			}
		}
	}
	return false, nil
}

// tryControl takes any error of the server's for "no": these rows need not be the batch's.
func (s *sifter) tryControl(shard int, rows *column.Block) (bool, error) {
	objection, err := s.tryRows(shard, rows)
	if chconn.Code(err) != 0 {
		return false, nil
	}
	return rows.Rows() > 0 && objection == nil && err == nil, err
}
