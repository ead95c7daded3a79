package integration

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/app/audit"
	"github.com/chute-ingest/chute/app/check"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// The blocks of SQL in docs/moving-in.md, in their order.
const (
	guideEngine = iota
	guideOrigin
	guideWindow
	guideStop
	guideTidy
	guideBack
	guideBlocks
)

// followGuide runs a block of the guide on every node.
func (s *scenario) followGuide(block int) {
	s.Helper()
	guide, err := os.ReadFile("../docs/moving-in.md")
	s.must(err)
	blocks := regexp.MustCompile("(?s)```sql\n(.*?);\n```").FindAllSubmatch(guide, -1)
	if len(blocks) != guideBlocks {
		s.Fatalf("the guide has %d blocks of SQL, not %d", len(blocks), guideBlocks)
	}
	names := strings.NewReplacer("analytics.events_local", "@.local", "analytics.", "@.", "kafka-1:9092", s.broker.Address(),
		"'events'", "'@'", "'clickhouse-events'", "'@.old', kafka_flush_interval_ms = 500")
	s.exec(strings.Split(names.Replace(string(blocks[block][1])), ";\n")...)
}

// newEngineScenario has two shards, and the tables that the guide starts from.
func newEngineScenario(t *testing.T) *scenario {
	shared.Kafka(t)
	s := newScenario(t, testcluster.New(t, testcluster.Options{Shards: 2}), 4)
	s.exec("CREATE TABLE @.local (id UInt64, text String) ENGINE = MergeTree ORDER BY id",
		"CREATE TABLE @.events AS @.local ENGINE = Distributed(main, @, local, intHash64(id))")
	return s
}

// awaitMoreRows returns when rows that satisfy a condition have come from every partition since the call.
func (s *scenario) awaitMoreRows(condition string) {
	s.Helper()
	s.awaitAnswer(fmt.Sprintf("SELECT uniqExact(id %% 4) FROM @.events WHERE id >= %d AND %s", s.produced.Load(), condition), "4")
}

// awaitEngines returns when both nodes have their share of the partitions, and store rows.
func (s *scenario) awaitEngines() {
	s.Helper()
	s.await("both engines to have partitions", func() bool {
		return slices.Equal(s.cluster.MustQuery(s, "SELECT sum(length(assignments.partition_id)) FROM system.kafka_consumers"), []string{"2", "2"})
	})
	s.awaitMoreRows("1")
}

// stopEngines spares the test a wait: a detached engine stays a member until its session expires.
func (s *scenario) stopEngines() {
	s.Helper()
	s.followGuide(guideStop)
	client := s.kafkaClient()
	groups, err := kadm.NewClient(client).DescribeGroups(s.Context(), s.oldGroup())
	s.must(err)
	leave := kmsg.NewPtrLeaveGroupRequest()
	leave.Group = s.oldGroup()
	for _, member := range groups[s.oldGroup()].Members {
		leave.Members = append(leave.Members, kmsg.LeaveGroupRequestMember{MemberID: member.MemberID})
	}
	_, err = leave.RequestWith(s.Context(), client)
	s.must(err)
}

func TestMovingInFromTheKafkaEngine(t *testing.T) {
	t.Parallel()
	s := newEngineScenario(t)
	stopProducer := s.stream()
	s.followGuide(guideEngine)
	s.awaitEngines()
	s.followGuide(guideOrigin)
	s.awaitMoreRows("_topic != ''")
	s.followGuide(guideWindow)
	config := s.config(s.fromOld())
	runCheck(t, config, 1).expect(check.Fault, "group", "still has a member")

	s.stopEngines()
	chute := s.start(s.fromOld())
	s.awaitMoreRows("1")
	if live := s.audit(config, 0); live.Records.Stored == 0 || live.PlacementUnchecked != "" {
		t.Errorf("the audit has checked too little: %+v", live)
	}

	// Out, and in again.
	s.stop(chute)
	s.commitAs(s.oldGroup(), s.offsetNumbers()...)
	s.followGuide(guideBack)
	s.awaitEngines()
	s.stopEngines()
	s.expectExit(s.start(s.fromOld()), "to take over anew")
	s.deleteGroup(s.groupName())
	s.start(s.fromOld())
	s.awaitMoreRows("1")
	s.followGuide(guideTidy)
	stopProducer()
	s.verify()

	report := s.audit(config, 0)
	if got := report.Records.Stored + report.Records.Earlier; got != s.produced.Load() {
		t.Errorf("the audit accounts for %d of %d records", got, s.produced.Load())
	}
	s.findsPlantedFaults(config)
}

