package sharding

import "github.com/cespare/xxhash/v2"

// A replay must place rows as the first attempt did, whichever release makes it,
// so nothing in this file may ever change its results.

// Seeder gives each record of one partition the number from which rand() and its like derive.
type Seeder uint64

// NewSeeder returns the Seeder of a partition.
func NewSeeder(topic string, partition int32) Seeder {
	return Seeder(derive(xxhash.Sum64String(topic), uint64(partition)))
}

// Seed returns the seed of the record at an offset.
func (s Seeder) Seed(offset int64) uint64 { return derive(uint64(s), uint64(offset)) }

// derive returns number n of the SplitMix64 sequence that starts at state.
func derive(state, n uint64) uint64 {
	x := state + (n+1)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// appendRowSeeds gives each row a seed of its own: the rows of one record are
// neighbours with equal seeds, and differ by their rank among them.
func appendRowSeeds(dst, recordSeeds []uint64) []uint64 {
	var rank uint64
	for row, seed := range recordSeeds {
		if row == 0 || seed != recordSeeds[row-1] {
			rank = 0
		}
		dst = append(dst, derive(seed, rank))
		rank++
	}
	return dst
}
