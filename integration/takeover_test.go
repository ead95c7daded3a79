package integration

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/app/check"
	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/kafkaproxy"
)

func TestInitialOffset(t *testing.T) {
	t.Parallel()
	onTwoShards{
		"a group is waited for while it reads the topic":    waitsForReaders,
		"a group of the new protocol is waited for":         waitsForNewProtocol,
		"a group is waited for while it commits":            waitsForCommits,
		"offsets that cannot be trusted stop run and check": untrustedOffsets,
		"a renamed pipeline must have finished its batch":   renamedPipeline,
		"a member that comes late takes its share over":     lateMember,
		"a time applies once":                               startsAtTime,
	}.run(t)
}

func (s *scenario) oldGroup() string { return s.name + ".old" }

func (s *scenario) fromOld() keys { return keys{"pipeline.initial_offset.group": s.oldGroup()} }

// commitAs gives the first partitions offsets in a group without members, with
// the leader epoch 0 that some clients always commit.
func (s *scenario) commitAs(group string, offsets ...int64) {
	s.Helper()
	all := kadm.Offsets{}
	for partition, offset := range offsets {
		all.Add(kadm.Offset{Topic: s.name, Partition: int32(partition), At: offset})
	}
	s.eventually(func() error {
		return s.broker.Admin(func(admin *kadm.Client) error { return admin.CommitAllOffsets(s.Context(), group, all) })
	})
}

func (s *scenario) offsetNumbers() []int64 {
	numbers := make([]int64, s.partitions)
	for partition, offset := range s.offsets() {
		numbers[partition] = offset.At
	}
	return numbers
}

func (s *scenario) deleteGroup(group string) {
	s.Helper()
	s.eventually(func() error {
		return s.broker.Admin(func(admin *kadm.Client) error {
			answer, err := admin.DeleteGroup(s.Context(), group)
			return errors.Join(err, answer.Err)
		})
	})
}

// joinOld returns a member of the old group that has been assigned a topic, and commits nothing.
func (s *scenario) joinOld(topic string, options ...kgo.Opt) *kgo.Client {
	assigned, done := context.WithCancel(s.Context())
	defer done()
	client := s.kafkaClient(append(options, kgo.ConsumerGroup(s.oldGroup()), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(200*time.Millisecond),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { done() }))...)
	s.await("an assignment", func() bool { return assigned.Err() != nil })
	return client
}

// produceAt is produce with a timestamp.
func (s *scenario) produceAt(n int, at time.Time) {
	s.Helper()
	records := s.numbered(n)
	for _, record := range records {
		record.Timestamp = at
	}
	s.must(s.broker.Produce(s.Context(), records...))
}

func waitsForReaders(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 3)
	s.produce(90)
	s.commitAs(s.oldGroup(), 10, 20) // and the third partition is unread
	s.must(s.broker.CreateTopic(t.Context(), s.name+"-other", 1, nil))
	s.joinOld(s.name + "-other")
	reader := s.joinOld(s.name)
	chute := s.start(s.fromOld())
	s.awaitWaiting(chute, "still has a member")
	expectEqual(t, len(s.offsets()), 0)

	second := s.start(s.fromOld())
	s.awaitWaiting(second, "still has a member")
	reader.Close()
	s.awaitCommitted()
	s.stop(chute)
	s.stop(second)
	s.addPartition()
	s.produceAt(40, time.Now().Add(-48*time.Hour))
	s.start(s.fromOld())
	s.awaitCommitted()
	s.expectIDs(130, "intDiv(id, 3) >= [10, 20, 0][id % 3 + 1]")
}

func waitsForNewProtocol(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	s.switchTo(testcluster.BrokerOptions{Kind: testcluster.ApacheKafka, Version: "4.4"})
	s.produce(10)
	s.commitAs(s.oldGroup(), 5)
	s.joinOld(s.name, kgo.ServerSideBalancer())
	s.administer(func(admin *kadm.Client) error {
		groups, err := admin.DescribeConsumerGroups(t.Context(), s.oldGroup())
		expectEqual(t, len(groups[s.oldGroup()].Members), 1)
		return err
	})
	runCheck(t, s.config(s.fromOld()), 1).expect(check.Fault, "group", "still has a member")
}

