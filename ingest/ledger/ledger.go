// Package ledger decides what a member records, settles and replays, and holds the format
// in which that is stored beside the committed offsets. It has no I/O, clock or goroutine:
// offsets come in, and commits go out. docs/delivery.md explains the protocol.
package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/chute-ingest/chute/internal/kafka"
)

// Ledger is what a member has committed, or is about to, for its own partitions.
// It is for one goroutine, and void once a commit of its Changes has failed.
type Ledger struct {
	entries map[kafka.Partition]*Entry
}

// Recover takes over those of the leased partitions that have an entry in the group.
// It returns their batches that may not have been written in full.
func Recover(g *Group, leased []kafka.Partition) (l *Ledger, unfinished []*Manifest) {
	l = &Ledger{entries: map[kafka.Partition]*Entry{}}
	open, done := g.batches()
	for _, p := range leased {
		e := g.Entries[p]
		if e == nil {
			continue
		}
		l.entries[p] = e
		e.Done = slices.DeleteFunc(e.Done, func(id ID) bool { return open[id] == nil })
		if e.Open == nil {
			continue
		}
		// Only `done` proves a batch written. A partition that has moved on proves
		// nothing: its intent may never have been stored.
		switch m := open[e.Open.Batch.ID]; {
		case done[m.ID]:
			e.settle(m.ID, e.Open.Range)
		case !slices.Contains(unfinished, m):
			unfinished = append(unfinished, m)
		}
	}
	return l, unfinished
}

// Owns reports whether the ledger has an entry for p.
func (l *Ledger) Owns(p kafka.Partition) bool { return l.entries[p] != nil }

// Positions returns where each partition goes on.
func (l *Ledger) Positions() map[kafka.Partition]kafka.Position {
	positions := make(map[kafka.Partition]kafka.Position, len(l.entries))
	for p, e := range l.entries {
		positions[p] = e.Position
	}
	return positions
}

// OpenSince is the time of the oldest batch that a partition carries, or zero.
func (l *Ledger) OpenSince() (oldest time.Time) {
	for _, e := range l.entries {
		if e.Open != nil && (oldest.IsZero() || e.Open.Batch.Time.Before(oldest)) {
			oldest = e.Open.Batch.Time
		}
	}
	return oldest
}

// Record notes a batch, or its acknowledgements so far. Nothing of a new batch
// may be sent until that is Stored. One without an id needs no intent.
func (l *Ledger) Record(m *Manifest) {
	for p, extent := range m.Extents {
		if e := l.entries[p]; e != nil && m.ID != (ID{}) {
			e.Open, e.changed = &Intent{Batch: m.Batch, Range: extent.Range}, true
		}
	}
}

// Settle moves past a batch whose every shard and letter has been acknowledged.
func (l *Ledger) Settle(m *Manifest) {
	allOwn := true
	for p := range m.Extents {
		allOwn = allOwn && l.Owns(p)
	}
	for p, extent := range m.Extents {
		if e := l.entries[p]; e != nil {
			if e.settle(m.ID, extent.Range); allOwn {
				e.briefDone = append(e.briefDone, m.ID)
			}
		}
	}
}

// Move puts a partition without an open batch at an offset that has not been read.
func (l *Ledger) Move(p kafka.Partition, offset int64) {
	e := l.entries[p]
	e.Position, e.changed = kafka.At(offset), true
}

// Changes returns what is to be committed, in one request.
func (l *Ledger) Changes() (map[kafka.Partition]kafka.Committed, error) {
	offsets := map[kafka.Partition]kafka.Committed{}
	for p, e := range l.entries {
		if !e.changed {
			continue
		}
		text, err := e.Encode()
		if err != nil {
			return nil, fmt.Errorf("partition %s: %w", p, err)
		}
		offsets[p] = kafka.Committed{Position: e.Position, Metadata: text, TopicID: e.TopicID}
	}
	return offsets, nil
}

// Stored says that the commit of Changes has succeeded for every partition.
func (l *Ledger) Stored() {
	for _, e := range l.entries {
		e.Done = slices.DeleteFunc(e.Done, func(id ID) bool { return slices.Contains(e.briefDone, id) })
		e.briefDone, e.changed = nil, false
	}
}
