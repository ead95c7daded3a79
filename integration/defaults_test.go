package integration

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/app/daemon"
	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/proxy"
)

func TestColumnsAreFilledAsByAnInsert(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, withKfake(testcluster.Options{Shards: 2, Proxied: true}))

	t.Run("defaults apply row by row", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createTables(`id UInt32, n UInt32 DEFAULT id * 2, maybe Nullable(Int32) DEFAULT 7, tags Array(String) DEFAULT ['none'],
			kind LowCardinality(String) DEFAULT concat('k', toString(plus)), plus UInt32 ALIAS n + 1, square UInt64 MATERIALIZED n * n,
			raw String EPHEMERAL, size UInt64 DEFAULT length(raw), in0 String DEFAULT 'it''s'`, "ORDER BY id", "n")
		s.send(`{"id":1}`, `{"id":2,"n":5,"maybe":null,"tags":[],"kind":"given","raw":"abc"}`, `{"id":3,"n":null,"maybe":0,"size":9}`, `{"id":4,"n":0,"in0":""}`)
		s.start()
		s.awaitCommitted()
		s.expect("SELECT _shard_num, id, n, maybe, tags, kind, square, size, in0 FROM @.events ORDER BY id FORMAT Values",
			`(1,1,2,7,['none'],'k3',4,0,'it\'s'),(2,2,5,NULL,[],'given',25,3,'it\'s'),(1,3,6,0,['none'],'k7',36,9,'it\'s'),(1,4,0,7,['none'],'k1',0,0,'')`)
	})

	t.Run("the Distributed table has the defaults and the key's types", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.exec("CREATE TABLE @.local (id Int64, n UInt8 DEFAULT 1, own UInt8 DEFAULT 3) ENGINE = "+s.engine("local", "ORDER BY id"),
			"CREATE TABLE @.events (id Int8, n UInt8 DEFAULT 2) ENGINE = Distributed(main, @, local, cityHash64(id))")
		s.send(`{"id":-1}`, `{"id":-2}`, `{"id":-3}`, `{"id":-4}`, `{"id":-5}`, `{"id":-6}`)
		s.start()
		s.awaitCommitted()
		s.query("INSERT INTO @.events (id) SELECT -1 - number FROM numbers(6)")
		for _, node := range cluster.Nodes {
			if got := node.MustQuery(t, s.sql("SELECT DISTINCT n, own, count() FROM @.local GROUP BY id, n, own")); got != "2\t3\t2" {
				t.Errorf("%s holds %q", node.Name(), got)
			}
		}
	})

	t.Run("Kafka's metadata fills its columns", func(t *testing.T) {
		s := newScenario(t, cluster, 2)
		s.createTables("id UInt8, _topic LowCardinality(String), _partition UInt16, _offset UInt64, _key String, source String", "ORDER BY id", "_offset")
		s.must(s.broker.Produce(t.Context(),
			&kgo.Record{Topic: s.name, Partition: 1, Value: []byte(`{"in":{"id":1}}`)},
			&kgo.Record{Topic: s.name, Partition: 1, Key: []byte("k"), Value: []byte(`{"in":{"id":2,"_offset":9}}`)}))
		s.start(keys{"pipeline.root": "in", "pipeline.columns.source.kafka": "topic"})
		s.awaitCommitted()
		s.expect("SELECT _shard_num, id, _topic = '@' AND source = _topic, _partition, _offset, _key FROM @.events ORDER BY id FORMAT Values", "(1,1,1,1,0,''),(2,2,1,1,1,'k')")
	})

	t.Run("a retry lands in the same partition though the clock has moved", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createTables("id UInt64, text String, seen DateTime64(3) MATERIALIZED now64(3)", "PARTITION BY toUnixTimestamp64Milli(seen) ORDER BY id", "intHash64(id)")
		chute := s.start()
		s.awaitStatus(chute, func(status daemon.PipelineStatus) bool { return len(status.Partitions) > 0 })
		front := cluster.Nodes[0].Proxy
		lost := front.InjectOn("row ", proxy.DropAnswers)
		s.produce(100)
		<-lost
		s.await("the unacknowledged rows", func() bool { return s.query("SELECT count() FROM @.local") != "0" && front.Stats().DroppedBytes > 0 })
		front.Heal()
		s.verify()
		s.expect("SELECT max(abs(dateDiff('second', seen, now()))) < 300 FROM @.local", "1")
		if s.metric(chute, "chute_duplicate_inserts_total") == 0 {
			t.Error("the block was not sent again")
		}
	})

	t.Run("what cannot be done exactly is refused at start", func(t *testing.T) {
		for _, c := range []struct {
			columns, layout, key string
			config               keys
			want                 string
		}{
			{"id UInt64, url String", "ORDER BY id", "URLHash(url)", nil, "URLHash"},
			{"id UInt64, n UInt8 DEFAULT rand() % 4", "PARTITION BY n ORDER BY id", "id", nil, "random default"},
			{"id UInt64", "ORDER BY id", "id", keys{"pipeline.columns.di": "x"}, `no column ["di"]`},
			{"id UInt64, m UInt64 MATERIALIZED id", "ORDER BY id", "id", keys{"pipeline.columns.m": "x"}, "m cannot be mapped"},
			{"id UInt64", "ORDER BY id", "id", keys{"kafka.session_timeout": "10m"}, "MODIFY SETTING non_replicated_deduplication_window"},
			{"id UInt64", "ORDER BY id", "id", keys{"pipeline.batch.max_bytes": "1GiB"}, "raise memory_limit"},
		} {
			s := newScenario(t, cluster, 1)
			s.createTables(c.columns, c.layout, c.key)
			s.expectExit(s.start(c.config), c.want)
		}
	})
}