func waitsForCommits(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	s.produce(100)
	s.commitAs(s.oldGroup(), 10)
	proxy, proxied := s.kafkaProxy()
	// Each time that chute has looked, the old consumer commits again.
	var looks atomic.Int64
	proxy.Handle(kmsg.OffsetFetch, func(call *kafkaproxy.Call) kmsg.Response {
		answer := call.Forward()
		if call.Request.(*kmsg.OffsetFetchRequest).Group == s.oldGroup() && looks.Add(1) <= 2 {
			s.commitAs(s.oldGroup(), 20*looks.Load())
		}
		return answer
	})
	chute := s.start(s.fromOld(), proxied)
	s.awaitLogged(chute, "is still committing")
	s.awaitCommitted()
	s.expectIDs(100, "id >= 40")
}

func untrustedOffsets(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 2)
	s.produceAt(100, time.Now().Add(-48*time.Hour))
	refused := func(text string, more ...keys) {
		t.Helper()
		more = append([]keys{s.fromOld()}, more...)
		s.expectExit(s.start(more...), text)
		runCheck(t, s.config(more...), 1).expect(check.Fault, "group", text)
		expectEqual(t, len(s.offsets()), 0)
	}
	refused("does not exist, or has no offsets")
	s.commitAs(s.oldGroup(), 10)
	refused("has no offset for " + s.name + "/1")
	s.commitAs(s.oldGroup(), 10, 51)
	refused("which ends at 50")
	s.commitAs(s.oldGroup(), 10, 50)
	second := s.name + "-second"
	s.must(s.broker.CreateTopic(t.Context(), second, 1, nil))
	s.produceTo(second, 1)
	refused("has no offsets for topic "+second, keys{"pipeline.topics": []string{s.name, second}})
	s.expireBelow(11)
	refused("retention has deleted the records below 11")
	s.expect("SELECT count() FROM @.events", "0")
}

func renamedPipeline(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 2)
	s.produce(100)
	old := keys{"pipeline.group": s.oldGroup()}
	s.crashWithOpenBatch(100, old)
	s.expectExit(s.start(s.fromOld()), "has left a batch open")

	chute := s.start(old)
	s.awaitAnswer("SELECT count() FROM @.events", "100")
	s.stop(chute)
	s.produce(100)
	chute = s.start(s.fromOld())
	s.verify()

	// The key is still in the file when the offsets expire.
	s.stop(chute)
	s.deleteGroup(s.groupName())
	s.expectExit(s.start(s.fromOld()), "has already started from group")
	s.expect("SELECT count() FROM @.events", "200")
}

func lateMember(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 2)
	s.produce(100)
	s.commitAs(s.oldGroup(), 10, 20)
	// The first member has taken over its own partition, and gone.
	begun, err := (&ledger.Metadata{LatestBelow: 2}).Encode()
	s.must(err)
	s.must(s.setOffsets(kadm.Offset{At: 10, Metadata: begun}))
	s.expectExit(s.start(), "give this instance the same initial_offset")
	s.start(s.fromOld())
	s.awaitCommitted()
	s.expectIDs(100, "intDiv(id, 2) >= [10, 20][id % 2 + 1]")
}

func startsAtTime(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 2)
	since := time.Now().Add(-time.Hour).UTC().Truncate(time.Second)
	from := func(at time.Time) keys { return keys{"pipeline.initial_offset.time": at.Format(time.RFC3339)} }
	runCheck(t, s.config(from(since.Add(48*time.Hour))), 1).expect(check.Fault, "group", "has yet to come")

	s.produceAt(10, since.Add(-time.Millisecond))
	s.produceAt(1, since) // so the second partition has no record of that time
	producer := s.kafkaClient(kgo.TransactionalID(s.name))
	s.must(producer.BeginTransaction())
	early := s.numbered(1)[0]
	early.Timestamp = since.Add(-time.Second)
	s.must(producer.ProduceSync(t.Context(), early).FirstErr())
	chute := s.start(from(since))
	s.awaitAnswer("SELECT groupArray(id) FROM @.events", "[10]")
	s.must(producer.EndTransaction(t.Context(), kgo.TryCommit))

	// What comes later is stored whatever its timestamp, also in a new partition.
	s.stop(chute)
	s.addPartition()
	s.produceAt(30, since.Add(-time.Hour))
	chute = s.start(from(since))
	s.awaitCommitted()
	s.expectIDs(42, "id = 10 OR id >= 12")

	s.stop(chute)
	s.deleteGroup(s.groupName())
	s.expectExit(s.start(from(since)), "has already started from time")
	runCheck(t, s.config(from(since)), 1).expect(check.Fault, "group", "has already started from time")
}
