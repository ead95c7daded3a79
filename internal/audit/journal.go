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
	"github.com/chute-ingest/chute/ingest/kafka"
	"github.com/chute-ingest/chute/ingest/stage"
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

// journal reads one topic as the pipeline would, and keeps only its last fetch.
type journal struct {
	*auditor
	topic   string
	topicID [16]byte
	bounds  map[kafka.Partition]kafka.Bounds
	// stage is nil without a plan.
	stage *stage.Stage

	partition kafka.Partition
	from, to  int64
	facts     []fact
	// mostRows is the most that any record has given.
	mostRows int64
}

func (a *auditor) newJournal(topic string, id [16]byte, bounds map[kafka.Partition]kafka.Bounds) (j *journal, err error) {
	j = &journal{auditor: a, topic: topic, topicID: id, bounds: bounds}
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
	for offset := s.from; offset < s.to; {
		f := fact{offset: offset}
		if log := j.bounds[p]; offset >= log.Start && offset < log.Stable {
			if p != j.partition || offset < j.from || offset >= j.to {
				if err := j.fetch(ctx, p, offset); err != nil {
					return err
				}
				continue
			}
			f.kind = noRecord
			if i, found := slices.BinarySearchFunc(j.facts, offset, func(f fact, offset int64) int { return int(f.offset - offset) }); found {
				f = j.facts[i]
			}
		}
		_, f.hasLetter = slices.BinarySearch(letters, offset)
		take(f)
		offset++
	}
	return nil
}

func (j *journal) fetch(ctx context.Context, p kafka.Partition, offset int64) error {
	records, next, err := j.broker.Fetch(ctx, p, j.topicID, offset, fetchBudget)
	if errors.Is(err, kerr.OffsetOutOfRange) {
		if now, boundsErr := j.broker.Bounds(ctx, []kafka.Partition{p}); boundsErr == nil && now[p].Start > offset {
			j.bounds[p] = now[p] // retention has passed by
			return nil
		}
	}
	if err != nil {
		return err
	}
	j.partition, j.from, j.to, j.facts = p, offset, next, j.facts[:0]
	if j.stage == nil {
		for _, r := range records {
			j.add(r, fact{kind: readable, decoded: 1, kept: 1})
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
			j.add(r, j.staged(i))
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

func (j *journal) add(r *kgo.Record, f fact) {
	if r.Value == nil {
		f = fact{kind: tombstone}
	}
	f.offset, j.mostRows = r.Offset, max(j.mostRows, f.decoded)
	j.facts = append(j.facts, f)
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
