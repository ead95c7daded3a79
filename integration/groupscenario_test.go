package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/app/daemon"
	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/kafkaproxy"
)

// onTwoShards are subtests that do their servers no harm, and so share them.
type onTwoShards map[string]func(*testing.T, *testcluster.Cluster)

func (tests onTwoShards) run(t *testing.T) {
	shared.Kafka(t)
	cluster := testcluster.New(t, testcluster.Options{Shards: 2})
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tests[name](t, cluster)
		})
	}
}

func newNumberedScenario(t *testing.T, cluster *testcluster.Cluster, partitions int32) *scenario {
	t.Helper()
	s := newScenario(t, cluster, partitions)
	s.createNumberedTables()
	return s
}

func (s *scenario) groupName() string { return "chute." + s.name }

func (s *scenario) administer(do func(*kadm.Client) error) {
	s.Helper()
	s.must(s.broker.Admin(do))
}

// kafkaClient ends with the test.
func (s *scenario) kafkaClient(options ...kgo.Opt) *kgo.Client {
	s.Helper()
	client, err := s.broker.Client(append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	s.must(err)
	s.Cleanup(client.Close)
	return client
}

// kafkaProxy returns a proxy, and the key that sends an instance through it.
func (s *scenario) kafkaProxy() (*kafkaproxy.Proxy, keys) {
	s.Helper()
	proxy, err := kafkaproxy.Start(s.broker.Address())
	s.must(err)
	s.Cleanup(proxy.Close)
	return proxy, keys{"kafka.brokers": []string{proxy.Address()}}
}

// holdRequests keeps requests of one kind from the broker until release.
func (s *scenario) holdRequests(proxy *kafkaproxy.Proxy, key kmsg.Key) (isHolding func() bool, release func()) {
	var holding atomic.Bool
	released := make(chan struct{})
	proxy.Handle(key, func(call *kafkaproxy.Call) kmsg.Response {
		holding.Store(true)
		select {
		case <-released:
			return call.Forward()
		case <-s.Context().Done():
			return nil
		}
	})
	return holding.Load, sync.OnceFunc(func() { close(released) })
}

// followGeneration returns a function that waits for a heartbeat that the broker accepts, and gives its generation.
func (s *scenario) followGeneration(proxy *kafkaproxy.Proxy) func() int32 {
	var last atomic.Int32
	proxy.Handle(kmsg.Heartbeat, func(call *kafkaproxy.Call) kmsg.Response {
		answer := call.Forward()
		if answer != nil && answer.(*kmsg.HeartbeatResponse).ErrorCode == 0 {
			last.Store(call.Request.(*kmsg.HeartbeatRequest).Generation)
		}
		return answer
	})
	return func() int32 {
		last.Store(0)
		s.await("a heartbeat", func() bool { return last.Load() > 0 })
		return last.Load()
	}
}

// blockLastShard makes it answer every insert with "too many parts".
func (s *scenario) blockLastShard() (unblock func()) {
	node := s.cluster.Nodes[len(s.cluster.Nodes)-1]
	node.MustExec(s, s.sql("ALTER TABLE @.local MODIFY SETTING max_parts_in_total = 0"))
	return func() { node.MustExec(s, s.sql("ALTER TABLE @.local RESET SETTING max_parts_in_total")) }
}

// crashWithOpenBatch leaves the topic's unread records, which give that many
// rows, in one batch that the first shard has stored and the last has not.
func (s *scenario) crashWithOpenBatch(rows int, overrides ...keys) {
	s.Helper()
	unblock := s.blockLastShard()
	before := s.query("SELECT count() FROM @.local")
	chute := s.start(append(overrides, restartable(), oneBatchOf(rows))...)
	s.await("the first shard's block", func() bool { return s.query("SELECT count() FROM @.local") != before })
	chute.Kill()
	unblock()
}

func oneBatchOf(rows int) keys {
	return keys{"pipeline.batch.max_rows": rows, "pipeline.batch.max_wait": "10m"}
}

// restartable spares a successor the wait for a killed instance's session.
func restartable() keys { return keys{"kafka.instance_id": restartableID} }

const restartableID = "restartable"

// expelRestartable ends that instance's session without the wait.
func (s *scenario) expelRestartable() {
	s.Helper()
	s.administer(func(admin *kadm.Client) error {
		_, err := admin.LeaveGroup(s.Context(), kadm.LeaveGroup(s.groupName()).InstanceIDs(restartableID))
		return err
	})
}

// awaitShares returns when the instances have taken up that many partitions, each as many as another but for one.
func (s *scenario) awaitShares(partitions int, instances ...*testcluster.Chute) {
	s.Helper()
	s.eventually(func() error {
		var shares []int
		owned := map[string]bool{}
		total := 0
		for _, chute := range instances {
			status := s.awaitStatus(chute, func(daemon.PipelineStatus) bool { return true })
			shares, total = append(shares, len(status.Partitions)), total+len(status.Partitions)
			for _, p := range status.Partitions {
				owned[fmt.Sprint(p.Topic, "/", p.Partition)] = true
			}
		}
		if total != partitions || len(owned) != partitions || slices.Max(shares)-slices.Min(shares) > 1 {
			return fmt.Errorf("the instances have %v of %d partitions", shares, partitions)
		}
		return nil
	})
}

func (s *scenario) groupMembers() (members []kadm.DescribedGroupMember) {
	s.Helper()
	s.administer(func(admin *kadm.Client) error {
		groups, err := admin.DescribeGroups(s.Context(), s.groupName())
		members = groups[s.groupName()].Members
		return err
	})
	return members
}

func (s *scenario) awaitLogged(chute *testcluster.Chute, text string) {
	s.Helper()
	s.await(fmt.Sprintf("%q in the log", text), func() bool { return strings.Contains(chute.Log(), text) })
}

// awaitAnswer waits until a query gives want.
func (s *scenario) awaitAnswer(sql, want string) {
	s.Helper()
	s.eventually(func() error {
		if got := s.query(sql); got != want {
			return fmt.Errorf("%s gives %q, not %q", sql, got, want)
		}
		return nil
	})
}

// expectIDs checks that the table holds once each id below n that satisfies the condition, and no other.
func (s *scenario) expectIDs(n int, condition string) {
	s.Helper()
	const summary = "SELECT count(), uniqExact(id), min(id), max(id), sum(intHash32(id)) FROM "
	s.expect(summary+"@.events", s.query(fmt.Sprintf("%s(SELECT number AS id FROM numbers(%d) WHERE %s)", summary, n, condition)))
}

func (s *scenario) deleteTopic(topic string) {
	s.Helper()
	s.administer(func(admin *kadm.Client) error {
		_, err := admin.DeleteTopic(s.Context(), topic)
		return err
	})
}

// recreateTopic gives the scenario an empty topic of the same name.
func (s *scenario) recreateTopic(partitions int32) {
	s.Helper()
	s.deleteTopic(s.name)
	s.partitions = partitions
	s.must(s.broker.CreateTopic(s.Context(), s.name, partitions, nil))
}

func (s *scenario) addPartition() {
	s.Helper()
	s.partitions++
	s.administer(func(admin *kadm.Client) error {
		answers, err := admin.CreatePartitions(s.Context(), 1, s.name)
		s.must(answers.Error())
		return err
	})
	s.eventually(func() error {
		return s.broker.Admin(func(admin *kadm.Client) error {
			ends, err := admin.ListEndOffsets(s.Context(), s.name)
			if err == nil && (len(ends[s.name]) != int(s.partitions) || ends.Error() != nil) {
				return fmt.Errorf("the topic's ends are %v", ends)
			}
			return err
		})
	})
}

// produceTo is produce for another topic, with one partition.
func (s *scenario) produceTo(topic string, n int) {
	s.Helper()
	records := s.numbered(n)
	for _, record := range records {
		record.Topic, record.Partition = topic, 0
	}
	s.must(s.broker.Produce(s.Context(), records...))
}
