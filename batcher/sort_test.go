package batcher_test

import (
	"runtime"
	"testing"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/batcher/column"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// shape is the rows of each block, and the bytes in each row's string and array.
type shape struct {
	rows        []int
	text, items int
}

// descending returns a batch whose keys fall.
func (s shape) descending(t *testing.T) *batcher.Batch {
	var specs []column.Spec
	for _, name := range []string{"UInt32", "String", "Array(UInt8)"} {
		parsed, err := chtype.Parse(name)
		if err != nil {
			t.Fatal(err)
		}
		specs = append(specs, column.Spec{Type: parsed})
	}
	b, err := batcher.New(specs, len(s.rows))
	if err != nil {
		t.Fatal(err)
	}
	text := make([]byte, s.text)
	for i, block := range b.Blocks {
		key, texts, arrays := block.Columns[0], block.Columns[1], block.Columns[2]
		for row := range s.rows[i] {
			key.AppendBits(uint64(s.rows[i] - row))
			texts.AppendRaw(text)
			for range s.items {
				arrays.Elems()[0].AppendBits(1)
			}
			arrays.EndRow()
		}
	}
	return b
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestASorterKeepsWithinItsRoomWhenBlocksChangeShape(t *testing.T) {
	sorter := &batcher.Sorter{Keys: []int{0}, Room: 8 << 20}
	before := liveBytes()
	for _, c := range []struct {
		shape
		sorted bool
	}{
		{shape{rows: []int{100}, text: 60_000}, true},
		{shape{rows: []int{200_000}}, true},
		{shape{rows: []int{60_000, 150_000}}, true},
		{shape{rows: []int{100}, items: 14_000}, true},
		{shape{rows: []int{100}, items: 30_000}, false},
	} {
		b := c.descending(t)
		sorter.Sort(b)
		for _, block := range b.Blocks {
			if sorted := string(block.Columns[0].Raw(0)) == "\x01\x00\x00\x00"; sorted != c.sorted {
				t.Errorf("%+v: sorted is %t", c, sorted)
			}
		}
		if held := liveBytes() - before; held > sorter.Room {
			t.Errorf("%+v: %d bytes are held afterwards", c, held)
		}
	}
	runtime.KeepAlive(sorter)
}
