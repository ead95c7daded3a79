package feed

import (
	"fmt"
	"iter"
	"maps"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/chute-ingest/chute/integration/testcluster"
)

func numbers(from, to int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := from; i < to; i++ {
			if !yield(fmt.Appendf(nil, "record %d", i)) {
				return
			}
		}
	}
}

// consume reads two laps of a spool, of which the second is sent meanwhile.
func consume(t *testing.T, shelf *Shelf, options ...kgo.Opt) map[[2]int64]string {
	const rows = 1000
	brokerOptions := []kfake.Opt{kfake.NumBrokers(1)}
	if shelf != nil {
		brokerOptions = append(brokerOptions, kfake.ListenFn(shelf.Listen))
	}
	broker, err := kfake.NewCluster(brokerOptions...)
	testcluster.Check(t, err)
	defer broker.Close()
	spool, err := NewSpool(t.Context(), t.TempDir(), rows, 70, numbers)
	testcluster.Check(t, err)
	defer spool.Close()
	producer, err := NewProducer(broker.ListenAddrs(), shelf)
	testcluster.Check(t, err)
	defer func() { testcluster.Check(t, producer.Close(t.Context())) }()
	topic, err := producer.CreateTopic(t.Context(), "numbers", 4, false)
	testcluster.Check(t, err)
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(broker.ListenAddrs()...), kgo.ConsumeTopics(topic.Name))...)
	testcluster.Check(t, err)
	defer client.Close()

	seen := map[[2]int64]string{}
	for lap := range 2 {
		for _, batch := range spool.Batches {
			testcluster.Check(t, producer.Send(t.Context(), topic, batch))
		}
		for len(seen) < (lap+1)*rows {
			fetches := client.PollFetches(t.Context())
			testcluster.Check(t, fetches.Err())
			fetches.EachRecord(func(r *kgo.Record) { seen[[2]int64{int64(r.Partition), r.Offset}] = string(r.Value) })
		}
	}
	return seen
}

func TestShelfServesWhatKfakeServes(t *testing.T) {
	want := consume(t, nil)
	if got := want[[2]int64{1, 71}]; got != "record 351" {
		t.Fatalf("partition 1 has %q at offset 71", got)
	}
	for _, version := range []int16{4, 5, 7, 11, 12, 13, 18} {
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(1, version)
		for _, limit := range []int32{1, 1 << 20} {
			if got := consume(t, new(Shelf), kgo.MaxVersions(versions), kgo.FetchMaxPartitionBytes(limit)); !maps.Equal(got, want) {
				t.Errorf("fetch version %d, %d bytes a partition: the records differ", version, limit)
			}
		}
	}
}
