package simulation

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/internal/kafka"
)

// tokenGrace is how long a token outlives its block's recorded acknowledgement:
// just long enough for an insert that passed its check the moment before.
const tokenGrace = receiveTimeout + time.Second

type verdict string

const (
	lost        verdict = "lost"
	doubled     verdict = "doubled"
	misplaced   verdict = "misplaced"
	altered     verdict = "altered"
	blamed      verdict = "blamed"
	garbled     verdict = "garbled"
	premature   verdict = "committed too early"
	rewound     verdict = "rewound"
	stopped     verdict = "stopped"
	spinning    verdict = "spinning"
	overcounted verdict = "counted twice"
	stuck       verdict = "stuck"
	leftOpen    verdict = "left open"
)

type finding struct {
	verdict verdict
	detail  string
}

// report keeps the first finding of each kind.
func (w *world) report(v verdict, format string, args ...any) {
	if !slices.ContainsFunc(w.findings, func(f finding) bool { return f.verdict == v }) {
		f := finding{v, fmt.Sprintf(format, args...)}
		w.findings = append(w.findings, f)
		w.history.add("!! %s: %s", f.verdict, f.detail)
	}
}

// batch is what the broker has seen of one.
type batch struct {
	weights []uint32
	// acknowledged holds, for each shard, when a commit first said that its block was written.
	acknowledged []time.Time
}

func (b *batch) acknowledge(shard int) {
	if b.acknowledged[shard].IsZero() {
		b.acknowledged[shard] = time.Now()
	}
}

// mayForget makes the deduplication window as short as the guarantee allows.
func (b *broker) mayForget(p *part, now time.Time) bool {
	known := b.batches[p.batch]
	if known == nil {
		return false
	}
	at := known.acknowledged[p.table.shard.index]
	return !at.IsZero() && now.Sub(at) > tokenGrace && now.Sub(p.created) > tokenGrace
}

func openIntent(c kafka.Committed) *ledger.Intent {
	metadata, err := ledger.Decode(c.Metadata)
	if err != nil {
		panic(err)
	}
	if metadata == nil {
		return nil
	}
	return metadata.Open
}

// auditCommit sees each offset just before it is stored.
func (b *broker) auditCommit(by *process, p kafka.Partition, next kafka.Committed) {
	w, previous := b.world, b.offsets[p]
	w.history.add("%s commits %s at %d", by.name, p, next.Offset)
	if next.Offset < previous.Offset {
		w.report(rewound, "%s moved %s from %d back to %d", by.name, p, previous.Offset, next.Offset)
	}
	for offset := previous.Offset; offset < next.Offset; offset++ {
		if r := b.logs[p][offset]; !r.isSafe() {
			w.report(premature, "%s committed %s, which is neither durable nor dead-lettered", by.name, r)
		}
	}
	if settled := openIntent(previous); settled != nil && next.Offset >= settled.Range.End {
		for shard := range settled.Batch.Shards {
			b.batches[settled.Batch.ID.String()].acknowledge(shard)
		}
	}
	if open := openIntent(next); open != nil {
		w.history.add("%s commits %s with batch %s up to %d, shards %v", by.name, p, open.Batch.ID, open.Range.End, open.Batch.Shards)
		b.noteIntent(open.Batch)
	}
}

func (b *broker) noteIntent(stored ledger.Batch) {
	known := b.batches[stored.ID.String()]
	if known == nil {
		known = &batch{acknowledged: make([]time.Time, len(stored.Shards))}
		for _, shard := range stored.Shards {
			known.weights = append(known.weights, shard.Weight)
		}
		if !slices.ContainsFunc(b.world.layouts, func(l layout) bool { return slices.Equal(l.weights, known.weights) }) {
			b.world.report(misplaced, "batch %s has the weights %v, which the cluster never had", stored.ID, known.weights)
		}
		b.batches[stored.ID.String()] = known
	}
	for i, shard := range stored.Shards {
		if !shard.Pending {
			known.acknowledge(i)
		}
	}
}

func (r *record) isBad() bool { return r.kind == malformed || r.kind == rejected }

// isSafe reports whether the record's offset may be committed.
func (r *record) isSafe() bool {
	if r.kind != row || r.deadLettered {
		return !r.isBad() || r.deadLettered
	}
	return len(r.parts) > 0 && !slices.ContainsFunc(r.parts[0].table.shard.tables, func(t *table) bool {
		return !slices.ContainsFunc(r.parts, func(p *part) bool { return p.table == t && p.durable && p.holders != 0 })
	})
}

