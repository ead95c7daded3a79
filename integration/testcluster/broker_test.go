package testcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/integration/testcluster/proxy"
)

func TestBothBrokersBehaveAlike(t *testing.T) {
	for name, kind := range map[string]BrokerKind{"kfake": Kfake, "apache": ApacheKafka} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := NewBroker(t, BrokerOptions{Kind: kind, Proxied: true})
			equal(t, "has a kfake cluster", b.Fake() != nil, kind == Kfake)
			t.Run("aborted records are not read", func(t *testing.T) { testTransactions(t, b) })
			t.Run("compaction is prompt", func(t *testing.T) { testCompaction(t, b) })
			t.Run("clients come through the proxy", func(t *testing.T) { testProxy(t, b) })
			t.Run("records and offsets outlive faults", func(t *testing.T) { testFaults(t, b) })
		})
	}
}

func contents(t *testing.T, b *Broker, topic string) string {
	t.Helper()
	records, err := b.ReadTopic(t.Context(), topic)
	Check(t, err)
	var texts []string
	for _, r := range records {
		texts = append(texts, fmt.Sprintf("%d/%d=%s", r.Partition, r.Offset, r.Value))
	}
	return strings.Join(texts, " ")
}

func testTransactions(t *testing.T, b *Broker) {
	Check(t, b.CreateTopic(t.Context(), "txn", 1, nil))
	client, err := b.Client(kgo.TransactionalID("writer"), kgo.DefaultProduceTopic("txn"))
	Check(t, err)
	defer client.Close()
	for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		Check(t, client.BeginTransaction())
		Check(t, client.ProduceSync(t.Context(), kgo.StringRecord(fmt.Sprint(end))).FirstErr())
		Check(t, client.EndTransaction(t.Context(), end))
	}
	equal(t, "records", contents(t, b, "txn"), "0/2=true")
}

func testCompaction(t *testing.T, b *Broker) {
	config := map[string]string{"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
	Check(t, b.CreateTopic(t.Context(), "compact", 1, config))
	Eventually(t, func() error {
		Check(t, b.Produce(t.Context(), &kgo.Record{Topic: "compact", Key: []byte("k"), Value: []byte("v")}))
		if fake := b.Fake(); fake != nil {
			fake.Compact()
		}
		if strings.HasPrefix(contents(t, b, "compact"), "0/0=") {
			return errors.New("the first record is still there")
		}
		return nil
	})
}

func testProxy(t *testing.T, b *Broker) {
	client, err := kgo.NewClient(kgo.SeedBrokers(address(b.Nodes[0].port)))
	Check(t, err)
	defer client.Close()
	metadata, err := kadm.NewClient(client).BrokerMetadata(t.Context())
	Check(t, err)
	equal(t, "advertised", address(int(metadata.Brokers[0].Port)), b.Proxy.Address())

	b.Proxy.Inject(proxy.BlackHole)
	defer b.Proxy.Heal()
	silent(t, func(ctx context.Context) error {
		_, err := client.Broker(int(metadata.Brokers[0].NodeID)).Request(ctx, kmsg.NewPtrMetadataRequest())
		return errors.Join(err, ctx.Err())
	})
	Check(t, b.CreateTopic(t.Context(), "around-the-proxy", 1, nil))
}

func testFaults(t *testing.T, b *Broker) {
	ctx := t.Context()
	Check(t, b.CreateTopic(ctx, "kept", 3, nil))
	equal(t, "an empty topic", contents(t, b, "kept"), "")
	Check(t, b.ProduceValues(ctx, "kept", slices.Values([][]byte{[]byte("a"), []byte("b")})))
	Check(t, b.Produce(ctx, &kgo.Record{Topic: "kept", Partition: 1, Value: []byte("c")}))

	offsets, err := b.GroupOffsets(ctx, "readers")
	Check(t, err)
	equal(t, "topics of a new group", len(offsets), 0)
	Check(t, b.Admin(func(admin *kadm.Client) error {
		return admin.CommitAllOffsets(ctx, "readers", kadm.Offsets{"kept": {1: {Topic: "kept", Partition: 1, At: 2, Metadata: "note"}}})
	}))

	b.Freeze()
	silent(t, func(ctx context.Context) error { return errors.Join(b.registered(ctx, 0), ctx.Err()) })
	b.Thaw()
	Check(t, b.registered(ctx, 0))
	b.Kill()
	Check(t, b.Restart(ctx))

	equal(t, "records", contents(t, b, "kept"), "0/0=a 1/0=b 1/1=c")
	offsets, err = b.GroupOffsets(ctx, "readers")
	Check(t, err)
	equal(t, "offset", offsets["kept"][1].At, 2)
	equal(t, "metadata", offsets["kept"][1].Metadata, "note")
}
