package integration

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/integration/testcluster"
)

func TestOffsets(t *testing.T) {
	t.Parallel()
	onTwoShards{
		"a new group on a table with rows stops":                newGroupOnFilledTable,
		"latest skips only what was there at first":             latestWithAddedPartition,
		"a topic that does not exist yet is waited for":         topicCreatedLater,
		"a second topic may come and go":                        secondTopicComesAndGoes,
		"retention passes the offset while chute is stopped":    retentionWhileStopped,
		"retention passes the offset while chute runs":          retentionWhileRunning,
		"an operator's reset ingests again":                     operatorResets,
		"a topic is recreated while chute runs":                 topicRecreatedWhileRunning(nil, nil),
		"a topic is recreated under static members":             topicRecreatedWhileRunning(keys{"kafka.instance_id": "a"}, keys{"kafka.instance_id": "b"}),
		"a topic is recreated while chute is stopped":           topicRecreatedWhileStopped,
		"offsets copied from another cluster stop":              mirroredOffsets,
		"foreign metadata is ignored, an unknown version stops": metadataOfOthers,
	}.run(t)
}

// setOffsets commits as an operator's tool does, from outside the group.
func (s *scenario) setOffsets(offsets ...kadm.Offset) error {
	all := kadm.Offsets{}
	for _, offset := range offsets {
		offset.Topic, offset.LeaderEpoch = s.name, -1
		all.Add(offset)
	}
	return s.broker.Admin(func(admin *kadm.Client) error { return admin.CommitAllOffsets(s.Context(), s.groupName(), all) })
}

// expireBelow moves the start of the first partition's log, as retention does.
func (s *scenario) expireBelow(offset int64) {
	s.Helper()
	s.administer(func(admin *kadm.Client) error {
		answers, err := admin.DeleteRecords(s.Context(), kadm.Offsets{s.name: {0: {Topic: s.name, At: offset}}})
		return errors.Join(err, answers.Error())
	})
}

func newGroupOnFilledTable(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 2)
	cluster.Nodes[1].MustExec(t, s.sql("INSERT INTO @.local VALUES (1000000, 'from before')"))
	s.produce(100)
	s.expectExit(s.start(), "set `initial_offset: earliest` to store all their records, or `initial_offset: latest`")
	if offsets := s.offsets(); len(offsets) > 0 {
		t.Errorf("it left offsets, which would let the next start through: %v", offsets)
	}
	s.expect("SELECT count() FROM @.events", "1")

	s.start(keys{"pipeline.initial_offset": "earliest"})
	s.awaitCommitted()
	s.expectIDs(1000001, "id < 100 OR id = 1000000")
}

func latestWithAddedPartition(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 4)
	s.produce(100)
	latest := keys{"pipeline.initial_offset": "latest"}
	first, second := s.start(latest), s.start(latest)
	s.awaitShares(4, first, second)
	s.addPartition()
	s.produce(100)
	s.awaitCommitted()
	s.expectIDs(200, "id >= 100")

	// Nor may a partition that was added while no instance ran be taken for a new group's.
	s.stop(first)
	s.stop(second)
	s.addPartition()
	s.produce(100)
	s.start(latest)
	s.awaitCommitted()
	s.expectIDs(300, "id >= 100")
}

func topicCreatedLater(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 2)
	s.deleteTopic(s.name)
	chute := s.start(keys{"pipeline.initial_offset": "latest"})
	s.awaitWaiting(chute, "no such topic")
	chute.Freeze()
	s.must(s.broker.CreateTopic(t.Context(), s.name, 2, nil))
	s.produce(100)
	chute.Thaw()
	s.verify()
}

func secondTopicComesAndGoes(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	second := s.name + "-second"
	chute := s.start(keys{"pipeline.topics": []string{s.name, second}, "pipeline.initial_offset": "latest"})
	s.awaitShares(1, chute)
	s.awaitWaiting(chute, second)
	s.produce(100)
	s.verify()

	// All its records are newer than the pipeline, so `latest` skips none.
	chute.Freeze()
	s.must(s.broker.CreateTopic(t.Context(), second, 1, nil))
	s.produceTo(second, 100)
	chute.Thaw()
	s.awaitAnswer("SELECT count() FROM @.events", "200")

	s.deleteTopic(second)
	s.awaitWaiting(chute, second)
	s.produce(100)
	s.verify()
}

func retentionWhileStopped(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	s.storeAndStop(100)
	s.produce(200)
	s.expireBelow(250)
	s.expectGapFrom100To250(s.start())
}

func retentionWhileRunning(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	proxy, proxied := s.kafkaProxy()
	s.produce(100)
	chute := s.start(proxied)
	s.verify()
	isHolding, release := s.holdRequests(proxy, kmsg.Fetch)
	s.await("the next fetch", isHolding)
	s.produce(200)
	s.expireBelow(250)
	release()
	s.expectGapFrom100To250(chute)
}

