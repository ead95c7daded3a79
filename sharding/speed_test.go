package sharding

import (
	"fmt"
	"testing"
)

const blockRows = 4096

// eventsFixture returns a function that routes one block of rows over unequal weights.
func eventsFixture(t testing.TB, key string) (*fixture, func()) {
	f := newFixture(t, key, "user_id UInt64", "tenant_id UInt32", "name String", "country LowCardinality(String)", "ts DateTime", "id UUID DEFAULT generateUUIDv4()")
	for row := range blockRows {
		f.add(fmt.Sprint(row*2654435761), fmt.Sprint(row%100), fmt.Sprint("user-", row), fmt.Sprint("C", row%20), fmt.Sprint(1712030340+row*997), absent)
	}
	slots, shards := slotsOf(t, 1, 2, 4), make([]uint16, blockRows)
	return f, func() { f.router.Route(f.block, f.seeds, noon(), slots, shards) }
}

func commonKeys() []string {
	return []string{
		"user_id", "rand()", "intHash64(user_id)", "cityHash64(tenant_id, user_id)", "cityHash64(name)", "sipHash64(country, user_id)",
		"cityHash64(lower(name)) % 10", "toYYYYMMDD(ts)",
	}
}

func TestRoutingAllocatesNothing(t *testing.T) {
	for _, key := range append(commonKeys(), "user_id % tenant_id", "cityHash64(id)") {
		f, route := eventsFixture(t, key)
		id := f.block.Columns[5]
		if allocations := testing.AllocsPerRun(5, func() {
			id.Reset()
			for range blockRows {
				id.AppendAbsent()
			}
			route()
		}); allocations > 0 {
			t.Errorf("%s: %v allocations a block", key, allocations)
		}
	}
}

func BenchmarkRoute(b *testing.B) {
	for _, key := range commonKeys() {
		b.Run(key, func(b *testing.B) {
			_, route := eventsFixture(b, key)
			b.ReportAllocs()
			for b.Loop() {
				route()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/blockRows, "ns/row")
		})
	}
}
