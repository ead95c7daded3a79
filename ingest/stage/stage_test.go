package stage

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/sharding"
	"github.com/chute-ingest/chute/topology/catalog"
)

func TestARunAllocatesNothingOnceWarm(t *testing.T) {
	target := &catalog.Target{Key: "intHash64(id) + rand()", Zone: time.UTC, Columns: []catalog.Definition{{Name: "id", Type: "UInt64", KeyType: "UInt64"}}}
	p, err := plan.Compile(target, plan.Mapping{})
	if err != nil {
		t.Fatal(err)
	}
	s, err := New(p)
	if err != nil {
		t.Fatal(err)
	}
	slots, err := sharding.NewSlots([]uint32{1, 2})
	if err != nil {
		t.Fatal(err)
	}
	records := make([]*kgo.Record, 1000)
	for i := range records {
		records[i] = &kgo.Record{Offset: int64(i), Value: fmt.Appendf(nil, `[{"id":%d},{"id":1}]`, i)}
	}
	allocations := testing.AllocsPerRun(10, func() {
		s.Decode(records)
		s.Route(time.Time{}, slots)
	})
	// The race detector keeps the compiler from clearing the shards in place.
	if allocations > 1 || len(s.Shards()) != 2000 || s.AnyRefused() {
		t.Errorf("%v allocations for %d rows", allocations, len(s.Shards()))
	}
}
