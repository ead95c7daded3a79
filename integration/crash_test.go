package integration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/app/daemon"
	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/integration/testcluster"
)

func TestTwentyKillsWithAnOpenIntentLeaveEveryRecordOnce(t *testing.T) {
	t.Parallel()
	s := newScenario(t, testcluster.New(t, withKfake(testcluster.Options{Shards: 2})), 4)
	s.createNumberedTables()
	// A slow view keeps each batch open long enough to be caught before, during and after its inserts.
	s.exec("CREATE TABLE @.slow (n UInt8) ENGINE = "+s.engine("slow", "ORDER BY n"),
		"CREATE MATERIALIZED VIEW @.slow_view TO @.slow AS SELECT sleep(0.05) + count() * 0 AS n FROM @.local")
	stop := s.stream()
	chute := s.start(keys{"kafka.instance_id": "one"})
	random := rand.New(rand.NewPCG(3, 4))
	seen := map[ledger.ID]bool{}
	for kills := 0; kills < 20; {
		s.await("a new intent", func() bool {
			open := s.openIntents()
			return len(open) > 0 && !seen[open[0].Batch.ID]
		})
		time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond)
		chute.Kill()
		if open := s.openIntents(); len(open) > 0 {
			seen[open[0].Batch.ID] = true
			kills++
		}
		s.must(chute.Restart(t.Context()))
	}
	stop()
	s.verify()
	if replays := strings.Count(chute.Log(), "replaying an open batch"); replays < 20 {
		t.Errorf("%d replays after 20 kills", replays)
	}
}

func TestOneMalformedRecordInAThousandIsTheOnlyDeadLetter(t *testing.T) {
	t.Parallel()
	s := newScenario(t, testcluster.New(t, withKfake(testcluster.Options{Shards: 2})), 1)
	s.createNumberedTables()
	s.produce(500)
	const malformed = `{"id": 7, "text": "secret-payload`
	s.must(s.broker.Produce(t.Context(),
		&kgo.Record{Topic: s.name, Key: []byte("k"), Value: []byte(malformed), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("abc")}}},
		&kgo.Record{Topic: s.name, Key: []byte("a tombstone")}))
	s.produce(499)
	chute := s.start()
	s.verify()
	s.expect("SELECT count() FROM @.events", "999")

	letters, err := s.broker.ReadTopic(t.Context(), "chute."+s.name+".dead-letters")
	if err != nil || len(letters) != 1 || string(letters[0].Key) != "k" {
		t.Fatalf("dead letters: %v, %v", letters, err)
	}
	letter := s.deadLetters()[0]
	for header, want := range (deadLetter{"": malformed, "trace": "abc", "chute.topic": s.name, "chute.partition": "0", "chute.offset": "500", "chute.possibly_stored": "false"}) {
		if letter[header] != want {
			t.Errorf("%q is %q, not %q", header, letter[header], want)
		}
	}
	if !strings.Contains(letter["chute.reason"], "JSON") {
		t.Errorf("the reason is %q", letter["chute.reason"])
	}
	for outcome, want := range map[string]float64{"stored": 999, "dead_letter": 1, "tombstone": 1} {
		s.await(outcome, func() bool { return s.metric(chute, "chute_records_total", `outcome="`+outcome+`"`) == want })
	}
	if strings.Contains(chute.Log(), "secret-payload") {
		t.Error("the log holds a payload")
	}
}

func TestMoreRefusalsThanAnIntentHoldsTakeSeveralBatches(t *testing.T) {
	t.Parallel()
	s := newScenario(t, testcluster.New(t, withKfake(testcluster.Options{Shards: 2})), 1)
	s.createNumberedTables()
	var records []*kgo.Record
	for i, good := range s.numbered(5000) {
		records = append(records, good, &kgo.Record{Topic: s.name, Value: fmt.Appendf(nil, `{"id":-%d}`, i+1)})
	}
	s.must(s.broker.Produce(t.Context(), records...))
	s.start()
	s.verify()
	if letters := s.deadLetters(); len(letters) != 5000 {
		t.Errorf("%d dead letters", len(letters))
	} else if last := letters[4999]; last["chute.column"] != "id" || last["chute.value"] != "-5000" {
		t.Errorf("the last dead letter is %v", last)
	}
}

func TestWhileClickHouseIsStoppedNothingIsCommittedOrRefused(t *testing.T) {
	t.Parallel()
	s := newScenario(t, testcluster.New(t, withKfake(testcluster.Options{Shards: 2})), 2)
	s.createNumberedTables()
	each := func(do func(*testcluster.Node)) {
		for _, node := range s.cluster.Nodes {
			do(node)
		}
	}
	restart := func(node *testcluster.Node) { s.must(node.Restart(t.Context())) }

	each((*testcluster.Node).Kill)
	s.produce(1000)
	chute := s.start()
	s.awaitWaiting(chute, s.cluster.Nodes[0].Address())
	s.must(chute.AwaitHealthy(t.Context()))
	each(restart)
	s.verify()

	each((*testcluster.Node).Kill)
	s.produce(1000)
	s.await("repeated attempts", func() bool { return s.metric(chute, "chute_insert_errors_total") >= 10 })
	s.awaitWaiting(chute, "shard 2: replica "+s.cluster.Nodes[1].Address())
	if committed, letters := s.committed(), s.deadLetters(); committed != 1000 || len(letters) > 0 {
		t.Errorf("%d records are committed and %d refused", committed, len(letters))
	}
	each(restart)
	s.verify()
	if letters := s.deadLetters(); len(letters) > 0 {
		t.Errorf("dead letters: %v", letters)
	}
}

func TestSIGTERMStoresWhatWasReadAndLeavesNothingOpen(t *testing.T) {
	t.Parallel()
	s := newScenario(t, testcluster.New(t, withKfake(testcluster.Options{Shards: 2})), 1)
	s.createNumberedTables()
	s.produce(1000)
	fetched := func(chute *testcluster.Chute) {
		s.awaitStatus(chute, func(status daemon.PipelineStatus) bool {
			return len(status.Partitions) == 1 && status.Partitions[0].Fetched == s.produced.Load()
		})
	}
	patient := keys{"pipeline.batch.max_wait": "10m"}
	chute := s.start(patient)
	fetched(chute)
	s.expect("SELECT count() FROM @.events", "0")
	s.stop(chute)
	if committed, open := s.committed(), s.openIntents(); committed != 1000 || len(open) > 0 {
		t.Errorf("%d records are committed and %d intents open", committed, len(open))
	}
	s.verify()

	// A drain that cannot finish ends all the same, and leaves its batch to the next run.
	s.produce(1000)
	chute = s.start(patient, keys{"drain_timeout": "3s"})
	fetched(chute)
	s.cluster.Nodes[1].Freeze()
	s.stop(chute)
	if committed, open := s.committed(), s.openIntents(); committed != 1000 || len(open) != 1 {
		t.Errorf("%d records are committed and %d intents open", committed, len(open))
	}
	s.cluster.Nodes[1].Thaw()
	s.start()
	s.verify()
}
