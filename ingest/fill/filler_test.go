package fill

import (
	"context"
	"encoding/binary"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/integration/dataset"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/topology/catalog"
)

const byUser, byClock = "intHash64(user_id)", "toUnixTimestamp64Milli(now64(3))"

var eventsPartition = kafka.Partition{Topic: "events"}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// feed is a reader that gives what is sent to polls.
type feed struct{ polls chan kafka.Polled }

func (f *feed) Follow(map[kafka.Partition]kafka.Position, int) (kafka.Reader, error) { return f, nil }
func (f *feed) Stalled(time.Duration) error                                          { return nil }
func (*feed) Close()                                                                 {}

func (f *feed) Poll(ctx context.Context) (kafka.Polled, error) {
	select {
	case polled := <-f.polls:
		return polled, nil
	case <-ctx.Done():
		return kafka.Polled{}, ctx.Err()
	}
}

type unpackedRun []*kgo.Record

func (unpackedRun) Size() int { return 0 }

func (r unpackedRun) Unpack(*kafka.Buffers) ([]*kgo.Record, bool, error) { return r, false, nil }

// events returns the benchmark's records.
func events(rows int) (records unpackedRun) {
	for value := range dataset.Events(1, rows).Records {
		records = append(records, &kgo.Record{Topic: eventsPartition.Topic, Value: slices.Clone(value), Offset: int64(len(records))})
	}
	return records
}

// eventsOptions takes events from one partition to two shards.
func eventsOptions(tb testing.TB, source *feed, key string, limits Limits, workers int) Options {
	table := &catalog.Target{Key: key, Zone: time.UTC}
	for _, c := range dataset.Events(1, 0).Columns {
		table.Columns = append(table.Columns, catalog.Definition{Name: c.Name, Type: c.Type, KeyType: c.Type})
	}
	compiled, err := plan.Compile(table, plan.Mapping{})
	must(tb, err)
	limits.FetchBytes = 128 << 20
	return Options{
		Recipe: Recipe{Plan: compiled, Limits: limits}, From: map[kafka.Partition]kafka.Position{eventsPartition: {}}, Follow: source.Follow, Workers: workers,
		Shards:  func() []ledger.Shard { return []ledger.Shard{{Weight: 1}, {Weight: 1}} },
		Fetched: func(kafka.Partition, ledger.Range, time.Time) {},
	}
}

// fill is fillRanges for records of one row each.
func fill(tb testing.TB, o Options, rows int, take func(*Batch)) {
	fillRanges(tb, o, rows, func(b *Batch) {
		if r := b.Extents[eventsPartition]; int(r.End-r.Start) != b.Blocks.Rows() {
			tb.Fatalf("%d rows for %+v", b.Blocks.Rows(), r)
		}
		take(b)
	})
}

// fillRanges passes on each batch that is made of so many records, within a minute.
func fillRanges(tb testing.TB, o Options, records int, take func(*Batch)) {
	ctx, stop := context.WithTimeout(tb.Context(), time.Minute)
	defer stop()
	f, err := New(o)
	must(tb, err)
	ended := make(chan error, 1)
	go func() { ended <- f.Run(ctx, ctx) }()
	var end int64
	for b := range f.Sealed() {
		if r := b.Extents[eventsPartition]; r == nil || r.Start != end {
			tb.Fatalf("after offset %d come %d rows for %+v", end, b.Blocks.Rows(), r)
		}
		take(b)
		if end = b.Extents[eventsPartition].End; end == int64(records) {
			stop()
		}
		f.Recycle(b)
	}
	if must(tb, <-ended); end != int64(records) {
		tb.Errorf("the batches end at offset %d", end)
	}
}

