package integration

import (
	"testing"

	"github.com/chute-ingest/chute/app/daemon"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// alter changes the local table and then the Distributed one, on some nodes.
func (s *scenario) alter(change string, nodes ...*testcluster.Node) {
	s.Helper()
	for _, node := range nodes {
		node.MustExec(s, s.sql("ALTER TABLE @.local "+change), s.sql("ALTER TABLE @.events "+change))
	}
}

// startIdle returns when the instance has stored one row on each of two shards.
func (s *scenario) startIdle(overrides ...keys) *testcluster.Chute {
	s.Helper()
	chute := s.start(overrides...)
	s.send(`{"id":0}`, `{"id":1}`)
	s.awaitCommitted()
	return chute
}

// awaitWaitingOrCommitted fails at once where chute goes on, and would otherwise time out.
func (s *scenario) awaitWaitingOrCommitted(chute *testcluster.Chute, committed int64, text string) {
	s.Helper()
	s.awaitStatus(chute, func(status daemon.PipelineStatus) bool { return len(status.Waiting) > 0 || s.committed() > committed })
	if s.committed() > committed {
		s.Fatalf("chute has not waited, and the table holds %s", s.query("SELECT * FROM @.events ORDER BY id FORMAT Values"))
	}
	s.awaitWaiting(chute, text)
}

func TestAnAlterThatHasReachedSomeNodes(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, withKfake(testcluster.Options{Shards: 2, Users: []testcluster.User{{Name: "least", Grants: []string{
		"GRANT INSERT, SHOW ON *.*", "GRANT SELECT ON system.clusters", "GRANT SELECT ON system.macros", "GRANT SELECT ON system.merge_tree_settings",
	}}}}))
	first, second := cluster.Nodes[0], cluster.Nodes[1]

	for form, records := range map[string][]string{
		"plain":   {`{"id":3,"n":1000,"text":"a"}`, `{"id":5,"n":5,"text":"b"}`},
		"input()": {`{"id":3,"n":1000,"text":"a"}`, `{"id":5,"n":5}`},
	} {
		t.Run("a narrowed column changes no value/"+form, func(t *testing.T) {
			s := newScenario(t, cluster, 1)
			s.createTables("id UInt64, n UInt32, text String DEFAULT 'b'", "ORDER BY id", "id")
			chute := s.startIdle()
			s.alter("MODIFY COLUMN n UInt8", second)
			s.send(records...)
			s.awaitWaitingOrCommitted(chute, 2, "`n` is UInt8 there")
			s.alter("MODIFY COLUMN n UInt8", first)
			s.awaitCommitted()
			s.expect("SELECT * FROM @.events WHERE id > 1 FORMAT Values", "(5,5,'b')")
			if letters := s.deadLetters(); len(letters) != 1 || letters[0][""] != records[0] {
				t.Errorf("the dead letters are %v", letters)
			}
		})
	}

	t.Run("a widened column holds nothing up", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createTables("id UInt64, n UInt8", "ORDER BY id", "id")
		chute := s.startIdle()
		s.alter("MODIFY COLUMN n Nullable(Int16)", second)
		s.send(`{"id":3,"n":200}`)
		if s.version() == testcluster.Oldest { // which casts no block
			s.awaitWaiting(chute, "TYPE_MISMATCH")
			s.alter("MODIFY COLUMN n Nullable(Int16)", first)
		}
		s.awaitCommitted()
		if got := second.MustQuery(t, s.sql("SELECT n FROM @.local WHERE id = 3")); got != "200" {
			t.Errorf("n is %q", got)
		}
	})

	t.Run("a column of the filter is widened while its batch is open", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createTables("id UInt64, kind Enum8('a' = 1, 'b' = 2)", "ORDER BY id", "id")
		chute := s.startIdle(keys{"pipeline.filter": "kind != 'b'"})
		s.exec("ALTER TABLE @.local MODIFY SETTING max_parts_in_total = 1")
		s.send(`{"id":2,"kind":"a"}`)
		s.awaitWaiting(chute, "TOO_MANY_PARTS")
		s.alter("MODIFY COLUMN kind String", first, second)
		s.exec("ALTER TABLE @.local RESET SETTING max_parts_in_total")
		if s.version() == testcluster.Oldest {
			s.awaitWaiting(chute, "TYPE_MISMATCH")
			s.alter("MODIFY COLUMN kind Enum8('a' = 1, 'b' = 2)", first, second)
		}
		s.awaitCommitted()
		s.expect("SELECT kind FROM @.events WHERE id = 2", "a")
	})

	t.Run("a column is added while the configured address is behind", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createTables("id UInt64", "ORDER BY id", "id")
		chute := s.startIdle(keys{"clickhouse.addresses": first.Address()})
		s.alter("ADD COLUMN extra UInt8", second)
		s.send(`{"id":2,"extra":7}`, `{"id":3,"extra":7}`)
		s.awaitWaitingOrCommitted(chute, 2, "have changed on "+second.Address())
		s.alter("ADD COLUMN extra UInt8", first)
		s.awaitCommitted()
		s.expect("SELECT extra FROM @.events WHERE id > 1", "7\n7")
	})

	for _, user := range []string{"least", "default"} {
		t.Run("a renamed column waits for its mapping/"+user, func(t *testing.T) {
			s := newScenario(t, cluster, 1)
			s.createTables("id UInt64, cost UInt8", "ORDER BY id", "id")
			login := keys{"clickhouse.user": user}
			chute := s.startIdle(login)
			s.alter("RENAME COLUMN cost TO price", first, second)
			s.send(`{"id":2,"price":1}`)
			s.awaitCommitted()
			if user == "default" { // who may read system.mutations, and so knows after a restart too
				s.stop(chute)
				chute = s.start(login)
			}
			s.send(`{"id":3,"cost":2}`)
			s.awaitWaitingOrCommitted(chute, 3, "columns: {price: cost}")
			s.must(chute.WriteConfig(s.config(login, keys{"pipeline.columns.price": "cost"})))
			s.awaitCommitted()
			s.expect("SELECT price FROM @.events WHERE id > 1 ORDER BY id", "1\n2")
		})
	}
}
