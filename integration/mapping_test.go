package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/app/daemon"
	"github.com/chute-ingest/chute/integration/testcluster"
)

func TestMapping(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, withKfake(testcluster.Options{Shards: 2}))

	t.Run("SQL is the server's work, unless the key needs it", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createTables("id UInt64, url String, host LowCardinality(String), next UInt64, loud String MATERIALIZED upper(host)", "ORDER BY id", "next")
		s.send(`{"id":1,"url":"https://a.example/x","host":"ignored"}`, `{"id":2,"url":"http://b.example"}`)
		s.start(keys{"pipeline.columns.host.sql": "domain(url)", "pipeline.columns.next.sql": "id + 1"})
		s.awaitCommitted()
		s.expect("SELECT _shard_num, next, host, loud FROM @.events ORDER BY id FORMAT Values", "(1,2,'a.example','A.EXAMPLE'),(2,3,'b.example','B.EXAMPLE')")
	})

	t.Run("a filter sees defaults, and spares its rows the key", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createTables("id UInt64, event String DEFAULT 'ping', level Nullable(UInt8)", "ORDER BY id", "intDiv(10, id)")
		s.send(`{"id":1,"event":"click","level":1}`, `{"id":0,"level":1}`, `{"id":3,"event":"click"}`, `[]`,
			`[{"id":4,"event":"ping","level":1},{"id":2,"event":"view","level":2}]`, `{"id":0,"event":"click","level":1}`)
		chute := s.start(keys{"pipeline.filter": "event != 'ping' AND level IN (1, 2)"})
		s.awaitCommitted()
		s.expect("SELECT _shard_num, id FROM @.events ORDER BY id FORMAT Values", "(1,1),(2,2)")
		for outcome, want := range map[string]float64{"stored": 2, "filtered": 3, "dead_letter": 1} {
			s.await(outcome, func() bool { return s.metric(chute, "chute_records_total", `outcome="`+outcome+`"`) == want })
		}
	})

	t.Run("a random filter does not steer a random key", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createTables("id UInt64, text String", "ORDER BY id", "rand()")
		s.produce(4000)
		s.start(keys{"pipeline.filter": "rand() % 2"})
		s.awaitCommitted()
		s.expect("SELECT abs(count() - 1000) < 200 FROM @.events GROUP BY _shard_num", "1\n1")
	})

	t.Run("wrong SQL is refused at start", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createNumberedTables()
		s.expectExit(s.start(keys{"pipeline.columns.text.sql": "domain(ulr)"}), "ulr")
		s.expectExit(s.start(keys{"pipeline.filter": "isValidJSON(text)"}), "filter isValidJSON(text)")
	})

	t.Run("a pattern takes a new topic from its start, and never the dead letters", func(t *testing.T) {
		t.Parallel()
		s := newScenario(t, cluster, 1)
		s.createTables("id UInt64, _topic String", "ORDER BY id", "id")
		s.send(`{"id":0}`)
		chute := s.start(keys{"pipeline.topics": nil, "pipeline.topics_pattern": ".*" + s.name + `\b.*`, "pipeline.initial_offset": "latest"})
		s.awaitStatus(chute, func(status daemon.PipelineStatus) bool { return len(status.Partitions) == 1 })
		s.send(`{"id":1}`, `broken`)
		s.must(s.broker.CreateTopic(t.Context(), s.name+".more", 2, nil))
		s.must(s.broker.Produce(t.Context(), &kgo.Record{Topic: s.name + ".more", Partition: 1, Value: []byte(`{"id":2}`)}))
		s.awaitStatus(chute, func(status daemon.PipelineStatus) bool { return len(status.Partitions) == 3 })
		s.await("both rows", func() bool {
			return s.query("SELECT id, _topic FROM @.events ORDER BY id FORMAT Values") == s.sql("(1,'@'),(2,'@.more')")
		})
		s.must(chute.AwaitHealthy(t.Context()))
		s.metric(chute, "chute_records_total")
	})
}

func TestColumnsChangeUnderLoad(t *testing.T) {
	t.Parallel()
	s := newScenario(t, testcluster.New(t, withKfake(testcluster.Options{Shards: 2, Replicas: 2, NoInternalReplication: true})), 2)
	s.createTables("id UInt64, text String, kind Enum8('a' = 1), old UInt8, price Decimal(18, 2)", "ORDER BY id", "intHash64(id)")
	chute := s.start()
	stop := s.stream()
	var special []string
	// emit sends a numbered record with more fields, at once: chute has had no time to look at the table.
	emit := func(fields string) {
		record := s.numbered(1)[0]
		special = append(special, strings.Split(strings.TrimPrefix(string(record.Value), `{"id":`), ",")[0])
		record.Value = fmt.Appendf(record.Value[:len(record.Value)-1], ",%s}", fields)
		s.must(s.broker.Produce(t.Context(), record))
	}
	flowing := func() {
		mark := s.produced.Load()
		s.await("rows to flow", func() bool { return s.committed() > mark })
	}
	alter := func(change string, nodes []*testcluster.Node, tables ...string) {
		for _, node := range nodes {
			for _, table := range tables {
				node.MustExec(t, s.sql("ALTER TABLE @."+table+" "+change))
			}
		}
	}
	nodes := s.cluster.Nodes
	flowing()

	// One replica is behind.
	alter("ADD COLUMN extra UInt8", nodes[:3], "local", "events")
	flowing()
	emit(`"extra":7`)
	s.awaitWaiting(chute, "have changed")
	alter("ADD COLUMN extra UInt8", nodes[3:], "local", "events")
	flowing()

	alter("MODIFY COLUMN kind Enum8('a' = 1, 'b' = 2)", nodes, "local", "events")
	emit(`"kind":"b"`)
	flowing()

	alter("MODIFY COLUMN price Decimal(18, 4)", nodes, "local", "events")
	emit(`"price":1.2345`)
	flowing()

	alter("DROP COLUMN old", nodes, "events", "local")
	emit(`"old":1,"extra":9`)
	flowing()

	stop()
	s.verify()
	s.expectLetters()
	s.expect("SELECT kind, extra, price FROM @.events WHERE id IN ("+strings.Join(special, ",")+") ORDER BY id FORMAT Values", "('a',7,0),('b',0,0),('a',0,1.2345),('a',9,0)")
	if unmatched := s.metric(chute, "chute_unmatched_fields_total"); unmatched > 1 {
		t.Errorf("%v fields matched no column", unmatched)
	}
}
