package integration

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/kafkaproxy"
)

func TestGroupCommit(t *testing.T) {
	t.Parallel()
	onTwoShards{
		"an intent is stored in part":        faultyCommit{pick: recordsIntent, spoil: storeInPart, open: 2, replayed: true}.run,
		"an intent's answer is lost":         faultyCommit{pick: recordsIntent, spoil: loseAnswer, open: 4, replayed: true}.run,
		"a settlement is stored in part":     faultyCommit{pick: settlesBatch, spoil: storeInPart, open: 2, rows: "1000"}.run,
		"a settlement's answer is lost":      faultyCommit{pick: settlesBatch, spoil: loseAnswer, rows: "1000"}.run,
		"a cut commit is not resent":         cutCommit(nil),
		"a static member's is not resent":    cutCommit(restartable()),
		"a broker's lower limit is reported": lowerMetadataLimit,
	}.run(t)
}

func commitPartitions(call *kafkaproxy.Call) []kmsg.OffsetCommitRequestTopicPartition {
	return call.Request.(*kmsg.OffsetCommitRequest).Topics[0].Partitions
}

func recordsIntent(call *kafkaproxy.Call) bool {
	stored, _ := ledger.Decode(*commitPartitions(call)[0].Metadata)
	return stored != nil && stored.Open != nil
}

func settlesBatch(call *kafkaproxy.Call) bool { return commitPartitions(call)[0].Offset > 0 }

// storeInPart has the broker itself refuse every second partition.
func storeInPart(call *kafkaproxy.Call) kmsg.Response {
	partitions := commitPartitions(call)
	if strings.HasPrefix(testcluster.DefaultKafkaVersion(), "2.") {
		return withholdHalf(call)
	}
	for i := 1; i < len(partitions); i += 2 {
		partitions[i].Metadata = new(strings.Repeat("x", brokerMetadataLimit+1))
	}
	return call.Forward()
}

// withholdHalf refuses in the broker's place. Kafka 2.8 goes on calling an offset that it has refused unstable.
func withholdHalf(call *kafkaproxy.Call) kmsg.Response {
	all := commitPartitions(call)
	call.Request.(*kmsg.OffsetCommitRequest).Topics[0].Partitions = all[:len(all)/2]
	answer := call.Forward()
	if stored, ok := answer.(*kmsg.OffsetCommitResponse); ok {
		for _, p := range all[len(all)/2:] {
			refusal := kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: kerr.OffsetMetadataTooLarge.Code}
			stored.Topics[0].Partitions = append(stored.Topics[0].Partitions, refusal)
		}
	}
	return answer
}

func loseAnswer(call *kafkaproxy.Call) kmsg.Response {
	call.Forward()
	return nil
}

// faultyCommit spoils one commit of a batch over four partitions, which then move to two other members.
type faultyCommit struct {
	pick  func(*kafkaproxy.Call) bool
	spoil kafkaproxy.Handler
	// What the commit leaves: partitions that carry the batch, and rows if any.
	open int
	rows string
	// replayed says whether the successors have to send the batch.
	replayed bool
}

func (f faultyCommit) run(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 4)
	proxy, proxied := s.kafkaProxy()
	var recovering atomic.Value
	proxy.Handle(kmsg.OffsetCommit, func(call *kafkaproxy.Call) kmsg.Response {
		if !f.pick(call) {
			return call.Forward()
		}
		isHolding, _ := s.holdRequests(proxy, kmsg.OffsetFetch)
		recovering.Store(isHolding)
		return f.spoil(call)
	})
	s.produce(1000)
	first := s.start(proxied, oneBatchOf(1000))
	s.await("the commit to fail", func() bool { return recovering.Load() != nil && recovering.Load().(func() bool)() })
	first.Kill()
	if open := s.openIntents(); len(open) != f.open {
		t.Fatalf("%d partitions carry the batch", len(open))
	}
	s.expect("SELECT if(count() = 0, '', toString(count())) FROM @.events", f.rows)

	// Both join while the group waits for the dead member, so neither ever has all the partitions.
	second, third := s.start(), s.start()
	s.awaitShares(4, second, third)
	s.verify()
	if replays := s.metric(second, "chute_replays_total") + s.metric(third, "chute_replays_total"); (replays > 0) != f.replayed {
		t.Errorf("%v replays", replays)
	}
	s.produce(1000)
	s.verify()
}

// cutCommit keeps a commit in the network until the batches after it are settled.
func cutCommit(membership keys) func(*testing.T, *testcluster.Cluster) {
	return func(t *testing.T, cluster *testcluster.Cluster) {
		s := newNumberedScenario(t, cluster, 1)
		proxy, proxied := s.kafkaProxy()
		var cutMember atomic.Pointer[string]
		var lateAnswer kmsg.Response
		arrive, arrived := make(chan struct{}), make(chan struct{})
		release := sync.OnceFunc(func() { close(arrive) })
		defer release()
		proxy.Handle(kmsg.OffsetCommit, func(call *kafkaproxy.Call) kmsg.Response {
			member := call.Request.(*kmsg.OffsetCommitRequest).MemberID
			if recordsIntent(call) && cutMember.CompareAndSwap(nil, &member) {
				defer close(arrived)
				call.HangUp()
				<-arrive
				lateAnswer = call.Forward()
				return nil
			}
			if cut := cutMember.Load(); cut != nil && *cut == member {
				t.Error("a commit followed the unanswered one in the same membership")
			}
			return call.Forward()
		})
		s.produce(1000)
		s.start(proxied, membership)
		s.verify()

		release()
		<-arrived
		if code := lateAnswer.(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode; code == 0 || s.committed() != 1000 {
			t.Errorf("the late commit got code %d, and the offset is %d", code, s.committed())
		}
	}
}

func lowerMetadataLimit(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 2)
	proxy, proxied := s.kafkaProxy()
	proxy.Handle(kmsg.OffsetCommit, storeInPart)
	s.produce(100)
	chute := s.start(proxied)
	s.awaitWaiting(chute, "offset.metadata.max.bytes")
	s.expect("SELECT count() FROM @.events", "0")
	proxy.Handle(kmsg.OffsetCommit, nil)
	s.verify()
}
