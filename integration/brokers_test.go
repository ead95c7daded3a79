package integration

import (
	"strings"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
)

// The subtests harm the three brokers, so they take turns, and each heals what it has done.
func TestBrokers(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, testcluster.Options{Shards: 2, Broker: testcluster.BrokerOptions{Kind: testcluster.ApacheKafka, Nodes: 3}})
	for _, test := range []struct {
		name string
		run  func(*testing.T, *testcluster.Cluster)
	}{
		{"a stale leader's end is not taken for a cut", staleLeaderAtRestart},
		{"a stale leader's end does not shorten a replay", staleLeaderInReplay},
		{"a stale coordinator's offsets are not believed", staleCoordinator},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, cluster) })
	}
}

// staleRounds makes it all but certain that a client which asks any one broker meets the stale one.
const staleRounds = 8

func (s *scenario) moveLeaders(to int, topics ...string) {
	s.Helper()
	s.must(s.broker.MoveLeaders(s.Context(), s.broker.Nodes[to], topics...))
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
		chute := s.start(restartable())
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
		chute := s.start(restartable())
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