func (s *scenario) expectGapFrom100To250(chute *testcluster.Chute) {
	s.Helper()
	s.awaitCommitted()
	s.expectIDs(300, "id < 100 OR id >= 250")
	s.awaitLogged(chute, "retention has deleted records before they were stored")
	if gap := s.metric(chute, "chute_retention_gap_offsets_total"); gap != 150 {
		s.Errorf("a gap of %v is counted", gap)
	}
}

func operatorResets(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	s.produce(100)
	chute := s.start(oneBatchOf(100))
	s.verify()
	if err := s.setOffsets(kadm.Offset{At: 0}); !errors.Is(err, kerr.UnknownMemberID) {
		t.Errorf("a reset while the group has a member gave %v", err)
	}

	// The second tool keeps the metadata. Both times the batch has the very same range as at first.
	for i, copies := range []string{"2", "3"} {
		s.stop(chute)
		s.must(s.setOffsets(kadm.Offset{At: 0, Metadata: []string{"", s.offsets()[0].Metadata}[i]}))
		s.must(chute.Restart(t.Context()))
		s.awaitCommitted()
		s.expect("SELECT copies, count() FROM (SELECT count() AS copies FROM @.events GROUP BY id) GROUP BY copies", copies+"\t100")
	}
}

func topicRecreatedWhileRunning(first, second keys) func(*testing.T, *testcluster.Cluster) {
	return func(t *testing.T, cluster *testcluster.Cluster) {
		s := newNumberedScenario(t, cluster, 4)
		// Neither `latest` nor the old offsets, which the new log soon passes, may skip a record.
		latest := keys{"pipeline.initial_offset": "latest"}
		s.awaitShares(4, s.start(first, latest), s.start(second, latest))
		s.produce(100)
		s.verify()
		s.recreateTopic(3)
		s.produce(300)
		s.verify()
	}
}

func topicRecreatedWhileStopped(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	s.storeAndStop(100)
	old := s.offsets()[0]

	// The broker deletes the offsets with the topic, so this looks like a new group.
	s.recreateTopic(1)
	s.produce(300)
	s.await("the offsets to go", func() bool { return len(s.offsets()) == 0 })
	s.expectExit(s.start(), "set `initial_offset: earliest`")
	chute := s.start(keys{"pipeline.initial_offset": "earliest"})
	s.verify()
	s.stop(chute)

	// An offset that outlives its topic is known by the topic id beside it. It looks like one copied from another cluster.
	s.recreateTopic(1)
	s.produce(300)
	s.await("the offsets to go", func() bool { return len(s.offsets()) == 0 })
	s.must(s.setOffsets(kadm.Offset{At: old.At, Metadata: old.Metadata}))
	s.expectExit(s.start(), "`--to-earliest` if the topic was recreated")
	s.must(s.setOffsets(kadm.Offset{At: 0}))
	s.start()
	s.verify()
}

// mirroredOffsets copies as MirrorMaker 2 does: the records, and the offsets with their metadata.
func mirroredOffsets(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	s.storeAndStop(100)
	old := s.offsets()[0]
	records, err := s.broker.ReadTopic(t.Context(), s.name)
	s.must(err)

	s.switchTo(testcluster.BrokerOptions{Kind: testcluster.Kfake})
	for _, record := range records {
		record.Context = nil
	}
	s.must(s.broker.Produce(t.Context(), records...))
	s.must(s.setOffsets(old))
	s.produce(100)
	const remedy = "`--to-current` if the topic and the offsets were copied from another cluster"
	if report := runChuteCommand(t, s.config(), "", "check", "--json"); report.status != 1 || !strings.Contains(report.stdout, remedy) {
		t.Errorf("check gave status %d and %s", report.status, report.stdout)
	}
	chute := s.start()
	s.instances = nil
	s.await("chute to stop, or to go on", func() bool { return !chute.Running() || s.committed() == 200 })
	if s.expectIDs(100, "true"); t.Failed() {
		return
	}
	s.expectExit(chute, remedy)

	// The tool drops the metadata.
	s.must(s.setOffsets(kadm.Offset{At: old.At}))
	s.start()
	s.verify()
}

func metadataOfOthers(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	s.produce(100)
	const future = "chute:99:AAAA"
	s.eventually(func() error { return s.setOffsets(kadm.Offset{At: 40, Metadata: future}) })
	s.expectExit(s.start(), `"99"`)
	if stored := s.offsets()[0]; stored.At != 40 || stored.Metadata != future {
		t.Errorf("the offset became %+v", stored)
	}
	s.expect("SELECT count() FROM @.events", "0")

	s.must(s.setOffsets(kadm.Offset{At: 40, Metadata: "left by another consumer"}))
	s.start()
	s.awaitCommitted()
	s.expectIDs(100, "id >= 40")
}
