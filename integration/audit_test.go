package integration

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/app/audit"
	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/proxy"
)

const withOrigin = "id UInt64, _partition UInt32, _offset UInt64"

func expectEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func (s *scenario) audit(config string, status int, args ...string) (report audit.Report) {
	s.Helper()
	out := runChuteCommand(s.T, config, "", append([]string{"audit", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(out.stdout), &report); err != nil || out.status != status || report.OK != (status == 0) {
		s.Fatalf("want exit status %d, got %d (%v):\n%s%s", status, out.status, err, out.stdout, out.stderr)
	}
	return report
}

func (s *scenario) expectText(text, want string) {
	s.Helper()
	if !strings.Contains(text, want) {
		s.Errorf("no %q in %q", want, text)
	}
}

// insert writes through the Distributed table, as another tool would.
func (s *scenario) insert(query string) {
	s.Helper()
	s.query("INSERT INTO @.events SETTINGS insert_deduplicate = 0 " + query)
}

func (s *scenario) deleteRows(condition string) {
	s.Helper()
	s.exec("ALTER TABLE @.local DELETE WHERE " + condition + " SETTINGS mutations_sync = 1")
}

// foreignTable is one that run would refuse, for its lack of a deduplication window.
func (s *scenario) foreignTable(columns, engine, key string) {
	s.Helper()
	s.exec("DROP TABLE IF EXISTS @.events", "DROP TABLE IF EXISTS @.local",
		fmt.Sprintf("CREATE TABLE @.local (%s) ENGINE = %s", columns, engine),
		fmt.Sprintf("CREATE TABLE @.events AS @.local ENGINE = Distributed(main, @, local, %s)", key))
}

func TestAudit(t *testing.T) {
	t.Parallel()
	shared.Kafka(t)
	reader := testcluster.User{Name: "auditor", Grants: []string{
		"GRANT SELECT ON granted.local", "GRANT SHOW TABLES, SHOW COLUMNS ON granted.*",
		"GRANT SELECT ON system.clusters", "GRANT SELECT ON system.macros", "GRANT SELECT ON system.merge_tree_settings",
	}, Settings: map[string]string{"readonly": "1"}}
	cluster := testcluster.New(t, testcluster.Options{Weights: []uint32{2, 0, 5}, Users: []testcluster.User{reader}})
	for name, test := range map[string]func(*scenario){
		"places as a Distributed table does":    auditPlaces,
		"says what it cannot check":             auditDeclines,
		"knows which offsets give no row":       auditExplainsGaps,
		"counts the rows of each record":        auditCountsRows,
		"keeps to its range and to the commits": auditKeepsToRange,
		"minds retention, TTL and merges":       auditMindsDeletions,
		"holds each shard of a broadcast":       auditBroadcast,
		"reads a view's target":                 auditViewTarget,
		"runs with a read-only login":           auditWithLeastGrants,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newScenario(t, cluster, 1))
		})
	}
}

func auditPlaces(s *scenario) {
	for _, key := range []string{"toInt8(id)", "toInt64(id) - 500", "toInt8(-3)", "toInt16(small)", "farmFingerprint64(soundex(text))", "drawn + twice"} {
		s.foreignTable("id UInt64, text String, small LowCardinality(String), drawn UInt32 DEFAULT rand(), twice MATERIALIZED id * 2",
			"MergeTree ORDER BY id", key)
		s.insert("SELECT number, hex(cityHash64(number)), toString(-number), rand() FROM numbers(1000)")
		expectEqual(s.T, s.audit(s.config(), 0).PlacementUnchecked, "")
	}
	// The key sees the Distributed table's columns and types, and a shard without weight may hold nothing.
	s.exec("DROP TABLE @.events", "TRUNCATE TABLE @.local",
		"CREATE TABLE @.events (id UInt32, half ALIAS intDiv(id, 2), own MATERIALIZED half + 1) ENGINE = Distributed(main, @, local, cityHash64(own, byteSize(id)))")
	s.insert("SELECT number FROM numbers(1000)")
	s.cluster.Nodes[1].MustExec(s, s.sql("INSERT INTO @.local (id) SELECT number FROM numbers(100)"))
	report := s.audit(s.config(), 1, "--examples=2")
	expectEqual(s.T, []int64{report.Misplaced, report.Shards[1].Misplaced, int64(len(report.Shards[1].Examples))}, []int64{100, 100, 2})
	expectEqual(s.T, s.cluster.Nodes[1].MustQuery(s, s.sql("SELECT count() FROM @.local WHERE "+report.Shards[1].Examples[0].Row)), "1")
	expectEqual(s.T, s.audit(s.config(), 1, "--where", "id < 7 -- only some?").Misplaced, 7)
}

