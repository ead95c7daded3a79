package ingest

import (
	"context"
	"encoding/binary"
	"errors"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/intent"
	"github.com/chute-ingest/chute/ingest/kafka"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/integration/dataset"
	"github.com/chute-ingest/chute/internal/schema"
	"github.com/chute-ingest/chute/topology"
)

const byUser, byClock = "intHash64(user_id)", "toUnixTimestamp64Milli(now64(3))"

var eventsPartition = kafka.Partition{Topic: "events"}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// feed is a Broker whose reader gives what is sent to polls.
type feed struct {
	Broker
	polls chan kafka.Polled
	stall error
}

func (f *feed) Follow(map[kafka.Partition]kafka.Position, int) (kafka.Reader, error) { return f, nil }
func (f *feed) Stalled(time.Duration) error                                          { return f.stall }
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

// eventsTerm takes events from one partition to two shards. It ends after a minute.
func eventsTerm(tb testing.TB, source *feed, key string, limits Limits, workers int) *term {
	table := &schema.Target{Key: key, Zone: time.UTC}
	for _, c := range dataset.Events(1, 0).Columns {
		table.Columns = append(table.Columns, schema.Column{Name: c.Name, Type: c.Type, KeyType: c.Type})
	}
	compiled, err := plan.Compile(table, plan.Mapping{})
	must(tb, err)
	shard := deliver.Options{Shard: topology.Shard{Weight: 1}}
	limits.FetchBytes = 128 << 20
	t := &term{
		pipeline: &Pipeline{options: Options{Broker: source, Workers: workers}, progress: &progress{}},
		ledger:   &ledger{entries: map[kafka.Partition]*entry{eventsPartition: {}}},
		target:   &target{Destination: &Destination{Plan: compiled, Shards: []deliver.Options{shard, shard}, Limits: limits}, shards: []*deliver.Shard{{}, {}}},
	}
	t.pipeline.progress.committed(t.ledger.positions(), nil)
	t.working, t.release = context.WithTimeout(tb.Context(), time.Minute)
	t.filling = t.working
	tb.Cleanup(t.release)
	return t
}

// fill is fillRanges for records of one row each.
func fill(tb testing.TB, t *term, rows int, take func(*batch)) {
	fillRanges(tb, t, rows, func(b *batch) {
		if r := b.ranges[eventsPartition]; int(r.End-r.Start) != b.blocks.Rows() {
			tb.Fatalf("%d rows for %+v", b.blocks.Rows(), r)
		}
		take(b)
	})
}

