package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/internal/kafka"
)

const (
	deadLetterTopic = "dead-letters"
	maxMetadata     = 4096
	// maxRecords ends a flood after a burst or two.
	maxRecords = 5000
)

type recordKind int

const (
	row recordKind = iota
	malformed
	// rejected decodes, and breaks the table's rule.
	rejected
	tombstone
	marker
	// absent is an offset that a reader never sees: aborted, or compacted away.
	absent
)

// record is an offset of a log, and what has become of it.
type record struct {
	kind      recordKind
	partition kafka.Partition
	offset    int64
	epoch     int32
	value     []byte
	// id is the record's place in broker.records, and the value of its row's id column.
	id uint64
	// extra is 0 in a record from before that column.
	amount, extra uint64

	parts []*part
	// deniedStored says that a dead letter lacks the mark "possibly stored".
	deadLettered, deniedStored bool
}

func (r *record) String() string { return fmt.Sprintf("%s:%d", r.partition, r.offset) }

type broker struct {
	world      *world
	partitions []kafka.Partition
	logs       map[kafka.Partition][]*record
	records    []*record
	appended   signal
	// Until lettersStalledUntil the dead-letter topic has too few replicas.
	lettersStalledUntil time.Time
	// deposed counts the leaders that went stale, and stale holds the last one.
	deposed map[kafka.Partition]int32
	stale   map[kafka.Partition]*staleLeader

	group   *group
	offsets map[kafka.Partition]kafka.Committed
	batches map[string]*batch
	// Commits are replicated, and so become visible, in the order in which they were accepted.
	accepted, replicated int
	stabilised           signal
}

func newBroker(w *world) *broker {
	b := &broker{
		world: w, logs: map[kafka.Partition][]*record{}, offsets: map[kafka.Partition]kafka.Committed{}, batches: map[string]*batch{},
		deposed: map[kafka.Partition]int32{}, stale: map[kafka.Partition]*staleLeader{},
	}
	for topic := range w.topics {
		for number := range int32(w.partitions) {
			b.partitions = append(b.partitions, kafka.Partition{Topic: fmt.Sprint("t", topic), Number: number})
		}
	}
	b.group = &group{world: w, partitions: b.partitions, goal: map[kafka.Partition]*member{}}
	return b
}

func (b *broker) topicNames() []string { return kafka.TopicNames(b.partitions) }

func topicID(name string) (id [16]byte) {
	copy(id[:], name)
	return id
}

func (b *broker) produce(dice *rand.Rand) {
	if len(b.records) >= maxRecords {
		return
	}
	for range dice.IntN(b.world.burst + 1) {
		p := oneOf(dice, b.partitions...)
		switch odds := dice.Float64(); {
		case odds < b.world.malformed:
			b.append(p, malformed, dice)
		case dice.Float64() < b.world.rejected:
			b.append(p, rejected, dice)
		case odds < 0.9:
			b.append(p, row, dice)
		case odds < 0.95:
			b.append(p, tombstone, dice)
		default:
			b.append(p, oneOf(dice, row, absent), dice)
			b.append(p, marker, dice)
		}
	}
	b.appended.raise()
}

func (b *broker) append(p kafka.Partition, kind recordKind, dice *rand.Rand) {
	offset := int64(len(b.logs[p]))
	r := &record{kind: kind, partition: p, offset: offset, epoch: b.epoch(p), id: uint64(len(b.records))}
	switch kind {
	case row, rejected:
		switch r.amount = 2 + dice.Uint64N(mostNarrow-1); {
		case kind == rejected:
			r.amount = b.world.rule.amount
		case b.world.stormy && dice.IntN(8) == 0:
			r.amount += mostNarrow
		}
		r.value = fmt.Appendf(nil, `{"id":%d,"origin":"%s","amount":%d`, r.id, r, r.amount)
		if b.world.newest.added {
			r.extra = 1 + dice.Uint64N(1000)
			r.value = fmt.Appendf(r.value, `,"extra":%d`, r.extra)
		}
		r.value = append(r.value, '}')
	case malformed:
		r.value = fmt.Appendf(nil, oneOf(dice, `{"id":%d,"origin":`, `{"origin":"x","id":-1%d}`, `%d]`), r.id)
	case marker:
		r.value = []byte{0, 0, 0, 0, 0, 0}
	case tombstone, absent:
	}
	b.logs[p], b.records = append(b.logs[p], r), append(b.records, r)
}