func auditDeclines(s *scenario) {
	s.foreignTable("id UInt64", "MergeTree ORDER BY id", "rand()")
	s.insert("SELECT number FROM numbers(100)")
	report := s.audit(s.config(), 1)
	s.expectText(report.Inconclusive, "neither")
	s.expectText(report.PlacementUnchecked, "random")
	s.expectText(report.RecordsUnchecked, "--offset-column")
	expectEqual(s.T, report.Shards[0].Rows+report.Shards[2].Rows, 100)
	s.expectText(runChuteCommand(s.T, s.config(), "", "audit", "--offset-column=nope").stderr, "keeps no column `nope`")

	s.foreignTable(withOrigin, "SummingMergeTree ORDER BY id", "id")
	s.expectText(s.audit(s.config(), 0).RecordsUnchecked, "SummingMergeTree")
	s.expectText(runChuteCommand(s.T, s.config(), "", "audit", "--since=1h").stderr, "the records cannot be compared")
	s.expectText(s.audit(s.config(keys{"pipeline.topics": []string{s.name, "second"}}), 0).RecordsUnchecked, "--topic-column")
}

func auditExplainsGaps(s *scenario) {
	s.createTables(withOrigin+", CONSTRAINT lucky CHECK id != 13", "ORDER BY id", "id")
	producer := s.kafkaClient(kgo.TransactionalID(s.name))
	for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		s.must(producer.BeginTransaction())
		s.must(producer.ProduceSync(s.Context(), s.numbered(3000)...).FirstErr())
		s.must(producer.EndTransaction(s.Context(), end))
	}
	s.must(s.broker.Produce(s.Context(), &kgo.Record{Topic: s.name, Key: []byte("gone")}))
	s.send(`{"id":"no number"}`, `{"id":1}`, `{"id":2}`)
	filter := keys{"pipeline.filter": "id % 100 != 0"}
	chute := s.start(filter)
	s.awaitCommitted()
	s.stop(chute)
	want := audit.Counts{Stored: 5941, NoRecord: 3003, Tombstones: 1, Filtered: 60, DeadLettered: 2}
	// Kafka explains every gap, so no offset is looked up.
	expectEqual(s.T, s.audit(s.config(filter), 0, "--max-lookups=0").Records, want)

	s.deleteRows("_offset = 1 OR _offset >= 9005")
	report := s.audit(s.config(filter), 1)
	expectEqual(s.T, report.Partitions[0].Examples, []audit.Stretch{{Fault: audit.Missing, From: 1, To: 1, Due: 1}, {Fault: audit.Missing, From: 9005, To: 9006, Due: 1}})
	want.Stored, want.Missing = 5938, 3
	expectEqual(s.T, report.Records, want)
	if s.audit(s.config(filter), 1, "--max-lookups=0").Records.Unexamined == 0 {
		s.Error("an audit without lookups claims to have examined everything")
	}
}

func auditCountsRows(s *scenario) {
	s.foreignTable("id UInt64, part Nullable(Int16), place String", "MergeTree ORDER BY id", "id")
	s.send(`[{"id":1},{"id":2}]`, `[]`, `[{"id":3},{"id":4},{"id":5}]`, `{"id":6}`, `broken`)
	s.commitAs(s.groupName(), 4)
	s.insert("VALUES (1, 0, '0'), (2, 0, '0'), (3, 0, '2'), (4, 0, '2'), (5, 0, '2'), (6, 0, '3'), (7, NULL, '')")
	mapped := s.config(keys{"pipeline.columns": keys{"part": keys{"kafka": "partition"}, "place": keys{"kafka": "offset"}}})
	expectEqual(s.T, s.audit(mapped, 0).Records, audit.Counts{Stored: 3, Filtered: 1})

	s.deleteRows("id = 4")
	s.insert("VALUES (1, 0, '0')")
	s.commitAs(s.groupName(), 5)
	expectEqual(s.T, s.audit(s.config(), 1, "--partition-column=part", "--offset-column=place").Partitions[0].Examples, []audit.Stretch{
		{Fault: audit.Doubled, Rows: 3, Due: 2}, {Fault: audit.Missing, From: 2, To: 2, Rows: 2, Due: 3}, {Fault: audit.Unreadable, From: 4, To: 4},
	})
	// Without its record, an offset with two rows may be in order.
	s.expireBelow(1)
	expectEqual(s.T, s.audit(mapped, 1).Records, audit.Counts{Stored: 1, Missing: 2, Filtered: 1, Repeated: 1})
}

