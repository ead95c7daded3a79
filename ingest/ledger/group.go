package ledger

import (
	"fmt"
	"slices"

	"github.com/chute-ingest/chute/internal/kafka"
)

// Group is what a whole group has stored, as of one instant.
type Group struct {
	Entries map[kafka.Partition]*Entry
	// Topics are for the caller to fill in.
	Topics map[string]kafka.Topic
}

// Entry is one partition's offset and metadata.
type Entry struct {
	kafka.Position
	Metadata
	// briefDone are ids in Done that no partition carries once this entry is stored.
	briefDone []ID
	changed   bool
}

// settle moves the entry past a batch's range, and tells those who still carry the batch.
func (e *Entry) settle(id ID, r Range) {
	e.Position, e.Open, e.changed = kafka.Position{Offset: r.End, LeaderEpoch: r.LeaderEpoch}, nil, true
	if id != (ID{}) {
		e.Done = append(e.Done, id)
	}
}

// ReadGroup fails for metadata that is chute's and cannot be read.
func ReadGroup(offsets map[kafka.Partition]kafka.Committed) (*Group, error) {
	g := &Group{Entries: map[kafka.Partition]*Entry{}}
	for partition, committed := range offsets {
		stored, err := Decode(committed.Metadata)
		if err != nil {
			return nil, fmt.Errorf("partition %s: %w", partition, err)
		}
		e := &Entry{Position: committed.Position, changed: stored == nil}
		if stored != nil {
			e.Metadata = *stored
		} else {
			// Some clients commit an epoch that they never saw, which would pass for a cut log.
			e.LeaderEpoch = -1
		}
		if e.Open != nil && e.Open.Range.Start != e.Offset { // reset by a tool that keeps the metadata
			e.Open, e.changed = nil, true
		}
		g.Entries[partition] = e
	}
	return g, nil
}

// Begin gives an entry to a partition that has none. Its owner's first commit stores it.
func (g *Group) Begin(p kafka.Partition, at kafka.Position, latestBelow int32) {
	g.Entries[p] = &Entry{Position: at, Metadata: Metadata{TopicID: g.Topics[p.Topic].ID, LatestBelow: latestBelow}, changed: true}
}

// batches pieces the open batches together from the partitions that carry them.
func (g *Group) batches() (open map[ID]*Manifest, done map[ID]bool) {
	open, done = map[ID]*Manifest{}, map[ID]bool{}
	for p, e := range g.Entries {
		for _, id := range e.Done {
			done[id] = true
		}
		if e.Open == nil {
			continue
		}
		stored := e.Open.Batch
		m := open[stored.ID]
		if m == nil {
			m = &Manifest{Batch: stored, Extents: map[kafka.Partition]*Extent{}}
			m.Shards = slices.Clone(stored.Shards)
			open[stored.ID] = m
		}
		m.Extents[p] = &Extent{Range: e.Open.Range, TopicID: e.TopicID, LettersStored: !stored.LettersPending}
		m.LettersPending = m.LettersPending || stored.LettersPending
		// An acknowledgement is true whichever owner recorded it.
		for i := range min(len(m.Shards), len(stored.Shards)) {
			m.Shards[i].Pending = m.Shards[i].Pending && stored.Shards[i].Pending
		}
	}
	return open, done
}