// fillRanges passes on each batch that the term makes of so many records, and ends the term.
func fillRanges(tb testing.TB, t *term, records int, take func(*batch)) {
	f, err := newFiller(t)
	must(tb, err)
	ended := make(chan error, 1)
	go func() { ended <- f.run() }()
	var end int64
	for b := range f.sealed {
		if r := b.ranges[eventsPartition]; r == nil || r.Start != end {
			tb.Fatalf("after offset %d come %d rows for %+v", end, b.blocks.Rows(), r)
		}
		take(b)
		if end = b.ranges[eventsPartition].End; end == int64(records) {
			t.release()
		}
		f.spare <- b.takeBlocks()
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
	term, records := eventsTerm(t, nil, byUser, Limits{MaxBytes: 64 << 20}, 1), events(rows)
	b := &batch{Batch: intent.Batch{Shards: term.currentShards()}}
	must(t, term.layOut(b))
	s, err := term.newStager()
	must(t, err)
	allocations := testing.AllocsPerRun(3, func() {
		b.blocks.Reset()
		s.addAll(b, records, func(*kgo.Record, *decode.Refusal) bool { return true }, nil)
	})
	// Each chunk of some thousand rows takes a few.
	if allocations > rows/200 || b.blocks.Rows() != rows {
		t.Errorf("%v allocations for %d rows", allocations, b.blocks.Rows())
	}
}

func TestUnpackDecodeRouteAndAppendAllocateNothingForARow(t *testing.T) {
	const rows, batchRows = 100_000, 10_000
	term := eventsTerm(t, newBacklog(t, rows)(), byUser, Limits{MaxWait: time.Hour, MaxRows: batchRows, MaxBytes: 64 << 20}, 1)
	var before, after runtime.MemStats
	fill(t, term, rows, func(b *batch) {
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
	fetch := newBacklog(t, rows)
	for _, limits := range []Limits{{MaxRows: 700, MaxBytes: 64 << 20}, {MaxRows: rows, MaxBytes: 1 << 20}} {
		limits.MaxWait = 50 * time.Millisecond
		var shards [2][]uint64
		fill(t, eventsTerm(t, fetch(), byUser, limits, 5), rows, func(b *batch) {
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
	const rows = 12_000
	term := eventsTerm(t, newBacklog(t, rows)(), byClock, Limits{MaxWait: time.Hour, MaxRows: 400, MaxBytes: 64 << 20}, 5)
	fill(t, term, rows, func(b *batch) {
		if got := b.block(int(b.Time.UnixMilli() % 2)).Rows(); got != b.blocks.Rows() {
			t.Errorf("%d of %d rows are on the shard of %s", got, b.blocks.Rows(), b.Time)
		}
		time.Sleep(time.Millisecond) // so that the times differ
	})
}

func TestUnmatchedFieldsCountOnceWhereverBatchesEnd(t *testing.T) {
	records := events(1000)
	for _, r := range records {
		r.Value = append([]byte(`{"stray":1,`), r.Value[1:]...)
	}
	term := eventsTerm(t, feedOf(kafka.Polled{Runs: []kafka.Run{records[:150], records[150:]}}), byUser, Limits{MaxWait: time.Hour, MaxRows: 100, MaxBytes: 64 << 20}, 2)
	fill(t, term, len(records), func(b *batch) {
		if b.unmatched != b.blocks.Rows() {
			t.Errorf("%d unmatched fields in %d rows", b.unmatched, b.blocks.Rows())
		}
	})
}

func TestAWaitShorterThanTheRoutingOfAChunkStillFillsBatches(t *testing.T) {
	const rows = 5000
	source := feedOf(kafka.Polled{Runs: []kafka.Run{events(rows)}})
	fill(t, eventsTerm(t, source, byClock, Limits{MaxWait: time.Microsecond, MaxRows: rows, MaxBytes: 64 << 20}, 1), rows, func(*batch) {})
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
			term := eventsTerm(t, source, byUser, Limits{MaxWait: maxWait, MaxRows: 100, MaxBytes: 64 << 20}, 2)
			if fill(t, term, len(records), func(*batch) { sealed = append(sealed, int(time.Since(began).Seconds())) }); !slices.Equal(sealed, c.sealed) {
				t.Errorf("%s: batches after %d seconds, not %d", name, sealed, c.sealed)
			}
		})
	}
}

// answeringBroker has nothing to complain of.
type answeringBroker struct{ Broker }

func (answeringBroker) Topics(context.Context, []string) (map[string]kafka.Topic, error) {
	return map[string]kafka.Topic{}, nil
}

func (answeringBroker) Bounds(context.Context, []kafka.Partition) (map[kafka.Partition]kafka.Bounds, error) {
	return map[kafka.Partition]kafka.Bounds{}, nil
}

func TestAStalledReaderIsReportedThoughTheBrokersAnswerAllElse(t *testing.T) {
	source := &feed{Broker: answeringBroker{}, stall: errors.New("no fetch is answered")}
	term := eventsTerm(t, source, byUser, Limits{}, 1)
	term.lease = &lease{}
	d, err := term.startDecoders(nil, layout{})
	must(t, err)
	if err := term.look(t.Context()); !errors.Is(err, source.stall) {
		t.Errorf("while reading: %v", err)
	}
	must(t, d.close())
	must(t, term.look(t.Context()))
}

// BenchmarkOnePartition is all that happens between a fetch and an insert. Compare -cpu 1,2.
func BenchmarkOnePartition(b *testing.B) {
	const rows = 1_000_000
	fetch := newBacklog(b, rows)
	for b.Loop() {
		b.StopTimer()
		term := eventsTerm(b, fetch(), byUser, Limits{MaxWait: time.Hour, MaxRows: rows / 50, MaxBytes: 64 << 20}, runtime.GOMAXPROCS(0))
		runtime.GC()
		b.StartTimer()
		fill(b, term, rows, func(*batch) {})
	}
	b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
}