// newBacklog puts events in a single partition, compressed with LZ4. Each call of
// fetch returns a feed that holds them all, so that no one waits for the broker.
func newBacklog(tb testing.TB, rows int) (fetch func() *feed) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, eventsPartition.Topic))
	must(tb, err)
	tb.Cleanup(cluster.Close)
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerBatchMaxBytes(256<<10))
	must(tb, err)
	defer producer.Close()
	must(tb, producer.ProduceSync(tb.Context(), events(rows)...).FirstErr())
	client, err := kafka.New(kafka.Options{Brokers: cluster.ListenAddrs()})
	must(tb, err)
	tb.Cleanup(client.Close)

	return func() *feed {
		reader, err := client.Follow(map[kafka.Partition]kafka.Position{eventsPartition: {LeaderEpoch: -1}}, 64<<20)
		must(tb, err)
		defer reader.Close()
		var all kafka.Polled
		for !all.EndsBacklog {
			polled, err := reader.Poll(tb.Context())
			must(tb, err)
			all = kafka.Polled{Runs: append(all.Runs, polled.Runs...), EndsBacklog: polled.EndsBacklog}
		}
		return feedOf(all)
	}
}

func feedOf(first kafka.Polled) *feed {
	f := &feed{polls: make(chan kafka.Polled, 1)}
	f.polls <- first
	return f
}

func eventIDs(block *column.Block) (ids []uint64) {
	for row := range block.Rows() {
		ids = append(ids, binary.LittleEndian.Uint64(block.Columns[0].Raw(row)))
	}
	return ids
}

func TestDecodeRouteAndAppendAllocateNothingForARow(t *testing.T) {
	const rows = 50_000
	options, records := eventsOptions(t, nil, byUser, Limits{MaxBytes: 64 << 20}, 1), events(rows)
	b := &Batch{}
	b.Shards = options.Shards()
	must(t, options.LayOut(b))
	s, err := options.NewStager()
	must(t, err)
	allocations := testing.AllocsPerRun(3, func() { s.Replace(b, records) })
	// Each chunk of some thousand rows takes a few.
	if allocations > rows/200 || b.Blocks.Rows() != rows {
		t.Errorf("%v allocations for %d rows", allocations, b.Blocks.Rows())
	}
}

func TestUnpackDecodeRouteAndAppendAllocateNothingForARow(t *testing.T) {
	const rows, batchRows = 100_000, 10_000
	options := eventsOptions(t, newBacklog(t, rows)(), byUser, Limits{MaxWait: time.Hour, MaxRows: batchRows, MaxBytes: 64 << 20}, 1)
	var before, after runtime.MemStats
	fill(t, options, rows, func(b *Batch) {
		if runtime.ReadMemStats(&after); b.Extents[eventsPartition].End == rows/2 {
			before = after
		}
	})
	// Each record batch and each chunk of some hundred rows takes a few.
	if allocations := after.Mallocs - before.Mallocs; allocations > rows/2/25 {
		t.Errorf("%d allocations for %d rows", allocations, rows/2)
	}
}

func TestRowsKeepTheirOrderWhateverTheWorkersAndWhereverBatchesEnd(t *testing.T) {
	const rows = 21_000
	fetch := newBacklog(t, rows)
	for _, limits := range []Limits{{MaxRows: 700, MaxBytes: 64 << 20}, {MaxRows: rows, MaxBytes: 1 << 20}} {
		limits.MaxWait = 50 * time.Millisecond
		var shards [2][]uint64
		fill(t, eventsOptions(t, fetch(), byUser, limits, 5), rows, func(b *Batch) {
			if b.Blocks.Rows() > limits.MaxRows {
				t.Errorf("%d rows under %+v", b.Blocks.Rows(), limits)
			}
			for i, block := range b.Blocks.Blocks {
				shards[i] = append(shards[i], eventIDs(block)...)
			}
		})
		all := slices.Sorted(slices.Values(slices.Concat(shards[0], shards[1])))
		if len(slices.Compact(all)) != rows || len(shards[0]) == 0 || len(shards[1]) == 0 || !slices.IsSorted(shards[0]) || !slices.IsSorted(shards[1]) {
			t.Errorf("%+v: %d and %d rows, repeated or out of order", limits, len(shards[0]), len(shards[1]))
		}
	}
}

