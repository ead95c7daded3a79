package kafka

import (
	"io"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Brokers close a connection whose login has expired, or that was idle.
func TestAFetchOutlastsAClosedConnection(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topic))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	client, err := New(Options{Brokers: cluster.ListenAddrs()})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.Produce(t.Context(), []*kgo.Record{{Topic: topic, Value: []byte("one")}}); err != nil {
		t.Fatal(err)
	}
	for _, closes := range []bool{false, true} {
		if closes {
			cluster.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, io.EOF, true })
		}
		seen := 0
		if err := client.Scan(t.Context(), topic, func(*kgo.Record) { seen++ }); err != nil || seen != 1 {
			t.Errorf("closed %t: %d records, %v", closes, seen, err)
		}
	}
}
