package sharding

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
)

// maxTotalWeight bounds the table of slots, which has an entry for each unit of weight, as the server's has.
const maxTotalWeight = 1 << 24

// Slots maps the value of a key to a shard. It never changes, so it may be shared.
type Slots struct{ shards []uint16 }

// NewSlots takes the weights of the shards, in the cluster's order. A shard of weight 0 gets no rows.
func NewSlots(weights []uint32) (Slots, error) {
	var total uint64
	for _, weight := range weights {
		total += uint64(weight)
	}
	switch {
	case len(weights) > math.MaxUint16+1:
		return Slots{}, fmt.Errorf("there are %d shards, and at most %d are supported", len(weights), math.MaxUint16+1)
	case total == 0:
		return Slots{}, errors.New("no shard has a weight above 0")
	case total > maxTotalWeight:
		return Slots{}, fmt.Errorf("the weights of the shards add up to %d, and at most %d is supported", total, maxTotalWeight)
	}
	shards := make([]uint16, 0, total)
	for shard, weight := range weights {
		for range weight {
			shards = append(shards, uint16(shard))
		}
	}
	return Slots{shards}, nil
}

// IsZero reports whether s is the zero Slots, which places nothing.
func (s Slots) IsZero() bool { return s.shards == nil }

// place finds the shard of each key, of which only the bits in mask count.
func (s Slots) place(keys []uint64, mask uint64, shards []uint16) {
	total := uint64(len(s.shards))
	reciprocal := math.MaxUint64 / total
	shards = shards[:len(keys)]
	for row, key := range keys {
		// A multiplication is faster than a division, and gives the quotient or one less.
		quotient, _ := bits.Mul64(key&mask, reciprocal)
		slot := key&mask - quotient*total
		shards[row] = s.shards[min(slot, slot-total)]
	}
}
