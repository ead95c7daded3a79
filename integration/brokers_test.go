package integration

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/chute-ingest/chute/app/check"
	"github.com/chute-ingest/chute/app/daemon"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// The subtests harm the three brokers, so they take turns. Each but the last heals what it has done.
func TestBrokers(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, testcluster.Options{Shards: 2, Broker: testcluster.BrokerOptions{Kind: testcluster.ApacheKafka, Nodes: 3}})
	for _, test := range []struct {
		name string
		run  func(*testing.T, *testcluster.Cluster)
	}{
		{"the dead-letter topic has its source's replicas", letterTopicReplicas},
		{"four instances replay nothing without a fault", busyGroup},
		{"a stale leader's end is not taken for a cut", staleLeaderAtRestart},
		{"a stale leader's end does not shorten a replay", staleLeaderInReplay},
		{"a stale coordinator's offsets are not believed", staleCoordinator},
		{"a killed coordinator costs no session timeout", killedCoordinator},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, cluster) })
	}
}

// replicasOf counts those of a topic's first partition.
func (s *scenario) replicasOf(topic string) (replicas int) {
	s.Helper()
	s.eventually(func() error {
		return s.broker.Admin(func(admin *kadm.Client) error {
			topics, err := admin.ListTopics(s.Context(), topic)
			replicas = len(topics[topic].Partitions[0].Replicas)
			return errors.Join(err, topics.Error())
		})
	})
	return replicas
}

// confine leaves a topic's first partition one replica, on the given broker.
func (s *scenario) confine(topic string, broker int32) {
	s.Helper()
	s.eventually(func() error {
		if s.replicasOf(topic) == 1 {
			return nil
		}
		return s.broker.Admin(func(admin *kadm.Client) error {
			_, err := admin.AlterPartitionAssignments(s.Context(), kadm.AlterPartitionAssignmentsReq{topic: {0: {broker}}})
			return errors.Join(fmt.Errorf("topic %s still has other replicas", topic), err)
		})
	})
}

func letterTopicReplicas(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	s.storeAndStop(100)
	if replicas := s.replicasOf(s.letterTopic()); replicas != 3 {
		t.Errorf("the dead-letter topic has %d replicas", replicas)
	}
	s.confine(s.letterTopic(), 0)
	runCheck(t, s.config(), 0).expect(check.Advice, "dead_letters", "has 1 replica and its source has 3")
}

// Before Kafka 4.0, a fetch of offsets is refused while any member's commit is being replicated.
func busyGroup(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 4)
	patient := keys{"kafka.session_timeout": "45s", "pipeline.batch.max_wait": "20ms"}
	instances := []*testcluster.Chute{s.start(patient), s.start(patient), s.start(patient), s.start(patient)}
	total := func(name string) (sum float64) {
		for _, chute := range instances {
			sum += s.metric(chute, name)
		}
		return sum
	}
	s.awaitShares(4, instances...)
	stop := s.stream()
	s.await("200 blocks", func() bool { return total("chute_blocks_total") >= 200 })
	stop()
	s.verify()
	if replays := total("chute_replays_total"); replays > 0 {
		t.Errorf("%v replays in %v blocks", replays, total("chute_blocks_total"))
	}
}

// endlessSession outlasts any test's patience.
func endlessSession() keys { return keys{"kafka.session_timeout": "5m"} }

func killedCoordinator(t *testing.T, cluster *testcluster.Cluster) {
	s, late := newNumberedScenario(t, cluster, 1), newNumberedScenario(t, cluster, 2)
	s.confine(s.name, 0)
	late.produce(100)
	late.confine(late.name, 2)
	chute := s.start(endlessSession(), oneBatchOf(100))
	producer := s.kafkaClient()
	s.must(producer.ProduceSync(t.Context(), s.numbered(100)...).FirstErr())
	s.verify()
	s.moveLeaders(2, testcluster.OffsetsTopic)
	s.must(producer.ProduceSync(t.Context(), s.numbered(100)...).FirstErr())
	s.verify()

	// The next batch's commit is under way when the broker dies.
	s.broker.Nodes[2].Freeze()
	s.must(producer.ProduceSync(t.Context(), s.numbered(100)...).FirstErr())
	s.awaitStatus(chute, func(status daemon.PipelineStatus) bool {
		return len(status.Waiting) > 0 || len(status.Partitions) == 1 && status.Partitions[0].Fetched == 300
	})
	t.Logf("%s rows are stored", s.query("SELECT count() FROM @.events"))
	s.broker.Nodes[2].Kill()
	killed := time.Now()
	s.awaitAnswer("SELECT count() FROM @.events", "300")
	t.Logf("rows flow again after %v", time.Since(killed))
	s.verify()

	// A new pipeline finds a partition without a leader, and too few brokers for its dead-letter topic.
	late.start()
	late.awaitAnswer("SELECT count(), min(id % 2) FROM @.events", "50\t1")
}

// staleRounds makes it likely that a client which asks any one broker meets the stale one.
const staleRounds = 3

// seededByStale has an instance ask the stale broker first.
func (s *scenario) seededByStale() keys {
	return keys{"kafka.brokers": []string{s.broker.Nodes[0].Address()}, "kafka.instance_id": restartableID}
}

func (s *scenario) moveLeaders(to int, topics ...string) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	s.must(s.broker.MoveLeaders(ctx, s.broker.Nodes[to], topics...))
}

// leaveBehind moves the topics' leaders from the first broker to the second, without the first one's knowledge.
func (s *scenario) leaveBehind(topics ...string) {
	s.Helper()
	s.moveLeaders(0, topics...)
	s.broker.Nodes[0].HoldMetadata()
	s.Cleanup(s.broker.Nodes[0].ReleaseMetadata)
	s.moveLeaders(1, topics...)
}

// newBegunScenario has stored its first records, and its coordinator is the last broker.
func newBegunScenario(t *testing.T, cluster *testcluster.Cluster) *scenario {
	s := newNumberedScenario(t, cluster, 2)
	s.produce(100)
	chute := s.start(restartable())
	s.verify()
	s.stop(chute)
	s.moveLeaders(2, testcluster.OffsetsTopic)
	return s
}

func (s *scenario) restartWithNewRecords() {
	for range staleRounds {
		s.produce(100)
		chute := s.start(s.seededByStale())
		s.awaitCommitted()
		s.stop(chute)
		if strings.Contains(chute.Log(), "the log has been cut") {
			s.Error("a cut is logged")
		}
	}
	s.verify()
}

func staleLeaderAtRestart(t *testing.T, cluster *testcluster.Cluster) {
	s := newBegunScenario(t, cluster)
	s.leaveBehind(s.name)
	s.restartWithNewRecords()
}

func staleLeaderInReplay(t *testing.T, cluster *testcluster.Cluster) {
	s := newBegunScenario(t, cluster)
	s.leaveBehind(s.name)
	for range staleRounds {
		s.produce(100)
		s.crashWithOpenBatch(100)
		chute := s.start(s.seededByStale())
		if s.verify(); t.Failed() {
			return
		}
		s.stop(chute)
	}
}

func staleCoordinator(t *testing.T, cluster *testcluster.Cluster) {
	s := newBegunScenario(t, cluster)
	s.moveLeaders(2, s.name)
	s.leaveBehind(testcluster.OffsetsTopic)
	s.restartWithNewRecords()
}
