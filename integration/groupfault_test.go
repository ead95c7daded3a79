package integration

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/kafkaproxy"
	"github.com/chute-ingest/chute/integration/testcluster/proxy"
)

func TestGroupOutlivesAKilledMemberWhoseShardHadStalled(t *testing.T) {
	t.Parallel()
	s := newNumberedScenario(t, testcluster.New(t, testcluster.Options{Shards: 2, Proxied: true}), 4)
	first := s.start(oneBatchOf(1000), keys{"clickhouse.compression": "none"})
	s.awaitShares(4, first)

	// The second shard stores its block and never says so. Then it takes no more.
	stalled := s.cluster.Nodes[1]
	stalled.Proxy.InjectOn("row ", proxy.DropAnswers)
	s.produce(1000)
	s.await("the block to be stored", func() bool { return stalled.MustQuery(s, s.sql("SELECT count() FROM @.local")) != "0" })
	unblock := s.blockLastShard()
	s.await("the first shard's acknowledgement to be recorded", func() bool {
		open := s.openIntents()
		return len(open) == 4 && !open[0].Batch.Shards[0].Pending && open[0].Batch.Shards[1].Pending
	})

	stop := s.stream()
	second := s.start()
	s.awaitShares(4, first, second)
	s.awaitWaiting(second, "shard 2")
	first.Kill()
	if committed := s.committed(); committed != 0 {
		t.Errorf("%d records are committed", committed)
	}
	unblock()
	s.awaitShares(4, second)
	stop()
	s.verify()
}

func TestGroupMemberThatThawsPastTheDeduplicationWindowSendsNothing(t *testing.T) {
	t.Parallel()
	freezePastTheWindow(t, "INSERT INTO", func(*scenario) {})
}

func TestGroupMemberThatFrozeAfterItsCheckIsHungUpOnByTheServer(t *testing.T) {
	t.Parallel()
	freezePastTheWindow(t, "row 0.", func(s *scenario) {
		s.awaitAnswer("SELECT count() FROM system.processes WHERE query_kind = 'Insert'", "0")
	})
}

// freezePastTheWindow freezes an instance as it sends marker, and thaws it when its token is forgotten.
func freezePastTheWindow(t *testing.T, marker string, beforeThaw func(*scenario)) {
	s := newNumberedScenario(t, testcluster.New(t, testcluster.Options{Proxied: true}), 1)
	s.exec("ALTER TABLE @.local MODIFY SETTING non_replicated_deduplication_window = 10")
	small, node := oneBatchOf(10), s.cluster.Nodes[0]
	brokerProxy, proxied := s.kafkaProxy()
	frozen := s.start(small, proxied, restartable(), keys{"kafka.session_timeout": "5m", "clickhouse.compression": "none"})
	s.awaitShares(1, frozen)

	held := node.Proxy.InjectOn(marker, proxy.Hold)
	s.produce(10)
	s.await("the insert to begin", func() bool {
		select {
		case <-held:
			return true
		default:
			return false
		}
	})
	frozen.Freeze()
	// It is not told that it has been expelled, so the check before the data alone must stop it.
	brokerProxy.Handle(kmsg.Heartbeat, func(call *kafkaproxy.Call) kmsg.Response { return call.Request.ResponseKind() })
	s.expelRestartable()

	s.produce(300)
	s.start(small)
	s.verify()
	beforeThaw(s)
	node.Proxy.Heal()
	frozen.Thaw()
	s.await("it to give the batch up", func() bool {
		return strings.Contains(frozen.Log(), "another member has settled the batch") || s.query("SELECT count() FROM @.local") != "310"
	})
	s.verify()
}

func TestGroupOutlivesARestartOfTheBroker(t *testing.T) {
	t.Parallel()
	s := newNumberedScenario(t, testcluster.New(t, testcluster.Options{Shards: 2, Broker: testcluster.BrokerOptions{Kind: testcluster.ApacheKafka}}), 4)
	dynamic, static := s.start(), s.start(restartable())
	s.awaitShares(4, dynamic, static)
	stop := s.stream()
	s.await("the first rows", func() bool { return s.committed() > 0 })

	s.broker.Kill()
	s.awaitWaiting(dynamic, "refused")
	s.must(s.broker.Restart(t.Context()))
	resumed := s.produced.Load() + 1000
	s.await("new rows", func() bool { return s.committed() > resumed })
	s.awaitShares(4, dynamic, static)
	stop()
	s.verify()
}
