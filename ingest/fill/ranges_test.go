package fill

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/topology/catalog"
)

const wideFields = `,"a":[[[[[[[[[[1]]]]]]]]]],"b":[[[[[[[[[[1]]]]]]]]]],"c":[[[[[[[[[[1]]]]]]]]]],"d":[[[[[[[[[[1]]]]]]]]]]`

// mixedRecord returns a record of any kind, and how many rows it gives. Each has its offset as its id.
func mixedRecord(random *rand.Rand, offset, rarity int) (r *kgo.Record, rows int) {
	r = &kgo.Record{Topic: eventsPartition.Topic, Offset: int64(offset)}
	row := func() string {
		values := []string{`1`, `"text"`, `1.5`, `true`, `null`, `[1,2]`, `["a"]`, `[[1.5]]`, `"` + strings.Repeat("x", random.IntN(100)) + `"`}
		value := values[random.IntN(len(values))]
		// A row counts for more if its type is new to the decoder, which forgets all when it has met too many.
		if random.IntN(rarity) == 0 {
			value = fmt.Sprintf(`{"own%d":1%s}`, offset, wideFields)
		} else if random.IntN(2) == 0 {
			value = fmt.Sprintf(`{"k%d":1%s}`, random.IntN(32), wideFields)
		}
		return fmt.Sprintf(`{"id":%d,"stray":1,"any":%s,"bag":{"k%d":1}}`, offset, value, random.IntN(20))
	}
	switch random.IntN(30) {
	case 0: // a tombstone
	case 1:
		r.Value, r.Attrs = make([]byte, 6), kgo.NewRecordAttrs(kgo.RecordAttrsOpts{Transactional: true, Control: true})
	case 2:
		r.Value = []byte(`{"id":"no number"}`)
	case 3, 4, 5, 6, 7, 8:
		r.Value, rows = []byte("["+row()+","+row()+"]"), 2
	default:
		r.Value, rows = []byte(row()), 1
	}
	return r, rows
}

// A replay makes a block of the ranges alone, so a row outside them would be stored twice.
func TestARangeCoversExactlyItsRows(t *testing.T) {
	const records = 6000
	table := &catalog.Target{Key: "id", Zone: time.UTC}
	for _, c := range [][2]string{{"id", "UInt64"}, {"any", "Dynamic"}, {"bag", "JSON"}} {
		table.Columns = append(table.Columns, catalog.Definition{Name: c[0], Type: c[1], KeyType: c[1]})
	}
	compiled, err := plan.Compile(table, plan.Mapping{})
	must(t, err)
	for seed := range uint64(16) {
		random := rand.New(rand.NewPCG(seed, 0))
		rarity := 50 + random.IntN(300)
		var polled kafka.Polled
		var ids []uint64
		for offset := 0; offset < records; {
			var run unpackedRun
			for end := min(records, offset+1+random.IntN(records)); offset < end; offset++ {
				r, rows := mixedRecord(random, offset, rarity)
				run, ids = append(run, r), append(ids, slices.Repeat([]uint64{uint64(offset)}, rows)...)
			}
			polled.Runs = append(polled.Runs, run)
		}
		limits := Limits{MaxWait: 20 * time.Millisecond, MaxRows: 200 + random.IntN(1500), MaxBytes: 1 << (19 + random.IntN(4))}
		options := eventsOptions(t, feedOf(polled), byUser, limits, 1+random.IntN(3))
		options.Plan = compiled
		fillRanges(t, options, records, func(b *Batch) {
			r := b.Extents[eventsPartition]
			from, _ := slices.BinarySearch(ids, uint64(r.Start))
			to, _ := slices.BinarySearch(ids, uint64(r.End))
			got := slices.Sorted(slices.Values(slices.Concat(eventIDs(b.Block(0)), eventIDs(b.Block(1)))))
			if !slices.Equal(got, ids[from:to]) || b.Counts.All > int(r.End-r.Start) || b.Counts.Unmatched != len(got) {
				t.Fatalf("seed %d: the range %d-%d has %d rows and %d unmatched fields, not %d", seed, r.Start, r.End, len(got), b.Counts.Unmatched, to-from)
			}
		})
	}
}