// Chunks are routed ahead of their batch, whose time a replay will go by.
func TestRowsAreRoutedByTheTimeOfTheirOwnBatch(t *testing.T) {
	const rows = 12_000
	options := eventsOptions(t, newBacklog(t, rows)(), byClock, Limits{MaxWait: time.Hour, MaxRows: 400, MaxBytes: 64 << 20}, 5)
	fill(t, options, rows, func(b *Batch) {
		if got := b.Block(int(b.Time.UnixMilli() % 2)).Rows(); got != b.Blocks.Rows() {
			t.Errorf("%d of %d rows are on the shard of %s", got, b.Blocks.Rows(), b.Time)
		}
		time.Sleep(time.Millisecond) // so that the times differ
	})
}

func TestUnmatchedFieldsCountOnceWhereverBatchesEnd(t *testing.T) {
	records := events(1000)
	for _, r := range records {
		r.Value = append([]byte(`{"stray":1,`), r.Value[1:]...)
	}
	options := eventsOptions(t, feedOf(kafka.Polled{Runs: []kafka.Run{records[:150], records[150:]}}), byUser, Limits{MaxWait: time.Hour, MaxRows: 100, MaxBytes: 64 << 20}, 2)
	fill(t, options, len(records), func(b *Batch) {
		if b.Counts.Unmatched != b.Blocks.Rows() {
			t.Errorf("%d unmatched fields in %d rows", b.Counts.Unmatched, b.Blocks.Rows())
		}
	})
}

func TestAWaitShorterThanTheRoutingOfAChunkStillFillsBatches(t *testing.T) {
	const rows = 5000
	source := feedOf(kafka.Polled{Runs: []kafka.Run{events(rows)}})
	fill(t, eventsOptions(t, source, byClock, Limits{MaxWait: time.Microsecond, MaxRows: rows, MaxBytes: 64 << 20}, 1), rows, func(*Batch) {})
}

func TestOnlyTheLastRecordsOfALongBacklogAreSparedTheWait(t *testing.T) {
	const maxWait = 10 * time.Second
	records := events(3)
	for name, c := range map[string]struct {
		// Each poll brings one record. The second ends the backlog.
		polled, sealed []int
	}{
		"a long backlog":  {[]int{0, 12, 13}, []int{10, 12, 23}},
		"a short backlog": {[]int{0, 1, 13}, []int{10, 23}},
	} {
		synctest.Test(t, func(t *testing.T) {
			source, began := &feed{polls: make(chan kafka.Polled, len(records))}, time.Now()
			for i, seconds := range c.polled {
				time.AfterFunc(time.Duration(seconds)*time.Second, func() { source.polls <- kafka.Polled{Runs: []kafka.Run{records[i : i+1]}, EndsBacklog: i == 1} })
			}
			var sealed []int
			options := eventsOptions(t, source, byUser, Limits{MaxWait: maxWait, MaxRows: 100, MaxBytes: 64 << 20}, 2)
			if fill(t, options, len(records), func(*Batch) { sealed = append(sealed, int(time.Since(began).Seconds())) }); !slices.Equal(sealed, c.sealed) {
				t.Errorf("%s: batches after %d seconds, not %d", name, sealed, c.sealed)
			}
		})
	}
}

// BenchmarkOnePartition is all that happens between a fetch and an insert. Compare -cpu 1,2.
func BenchmarkOnePartition(b *testing.B) {
	const rows = 1_000_000
	fetch := newBacklog(b, rows)
	for b.Loop() {
		b.StopTimer()
		options := eventsOptions(b, fetch(), byUser, Limits{MaxWait: time.Hour, MaxRows: rows / 50, MaxBytes: 64 << 20}, runtime.GOMAXPROCS(0))
		runtime.GC()
		b.StartTimer()
		fill(b, options, rows, func(*Batch) {})
	}
	b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
}
