package ledger

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// maxOffsetsBytes leaves room in the metadata for a thousand shards and for `done`.
const maxOffsetsBytes = 1536

// Offsets is a set of offsets, kept as runs, that always fits in the metadata.
// The zero value is empty.
type Offsets struct {
	runs []run
	size int
}

type run struct{ start, end int64 }

// Add adds an offset above all earlier ones, unless the set is full.
func (o *Offsets) Add(offset int64) (added bool) {
	var previousEnd int64
	if len(o.runs) > 0 {
		last := &o.runs[len(o.runs)-1]
		if last.end == offset {
			growth := varintSize(last.end+1-last.start) - varintSize(last.end-last.start)
			if o.size+growth > maxOffsetsBytes {
				return false
			}
			last.end++
			o.size += growth
			return true
		}
		previousEnd = last.end
	}
	next := run{offset, offset + 1}
	if o.size+next.size(previousEnd) > maxOffsetsBytes {
		return false
	}
	o.runs = append(o.runs, next)
	o.size += next.size(previousEnd)
	return true
}

// Insert is Add for an offset anywhere outside the set. It leaves copies of o as they are.
func (o *Offsets) Insert(offset int64) (added bool) {
	at, _ := slices.BinarySearchFunc(o.runs, offset, func(r run, offset int64) int { return cmp.Compare(r.start, offset) })
	var merged Offsets
	for _, r := range slices.Insert(slices.Clone(o.runs), at, run{offset, offset + 1}) {
		if last := len(merged.runs) - 1; last >= 0 && merged.runs[last].end == r.start {
			merged.runs[last].end = r.end
		} else {
			merged.runs = append(merged.runs, r)
		}
	}
	var previousEnd int64
	for _, r := range merged.runs {
		merged.size += r.size(previousEnd)
		previousEnd = r.end
	}
	if added = merged.size <= maxOffsetsBytes; added {
		*o = merged
	}
	return added
}

// Contains reports whether offset is in the set.
func (o *Offsets) Contains(offset int64) bool {
	_, found := slices.BinarySearchFunc(o.runs, offset, func(r run, offset int64) int {
		switch {
		case r.end <= offset:
			return -1
		case r.start > offset:
			return 1
		}
		return 0
	})
	return found
}

func (r run) size(previousEnd int64) int {
	return varintSize(r.start-previousEnd) + varintSize(r.end-r.start)
}

func varintSize(n int64) int {
	var scratch [binary.MaxVarintLen64]byte
	return binary.PutUvarint(scratch[:], uint64(n))
}
