package ledger

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chute-ingest/chute/internal/kafka"
)

// Manifest is a batch with the ranges of all its partitions: what its intents add up to.
type Manifest struct {
	Batch
	Extents map[kafka.Partition]*Extent
}

// Extent is one partition's range, and what is known of it beside the intent.
type Extent struct {
	Range
	TopicID [16]byte
	// Unrecorded are dead-lettered offsets that Refused could not take, in order.
	Unrecorded []int64
	// LettersStored says that the dead letters of Refused need not be written again.
	LettersStored bool
}

// IsRefused reports whether the record at offset has, or is to have, a dead letter.
func (e *Extent) IsRefused(offset int64) bool {
	_, found := slices.BinarySearch(e.Unrecorded, offset)
	return found || e.Refused.Contains(offset)
}

// DescribeRanges is for people.
func (m *Manifest) DescribeRanges() string {
	var ranges []string
	for _, p := range kafka.Sorted(m.Extents) {
		ranges = append(ranges, fmt.Sprintf("%s:%d-%d", p, m.Extents[p].Start, m.Extents[p].End-1))
	}
	return strings.Join(ranges, " ")
}

// StillOpen reports whether every one of the batch's partitions carries it in the group's
// offsets, and marks the shards whose acknowledgement any of them has recorded. A block may
// go out only if so and unmarked: others may have written it so long ago that its token is forgotten.
func (m *Manifest) StillOpen(offsets map[kafka.Partition]kafka.Committed) (acknowledged []bool, open bool) {
	acknowledged = make([]bool, len(m.Shards))
	for p := range m.Extents {
		stored, err := Decode(offsets[p].Metadata)
		if err != nil || stored == nil || stored.Open == nil || stored.Open.Batch.ID != m.ID {
			return acknowledged, false
		}
		for i, shard := range stored.Open.Batch.Shards[:min(len(stored.Open.Batch.Shards), len(acknowledged))] {
			acknowledged[i] = acknowledged[i] || !shard.Pending
		}
	}
	return acknowledged, true
}
