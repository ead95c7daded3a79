// Package deadletters is `chute dead-letters`: it reads a pipeline's dead-letter
// topic, sums it up, and replays it through an ordinary pipeline.
package deadletters

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/deadletter"
	"github.com/chute-ingest/chute/ingest/sample"
	"github.com/chute-ingest/chute/internal/kafka"
)

// Source names a pipeline's dead letters.
type Source struct {
	// Kafka is the pipeline's own; the replays' groups are named after its group.
	Kafka           kafka.Options
	Pipeline, Topic string
}

// Class is a set of letters that is replayed under one group. A replay commits
// past what it skips, so the letters that it leaves for later need a group of their own.
type Class string

// The classes.
const (
	NotStored      Class = "replay"
	PossiblyStored Class = "replay-possibly-stored"
)

func (s Source) client(class Class) (*kafka.Client, error) {
	o := s.Kafka
	// One replay at a time: a second fences the first, and a rerun need not wait for a dead one.
	o.Group, o.Topics, o.InstanceID = s.group(class), []string{s.Topic}, "replay"
	return kafka.New(o)
}

func (s Source) group(class Class) string { return s.Kafka.Group + "." + string(class) }

// Inventory is what the topic held when it was read.
type Inventory struct {
	Pipeline string `json:"pipeline"`
	Topic    string `json:"topic"`
	// Reasons sums up the letters that have yet to be replayed, the commonest first.
	Reasons []*Reason `json:"reasons"`
	// Replayed counts letters that a replay has dealt with, Repeats further copies
	// of a letter, and Foreign the records that are no letters of this pipeline.
	Replayed int `json:"replayed"`
	Repeats  int `json:"repeats"`
	Foreign  int `json:"foreign"`

	ends    map[int32]int64
	waiting map[place]Class
	// handled is, for each class and partition, the offset below which all is
	// replayed; receipted is how much of that the topic itself records.
	handled, receipted map[Class]map[int32]int64
}

// Reason is the letters of one cause and column.
type Reason struct {
	Reason         string    `json:"reason"`
	Column         string    `json:"column,omitempty"`
	Letters        int       `json:"letters"`
	PossiblyStored int       `json:"possibly_stored"`
	First          time.Time `json:"first"`
	Last           time.Time `json:"last"`
	// Example is the origin of the first letter, and Value an excerpt from it.
	Example string `json:"example"`
	Value   string `json:"value,omitempty"`
}

type place struct {
	partition int32
	offset    int64
}

// identity is the same for the copies of a letter.
type identity struct {
	topic   string
	topicID [16]byte
	place
	replays int
}

// receipt outlives the replay group's offsets, which Kafka forgets after a week without a member.
type receipt struct {
	Pipeline string          `json:"pipeline"`
	Class    Class           `json:"class"`
	Below    map[int32]int64 `json:"below"`
}

// Read goes through the topic twice: a receipt stands after the letters that it covers.
func Read(ctx context.Context, s Source) (*Inventory, error) {
	a := &Inventory{
		Pipeline: s.Pipeline, Topic: s.Topic, Reasons: []*Reason{}, ends: map[int32]int64{}, waiting: map[place]Class{},
		handled: map[Class]map[int32]int64{}, receipted: map[Class]map[int32]int64{NotStored: {}, PossiblyStored: {}},
	}
	client, err := kafka.New(s.Kafka)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	topics, err := client.Topics(ctx, []string{s.Topic})
	if err != nil || len(topics) == 0 {
		return a, err
	}
	source, err := sample.Open(ctx, client, topics)
	if err != nil {
		return nil, err
	}
	if err := source.All(ctx, a.noteReceipt); err != nil {
		return nil, err
	}
	for class, receipted := range a.receipted {
		if a.handled[class], err = s.committed(ctx, class); err != nil {
			return nil, err
		}
		raise(a.handled[class], receipted)
	}

	seen, reasons := map[identity]bool{}, map[[2]string]*Reason{}
	var unreadable error
	err = source.All(ctx, func(r *kgo.Record) bool {
		unreadable = a.add(r, seen, reasons)
		return unreadable == nil
	})
	a.Reasons = slices.AppendSeq(a.Reasons, maps.Values(reasons))
	slices.SortFunc(a.Reasons, func(x, y *Reason) int {
		return cmp.Or(y.Letters-x.Letters, cmp.Compare(x.Column, y.Column), cmp.Compare(x.Reason, y.Reason))
	})
	return a, cmp.Or(err, unreadable)
}

func (s Source) committed(ctx context.Context, class Class) (map[int32]int64, error) {
	client, err := s.client(class)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	offsets, err := client.Offsets(ctx)
	below := map[int32]int64{}
	for p, committed := range offsets {
		if p.Topic == s.Topic {
			below[p.Number] = committed.Offset
		}
	}
	return below, err
}

func raise(offsets, to map[int32]int64) {
	for partition, offset := range to {
		offsets[partition] = max(offsets[partition], offset)
	}
}

func (a *Inventory) noteReceipt(r *kgo.Record) bool {
	var found receipt
	if deadletter.IsReceipt(r) && json.Unmarshal(r.Value, &found) == nil && found.Pipeline == a.Pipeline && a.receipted[found.Class] != nil {
		raise(a.receipted[found.Class], found.Below)
	}
	return true
}

// add counts a record. The first copy of a letter stands for all, and stays the
// first, as the copies share a partition.
func (a *Inventory) add(r *kgo.Record, seen map[identity]bool, reasons map[[2]string]*Reason) error {
	a.ends[r.Partition] = r.Offset + 1
	letter, err := deadletter.Open(r)
	switch {
	case deadletter.IsReceipt(r):
		return nil
	case errors.Is(err, deadletter.ErrNotALetter), err == nil && letter.Pipeline != a.Pipeline:
		a.Foreign++
		return nil
	case err != nil:
		return fmt.Errorf("%s at offset %d: %w", kafka.PartitionOf(r), r.Offset, err)
	}
	origin, class := letter.Origin, NotStored
	if letter.PossiblyStored {
		class = PossiblyStored
	}
	id := identity{origin.Topic, letter.TopicID, place{origin.Partition, origin.Offset}, letter.Replays}
	if seen[id] {
		a.Repeats++
		return nil
	}
	if seen[id] = true; r.Offset < a.handled[class][r.Partition] {
		a.Replayed++
		return nil
	}
	a.waiting[place{r.Partition, r.Offset}] = class

	key := [2]string{letter.Refusal.Cause, letter.Refusal.Column}
	if reasons[key] == nil {
		reasons[key] = &Reason{
			Reason: key[0], Column: key[1], First: r.Timestamp, Last: r.Timestamp,
			Example: fmt.Sprintf("%s@%d", kafka.PartitionOf(origin), origin.Offset), Value: letter.Refusal.Value,
		}
	}
	reasons[key].add(r.Timestamp, letter.PossiblyStored)
	return nil
}

func (r *Reason) add(written time.Time, possiblyStored bool) {
	if r.Letters++; possiblyStored {
		r.PossiblyStored++
	}
	if written.Before(r.First) {
		r.First = written
	}
	if written.After(r.Last) {
		r.Last = written
	}
}

// Waiting counts the letters of a class that have yet to be replayed.
func (a *Inventory) Waiting(class Class) (n int) {
	for _, own := range a.waiting {
		if own == class {
			n++
		}
	}
	return n
}
