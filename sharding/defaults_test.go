package sharding

import (
	"fmt"
	"math"
	"slices"
	"testing"
)

func TestAbsentRowsTakeTheirDefaultBeforeTheKeySeesThem(t *testing.T) {
	f := newFixture(t, "c", "c UInt8 DEFAULT b + 1", "b UInt8 DEFAULT a * 2", "a UInt8", "other UInt8 DEFAULT 9")
	f.add(absent, absent, "1", absent)
	f.add(absent, "5", "1", absent)
	f.add("0", absent, "2", absent)
	shards, failures := f.route(slices.Repeat([]uint32{1}, 10)...)
	wantEqual(t, "inputs", f.key.Inputs(), "a", "b", "c")
	wantEqual(t, "failures", failures)
	wantEqual(t, "shards", shards, 3, 6, 0)
	wantEqual(t, "c", f.stored(0), "03", "06", "00")
	wantEqual(t, "b", f.stored(1), "02", "05", "04")
	var stillAbsent []int
	for _, place := range []int{0, 1, 3} {
		stillAbsent = append(stillAbsent, f.block.Columns[place].AbsentRows())
	}
	wantEqual(t, "absent rows", stillAbsent, 0, 0, 3)
}

func TestComputedColumnsOfEveryKind(t *testing.T) {
	f := newFixture(t, "m", "m UInt16 MATERIALIZED low + length(e)", "low UInt8 ALIAS id + 256", "id UInt32", "e String EPHEMERAL 'abc'")
	f.add(absent, "1", absent)
	f.add(absent, "2", "")
	shards, _ := f.route(slices.Repeat([]uint32{1}, 1000)...)
	wantEqual(t, "inputs", f.key.Inputs(), "id", "e", "m")
	wantEqual(t, "shards", shards, 4, 2)
	wantEqual(t, "m", f.stored(0), "0400", "0200")
}

func TestDefaultsOfOtherTypesAreStored(t *testing.T) {
	f := newFixture(t, "length(tags) + length(attrs) + length(source) + isNull(parent) + toHour(at)", "tags Array(LowCardinality(String)) DEFAULT ['a', 'b']",
		"attrs Map(String,UInt8) DEFAULT map()", "source LowCardinality(String) DEFAULT 'web'", "parent Nullable(UInt8) DEFAULT NULL",
		"at DateTime DEFAULT now('Asia/Tokyo')")
	f.add(absent, absent, absent, absent, absent)
	f.add(absent, absent, "mobile", "1", absent)
	shards, _ := f.route(slices.Repeat([]uint32{1}, 100)...)
	wantEqual(t, "shards", shards, 2+3+1+12, 2+6+12)
	wantEqual(t, "source", f.stored(2), fmt.Sprintf("%x", "web"), fmt.Sprintf("%x", "mobile"))
}

func TestOnlyRowsThatTheServerWouldRefuseFail(t *testing.T) {
	f := newFixture(t, "if(a = 9, 0, intDiv(n, a))", "a UInt8", "s String", "n UInt8 DEFAULT toUInt8(s)")
	f.add("2", "6", absent)
	f.add("0", "6", absent)
	f.add("0", "secret", absent)
	f.add("1", "secret", "1")
	shards, failures := f.route(1, 1, 1, 1)
	wantEqual(t, "failures", failures, Failure{1, "sharding key: division by zero"},
		Failure{2, "DEFAULT of column n: text that is not an integer is converted to one"})
	wantEqual(t, "shards", []uint16{shards[0], shards[3]}, 3, 1)

	f = newFixture(t, "if(a = 0, 1, 7 % a)", "a UInt8")
	f.add("0")
	f.add("4")
	shards, failures = f.route(1, 1, 1, 1)
	wantEqual(t, "failures in a branch not taken", failures)
	wantEqual(t, "shards", shards, 1, 3)
}

