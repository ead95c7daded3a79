package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.yaml.in/yaml/v4"

	"github.com/chute-ingest/chute/app/daemon"
	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// scenario is one pipeline with a database, a topic and a group of its own, so
// that tests may share servers. In its SQL, @ stands for the database. The
// pipeline writes to @.events, which is Distributed over @.local.
type scenario struct {
	*testing.T
	cluster    *testcluster.Cluster
	broker     *testcluster.Broker
	name       string
	partitions int32
	// produced counts the numbered records, whose ids start at 0.
	produced atomic.Int64
	// instances are expected to run, unless killed or stopped.
	instances []*testcluster.Chute
}

var scenarios atomic.Int32

// newScenario makes the database and the topic. The broker is the cluster's, or else the shared Apache Kafka.
func newScenario(t *testing.T, cluster *testcluster.Cluster, partitions int32) *scenario {
	t.Helper()
	s := &scenario{T: t, cluster: cluster, broker: cluster.Broker, name: fmt.Sprint("scenario", scenarios.Add(1)), partitions: partitions}
	if s.broker == nil {
		s.broker = shared.Kafka(t)
	}
	s.exec("CREATE DATABASE @")
	s.must(s.broker.CreateTopic(t.Context(), s.name, partitions, nil))
	return s
}

func withKfake(o testcluster.Options) testcluster.Options {
	o.Broker.Kind = testcluster.Kfake
	return o
}

func (s *scenario) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scenario) sql(text string) string { return strings.ReplaceAll(text, "@", s.name) }

// exec runs statements on every node.
func (s *scenario) exec(statements ...string) {
	s.Helper()
	for _, statement := range statements {
		s.cluster.MustExec(s, s.sql(statement))
	}
}

// query asks the first node.
func (s *scenario) query(sql string) string {
	s.Helper()
	return s.cluster.Nodes[0].MustQuery(s, s.sql(sql))
}

func (s *scenario) expect(sql, want string) {
	s.Helper()
	if got := s.query(sql); got != want {
		s.Errorf("%s\ngave  %q\nnot   %q", sql, got, want)
	}
}

// engine returns a deduplicating engine for a table, replicated where the cluster can.
func (s *scenario) engine(table, layout string) string {
	if len(s.cluster.Keepers) > 0 {
		return fmt.Sprintf("ReplicatedMergeTree('/@/{shard}/%s', '{replica}') %s", table, layout)
	}
	return "MergeTree " + layout + " SETTINGS non_replicated_deduplication_window = 10000"
}

func (s *scenario) createTables(columns, layout, key string) {
	s.Helper()
	s.exec(
		fmt.Sprintf("CREATE TABLE @.local (%s) ENGINE = %s", columns, s.engine("local", layout)),
		fmt.Sprintf("CREATE TABLE @.events AS @.local ENGINE = Distributed(main, @, local, %s)", key),
	)
}

// createNumberedTables makes the tables for produce and verify.
func (s *scenario) createNumberedTables() {
	s.Helper()
	s.createTables("id UInt64, text String", "ORDER BY id", "intHash64(id)")
}

// keys are configuration keys by their dotted path; "pipeline" stands for the only pipeline.
type keys map[string]any

func (s *scenario) config(overrides ...keys) string {
	all := keys{
		"kafka.brokers": s.broker.Addresses(), "kafka.session_timeout": "6s",
		"clickhouse.addresses": s.cluster.Addresses(),
		"pipeline.name":        s.name, "pipeline.topics": []string{s.name}, "pipeline.table": s.name + ".events",
		"pipeline.batch.max_wait": "100ms",
	}
	for _, override := range overrides {
		maps.Copy(all, override)
	}
	root := map[string]any{}
	for path, value := range all {
		section, names := root, strings.Split(path, ".")
		for _, name := range names[:len(names)-1] {
			if section[name] == nil {
				section[name] = map[string]any{}
			}
			section = section[name].(map[string]any)
		}
		section[names[len(names)-1]] = value
	}
	root["pipelines"] = []any{root["pipeline"]}
	delete(root, "pipeline")
	text, err := yaml.Marshal(root)
	s.must(err)
	return string(text)
}

func (s *scenario) start(overrides ...keys) *testcluster.Chute {
	s.Helper()
	return s.startWith(testcluster.ChuteOptions{Config: s.config(overrides...)})
}