func auditKeepsToRange(s *scenario) {
	s.foreignTable(withOrigin, "MergeTree ORDER BY id", "id")
	s.produce(10000)
	// The writer began at 100, and has a batch from 9000 on in flight. Ten rows are older than the columns.
	s.insert("SELECT number, 0, number FROM numbers(100, 9400) WHERE number < 9000 OR number % 7 < 2")
	s.insert("SELECT number, 0, 0 FROM numbers(10)")
	s.expectText(strings.Join(s.audit(s.config(), 0).Notes, "\n"), "--group")
	s.commitAs(s.oldGroup(), 9000)
	config := s.config(s.fromOld())
	expectEqual(s.T, s.audit(config, 0).Records, audit.Counts{Stored: 8900 + 143, Pending: 357, Earlier: 100})
	expectEqual(s.T, s.audit(config, 0, "--where=id % 2 = 0").Records.Missing, 0)
	expectEqual(s.T, s.audit(config, 1, "--since=1h").Records.Missing, 99)

	// These two leave the bucket's count as it was.
	s.deleteRows("id = 5000")
	s.insert("VALUES (5001, 0, 5001)")
	got := s.audit(s.config(), 1, "--group", s.oldGroup(), "--from-offset=4000", "--to-offset=5999", "--partition=0")
	expectEqual(s.T, got.Records, audit.Counts{Stored: 1998, Missing: 1, Doubled: 1})
	s.audit(config, 0, "--to-offset=4999")
}

func auditMindsDeletions(s *scenario) {
	s.produce(100)
	s.commitAs(s.groupName(), 100)
	const fill = "SELECT number, 0, number FROM numbers(100) WHERE number NOT IN (10, 60)"
	s.foreignTable(withOrigin+", day Date MATERIALIZED today()", "MergeTree ORDER BY id TTL day + INTERVAL 1 YEAR", "id")
	s.insert(fill)
	expectEqual(s.T, s.audit(s.config(), 1).Records, audit.Counts{Stored: 98, Unknowable: 2})
	expectEqual(s.T, s.audit(s.config(), 1, "--from-offset=50").Records, audit.Counts{Stored: 49, Missing: 1})

	s.foreignTable(withOrigin, "ReplacingMergeTree ORDER BY (_partition, _offset)", "id")
	s.exec("SYSTEM STOP MERGES @.local")
	s.insert(fill)
	s.insert(fill)
	expectEqual(s.T, s.audit(s.config(), 1).Records, audit.Counts{Stored: 98, Missing: 2})

	s.foreignTable(withOrigin, "MergeTree ORDER BY id", "id")
	s.insert(fill)
	s.insert("VALUES (20, 0, 20)")
	s.expireBelow(50)
	expectEqual(s.T, s.audit(s.config(), 1).Records, audit.Counts{Stored: 97, Missing: 1, Doubled: 1, Unknowable: 1})
}

func auditBroadcast(s *scenario) {
	s.produce(100)
	s.commitAs(s.groupName(), 100)
	s.exec("CREATE TABLE @.events ("+withOrigin+") ENGINE = MergeTree ORDER BY id", "INSERT INTO @.events SELECT number, 0, number FROM numbers(100)")
	s.cluster.Nodes[2].MustExec(s, s.sql("DELETE FROM @.events WHERE id = 50"))
	report := s.audit(s.config(keys{"pipeline.broadcast": "main"}), 1)
	s.expectText(report.PlacementUnchecked, "broadcast")
	expectEqual(s.T, report.Records, audit.Counts{Stored: 299, Missing: 1})
	expectEqual(s.T, []int64{int64(report.Partitions[2].Shard), report.Partitions[2].Missing}, []int64{3, 1})
}