// findsPlantedFaults spoils the first shard's last rows of three partitions.
func (s *scenario) findsPlantedFaults(config string) {
	last := func(partition int) (offset int64, where string) {
		_, err := fmt.Sscan(s.query(fmt.Sprint("SELECT max(_offset) FROM @.local WHERE _partition = ", partition)), &offset)
		s.must(err)
		return offset, fmt.Sprintf("_partition = %d AND _offset = %d", partition, offset)
	}
	_, moved := last(1)
	lostOffset, lost := last(2)
	doubledOffset, doubled := last(3)
	s.cluster.Nodes[1].MustExec(s, s.sql("INSERT INTO @.local VALUES "+s.query("SELECT * FROM @.local WHERE "+moved+" FORMAT Values")))
	s.cluster.Nodes[0].MustExec(s, s.sql("INSERT INTO @.local SELECT * FROM @.local WHERE "+doubled),
		s.sql(fmt.Sprintf("ALTER TABLE @.local DELETE WHERE %s OR %s SETTINGS mutations_sync = 1", moved, lost)))

	report := s.audit(config, 1)
	expectEqual(s.T, []any{report.Misplaced, report.Records.Missing, report.Records.Doubled}, []any{int64(1), int64(1), int64(1)})
	expectEqual(s.T, report.Shards[1].Examples, []audit.Stray{{Row: moved, Shard: 1}})
	expectEqual(s.T, report.Partitions[2].Examples, []audit.Stretch{{Fault: audit.Missing, From: lostOffset, To: lostOffset, Due: 1}})
	expectEqual(s.T, report.Partitions[3].Examples, []audit.Stretch{{Fault: audit.Doubled, From: doubledOffset, To: doubledOffset, Rows: 2, Due: 1}})

	text := runChuteCommand(s.T, config, "", "audit").stdout
	s.expectText(text, "belongs on shard 1: "+moved)
	s.expectText(text, fmt.Sprint("missing: offset ", lostOffset))
	s.expectText(text, fmt.Sprint("doubled: offset ", doubledOffset))
}

// The guide rests on this: a detached engine has committed just what it has stored.
func TestDetachingTheKafkaEngineMidBlock(t *testing.T) {
	t.Parallel()
	if !fullSize() {
		t.Skip("each round takes a rebalance; set CHUTE_FULL_SIZE")
	}
	s := newEngineScenario(t)
	s.stream()
	s.followGuide(guideEngine)
	s.exec("ALTER TABLE @.events_mover MODIFY QUERY SELECT id, text FROM @.events_queue WHERE NOT sleep(0.5)")
	for round := range 10 {
		s.awaitEngines()
		s.query(fmt.Sprintf("SELECT sleep(%d / 10)", round)) // to a new phase of the engine's cycle
		s.stopEngines()
		var committed int64
		s.administer(func(admin *kadm.Client) error {
			offsets, err := admin.FetchOffsets(s.Context(), s.oldGroup())
			offsets.Each(func(o kadm.OffsetResponse) { committed += o.At })
			return err
		})
		s.expect("SELECT count(), uniqExact(id) FROM @.events", fmt.Sprintf("%d\t%[1]d", committed))
		s.followGuide(guideBack)
	}
}