func (s *scenario) startWith(o testcluster.ChuteOptions) *testcluster.Chute {
	s.Helper()
	chute := shared.Chute(s, o)
	s.instances = append(s.instances, chute)
	return chute
}

// eventually waits for condition, but not for an instance that has failed.
func (s *scenario) eventually(condition func() error) {
	s.Helper()
	testcluster.Eventually(s, func() error {
		for _, chute := range s.instances {
			if chute.Running() {
				continue
			}
			if status, _ := chute.Wait(s.Context()); status > 0 {
				s.Fatalf("chute has exited with status %d", status)
			}
		}
		return condition()
	})
}

// send produces the given values, dealing them to the partitions in turn.
func (s *scenario) send(values ...string) {
	s.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: s.name, Partition: int32(i) % s.partitions, Value: []byte(value)}
	}
	s.must(s.broker.Produce(s.Context(), records...))
}

// numbered returns the next n numbered records.
func (s *scenario) numbered(n int) []*kgo.Record {
	records := make([]*kgo.Record, n)
	for i := range records {
		id := s.produced.Add(1) - 1
		records[i] = &kgo.Record{Topic: s.name, Partition: int32(id % int64(s.partitions)), Value: fmt.Appendf(nil, `{"id":%d,"text":"row %[1]d."}`, id)}
	}
	return records
}

func (s *scenario) produce(n int) {
	s.Helper()
	s.must(s.broker.Produce(s.Context(), s.numbered(n)...))
}

// stream produces about 1,000 numbered records a second until stop returns.
func (s *scenario) stream() (stop func()) {
	client, err := s.broker.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	s.must(err)
	ctx, cancel := context.WithCancel(s.Context())
	var producer sync.WaitGroup
	producer.Go(func() {
		defer client.Close()
		for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
			if err := client.ProduceSync(s.Context(), s.numbered(20)...).FirstErr(); err != nil && s.Context().Err() == nil {
				s.Error(err)
			}
		}
	})
	stop = func() { cancel(); producer.Wait() }
	s.Cleanup(stop)
	return stop
}

func (s *scenario) offsets() map[int32]kadm.Offset {
	s.Helper()
	var offsets kadm.Offsets
	testcluster.Eventually(s, func() (err error) {
		offsets, err = s.broker.GroupOffsets(s.Context(), "chute."+s.name)
		return err
	})
	return offsets[s.name]
}

// committed sums the group's offsets.
func (s *scenario) committed() (sum int64) {
	for _, offset := range s.offsets() {
		sum += offset.At
	}
	return sum
}

// openIntents returns the intents that the group stores now.
func (s *scenario) openIntents() (open []*ledger.Intent) {
	s.Helper()
	for _, offset := range s.offsets() {
		stored, err := ledger.Decode(offset.Metadata)
		s.must(err)
		if stored != nil && stored.Open != nil {
			open = append(open, stored.Open)
		}
	}
	return open
}

func (s *scenario) await(what string, done func() bool) {
	s.Helper()
	s.eventually(func() error {
		if !done() {
			return fmt.Errorf("still waiting for %s", what)
		}
		return nil
	})
}

// awaitCommitted returns when the group has committed the whole topic.
func (s *scenario) awaitCommitted() {
	s.Helper()
	s.eventually(func() error {
		return s.broker.Admin(func(admin *kadm.Client) error {
			ends, err := admin.ListEndOffsets(s.Context(), s.name)
			if err != nil {
				return err
			}
			offsets := s.offsets()
			for partition, end := range ends[s.name] {
				if offset, found := offsets[partition]; !found || offset.At != end.Offset {
					return fmt.Errorf("partition %d is committed up to %d of %d", partition, offset.At, end.Offset)
				}
			}
			return nil
		})
	})
}

