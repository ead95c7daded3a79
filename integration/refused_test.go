package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/app/deadletters"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// lettersCommand runs `chute dead-letters`, which must succeed, and returns its output.
func (s *scenario) lettersCommand(args ...string) string {
	s.Helper()
	path := filepath.Join(s.TempDir(), "chute.yaml")
	s.must(os.WriteFile(path, []byte(s.config()), 0o600))
	var log strings.Builder
	cmd := exec.CommandContext(s.Context(), shared.Binary(s), append(append([]string{"dead-letters"}, args...), "--config", path)...)
	cmd.Stderr = &log
	output, err := cmd.Output()
	if err != nil {
		s.Fatalf("%v: %s", err, &log)
	}
	return string(output)
}

func (s *scenario) inventory() (a deadletters.Inventory) {
	s.Helper()
	s.must(json.Unmarshal([]byte(s.lettersCommand("--json")), &a))
	return a
}

// expectLetters compares the dead letters' values, reasons and marks with want, in order of origin.
func (s *scenario) expectLetters(want ...string) {
	s.Helper()
	var got []string
	for _, letter := range s.deadLetters() {
		got = append(got, letter[""]+" | "+letter["chute.reason"]+" | "+letter["chute.possibly_stored"])
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		s.Errorf("the dead letters are\n%s\nnot\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestRowsThatTheServerRejects(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, withKfake(testcluster.Options{Shards: 2, Users: []testcluster.User{
		{Name: "least", Grants: []string{
			"GRANT INSERT, SHOW ON *.*", "GRANT SELECT ON system.*", "GRANT CREATE ARBITRARY TEMPORARY TABLE ON *.*", "GRANT TABLE ENGINE ON Null",
		}},
		{Name: "less", Grants: []string{"GRANT INSERT, SHOW ON *.*", "GRANT SELECT ON system.*"}},
	}}))
	const constrained = "id UInt64, text String, INDEX texts text TYPE bloom_filter, CONSTRAINT polite CHECK text != 'secret'"

	t.Run("of 1,000 records only the one that breaks a constraint is refused", func(t *testing.T) {
		s := newScenario(t, cluster, 3)
		s.createTables(constrained, "PARTITION BY id % 3 ORDER BY id", "intHash64(id)")
		s.produce(600)
		s.send(`{"id":5000,"text":"secret"}`)
		s.produce(399)
		chute := s.start(keys{"clickhouse.user": "least"})
		s.verify()
		s.expectLetters("{\"id\":5000,\"text\":\"secret\"} | the row breaks the constraint `polite` | false")
		s.await("the count", func() bool { return s.metric(chute, "chute_records_total", `outcome="stored"`) == 999 })
		if strings.Contains(chute.Log(), "secret") {
			t.Error("the log quotes the row")
		}
	})

	t.Run("the next batch fills meanwhile", func(t *testing.T) {
		s := newScenario(t, cluster, 4)
		s.createTables(constrained, "ORDER BY id", "intHash64(id)")
		s.start(keys{"pipeline.batch.max_rows": 20_000})
		for range 6 {
			s.send(`{"id":0,"text":"secret"}`)
			s.produce(20_000)
		}
		s.verify()
		s.expect("SELECT countIf(text != concat('row ', toString(id), '.')) FROM @.events", "0")
		if letters := s.deadLetters(); len(letters) != 6 {
			t.Errorf("%d dead letters", len(letters))
		}
	})

	t.Run("throwing expressions", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createTables("id UInt64, text String, share Int8 DEFAULT intDiv(10, id - 2), n UInt8 MATERIALIZED toUInt8(text)", "ORDER BY id", "id")
		s.send(`{"id":1,"text":"1"}`, `{"id":2,"text":"2"}`, `{"id":2,"text":"3","share":4}`, `{"id":3,"text":"x"}`, `{"id":4,"text":"5"}`)
		s.start()
		s.awaitCommitted()
		s.expect("SELECT id, share, n FROM @.events ORDER BY id FORMAT Values", "(1,-10,1),(2,4,3),(4,5,5)")
		s.expectLetters(`{"id":2,"text":"2"} | the server cannot compute a column: error 153, ILLEGAL_DIVISION | false`,
			`{"id":3,"text":"x"} | the server cannot compute a column: error 6, CANNOT_PARSE_TEXT | false`)
	})

	t.Run("a record whose other row is stored is marked", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createTables(constrained, "ORDER BY id", "id")
		s.send(`[{"id":0},{"id":1,"text":"secret"}]`, `{"id":3}`)
		s.start()
		s.awaitCommitted()
		s.expect("SELECT id FROM @.events ORDER BY id FORMAT Values", "(0),(3)")
		s.expectLetters("[{\"id\":0},{\"id\":1,\"text\":\"secret\"}] | the row breaks the constraint `polite` | true")
	})

	t.Run("a throwing view needs an operator", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createNumberedTables()
		s.exec("CREATE TABLE @.seen (n UInt8) ENGINE = "+s.engine("seen", "ORDER BY n"),
			"CREATE MATERIALIZED VIEW @.picky TO @.seen AS SELECT throwIf(id = 7) AS n FROM @.local")
		s.produce(100)
		chute := s.start()
		s.awaitWaiting(chute, "no row is at fault")
		s.exec("ALTER TABLE @.picky MODIFY QUERY SELECT id = 7 AS n FROM @.local")
		s.verify()
		s.expectLetters()
		if got := cluster.MustQuery(t, s.sql("SELECT (SELECT count() FROM @.seen) = count() FROM @.local")); got[0]+got[1] != "11" {
			t.Errorf("the views equal their tables: %v", got)
		}
	})

	t.Run("without the grants it waits and names them", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		s.createTables(constrained, "ORDER BY id", "id")
		s.send(`{"id":1,"text":"secret"}`)
		s.awaitWaiting(s.start(keys{"clickhouse.user": "less"}), "CREATE ARBITRARY TEMPORARY TABLE")
		s.expectLetters()
	})
}

