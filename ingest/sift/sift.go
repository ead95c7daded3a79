// Package sift finds the records whose rows a server rejects. It stores nothing.
package sift

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/deadletter"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/fill"
	"github.com/chute-ingest/chute/ingest/ledger"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/retry"
)

// controlRecords is how many records are tried at each place in the search for one that passes.
const controlRecords = 16

var errEveryRowFails = errors.New("every row that was tried fails, so the fault may be the table's; no record is refused until one passes")

// Broker is the part of *kafka.Client that the search for a control needs.
type Broker interface {
	kafka.Fetcher
	Bounds(ctx context.Context, partitions []kafka.Partition) (map[kafka.Partition]kafka.Bounds, error)
}

// Options say what a Sifter searches.
type Options struct {
	fill.Recipe
	Batch *ledger.Manifest
	// Rejected holds, by a shard's place among Shards, why it did not take its block.
	Rejected     map[int]*deliver.RejectedError
	Shards       []deliver.Options
	Broker       Broker
	SchemaWaiter *retry.Waiter
}

// Sifter finds by halving the records that the shards reject. Real inserts would
// do for none of that: a token stands for one block.
type Sifter struct {
	options    Options
	stager     *fill.Stager
	rehearsals map[int]deliver.Rehearsal
	// trial holds the rows that are being tried.
	trial *fill.Batch
	// passed holds, by shard, the last records that it was seen to take.
	passed map[int][]*kgo.Record
	// given is what Sift was last given.
	given []*kgo.Record
	found []deadletter.Letter
}

// New does not connect yet.
func New(o Options) (*Sifter, error) {
	stager, err := o.NewStager()
	if err != nil {
		return nil, err
	}
	s := &Sifter{options: o, stager: stager, rehearsals: map[int]deliver.Rehearsal{}, trial: &fill.Batch{}, passed: map[int][]*kgo.Record{}}
	for shard, rejection := range o.Rejected {
		s.rehearsals[shard] = o.Shards[shard].Rehearse(rejection.Replica)
	}
	s.trial.Batch = o.Batch.Batch
	return s, o.LayOut(s.trial)
}

// Close drops the connections.
func (s *Sifter) Close() {
	for _, rehearsal := range s.rehearsals {
		rehearsal.Close()
	}
}

// Sift returns a letter for each of the records that is at fault.
func (s *Sifter) Sift(ctx context.Context, records []*kgo.Record) ([]deadletter.Letter, error) {
	s.given, s.found = records, nil
	err := s.halve(ctx, records)
	return s.found, err
}

func (s *Sifter) halve(ctx context.Context, records []*kgo.Record) error {
	shard, objection, err := s.try(ctx, records)
	switch {
	case err != nil || objection == nil:
		return err
	case len(records) > 1:
		if err := s.halve(ctx, records[:len(records)/2]); err != nil {
			return err
		}
		return s.halve(ctx, records[len(records)/2:])
	}
	// A dead letter that fails again loses nothing by it, and its topic may hold no row that passes.
	if !objection.Constraint && s.options.Plan.Envelope == nil {
		if guilty, err := s.confirm(ctx, shard, records); err != nil {
			return fmt.Errorf("%s: %w", objection.Cause, err)
		} else if !guilty {
			return nil
		}
	}
	letter := deadletter.Letter{Origin: records[0], Refusal: &decode.Refusal{Cause: objection.Cause, Value: objection.Detail}}
	for shard := range s.trial.Shards {
		if rejection := s.options.Rejected[shard]; s.trial.Block(shard).Rows() > 0 && (rejection == nil || rejection.MaybeStored) {
			letter.PossiblyStored = true
		}
	}
	s.found = append(s.found, letter)
	return nil
}