// verify waits for the last commit, and then checks that every replica holds
// exactly its shard's numbered records, for equal weights.
func (s *scenario) verify() {
	s.Helper()
	s.awaitCommitted()
	for _, node := range s.cluster.Nodes {
		if len(s.cluster.Keepers) > 0 {
			testcluster.Eventually(s, func() error { return node.Exec(s.Context(), s.sql("SYSTEM SYNC REPLICA @.local LIGHTWEIGHT")) })
		}
		got := node.MustQuery(s, s.sql(fmt.Sprintf(`
			SELECT countIf(due AND stored = 0) AS lost, countIf(due AND stored > 1) AS doubled, countIf(NOT due) AS stray
			FROM (SELECT id, sum(row) AS stored, max(NOT row) AS due FROM (
				SELECT id, 1 AS row FROM @.local
				UNION ALL SELECT number, 0 FROM numbers(%d) WHERE intHash64(number) %% %d = %d) GROUP BY id)
			FORMAT TSKV`, s.produced.Load(), len(s.cluster.Shards), node.Shard)))
		if got != "lost=0\tdoubled=0\tstray=0" {
			s.Errorf("%s, of %d records: %s", node.Name(), s.produced.Load(), got)
		}
	}
}

// deadLetter is a dead letter's headers, and its value under "".
type deadLetter map[string]string

// deadLetters returns each origin's first letter, by partition and offset.
func (s *scenario) deadLetters() []deadLetter {
	s.Helper()
	records, err := s.broker.ReadTopic(s.Context(), "chute."+s.name+".dead-letters")
	s.must(err)
	byOrigin := map[int64]deadLetter{}
	for _, record := range slices.Backward(records) {
		letter := deadLetter{"": string(record.Value)}
		for _, header := range record.Headers {
			letter[header.Key] = string(header.Value)
		}
		partition, _ := strconv.ParseInt(letter["chute.partition"], 10, 64)
		offset, _ := strconv.ParseInt(letter["chute.offset"], 10, 64)
		byOrigin[partition<<40|offset] = letter
	}
	var letters []deadLetter
	for _, origin := range slices.Sorted(maps.Keys(byOrigin)) {
		letters = append(letters, byOrigin[origin])
	}
	return letters
}

// awaitStatus returns the first status of the instance's first pipeline that satisfies done.
func (s *scenario) awaitStatus(chute *testcluster.Chute, done func(daemon.PipelineStatus) bool) daemon.PipelineStatus {
	s.Helper()
	var status daemon.Status
	s.eventually(func() error {
		body, err := chute.Get(s.Context(), "/status")
		if err != nil {
			return err
		}
		status = daemon.Status{}
		s.must(json.Unmarshal([]byte(body), &status))
		if !done(status.Pipelines[0]) {
			return fmt.Errorf("the status is still %s", body)
		}
		return nil
	})
	return status.Pipelines[0]
}

// awaitWaiting returns when the status gives a reason for waiting that holds text.
func (s *scenario) awaitWaiting(chute *testcluster.Chute, text string) {
	s.Helper()
	s.awaitStatus(chute, func(status daemon.PipelineStatus) bool {
		return strings.Contains(strings.Join(status.Waiting, "\n"), text)
	})
}

func (s *scenario) metric(chute *testcluster.Chute, name string, labels ...string) float64 {
	s.Helper()
	value, err := chute.Metric(s.Context(), name, labels...)
	s.must(err)
	return value
}

// expectExit waits for the instance to fail, and for its log to hold text.
func (s *scenario) expectExit(chute *testcluster.Chute, text string) {
	s.Helper()
	s.instances = slices.DeleteFunc(s.instances, func(c *testcluster.Chute) bool { return c == chute })
	s.await("chute to exit", func() bool { return !chute.Running() })
	if status, _ := chute.Wait(s.Context()); status != 1 || !strings.Contains(chute.Log(), text) {
		s.Errorf("want exit status 1 and %q, got %d and:\n%s", text, status, chute.Log())
	}
}

// stop drains the instance.
func (s *scenario) stop(chute *testcluster.Chute) {
	s.Helper()
	if status, err := chute.Terminate(s.Context()); status != 0 || err != nil {
		s.Fatalf("exit status %d, %v", status, err)
	}
}

// storeAndStop has an instance store n more numbered records, verifies the table and drains the instance.
func (s *scenario) storeAndStop(n int) {
	s.Helper()
	s.produce(n)
	chute := s.start()
	s.verify()
	s.stop(chute)
}

// fullSize says whether to run at the sizes that take too long for every run.
func fullSize() bool { return os.Getenv("CHUTE_FULL_SIZE") != "" }