func (w *world) auditLetter(letter *kgo.Record, possiblyStored bool, origin *record) {
	switch {
	case letter.Topic != deadLetterTopic || !bytes.Equal(letter.Value, origin.value):
		w.report(garbled, "%s was dead-lettered as %q", origin, letter.Value)
	case origin.kind == rejected:
		w.note(rejectedLetter, origin.String())
	case origin.amount > mostNarrow && w.everNarrowed:
		w.note(tooWideLetter, origin.String())
	case origin.kind != malformed:
		w.report(blamed, "%s is a good record, and was dead-lettered", origin)
	}
	origin.deadLettered, origin.deniedStored = true, origin.deniedStored || !possiblyStored
}

// auditRows returns the records that a block's rows came from.
func (w *world) auditRows(sent *rows) (records []*record) {
	for _, got := range sent.values {
		if got.id >= uint64(len(w.broker.records)) || w.broker.records[got.id].kind != row || w.broker.records[got.id].String() != got.origin {
			w.report(garbled, "no record gives the row %+v", got)
			continue
		}
		r := w.broker.records[got.id]
		if got.amount != r.amount || got.extra != r.extra {
			w.report(altered, "%s gave the row %+v", r.value, got)
		}
		if got.extra != 0 {
			w.events[extraSent]++
		}
		records = append(records, r)
	}
	return records
}

// auditPlacement routes the rows as a Distributed table would, under their batch's weights.
func (w *world) auditPlacement(s *shard, block *part) {
	known := w.broker.batches[block.batch]
	if known == nil {
		w.report(premature, "batch %s was written before it was recorded", block.batch)
		return
	}
	var slots []int
	for shard, weight := range known.weights {
		slots = append(slots, slices.Repeat([]int{shard}, int(weight))...)
	}
	for _, r := range block.rows {
		if w.key == hashKey && slots[intHash64(r.id)%uint64(len(slots))] != s.index || !slices.Contains(slots, s.index) {
			w.report(misplaced, "%s went to shard %d under the weights %v", r, s.index+1, known.weights)
		}
	}
}

// intHash64 is ClickHouse's: the finaliser of MurmurHash3, after a fixed mask.
func intHash64(x uint64) uint64 {
	x ^= 0x4cf2d2baae6da887
	x = (x ^ x>>33) * 0xff51afd7ed558ccd
	x = (x ^ x>>33) * 0xc4ceb9fe1a85ec53
	return x ^ x>>33
}

// auditMetrics lets a fault hide a record from chute_records_total, but not count it again.
func (w *world) auditMetrics(registry *prometheus.Registry) {
	families, err := registry.Gather()
	if err != nil {
		panic(err)
	}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "chute_records_total" {
				w.counted += metric.GetCounter().GetValue()
			}
		}
	}
	committed := 0.0
	for _, r := range w.broker.records {
		if r.kind != marker && r.kind != absent && w.broker.isCommitted(r) {
			committed++
		}
	}
	if w.counted > committed {
		w.report(overcounted, "%v records are counted, and %v committed", w.counted, committed)
	}
}

// auditDrain expects that instances which drained without a fault have settled all that they began.
func (w *world) auditDrain() {
	for _, p := range w.broker.partitions {
		if open := openIntent(w.broker.offsets[p]); open != nil {
			w.report(leftOpen, "%s still carries batch %s", p, open.Batch.ID)
		}
	}
}

// auditTables expects every committed row once on each replica of one shard, and nowhere else.
// Only a letter that says so may be of a row that is stored too.
func (w *world) auditTables() {
	for _, r := range w.broker.records {
		held := slices.DeleteFunc(slices.Clone(r.parts), func(p *part) bool { return p.holders == 0 })
		var holders uint
		for _, p := range held {
			if holders&p.holders != 0 || p.table.shard != held[0].table.shard {
				w.report(doubled, "%s is on shard %d under %s, and on shard %d under %s", r, held[0].table.shard.index+1, held[0].token, p.table.shard.index+1, p.token)
			}
			holders |= p.holders
		}
		switch {
		case r.deniedStored && len(held) > 0:
			w.report(doubled, "%s is stored under %s, which its dead letter rules out", r, held[0].token)
		case r.deadLettered, !w.broker.isCommitted(r):
		case r.kind == row && (len(held) == 0 || holders != 1<<held[0].table.shard.replicas-1):
			w.report(lost, "%s is on the replicas %03b of its shard", r, holders)
		case r.isBad():
			w.report(lost, "%s has no dead letter", r)
		}
	}
}