// confirm reports whether a record that has failed does so again after another row has passed.
// A fault of the table's may begin or end at any time, but cannot explain all three answers.
func (s *Sifter) confirm(ctx context.Context, shard int, record []*kgo.Record) (bool, error) {
	if err := s.findControl(ctx, shard); err != nil {
		return false, err
	}
	s.stager.Replace(s.trial, record)
	objection, err := s.tryRows(ctx, shard, s.trial.Block(shard))
	return objection != nil, err
}

// try returns the first shard that objects to the records.
func (s *Sifter) try(ctx context.Context, records []*kgo.Record) (int, *deliver.Objection, error) {
	s.stager.Replace(s.trial, records)
	for _, shard := range slices.Sorted(maps.Keys(s.rehearsals)) {
		if objection, err := s.tryRows(ctx, shard, s.trial.Block(shard)); objection != nil || err != nil {
			return shard, objection, err
		}
		if s.trial.Block(shard).Rows() > 0 {
			s.passed[shard] = records
		}
	}
	return 0, nil, nil
}

func (s *Sifter) tryRows(ctx context.Context, shard int, rows *column.Block) (*deliver.Objection, error) {
	if rows.Rows() == 0 {
		return nil, nil // no objection
	}
	statement, err := s.options.Plan.InsertInto(deliver.RehearsalTable, rows, s.trial.Time)
	if err != nil {
		return nil, err
	}
	return s.rehearsals[shard].Try(ctx, statement)
}

// findControl looks for a row that a shard takes now: an error is a row's only if the INSERT can
// succeed without it. It tries what has passed before, a blank row, records of the batch, and then the newest
// and the preceding ones of the logs, so that a batch of nothing but bad records does not wait for ever.
func (s *Sifter) findControl(ctx context.Context, shard int) error {
	if found, err := s.tryEach(ctx, shard, s.passed[shard]); found || err != nil {
		return err
	}
	blank, err := s.options.Plan.Blank()
	if err != nil {
		return err
	}
	if found, err := s.tryControl(ctx, shard, blank); found || err != nil {
		return err
	}
	if found, err := s.tryEach(ctx, shard, s.given); found || err != nil {
		return err
	}
	partitions := kafka.Sorted(s.options.Batch.Extents)
	bounds, err := s.options.Broker.Bounds(ctx, partitions)
	if err != nil {
		return err
	}
	for _, p := range partitions {
		offsets, log := s.options.Batch.Extents[p], bounds[p]
		for _, end := range []int64{log.Stable, offsets.Start} {
			if from := max(end-controlRecords, log.Start); from < end {
				if found, err := s.tryFrom(ctx, shard, p, from); found || err != nil {
					return err
				}
			}
		}
	}
	return errEveryRowFails
}

func (s *Sifter) tryFrom(ctx context.Context, shard int, p kafka.Partition, offset int64) (bool, error) {
	records, _, err := s.options.Broker.Fetch(ctx, p, s.options.Batch.Extents[p].TopicID, offset, s.options.Limits.FetchBytes)
	if err != nil {
		return false, err
	}
	records = records[:min(len(records), controlRecords)]
	if err := s.options.Prepare(ctx, s.options.SchemaWaiter, records); err != nil {
		return false, err
	}
	return s.tryEach(ctx, shard, records)
}

// tryEach tries records one by one, spread over all of them, whichever shard their rows belong to.
func (s *Sifter) tryEach(ctx context.Context, shard int, records []*kgo.Record) (bool, error) {
	for i := 0; i < len(records); i += (len(records)-1)/controlRecords + 1 {
		s.stager.Replace(s.trial, records[i:i+1])
		for _, rows := range s.trial.Blocks.Blocks {
			if found, err := s.tryControl(ctx, shard, rows); err != nil {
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
func (s *Sifter) tryControl(ctx context.Context, shard int, rows *column.Block) (bool, error) {
	objection, err := s.tryRows(ctx, shard, rows)
	if chconn.Code(err) != 0 {
		return false, nil
	}
	return rows.Rows() > 0 && objection == nil && err == nil, err
}
