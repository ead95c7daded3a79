package integration

import (
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/app/daemon"
	"github.com/chute-ingest/chute/integration/testcluster"
)

func TestOffsetsOfAnOpenBatch(t *testing.T) {
	t.Parallel()
	onTwoShards{
		"span transactions and end in a marker":       crashAcrossMarkers,
		"are partly compacted, the last ones too":     compactionInOpenRange,
		"are partly deleted by retention":             retentionInOpenRange,
		"wait under a changed key until --resend":     openBatchUnderChangedKey,
		"hold a record that only the replay refuses":  refusedOnlyOnReplay,
		"are left behind by a reset that keeps state": resetPastOpenBatch,
	}.run(t)
}

func crashAcrossMarkers(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 2)
	producer := s.kafkaClient(kgo.TransactionalID(s.name), kgo.TransactionTimeout(10*time.Minute))
	begin := func(records []*kgo.Record) {
		s.must(producer.BeginTransaction())
		s.must(producer.ProduceSync(t.Context(), records...).FirstErr())
	}
	commit := func() {
		begin(s.numbered(100))
		s.must(producer.EndTransaction(t.Context(), kgo.TryCommit))
	}
	abort := func() {
		begin([]*kgo.Record{{Topic: s.name, Value: []byte(`{"id":1000000}`)}, {Topic: s.name, Partition: 1, Value: []byte(`{"id":1000001}`)}})
		s.must(producer.EndTransaction(t.Context(), kgo.TryAbort))
	}
	commit()
	abort()
	commit()
	abort()
	const end = 2*50 + 2*1 + 4 // records, aborted records and markers of a partition
	begin(s.numbered(100))

	// A drain seals all that has been read, which the open transaction ends at an abort's marker.
	unblock := s.blockLastShard()
	chute := s.start(restartable(), oneBatchOf(1000))
	s.awaitStatus(chute, func(status daemon.PipelineStatus) bool {
		return len(status.Partitions) == 2 && status.Partitions[0].Fetched == end && status.Partitions[1].Fetched == end
	})
	chute.Signal(syscall.SIGTERM)
	s.await("the first shard's block", func() bool { return s.query("SELECT count() FROM @.local") != "0" })
	chute.Kill()
	if open := s.openIntents(); len(open) != 2 || open[0].Range.End != end || open[1].Range.End != end {
		t.Fatalf("the intents are %+v", open)
	}
	unblock()

	chute = s.start(restartable())
	s.await("the replay", func() bool { return s.committed() == 2*end })
	s.expectIDs(200, "true")
	s.must(producer.EndTransaction(t.Context(), kgo.TryCommit))
	abort()
	s.await("the last marker", func() bool { return s.committed() == 2*(end+50+1+2) })
	s.verify()
	s.awaitStatus(chute, func(status daemon.PipelineStatus) bool { return len(status.Partitions) == 2 && status.Lag == 0 })
}

func compactionInOpenRange(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	producer := s.kafkaClient()
	produceKeys := func(from, to int) {
		records := s.numbered(to - from)
		for i, record := range records {
			record.Key = []byte(strconv.Itoa(from + i))
		}
		s.must(producer.ProduceSync(t.Context(), records...).FirstErr())
	}
	produceKeys(0, 80)
	produceKeys(80, 100)
	s.crashWithOpenBatch(100)

	// The range loses its start, a stretch inside a record batch, the end of that batch and all of the last one.
	produceKeys(0, 10)
	produceKeys(30, 40)
	produceKeys(70, 100)
	s.administer(func(admin *kadm.Client) error {
		_, err := admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{
			{Name: "cleanup.policy", Value: new("compact")}, {Name: "segment.ms", Value: new("100")}, {Name: "min.cleanable.dirty.ratio", Value: new("0")},
		}, s.name)
		return err
	})
	s.await("the log to be compacted", func() bool {
		// Only a new record closes the segment.
		s.must(producer.ProduceSync(t.Context(), &kgo.Record{Topic: s.name, Key: []byte("a tombstone")}).FirstErr())
		left, err := s.broker.ReadTopic(t.Context(), s.name)
		s.must(err)
		return slices.IndexFunc(left, func(r *kgo.Record) bool { return r.Offset >= 100 }) == 50
	})

	s.start(restartable())
	s.awaitCommitted()
	s.expectIDs(150, "intHash64(id) % 2 = 0 OR id BETWEEN 10 AND 29 OR id BETWEEN 40 AND 69 OR id >= 100")
}

func retentionInOpenRange(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	s.produce(100)
	s.crashWithOpenBatch(100)
	s.produce(100)
	s.expireBelow(60)
	chute := s.start(restartable())
	s.awaitCommitted()
	s.expectIDs(200, "intHash64(id) % 2 = 0 OR id >= 60")
	if gap := s.metric(chute, "chute_retention_gap_offsets_total"); gap != 60 {
		t.Errorf("a gap of %v is counted", gap)
	}
}

func openBatchUnderChangedKey(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 2)
	s.produce(100)
	s.crashWithOpenBatch(100)
	stored := s.query("SELECT count() FROM @.events")
	s.exec("DROP TABLE @.events", "CREATE TABLE @.events AS @.local ENGINE = Distributed(main, @, local, id)")
	s.produce(100)

	chute := s.start(restartable())
	s.awaitWaiting(chute, "sealed under another table, sharding key, mapping or list of shards")
	s.awaitWaiting(chute, "chute run --resend")
	s.stop(chute)
	s.expect("SELECT count() FROM @.events", stored)

	s.startWith(testcluster.ChuteOptions{Config: s.config(restartable()), Args: []string{"--resend"}})
	s.awaitCommitted()
	s.expect("SELECT uniqExactIf(id, id % 2 + 1 = _shard_num), count() - "+stored+" FROM @.events", "200\t200")
}

func refusedOnlyOnReplay(t *testing.T, cluster *testcluster.Cluster) {
	s := newScenario(t, cluster, 1)
	s.createTables("id UInt64, n UInt8", "ORDER BY id", "id")
	s.send(`{"id":0,"n":1,"m":1}`, `{"id":1,"n":"bad","m":1}`, `{"id":2,"n":1,"m":"bad"}`, `{"id":3,"n":1,"m":1}`)
	proxy, proxied := s.kafkaProxy()
	s.holdRequests(proxy, kmsg.Produce)
	s.crashWithOpenBatch(3, proxied)

	s.start(restartable(), keys{"pipeline.columns.n": "m"})
	s.awaitCommitted()
	var marks []string
	for _, letter := range s.deadLetters() {
		marks = append(marks, fmt.Sprint(letter["chute.offset"], " ", letter["chute.possibly_stored"]))
	}
	if !slices.Equal(marks, []string{"1 false", "2 true"}) {
		t.Errorf("offsets and whether possibly stored: %q", marks)
	}
	s.expectIDs(4, "id != 1")
}

func resetPastOpenBatch(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	s.produce(100)
	s.crashWithOpenBatch(100)
	s.expelRestartable()
	s.must(s.setOffsets(kadm.Offset{At: 50, Metadata: s.offsets()[0].Metadata}))
	s.start()
	s.awaitCommitted()
	s.expect("SELECT countIf(id < 50), countIf(id >= 50) FROM @.events",
		s.query("SELECT countIf(number < 50), 50 + countIf(number >= 50) FROM numbers(100) WHERE intHash64(number) % 2 = 0"))
}