func auditViewTarget(s *scenario) {
	s.produce(10)
	s.commitAs(s.groupName(), 10)
	s.foreignTable(withOrigin, "Null", "id")
	s.exec("CREATE TABLE @.kept ("+withOrigin+") ENGINE = MergeTree ORDER BY id", "CREATE MATERIALIZED VIEW @.mover TO @.kept AS SELECT * FROM @.local")
	s.insert("SELECT number, 0, number FROM numbers(9)")
	s.expectText(runChuteCommand(s.T, s.config(), "", "audit").stderr, "keeps no rows: with --table")
	report := s.audit(s.config(), 1, "--table", s.name+".kept")
	expectEqual(s.T, []int64{report.Misplaced, report.Records.Stored, report.Records.Missing}, []int64{0, 9, 1})
}

func auditWithLeastGrants(s *scenario) {
	s.produce(10)
	s.exec("CREATE DATABASE granted", "CREATE TABLE granted.local ("+withOrigin+") ENGINE = MergeTree ORDER BY id",
		"CREATE TABLE granted.events AS granted.local ENGINE = Distributed(main, granted, local, id)")
	s.query("INSERT INTO granted.local SELECT number, 0, number FROM numbers(10)")
	config := s.config(keys{"clickhouse.user": "auditor", "pipeline.table": "granted.events"})
	report := s.audit(config, 1)
	expectEqual(s.T, []int64{report.Misplaced, report.Records.Stored}, []int64{6, 10})
	for _, command := range []string{"explain", "render"} {
		if out := runChuteCommand(s.T, config, `{"id":1}`, command); out.status != 0 {
			s.Errorf("%s: %+v", command, out)
		}
	}
	s.expectText(runChuteCommand(s.T, config, "", "check").stdout, "readonly = 0")
}

func TestAuditWaitsForALaggingReplica(t *testing.T) {
	t.Parallel()
	readOnly := testcluster.User{Name: "reader", Settings: map[string]string{"readonly": "1"}}
	cluster := testcluster.New(t, withKfake(testcluster.Options{
		Replicas: 2, Keeper: testcluster.SharedKeeper, Proxied: true, Users: []testcluster.User{readOnly},
	}))
	t.Run("by SYNC", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		auditWaitsForReader(s, "default", func() bool {
			return cluster.Nodes[1].MustQuery(t, "SELECT count() FROM system.processes WHERE query LIKE 'SYSTEM SYNC%'") == "1"
		})
	})
	t.Run("with a read-only login", func(t *testing.T) {
		// The queue is asked for again only if the first answer has made the audit wait.
		link, times := cluster.Nodes[1].Proxy, 0
		asked := link.InjectOn("inserts_in_queue", proxy.None)
		auditWaitsForReader(newScenario(t, cluster, 1), readOnly.Name, func() bool {
			select {
			case <-asked:
				asked, times = link.InjectOn("inserts_in_queue", proxy.None), times+1
			default:
			}
			return times > 1
		})
	})
}

func auditWaitsForReader(s *scenario, user string, waits func() bool) {
	s.createTables(withOrigin, "ORDER BY id", "id")
	s.produce(100)
	s.commitAs(s.groupName(), 100)
	writer, reader := s.cluster.Nodes[0], s.cluster.Nodes[1]
	reader.MustExec(s, s.sql("SYSTEM STOP FETCHES @.local"))
	writer.MustExec(s, s.sql("INSERT INTO @.local SELECT number, 0, number FROM numbers(50)"))
	writer.MustExec(s, s.sql("INSERT INTO @.local SELECT number, 0, number FROM numbers(50, 50)"))

	reports := make(chan audit.Report, 1)
	go func() {
		defer close(reports)
		reports <- s.audit(s.config(keys{"topology.read_write_mod": 2, "clickhouse.user": user}), 0, "--from-offset=0")
	}()
	s.await("the audit to wait for the reader", func() bool { return len(reports) > 0 || s.Failed() || waits() })
	reader.MustExec(s, s.sql("SYSTEM START FETCHES @.local"))
	if report, ok := <-reports; ok {
		expectEqual(s.T, report.Records, audit.Counts{Stored: 100})
		expectEqual(s.T, report.Shards[0].Replica, reader.Address())
	}
}
