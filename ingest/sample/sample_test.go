package sample

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/kafka"
)

func TestStretchesFollowTheSizeAndSpanTheTimeOfEachPartition(t *testing.T) {
	logs := []log{{start: 5e9, end: 8e9}, {start: 7, end: 7}, {end: 1e9}}
	for i := range logs {
		logs[i].Number = int32(i)
	}
	var tenths [3][10]int
	for _, s := range spread(logs, 200) {
		l := logs[s.Number]
		tenths[s.Number][(s.start-l.start)*10/(l.end-l.start)]++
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