// A replay by any later release must give these same values. Never change them.
func TestChanceAndClockAreStableForEver(t *testing.T) {
	wantEqual(t, "seeds", []uint64{NewSeeder("events", 0).Seed(0), NewSeeder("events", 3).Seed(1 << 40), NewSeeder("", -1).Seed(-1)},
		0xefb8d61eabbb74e8, 0x351de1d8e660aabd, 0x5a103ecf0aced9f3)
	f := newFixture(t, "cityHash64(r, r64, f, v4, v7, at, ms, d, rand(), rand(r))",
		"r UInt32 DEFAULT rand()", "r64 UInt64 DEFAULT rand64(1)", "f Float64 DEFAULT randCanonical()", "v4 UUID DEFAULT generateUUIDv4()",
		"v7 UUID DEFAULT generateUUIDv7()", "at DateTime DEFAULT now()", "ms DateTime64(3) DEFAULT now64()", "d Date DEFAULT today()")
	for range 2 {
		f.add(slices.Repeat([]string{absent}, 8)...)
	}
	f.seeds[1] = f.seeds[0]
	shards, _ := f.route(slices.Repeat([]uint32{1}, 65521)...)
	wantEqual(t, "shards", shards, 0x5f18, 0x3735)
	for place, want := range [][]string{
		{"f73f11b9", "1dbad5ce"},
		{"dc3a918f2a6c7837", "a32994a0161077c2"},
		{"ac7dd8fb7569e53f", "8a280e1ec972da3f"},
		{"754818e5c6a820f90cbcf188d17988ac", "99451416924af4de5900e264497e05af"},
		{"e77c7b32ae9e8e011712e97926f75f92", "447d7b32ae9e8e0163884f85ef644a86"},
		{"40f30b66", "40f30b66"},
		{"7b32ae9e8e010000", "7b32ae9e8e010000"},
		{"674d", "674d"},
	} {
		wantEqual(t, f.block.Columns[place].Name, f.stored(place), want...)
	}
}

func TestRandDoesNotDependOnHowRecordsFallIntoBlocks(t *testing.T) {
	route := func(seeds ...uint64) []uint16 {
		f := newFixture(t, "rand()", "id UInt8")
		for range seeds {
			f.add("0")
		}
		f.seeds = seeds
		shards, _ := f.route(slices.Repeat([]uint32{1}, 60000)...)
		return shards
	}
	whole := route(1, 2, 2, 2, 3)
	wantEqual(t, "in two blocks", append(route(1), route(2, 2, 2, 3)...), whole...)
	if distinct := slices.Compact(slices.Sorted(slices.Values(whole))); len(distinct) != len(whole) {
		t.Errorf("rows of one record share a number: %v", whole)
	}
}

func TestRandSpreadsByWeightAndCallsAreIndependentAsOnTheServer(t *testing.T) {
	const rows = 40000
	for key, shares := range map[string][]float64{
		"rand()":                       {1.0 / 8, 2.0 / 8, 5.0 / 8},
		"rand64() % 2 + rand(1) % 2":   {1.0 / 4, 3.0 / 4, 0},
		"r % 2 = rand() % 2":           {1.0 / 2, 1.0 / 2, 0},
		"rand(1) % 2 = rand(2) % 2":    {1.0 / 2, 1.0 / 2, 0},
		"rand() = RAND32( /* too */ )": {0, 1, 0},
	} {
		f := newFixture(t, key, "r UInt32 DEFAULT rand()")
		for range rows {
			f.add(absent)
		}
		shards, _ := f.route(1, 2, 5)
		counts := make([]float64, 3)
		for _, shard := range shards {
			counts[shard]++
		}
		for shard, share := range shares {
			if math.Abs(counts[shard]/rows-share) > 0.01 || !f.key.UsesSeeds() {
				t.Errorf("%s: rows by shard are %v, want shares of %v", key, counts, shares)
			}
		}
	}
}