// read returns some records from offset to end, cut at a seeded place, and the position after them.
func (b *broker) read(p kafka.Partition, offset, end int64, dice *rand.Rand) ([]*kgo.Record, int64) {
	rest := b.logs[p][offset:max(offset, end)]
	if len(rest) > 1 && dice.IntN(3) == 0 {
		rest = rest[:1+dice.IntN(len(rest))]
	}
	var records []*kgo.Record
	for _, r := range rest {
		if r.kind != absent {
			records = append(records, &kgo.Record{
				Topic: p.Topic, Partition: p.Number, Offset: r.offset, LeaderEpoch: r.epoch, Value: r.value,
				Attrs: kgo.NewRecordAttrs(kgo.RecordAttrsOpts{Transactional: r.kind == marker, Control: r.kind == marker}),
			})
		}
	}
	return records, offset + int64(len(rest))
}

func (b *broker) stallLetters(dice *rand.Rand) {
	b.lettersStalledUntil = time.Now().Add(b.world.outage(dice))
}

var errRefused = errors.New("the coordinator refused the commit")

// commit checks the generation, but not who owns the partitions.
func (b *broker) commit(by *process, as kafka.Generation, offsets map[kafka.Partition]kafka.Committed) error {
	w := b.world
	if err := b.group.admitCommit(as); err != nil {
		w.note(commitFenced, by.name)
		return err
	}
	dice := w.dice(by.name + " stores")
	if w.strikes(commitRefused, dice, by.name) {
		return errRefused
	}
	b.replicate(by, dice)
	partial := w.strikes(commitPartial, dice, by.name)
	var err error
	for _, p := range kafka.Sorted(offsets) {
		switch committed := offsets[p]; {
		case len(committed.Metadata) > maxMetadata:
			err = errors.New("the offset metadata is too large")
		case partial && dice.IntN(2) == 0:
			err = errRefused
		default:
			if len(committed.Metadata) > 2000 {
				w.note(largeIntent, by.name)
			}
			b.auditCommit(by, p, committed)
			b.offsets[p] = kafka.Committed{Position: committed.Position, Metadata: committed.Metadata}
		}
	}
	if err != nil {
		by.imperil(dice, 30)
	}
	return err
}

// replicate returns when it is a commit's turn to be stored. The group may have moved on by then.
func (b *broker) replicate(by *process, dice *rand.Rand) {
	w, turn := b.world, b.accepted
	b.accepted++
	if w.strikes(commitSlow, dice, by.name) {
		w.sleep(w.lasting(between(dice, 0, oneOf(dice, time.Second, 2*requestTimeout))))
	}
	if b.replicated < turn {
		w.await(context.Background(), &b.stabilised, func() bool { return b.replicated == turn })
		w.sleep(between(dice, 0, time.Millisecond))
	}
	b.replicated++
	b.stabilised.raise()
}

// stableOffsets waits, as the client does, for the commits that have been accepted so far.
func (b *broker) stableOffsets(by *process) (map[kafka.Partition]kafka.Committed, error) {
	if w, awaited := b.world, b.accepted; b.replicated < awaited {
		w.note(offsetsAwaited, by.name)
		if !w.awaitFor(requestTimeout, &b.stabilised, func() bool { return b.replicated >= awaited }) {
			w.note(offsetsUnstable, by.name)
			return nil, kerr.UnstableOffsetCommit
		}
	}
	return maps.Clone(b.offsets), nil
}

// unfinished describes the partitions whose offset is not at the end.
func (b *broker) unfinished() string {
	var behind []string
	for _, p := range b.partitions {
		if at, end := b.offsets[p].Offset, int64(len(b.logs[p])); at != end {
			behind = append(behind, fmt.Sprintf("%s is at %d of %d", p, at, end))
		}
	}
	return strings.Join(behind, ", ")
}

func (b *broker) isCommitted(r *record) bool { return r.offset < b.offsets[r.partition].Offset }

func (b *broker) hasUncommitted(p *part) bool {
	return slices.ContainsFunc(p.rows, func(r *record) bool { return !b.isCommitted(r) })
}
