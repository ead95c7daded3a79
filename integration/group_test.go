package integration

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/integration/testcluster"
)

func TestGroup(t *testing.T) {
	t.Parallel()
	onTwoShards{
		"instances share the partitions as they come and go":       instancesComeAndGo,
		"a rebalance that moves nothing disturbs nobody":           rebalanceThatMovesNothing,
		"a static member restarts without a rebalance":             staticRestart,
		"a duplicate instance id stops the earlier instance":       duplicateInstanceID,
		"a static member's restart picks up a new topic":           staticRestartWithNewTopic,
		"a frozen owner is replaced and comes back":                frozenOwner,
		"an instance of another cluster stops and harms nobody":    instanceOfAnotherCluster,
		"a partition's rows keep their order, also through replay": rowOrder,
	}.run(t)
}

func instancesComeAndGo(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 6)
	stop := s.stream()
	var instances []*testcluster.Chute
	for range 3 {
		instances = append(instances, s.start())
		s.awaitShares(6, instances...)
	}
	for _, chute := range instances {
		s.await("rows from every instance", func() bool { return s.metric(chute, "chute_records_total") > 0 })
	}
	s.stop(instances[0])
	s.awaitShares(6, instances[1:]...)
	stop()
	s.verify()
}

func rebalanceThatMovesNothing(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	proxy, proxied := s.kafkaProxy()
	generation := s.followGeneration(proxy)
	unblock := s.blockLastShard()
	stop := s.stream()
	owner := s.start(proxied, keys{"kafka.session_timeout": "12s"})
	s.awaitWaiting(owner, "shard 2")
	before := generation()

	s.start()
	s.await("a rebalance", func() bool { return generation() > before })
	unblock()
	stop()
	s.verify()
	if replays := s.metric(owner, "chute_replays_total"); replays > 0 {
		t.Errorf("the owner dropped its open batch, and replayed %v times", replays)
	}
}

func staticRestart(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 4)
	proxy, proxied := s.kafkaProxy()
	generation := s.followGeneration(proxy)
	patient := keys{"kafka.session_timeout": "60s"}
	leader := s.start(patient, keys{"kafka.instance_id": "a"})
	s.awaitShares(4, leader)
	follower := s.start(patient, proxied, keys{"kafka.instance_id": "b"})
	s.awaitShares(4, leader, follower)
	stop := s.stream()
	before := generation()

	s.must(leader.Restart(t.Context()))
	s.awaitShares(4, leader, follower)
	s.stop(follower)
	s.must(follower.Restart(t.Context()))
	s.awaitShares(4, leader, follower)
	stop()
	s.verify()
	if after := generation(); after != before {
		t.Errorf("the generation went from %d to %d", before, after)
	}
}

func duplicateInstanceID(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 2)
	stop := s.stream()
	earlier := s.start(restartable())
	s.awaitShares(2, earlier)
	later := s.start(restartable())
	s.expectExit(earlier, "the same kafka.instance_id: give each instance its own")
	s.awaitShares(2, later)
	stop()
	s.verify()
}

// A broker hands a returning static member its old partitions, whatever it now subscribes to.
func staticRestartWithNewTopic(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 2)
	leader := s.start()
	s.awaitShares(2, leader)
	follower := s.start(restartable())
	s.awaitShares(2, leader, follower)

	other := s.name + "-other"
	s.must(s.broker.CreateTopic(t.Context(), other, 1, nil))
	s.produceTo(other, 100)
	s.must(follower.WriteConfig(s.config(restartable(), keys{"pipeline.topics": []string{s.name, other}})))
	s.must(follower.Restart(t.Context()))
	s.awaitAnswer("SELECT count() FROM @.events", "100")
}

func frozenOwner(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 4)
	stop := s.stream()
	frozen, other := s.start(), s.start()
	s.awaitShares(4, frozen, other)
	unblock := s.blockLastShard()
	s.awaitWaiting(frozen, "shard 2")
	frozen.Freeze()
	unblock()
	s.awaitShares(4, other)
	missed := s.produced.Load()
	s.await("the other to catch up", func() bool { return s.committed() >= missed })

	frozen.Thaw()
	s.await("its return", func() bool { return len(s.groupMembers()) == 2 })
	s.awaitShares(4, frozen, other)
	stop()
	s.verify()
}

func instanceOfAnotherCluster(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 4)
	staging := &scenario{T: t, cluster: testcluster.New(t, testcluster.Options{}), broker: s.broker, name: s.name}
	staging.exec("CREATE DATABASE @")
	staging.createNumberedTables()
	production := s.start(restartable())
	s.awaitShares(4, production)
	stop := s.stream()

	// Copies of one deployment also have the same instance ids.
	for _, intruder := range []*testcluster.Chute{staging.start(), staging.start(restartable())} {
		s.expectExit(intruder, "writes to another table or cluster, and each would get only part of the records: set another `group`")
	}
	stop()
	s.verify()
	staging.expect("SELECT count() FROM @.events", "0")
}

func rowOrder(t *testing.T, cluster *testcluster.Cluster) {
	const ids, versions, partitions = 1000, 60, 4
	s := newScenario(t, cluster, partitions)
	s.exec("CREATE TABLE @.local (id UInt64, version UInt32) ENGINE = ReplacingMergeTree ORDER BY id SETTINGS non_replicated_deduplication_window = 10000",
		"CREATE TABLE @.events AS @.local ENGINE = Distributed(main, @, local, intHash64(id))")
	update := func(from int) {
		var records []*kgo.Record
		for i := from * ids; i < (from+versions)*ids; i++ {
			records = append(records, &kgo.Record{Topic: s.name, Partition: int32(i % partitions), Value: fmt.Appendf(nil, `{"id":%d,"version":%d}`, i%ids, i/ids+1)})
		}
		s.must(s.broker.Produce(t.Context(), records...))
	}
	expectVersion := func(version int) {
		s.awaitCommitted()
		s.expect("SELECT version, count() FROM @.events FINAL GROUP BY version", fmt.Sprintf("%d\t%d", version, ids))
	}
	update(0)
	s.crashWithOpenBatch(ids * versions)
	s.startWith(testcluster.ChuteOptions{Config: s.config(restartable(), keys{"pipeline.batch.max_rows": 7001}), Env: []string{"GOMAXPROCS=8"}})
	expectVersion(versions)
	update(versions)
	expectVersion(2 * versions)
}