func TestDeadLettersAreReplayedOnce(t *testing.T) {
	t.Parallel()
	s := newScenario(t, testcluster.New(t, testcluster.Options{Shards: 2}), 2)
	topic := "chute." + s.name + ".dead-letters"
	s.must(s.broker.CreateTopic(t.Context(), topic, 3, nil))
	s.createTables("id UInt64, n UInt8, _offset Int64", "ORDER BY id", "intHash64(id)")
	var values []string
	for id := range 400 {
		values = append(values, fmt.Sprintf(`{"id":%d,"n":%[1]d}`, id))
	}
	s.send(append(values, `{"id":400,"n":70000}`)...)
	chute := s.start()
	s.awaitCommitted()

	// A crash repeats letters, and may mark one; and anybody may write to a topic.
	written, err := s.broker.ReadTopic(t.Context(), topic)
	s.must(err)
	marked := *written[0]
	marked.Value, marked.Headers = []byte(`{"id":1000}`), nil
	for _, header := range written[0].Headers {
		if value, changed := map[string]string{"chute.offset": "9999", "chute.possibly_stored": "true"}[header.Key]; changed {
			header.Value = []byte(value)
		}
		marked.Headers = append(marked.Headers, header)
	}
	s.must(s.broker.Produce(t.Context(), append(written[:50:50], &marked, &kgo.Record{Topic: topic, Value: []byte(`{"id":2000}`)})...))
	if a := s.inventory(); len(a.Reasons) != 1 || a.Reasons[0].Column != "n" || a.Reasons[0].Letters != 146 || a.Reasons[0].PossiblyStored != 1 || a.Repeats != 50 || a.Foreign != 1 {
		t.Fatalf("the list is %s", s.lettersCommand())
	}
	t.Log(s.lettersCommand())

	const stored = "SELECT count(), uniqExact(id), countIf(n != id OR _offset != intDiv(id, 2) OR _shard_num != 1 + intHash64(id) % 2) FROM @.events WHERE id < 1000"
	s.exec("ALTER TABLE @.local MODIFY COLUMN n UInt16", "ALTER TABLE @.events MODIFY COLUMN n UInt16")
	for _, want := range []string{"Replayed 145 dead letters", "Replayed 1 dead letter"} {
		if output := s.lettersCommand("replay"); !strings.Contains(output, want) || !strings.Contains(output, "--possibly-stored") {
			t.Errorf("want %q in\n%s", want, output)
		}
		s.expect(stored, "400\t400\t0")
	}
	s.expect("SELECT count() FROM @.events WHERE id >= 1000", "0")

	// Kafka forgets the offsets of a group that has been empty for a week.
	s.eventually(func() error {
		return s.broker.Admin(func(admin *kadm.Client) error {
			_, err := admin.DeleteGroup(t.Context(), "chute."+s.name+".replay")
			return err
		})
	})
	s.exec("ALTER TABLE @.local MODIFY COLUMN n UInt32", "ALTER TABLE @.events MODIFY COLUMN n UInt32")
	s.lettersCommand("replay", "--possibly-stored")
	s.lettersCommand("replay", "--possibly-stored")
	s.expect("SELECT count(), uniqExact(id), max(n), max(id) FROM @.events", "402\t402\t70000\t1000")
	if a := s.inventory(); len(a.Reasons) > 0 {
		t.Errorf("still waiting: %s", s.lettersCommand())
	}
	s.stop(chute)
}
