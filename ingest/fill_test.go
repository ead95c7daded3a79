package ingest

import (
	"context"
	"encoding/binary"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/kafka"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/integration/dataset"
	"github.com/chute-ingest/chute/internal/schema"
	"github.com/chute-ingest/chute/topology"
)

// backlog is the benchmark's events in a single partition, compressed with LZ4.
type backlog struct {
	testing.TB
	*kafka.Client
	table *schema.Target
	rows  int
	// fetched is what the next reader gives.
	fetched []kafka.Polled
}

var eventsPartition = kafka.Partition{Topic: "events"}

func newBacklog(tb testing.TB, rows int, key string) *backlog {
	l := &backlog{TB: tb, rows: rows, table: &schema.Target{Key: key, Zone: time.UTC}}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, eventsPartition.Topic))
	l.must(err)
	tb.Cleanup(cluster.Close)
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerBatchMaxBytes(256<<10))
	l.must(err)
	defer producer.Close()
	events := dataset.Events(1, rows)
	promise := kgo.AbortingFirstErrPromise(producer)
	for value := range events.Records {
		producer.Produce(tb.Context(), &kgo.Record{Topic: eventsPartition.Topic, Value: slices.Clone(value)}, promise.Promise())
	}
	l.must(promise.Err())
	for _, c := range events.Columns {
		l.table.Columns = append(l.table.Columns, schema.Column{Name: c.Name, Type: c.Type, KeyType: c.Type})
	}
	l.Client, err = kafka.New(kafka.Options{Brokers: cluster.ListenAddrs()})
	l.must(err)
	tb.Cleanup(l.Client.Close)
	return l
}

func (l *backlog) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

// fetch does the waiting for the broker beforehand.
func (l *backlog) fetch() {
	reader, err := l.Client.Follow(map[kafka.Partition]kafka.Position{eventsPartition: {LeaderEpoch: -1}}, 64<<20)
	l.must(err)
	defer reader.Close()
	for l.fetched = nil; len(l.fetched) == 0 || !l.fetched[len(l.fetched)-1].EndsBacklog; {
		polled, err := reader.Poll(l.Context())
		l.must(err)
		// Unpacking one run teaches the reader how large to make the others.
		if len(l.fetched) == 0 {
			var first []*kgo.Record
			for more := true; more; {
				var records []*kgo.Record
				records, more, err = polled.Runs[0].Unpack(kafka.NewBuffers(1 << 20))
				l.must(err)
				first = append(first, records...)
			}
			polled.Runs[0] = unpackedRun(first)
		}
		l.fetched = append(l.fetched, polled)
	}
}

type unpackedRun []*kgo.Record

func (r unpackedRun) Unpack(*kafka.Buffers) ([]*kgo.Record, bool, error) { return r, false, nil }

func (l *backlog) Follow(map[kafka.Partition]kafka.Position, int) (kafka.Reader, error) {
	return l, nil
}

func (l *backlog) Poll(ctx context.Context) (polled kafka.Polled, err error) {
	if len(l.fetched) == 0 {
		<-ctx.Done()
		return polled, ctx.Err()
	}
	polled, l.fetched = l.fetched[0], l.fetched[1:]
	return polled, nil
}

func (*backlog) Close() {}

// fill passes on each batch of two shards that the fetched records make.
func (l *backlog) fill(limits Limits, workers int, take func(*batch)) {
	compiled, err := plan.Compile(l.table, plan.Mapping{})
	l.must(err)
	shard := deliver.Options{Shard: topology.Shard{Weight: 1}}
	limits.FetchBytes = 128 << 20
	p := &Pipeline{options: Options{Broker: l, Workers: workers}, progress: &progress{}}
	t := &term{
		pipeline: p, ledger: &ledger{entries: map[kafka.Partition]*entry{eventsPartition: {}}},
		target: &target{Destination: &Destination{Plan: compiled, Shards: []deliver.Options{shard, shard}, Limits: limits}, shards: []*deliver.Shard{{}, {}}},
	}
	p.progress.committed(t.ledger.positions(), nil)
	working, stop := context.WithTimeout(l.Context(), time.Minute)
	defer stop()
	t.working, t.filling = working, working
	f, err := newFiller(t)
	l.must(err)
	ended := make(chan error)
	go func() { ended <- f.run() }()
	var end int64
	for b := range f.sealed {
		if r := b.ranges[eventsPartition]; r.Start != end || int(r.End-r.Start) != b.blocks.Rows() {
			l.Errorf("after offset %d come %d rows for %+v", end, b.blocks.Rows(), r.Range)
		}
		take(b)
		if end = b.ranges[eventsPartition].End; end == int64(l.rows) {
			stop()
		}
		f.spare <- b.takeBlocks()
	}
	if l.must(<-ended); end != int64(l.rows) {
		l.Errorf("the batches end at offset %d", end)
	}
}

func eventIDs(block *column.Block) (ids []uint64) {
	for row := range block.Rows() {
		ids = append(ids, binary.LittleEndian.Uint64(block.Columns[0].Raw(row)))
	}
	return ids
}

func TestUnpackDecodeRouteAndAppendAllocateNothingForARow(t *testing.T) {
	const rows, batchRows = 100_000, 10_000
	l := newBacklog(t, rows, "intHash64(user_id)")
	l.fetch()
	var before, after runtime.MemStats
	l.fill(Limits{MaxWait: time.Hour, MaxRows: batchRows, MaxBytes: 64 << 20}, 1, func(b *batch) {
		if runtime.ReadMemStats(&after); b.ranges[eventsPartition].End == rows/2 {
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
	l := newBacklog(t, rows, "intHash64(user_id)")
	for _, limits := range []Limits{{MaxRows: 700, MaxBytes: 64 << 20}, {MaxRows: rows, MaxBytes: 1 << 20}} {
		limits.MaxWait = 50 * time.Millisecond
		var shards [2][]uint64
		l.fetch()
		l.fill(limits, 5, func(b *batch) {
			if b.blocks.Rows() > limits.MaxRows {
				t.Errorf("%d rows under %+v", b.blocks.Rows(), limits)
			}
			for i, block := range b.blocks.Blocks {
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
	l := newBacklog(t, 12_000, "toUnixTimestamp64Milli(now64(3))")
	l.fetch()
	l.fill(Limits{MaxWait: time.Hour, MaxRows: 400, MaxBytes: 64 << 20}, 5, func(b *batch) {
		if got := b.block(int(b.Time.UnixMilli() % 2)).Rows(); got != b.blocks.Rows() {
			t.Errorf("%d of %d rows are on the shard of %s", got, b.blocks.Rows(), b.Time)
		}
		time.Sleep(time.Millisecond) // so that the times differ
	})
}

// BenchmarkOnePartition is all that happens between a fetch and an insert. Compare -cpu 1,2.
func BenchmarkOnePartition(b *testing.B) {
	const rows = 1_000_000
	l := newBacklog(b, rows, "intHash64(user_id)")
	for b.Loop() {
		b.StopTimer()
		l.fetch()
		runtime.GC()
		b.StartTimer()
		l.fill(Limits{MaxWait: time.Hour, MaxRows: rows / 50, MaxBytes: 64 << 20}, runtime.GOMAXPROCS(0), func(*batch) {})
	}
	b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
}
