package sample

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/internal/kafka"
)

func TestStretchesFollowTheSizeAndSpanTheTimeOfEachPartition(t *testing.T) {
	logs := []kafka.Span{{Start: 5e9, End: 8e9}, {Start: 7, End: 7}, {End: 1e9}}
	for i := range logs {
		logs[i].Number = int32(i)
	}
	var tenths [3][10]int
	for _, s := range spread(logs, 200) {
		l := logs[s.Number]
		tenths[s.Number][(s.Start-l.Start)*10/(l.End-l.Start)]++
	}
	for number, want := range []int{15, 0, 5} {
		if slices.ContainsFunc(tenths[number][:], func(n int) bool { return n != want }) {
			t.Errorf("partition %d has %v stretches in its tenths, not %d in each", number, tenths[number], want)
		}
	}
}

func TestOnlyCommittedRecordsAreSampled(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "topic"))
	must(err)
	defer cluster.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.TransactionalID("test"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(err)
	defer producer.Close()
	var committed []string
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		must(producer.BeginTransaction())
		var records []*kgo.Record
		for i := range 250 {
			records = append(records, &kgo.Record{Topic: "topic", Partition: 1, Value: fmt.Append(nil, outcome, i)})
			if outcome == kgo.TryCommit {
				committed = append(committed, string(records[i].Value))
			}
		}
		must(producer.ProduceSync(t.Context(), records...).FirstErr())
		must(producer.EndTransaction(t.Context(), outcome))
	}

	client, err := kafka.New(kafka.Options{Brokers: cluster.ListenAddrs()})
	must(err)
	defer client.Close()
	topics, err := client.Topics(t.Context(), []string{"topic"})
	must(err)
	source, err := Open(t.Context(), client, topics)
	must(err)
	expect := func(records []*kgo.Record, want []string) {
		t.Helper()
		if !slices.EqualFunc(records, want, func(r *kgo.Record, value string) bool { return string(r.Value) == value }) {
			t.Errorf("got %d records, not the %d from %q on", len(records), len(want), want[0])
		}
	}
	runs, err := source.Spread(t.Context(), 1000)
	must(err)
	expect(slices.Concat(runs...), committed)
	newest, err := source.Newest(t.Context(), 3)
	must(err)
	expect(newest, committed[247:])
}

func TestRunsOfOneRecordBatchShareAFetch(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const total = 100 * StretchLength
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "topic"))
	must(err)
	defer cluster.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ManualFlushing(), kgo.MaxBufferedRecords(total))
	must(err)
	defer producer.Close()
	for range total {
		producer.Produce(t.Context(), &kgo.Record{Topic: "topic", Value: []byte("x")}, nil)
	}
	must(producer.Flush(t.Context()))
	var fetches atomic.Int64
	cluster.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		fetches.Add(1)
		return nil, nil, false
	})

	client, err := kafka.New(kafka.Options{Brokers: cluster.ListenAddrs()})
	must(err)
	defer client.Close()
	topics, err := client.Topics(t.Context(), []string{"topic"})
	must(err)
	source, err := Open(t.Context(), client, topics)
	must(err)
	runs, err := source.Spread(t.Context(), total)
	must(err)
	records := slices.Concat(runs...)
	for i, r := range records {
		if r.Offset != int64(i) {
			t.Fatalf("record %d has offset %d", i, r.Offset)
		}
	}
	if len(records) != total || fetches.Load() > fetchers {
		t.Errorf("%d records in %d fetches, want %d in at most %d", len(records), fetches.Load(), total, fetchers)
	}
}
