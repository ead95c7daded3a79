package ingest

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/intent"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/integration/dataset"
	"github.com/chute-ingest/chute/internal/schema"
)

// stagedEvents returns the benchmark's records, and an empty batch of two shards for them.
func stagedEvents(t *testing.T, rows, workers int) (*stager, *batch, []*kgo.Record) {
	t.Helper()
	events := dataset.Events(1, rows)
	table := &schema.Target{Key: "intHash64(user_id)", Zone: time.UTC}
	for _, c := range events.Columns {
		table.Columns = append(table.Columns, schema.Column{Name: c.Name, Type: c.Type, KeyType: c.Type})
	}
	compiled, err := plan.Compile(table, plan.Mapping{})
	if err != nil {
		t.Fatal(err)
	}
	b := &batch{Batch: intent.Batch{Shards: []intent.Shard{{Weight: 1}, {Weight: 1}}}}
	if err := (&term{target: &target{Destination: &Destination{Plan: compiled}}}).layOut(b); err != nil {
		t.Fatal(err)
	}
	s, err := newStager(compiled, workers)
	if err != nil {
		t.Fatal(err)
	}
	var records []*kgo.Record
	for value := range events.Records {
		records = append(records, &kgo.Record{Value: value, Offset: int64(len(records))})
	}
	return s, b, records
}

func refuseNone(t *testing.T) func(*kgo.Record, *decode.Refusal) bool {
	return func(r *kgo.Record, refusal *decode.Refusal) bool {
		t.Errorf("offset %d: %+v", r.Offset, refusal)
		return true
	}
}

func TestDecodeRouteAndAppendAllocateNothingForARow(t *testing.T) {
	const rows = 50_000
	s, b, records := stagedEvents(t, rows, 2)
	refuse := refuseNone(t)
	fill := func() {
		b.blocks.Reset()
		s.addAll(b, records, refuse, nil)
	}
	fill()
	// Each round of some thousand rows starts its goroutines.
	if allocations := testing.AllocsPerRun(3, fill); allocations > rows/200 || b.blocks.Rows() != rows {
		t.Errorf("%v allocations for %d rows", allocations, b.blocks.Rows())
	}
}

func TestRowsKeepTheirOrderWhateverTheWorkers(t *testing.T) {
	const rows = 20_000
	s, b, records := stagedEvents(t, rows, 5)
	s.addAll(b, records, refuseNone(t), nil)
	var all []uint64
	for shard, block := range b.blocks.Blocks {
		var ids []uint64
		for row := range block.Rows() {
			ids = append(ids, binary.LittleEndian.Uint64(block.Columns[0].Raw(row)))
		}
		if len(ids) == 0 || !slices.IsSorted(ids) {
			t.Errorf("shard %d has %d rows, or has them out of order", shard+1, len(ids))
		}
		all = append(all, ids...)
	}
	if slices.Sort(all); len(slices.Compact(all)) != rows {
		t.Errorf("%d distinct rows of %d", len(slices.Compact(all)), rows)
	}
}
