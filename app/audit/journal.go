package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/ingest/deadletter"
	"github.com/chute-ingest/chute/ingest/stage"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/sharding"
)

const fetchBudget = 8 << 20

// kind is what Kafka has at an offset.
type kind uint8

const (
	// outOfReach is below the retention, or within an open transaction.
	outOfReach kind = iota
	// noRecord is a transaction's marker, an aborted record or a compacted one.
	noRecord
	tombstone
	unreadable
	readable
)

// fact is what Kafka knows of an offset.
type fact struct {
	offset int64
	kind   kind
	// decoded counts a readable record's rows, and kept those that pass the filter.
	decoded, kept int64
	hasLetter     bool
}

// journal reads one topic as the pipeline would.
type journal struct {
	*auditor
	topic   string
	topicID [16]byte
	bounds  map[kafka.Partition]kafka.Bounds
	// stage is nil without a plan.
	stage *stage.Stage

	reader kafka.SpanReader
	// mostRows is the most that any record has given.
	mostRows int64
}

func (a *auditor) newJournal(topic string, id [16]byte, bounds map[kafka.Partition]kafka.Bounds) (j *journal, err error) {
	j = &journal{auditor: a, topic: topic, topicID: id, bounds: bounds, reader: kafka.SpanReader{Fetcher: a.broker, Budget: fetchBudget}}
	if a.Plan != nil {
		j.stage, err = stage.New(a.Plan)
	}
	return j, err
}

func (j *journal) partitionOf(s span) kafka.Partition {
	return kafka.Partition{Topic: j.topic, Number: s.partition}
}

// read passes every offset of a span to take, in order.
func (j *journal) read(ctx context.Context, s span, take func(fact)) error {
	p := j.partitionOf(s)
	if err := j.readLetters(ctx); err != nil {
		return err
	}
	letters := j.letters[letterLog{p, j.topicID}]
	next := s.from
	pass := func(f fact) {
		_, f.hasLetter = slices.BinarySearch(letters, f.offset)
		take(f)
		next++
	}
	passUpTo := func(end int64, k kind) {
		for next < min(end, s.to) {
			pass(fact{offset: next, kind: k})
		}
	}
	for {
		log := j.bounds[p]
		passUpTo(log.Start, outOfReach)
		err := j.reader.Read(ctx, kafka.Span{Partition: p, TopicID: j.topicID, Start: next, End: min(s.to, log.Stable)}, func(records []*kgo.Record) (bool, error) {
			return true, j.judge(ctx, records, func(f fact) { passUpTo(f.offset, noRecord); pass(f) })
		})
		if err == nil {
			passUpTo(log.Stable, noRecord)
			passUpTo(s.to, outOfReach)
			return nil
		}
		if !errors.Is(err, kerr.OffsetOutOfRange) {
			return err
		}
		now, boundsErr := j.broker.Bounds(ctx, []kafka.Partition{p})
		if boundsErr != nil || now[p].Start <= next {
			return err
		}
		j.bounds[p] = now[p] // retention has passed by
	}
}

// judge passes the fact of each record to take.
func (j *journal) judge(ctx context.Context, records []*kgo.Record, take func(fact)) error {
	if j.stage == nil {
		for _, r := range records {
			take(j.note(r, fact{kind: readable, decoded: 1, kept: 1}))
		}
		return nil
	}
	if err := j.Plan.Decode.Prepare(ctx, records); err != nil {
		return err
	}
	for len(records) > 0 {
		j.stage.Decode(records)
		j.stage.Route(records[0].Timestamp, sharding.Slots{})
		for i, r := range j.stage.Records() {
			take(j.note(r, j.staged(i)))
		}
		records = records[len(j.stage.Records()):]
	}
	return nil
}

func (j *journal) staged(record int) fact {
	if j.stage.Refusals()[record] != nil {
		return fact{kind: unreadable}
	}
	from, to := j.stage.Rows(record)
	f := fact{kind: readable, decoded: int64(to - from)}
	for _, shard := range j.stage.Shards()[from:to] {
		if shard != batcher.Dropped {
			f.kept++
		}
	}
	return f
}

func (j *journal) note(r *kgo.Record, f fact) fact {
	if r.Value == nil {
		f = fact{kind: tombstone}
	}
	f.offset, j.mostRows = r.Offset, max(j.mostRows, f.decoded)
	return f
}

// letterLog is a partition that dead letters came from.
type letterLog struct {
	kafka.Partition
	topicID [16]byte
}

// readLetters keeps the offsets of the pipeline's dead letters, in order.
func (a *auditor) readLetters(ctx context.Context) error {
	if a.letters != nil {
		return nil
	}
	a.letters = map[letterLog][]int64{}
	err := a.broker.Scan(ctx, a.DeadLetterTopic, func(r *kgo.Record) {
		if letter, err := deadletter.Open(r); err == nil && letter.Pipeline == a.Name {
			log := letterLog{kafka.PartitionOf(letter.Origin), letter.TopicID}
			a.letters[log] = append(a.letters[log], letter.Origin.Offset)
		}
	})
	if err != nil {
		return fmt.Errorf("dead letters: %w", err)
	}
	for _, offsets := range a.letters {
		slices.Sort(offsets)
	}
	return nil
}
