package integration

import (
	"strings"
	"testing"

	"github.com/chute-ingest/chute/app/check"
	"github.com/chute-ingest/chute/app/daemon"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// expectRefusal checks that both `check` and `run` refuse, with all the texts.
func (s *scenario) expectRefusal(overrides keys, texts ...string) {
	s.Helper()
	runCheck(s.T, s.config(overrides), 1).expect(check.Fault, "table", texts...)
	s.expectExit(s.start(overrides), texts[len(texts)-1])
}

// expectNoStart checks that the instance waits for text, and has not joined its group.
func (s *scenario) expectNoStart(chute *testcluster.Chute, text string) {
	s.Helper()
	s.awaitWaiting(chute, text)
	if s.awaitStatus(chute, func(daemon.PipelineStatus) bool { return true }).Joined {
		s.Error("chute has joined its group")
	}
}

func TestWhatPassesTheStartDoesNotStall(t *testing.T) {
	t.Parallel()
	version := testcluster.DefaultVersion()
	cluster := testcluster.New(t, withKfake(testcluster.Options{Users: []testcluster.User{
		{Name: "released", Grants: []string{"GRANT INSERT, SHOW ON *.*", "GRANT SELECT ON system.*"}},
		{Name: "cramped", Settings: map[string]string{"limit": "2"}},
	}}))
	node := cluster.Nodes[0]

	t.Run("the trial stores nothing, and no setting is unknown to the server", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createTables("id UInt64, text String DEFAULT 'none'", "ORDER BY id", "intHash64(id)")
		s.exec("CREATE TABLE @.counts (n UInt64) ENGINE = "+s.engine("counts", "ORDER BY n"),
			"CREATE MATERIALIZED VIEW @.counter TO @.counts AS SELECT count() AS n FROM @.local")
		runCheck(t, s.config(), 0)
		s.expect("SELECT (SELECT count() FROM @.local), (SELECT count() FROM @.counts)", "0\t0")
		s.produce(10)
		s.start()
		s.verify()
		s.expect("SELECT n FROM @.counts", "10")
		if log := node.Log(); strings.Contains(strings.ToLower(log), "unknown setting") {
			t.Errorf("the server has logged unknown settings:\n%s", node.Log())
		}
	})

	t.Run("a default without the grant for input()", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createTables("id UInt64, text String DEFAULT 'none'", "ORDER BY id", "id")
		s.send(`{"id":1}`, `{"id":2,"text":"some"}`)
		login := keys{"clickhouse.user": "released"}
		if version != testcluster.Newest {
			checked := runCheck(t, s.config(login), 1)
			checked.expect(check.Fault, "table", "input()", "CREATE TEMPORARY TABLE")
			if version != testcluster.Oldest { // which has no CHECK GRANT
				checked.expect(check.Fault, "grants", "GRANT CREATE TEMPORARY TABLE ON *.* TO `released`")
			}
			s.expectNoStart(s.start(login), "CREATE TEMPORARY TABLE")
			return
		}
		s.start(login)
		s.awaitCommitted()
		s.expect("SELECT text FROM @.local ORDER BY id", "none\nsome")
	})

	t.Run("a profile's limit hides no column", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createTables("id UInt64, a UInt8, b UInt8, c UInt8", "ORDER BY id", "id")
		s.send(`{"id":1,"a":2,"b":3,"c":4}`)
		s.start(keys{"clickhouse.user": "cramped"})
		s.awaitCommitted()
		s.expect("SELECT * FROM @.local", "1\t2\t3\t4")
	})

	for _, young := range []struct{ name, column, value, want, lackedBy string }{
		{"Variant", "Variant(UInt8, String) DEFAULT 'none'", "7", "none\n7", ""},
		{"Dynamic", "Dynamic DEFAULT 'none'", "7", "none\n7", ""},
		{"Time", "Time DEFAULT '01:02:03'", `"04:05:06"`, "01:02:03\n04:05:06", testcluster.Oldest},
		{"JSON", `JSON DEFAULT '{"a":"x"}'`, `{"b":"y"}`, `{"a":"x"}` + "\n" + `{"b":"y"}`, ""},
	} {
		if young.lackedBy == version {
			continue
		}
		t.Run("a partly absent "+young.name, func(t *testing.T) {
			s := newScenario(t, cluster, 1)
			s.createTablesOfAnyType("id UInt64, young "+young.column, "id")
			s.send(`{"id":1}`, `{"id":2,"young":`+young.value+`}`)
			if young.name == "JSON" && version == testcluster.Oldest {
				s.expectRefusal(nil, "24.8", "`young`", "the type JSON")
				return
			}
			s.start()
			s.awaitCommitted()
			s.expect("SELECT young FROM @.local ORDER BY id", young.want)
		})
	}

	for path, value := range map[string]string{"Time": "-01:02:03", "Variant(Int64, String)": "1.5"} {
		if version == testcluster.Oldest {
			break
		}
		t.Run("a typed path of "+path, func(t *testing.T) {
			s := newScenario(t, cluster, 1)
			s.createTablesOfAnyType("id UInt64, young JSON(p "+path+")", "id")
			s.send(`{"id":1,"young":{"p":"` + value + `"}}`)
			if version == testcluster.LongTerm {
				s.expectRefusal(nil, "25.8", "`young`", "in a typed path")
				return
			}
			s.start()
			s.awaitCommitted()
			s.expect("SELECT young.p FROM @.local", value)
		})
	}

	t.Run("an error that every row gets is no row's", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createTables("id UInt64, text String, n UInt8 MATERIALIZED toUInt8(text)", "ORDER BY id", "intHash64(id)")
		s.produce(20)
		chute := s.start()
		s.awaitWaiting(chute, "every row that was tried fails")
		s.expectLetters()
		s.exec("ALTER TABLE @.local MODIFY COLUMN n UInt8 MATERIALIZED toUInt8OrZero(text)", "ALTER TABLE @.events MODIFY COLUMN n UInt8 MATERIALIZED toUInt8OrZero(text)")
		s.verify()
		s.expectLetters()
	})

	t.Run("a later row that passes shows that the error was the record's", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createTables("id UInt64, text String, n UInt8 MATERIALIZED toUInt8(text)", "ORDER BY id", "id")
		s.send(`{"id":1,"text":"x"}`)
		s.awaitWaiting(s.start(), "every row that was tried fails")
		s.send(`{"id":2,"text":"2"}`)
		s.awaitCommitted()
		s.send(`{"id":3,"text":""}`) // alone in its batch, after a good one
		s.awaitCommitted()
		s.expect("SELECT id FROM @.local", "2")
		const reason = " | the server cannot compute a column: error "
		s.expectLetters(`{"id":1,"text":"x"}`+reason+"6, CANNOT_PARSE_TEXT | true", `{"id":3,"text":""}`+reason+"32, ATTEMPT_TO_READ_AFTER_EOF | false")

		s.lettersCommand("replay") // which has no row that passes
		if reasons := s.inventory().Reasons; len(reasons) != 2 {
			t.Errorf("after a replay the letters have the reasons %+v", reasons)
		}
	})
}

func TestRowsFlowWhereOnlyProductionFeaturesAreAllowed(t *testing.T) {
	t.Parallel()
	if testcluster.DefaultVersion() == testcluster.Oldest {
		t.Skip("this version has no allow_feature_tier")
	}
	s := newScenario(t, testcluster.New(t, withKfake(testcluster.Options{ServerXML: "<allow_feature_tier>2</allow_feature_tier>"})), 1)
	s.createTables("id UInt64, text String DEFAULT 'none'", "ORDER BY id", "intHash64(id)")
	s.produced.Add(1)
	s.send(`{"id":0}`)
	s.produce(10)
	runCheck(t, s.config(), 0)
	s.start()
	s.verify()
}
