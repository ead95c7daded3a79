package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/app/check"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// checkResult is the report of `chute check --json`.
type checkResult struct {
	*testing.T
	check.Report
	text string
}

func runCheck(t *testing.T, config string, status int) checkResult {
	t.Helper()
	out := runChuteCommand(t, config, "", "check", "--json")
	r := checkResult{T: t, text: out.stdout}
	if err := json.Unmarshal([]byte(out.stdout), &r.Report); err != nil || out.status != status || r.OK != (status == 0) {
		t.Fatalf("want exit status %d, got %d (%v):\n%s%s", status, out.status, err, out.stdout, out.stderr)
	}
	return r
}

// expect returns the first pipeline's finding of that level and subject that holds all the texts.
func (r checkResult) expect(level check.Level, subject check.Subject, texts ...string) check.Finding {
	r.Helper()
	for _, f := range r.Pipelines[0].Findings {
		all := strings.Join(slices.Concat([]string{f.Message}, f.Details, f.SQL), "\n")
		if f.Level == level && f.Subject == subject && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(all, text) }) {
			return f
		}
	}
	r.Errorf("no finding %s, %s with %q in:\n%s", level, subject, texts, r.text)
	return check.Finding{}
}

func subjectsAt(p *check.PipelineReport, level check.Level) (subjects []string) {
	for _, f := range p.Findings {
		if f.Level == level {
			subjects = append(subjects, string(f.Subject))
		}
	}
	return slices.Compact(subjects)
}

// configOfTables has a pipeline for each of the scenario's tables; a name may be followed by more keys.
func (s *scenario) configOfTables(tables ...string) string {
	config := fmt.Sprintf("kafka: {brokers: [%q]}\nclickhouse: {addresses: [%q]}\nmemory_limit: 2GiB\npipelines:\n", s.broker.Address(), s.cluster.Nodes[0].Address())
	for _, table := range tables {
		name, more, _ := strings.Cut(table, " ")
		config += fmt.Sprintf("  - {name: %[1]s_%[2]s, topics: [%[1]s], table: %[1]s.%[2]s, initial_offset: earliest, %[3]s}\n", s.name, name, more)
	}
	return config
}

func TestCheck(t *testing.T) {
	t.Parallel()
	const looker = "GRANT SHOW TABLES, SHOW COLUMNS ON *.*"
	cluster := testcluster.New(t, testcluster.Options{
		Weights: []uint32{1, 2, 4},
		Layouts: []testcluster.Layout{
			{Name: "twin", Weights: []uint32{1, 2, 4}},
			{Name: "even", Weights: []uint32{1, 1, 1}},
			{Name: "turned", Weights: []uint32{1, 2, 4}, Nodes: [][]int{{1}, {2}, {0}}},
			{Name: "two", Weights: []uint32{1, 1}},
		},
		Users: []testcluster.User{
			{Name: "looker", Grants: []string{looker}},
			{Name: "bound"},
			{Name: "reader", Settings: map[string]string{"readonly": "1"}},
		},
	})
	for name, test := range map[string]func(*scenario){
		"keys": checkJudgesKeys, "joins": checkJudgesJoins, "faults": checkGoesOnAfterFaults, "rights": checkNamesRights, "load": checkMeasuresLoad,
	} {
		t.Run(name, func(t *testing.T) { test(newScenario(t, cluster, 4)) })
	}
}

func checkJudgesKeys(s *scenario) {
	s.createTables("user_id UInt64, country String, tenant UInt32, at DateTime, epoch UInt64, note String", "ORDER BY user_id", "intHash64(user_id)")
	want := map[string][]string{
		"intHash64(user_id)": nil, "cityHash64(country)": {"low_cardinality"}, "toYYYYMMDD(at)": {"time_only"},
		"intDiv(epoch, 60000)": {"time_only"}, "intHash64(tenant)": {"hot_values"}, "user_id % 7": nil,
	}
	if fullSize() {
		maps.Copy(want, map[string][]string{"rand()": nil, "cityHash64(tenant, user_id)": nil, "user_id * 7": {"uneven"}})
	}
	// Larger than the sample. The hot tenant is on one partition, and only in the middle of the topic's time.
	const records = 60_000
	random, start := rand.New(rand.NewPCG(3, 4)), time.Now().Add(-time.Hour)
	batch := make([]*kgo.Record, records)
	for i := range batch {
		tenant, at := 1+random.IntN(5000), start.Add(time.Duration(i)*50*time.Millisecond)
		if i%4 == 2 && i > records/5 && i < records*4/5 {
			tenant = 0
		}
		batch[i] = &kgo.Record{Topic: s.name, Partition: int32(i % 4), Timestamp: at, Value: fmt.Appendf(nil,
			`{"user_id":%d,"country":"c%d","tenant":%d,"at":%d,"epoch":%d,"note":"private"}`, random.IntN(1e6), random.IntN(4), tenant, at.Unix(), at.UnixMilli())}
	}
	s.must(s.broker.Produce(s.Context(), batch...))

	for key, subjects := range want {
		s.cluster.Nodes[0].MustExec(s, s.sql("CREATE OR REPLACE TABLE @.tried AS @.local ENGINE = Distributed(main, @, local, "+key+")"))
		p := runCheck(s.T, s.configOfTables("tried"), 0).Pipelines[0]
		if got := slices.DeleteFunc(subjectsAt(p, check.Advice), func(subject string) bool { return subject == "fsync" }); !slices.Equal(got, subjects) {
			s.Errorf("key %s: advice on %q, not on %q: %+v", key, got, subjects, p.Findings)
		}
		if hot := p.Sample.HotValues; key == "intHash64(tenant)" && (len(hot) != 1 || hot[0].Value != "tenant = 0" || hot[0].Share < 0.13 || hot[0].Share > 0.17) {
			s.Errorf("tenant 0 has 15%% of the rows, but the hot values are %+v", hot)
		}
	}
	text := runChuteCommand(s.T, s.configOfTables("events"), "", "check").stdout
	if !strings.Contains(text, "57.1%  ####") || strings.Contains(text, "private") || strings.Contains(text, "\x1b") {
		s.Errorf("want a chart, no payload and no colour:\n%s", text)
	}

	s.expect("SELECT count() FROM @.events", "0")
	s.must(s.broker.Admin(func(admin *kadm.Client) error {
		topics, err := admin.ListTopics(s.Context())
		s.must(err)
		groups, err := admin.ListGroups(s.Context())
		for _, name := range append(topics.Names(), groups.Groups()...) {
			if strings.HasPrefix(name, "chute."+s.name+"_") {
				s.Errorf("check has created %s", name)
			}
		}
		return err
	}))
}

// checkJudgesJoins fills tables with the same values through their Distributed
// tables, and compares every verdict with a local and a GLOBAL join.
func checkJudgesJoins(s *scenario) {
	tables := map[string][3]string{ // columns, cluster, key
		"base":      {"a Int64, b String", "main", "intHash64(a)"},
		"renamed":   {"x Int64, y String", "twin", "intHash64(x)"},
		"narrow":    {"x Int32, y String", "twin", "intHash64(x)"},
		"computed":  {"x Int64, y String, h UInt64 MATERIALIZED intHash64(x)", "main", "h"},
		"reweighed": {"x Int64, y String", "even", "intHash64(x)"},
		"turned":    {"x Int64, y String", "turned", "intHash64(x)"},
		"city":      {"x Int64, y String", "main", "cityHash64(x, y)"},
		"citylow":   {"x Int64, y LowCardinality(String)", "main", "cityHash64(x, y)"},
		"city32":    {"x Int32, y String", "main", "cityHash64(x, y)"},
		"cityback":  {"x Int64, y String", "main", "cityHash64(y, x)"},
		"chance":    {"x Int64, y String", "main", "rand()"},
		"chance2":   {"x Int64, y String", "main", "rand()"},
		"copied":    {"x Int64, y String", "main", ""},
		"partial":   {"x Int64, y String", "two", ""},
	}
	if !fullSize() {
		maps.DeleteFunc(tables, func(name string, _ [3]string) bool {
			return slices.Contains([]string{"renamed", "citylow", "cityback", "partial"}, name)
		})
	}
	const values = "SELECT number - 150, toString(number) FROM numbers(300)"
	var pipelines []string
	for name, t := range tables {
		create := fmt.Sprintf("CREATE TABLE @.%s_local (%s) ENGINE = %s", name, t[0], s.engine(name, "ORDER BY tuple()"))
		s.exec(create)
		if t[2] != "" {
			s.cluster.Nodes[0].MustExec(s, s.sql(fmt.Sprintf("CREATE TABLE @.%[1]s AS @.%[1]s_local ENGINE = Distributed(%s, @, %[1]s_local, %[3]s)", name, t[1], t[2])),
				s.sql("INSERT INTO @."+name+" "+values))
			pipelines = append(pipelines, name)
			continue
		}
		for _, node := range s.cluster.Nodes[:map[string]int{"main": 3, "two": 2}[t[1]]] {
			node.MustExec(s, s.sql("INSERT INTO @."+name+"_local "+values))
		}
		pipelines = append(pipelines, name+"_local broadcast: "+t[1])
	}
	slices.Sort(pipelines)

	compared := map[bool]int{}
	for _, join := range runCheck(s.T, s.configOfTables(pipelines...), 0).Joins {
		left, right := strings.TrimPrefix(join.Left, s.name+"."), strings.TrimPrefix(join.Right, s.name+".")
		if left != "base" && left != "city" && left != "chance" {
			continue
		}
		// Equating all that the keys read gives a join its best chance to be local.
		on := map[bool]string{true: "l.a = r.x AND l.b = r.y", false: "l.x = r.x AND l.y = r.y"}[left == "base"]
		if len(join.On) > 0 {
			on = "1"
			for _, pair := range join.On {
				on += fmt.Sprintf(" AND l.%s = r.%s", pair.Left, pair.Right)
			}
		}
		matches := func(kind, table string) string {
			return s.query(fmt.Sprintf("SELECT count() FROM @.%s AS l %s JOIN @.%s AS r ON %s", left, kind, table, on))
		}
		local, global := matches("", strings.TrimSuffix(right, "_local")+"_local"), matches("GLOBAL", right)
		if compared[join.Local]++; global != "300" || (local == global) != join.Local {
			s.Errorf("%+v, but the local join finds %s rows and the GLOBAL one %s", join, local, global)
		}
	}
	if compared[true] < 5 || compared[false] < 15 {
		s.Errorf("only these verdicts were compared: %v", compared)
	}
}

func checkGoesOnAfterFaults(s *scenario) {
	s.exec("CREATE TABLE @.local (id UInt64, small UInt8) ENGINE = MergeTree ORDER BY id",
		"CREATE TABLE @.events AS @.local ENGINE = Distributed(main, @, local, intHash64(id))",
		"INSERT INTO @.local VALUES (1, 1)")
	s.must(s.broker.CreateTopic(s.Context(), "chute."+s.name+".dead-letters", 1, map[string]string{"cleanup.policy": "compact"}))
	s.send(`{"id":1}`, `{"id":2,"small":31337}`, `{"id":3,"small":31338}`, `not JSON`)

	r := runCheck(s.T, s.config(keys{"pipeline.settings": keys{"no_such_setting": "1", "max_threads": "1"}, "pipeline.topics": []string{s.name, s.name + "_absent"}}), 1)
	r.expect(check.Fault, "table", "non_replicated_deduplication_window")
	r.expect(check.Fault, "group", "initial_offset")
	r.expect(check.Fault, "dead_letters", "compacted")
	if f := r.expect(check.Fault, "settings", "no_such_setting"); len(f.Details) != 1 {
		s.Errorf("one setting is wrong, not %q", f.Details)
	}
	r.expect(check.Advice, "kafka", "_absent does not exist")
	r.expect(check.Advice, "records", "3 of 4", "2 records: column small")
	r.expect(check.Advice, "fsync", "fsync_after_insert = 1")
	r.expect(check.OK, "key_parity")
	if strings.Contains(r.text, "31337") {
		s.Errorf("the report quotes a record:\n%s", r.text)
	}

	s.cluster.Nodes[2].MustExec(s, s.sql("ALTER TABLE @.local MODIFY COLUMN small UInt16"))
	r = runCheck(s.T, s.config(keys{"pipeline.delivery": "at_least_once", "pipeline.topics": []string{s.name + "_absent"}}), 1)
	r.expect(check.Fault, "table", "nodes disagree", "UInt16")
	r.expect(check.Fault, "kafka", "would wait")
	r.expect(check.OK, "grants")
}

func checkNamesRights(s *scenario) {
	s.createNumberedTables()
	s.exec("CREATE TABLE @.copy (id UInt64) ENGINE = "+s.engine("copy", "ORDER BY id"), "CREATE MATERIALIZED VIEW @.copier TO @.copy AS SELECT id FROM @.local")
	r := runCheck(s.T, s.config(keys{"clickhouse.user": "looker"}), 1)
	r.expect(check.Advice, "grants", "TEMPORARY TABLE")
	got := r.expect(check.Fault, "grants").SQL
	var want []string
	for _, privilege := range []string{"SELECT ON system.macros", "SELECT ON system.clusters", "SELECT ON system.merge_tree_settings", "INSERT ON `@`.`local`", "SELECT ON `@`.`local`"} {
		want = append(want, s.sql("GRANT "+privilege+" TO `looker`;"))
	}
	if !slices.Equal(got, want) {
		s.Errorf("the missing grants are %q, not %q", want, got)
	}
	runCheck(s.T, s.config(keys{"clickhouse.user": "reader"}), 1).expect(check.Fault, "settings", "read-only")

	node := s.cluster.Nodes[1]
	editNodeFile(s.T, node, "users.xml", `<profiles>\n((?s:.*?))<bound>`,
		"<profiles>$1<bound><constraints><async_insert><readonly/></async_insert><max_execution_time><max>60</max></max_execution_time></constraints><async_insert>1</async_insert>")
	s.must(node.Restart(s.Context()))
	if f := runCheck(s.T, s.config(keys{"clickhouse.user": "bound"}), 1).expect(check.Fault, "settings", node.Address(), "async_insert", "max_execution_time"); len(f.Details) != 2 {
		s.Errorf("two settings are constrained, not %q", f.Details)
	}
}

func checkMeasuresLoad(s *scenario) {
	const durable = ", fsync_after_insert = 1"
	s.exec("CREATE TABLE @.local (id UInt64, at DateTime, seen DateTime DEFAULT now(), day Date MATERIALIZED toDate(at)) ENGINE = "+s.engine("local", "PARTITION BY (day, id % 2) ORDER BY id")+durable,
		"CREATE TABLE @.events AS @.local ENGINE = Distributed(main, @, local, intHash64(id))")
	views := map[string][2]string{ // the target's columns, and the view's outputs
		"by_default": {"id UInt64, t DateTime DEFAULT now()", "id"}, "by_select": {"id UInt64, t DateTime", "id, now() AS t"},
		"by_source": {"id UInt64, t DateTime", "id, seen AS t"}, "sound": {"id UInt64, t DateTime DEFAULT now(), u DateTime", "id, at AS t, now() AS u"},
	}
	for name, view := range views {
		s.exec(fmt.Sprintf("CREATE TABLE @.%s (%s) ENGINE = %s", name, view[0], s.engine(name, "PARTITION BY toDate(t) ORDER BY id")+durable),
			fmt.Sprintf("CREATE MATERIALIZED VIEW @.%[1]s_view TO @.%[1]s AS SELECT %s FROM @.local", name, view[1]))
	}
	// 3,000 records five minutes ago, over five days; older ones are over more days.
	batch, recent := make([]*kgo.Record, 4000), time.Now().Add(-5*time.Minute)
	for i := range batch {
		day, stamp := i/2%5, recent
		if i < 1000 {
			day, stamp = i, recent.Add(-time.Hour)
		}
		batch[i] = &kgo.Record{Topic: s.name, Partition: int32(i % 4), Timestamp: stamp, Value: fmt.Appendf(nil, `{"id":%d,"at":%d}`, i, 1_700_000_000+86400*day)}
	}
	s.must(s.broker.Produce(s.Context(), batch...))

	r := runCheck(s.T, s.config(keys{
		"pipeline.batch.max_wait": "100ms", "kafka.session_timeout": "45s", "pipeline.filter": "id >= 10", "pipeline.topics": nil, "pipeline.topics_pattern": s.name,
	}), 0)
	load, slowest := *r.Pipelines[0].Load, 3000/time.Since(recent.Add(-time.Second)).Seconds()
	if load.RecordsPerSecond > 10 || load.RecordsPerSecond < slowest {
		s.Errorf("%v records a second, not from %v to 10", load.RecordsPerSecond, slowest)
	}
	if load.RecordsPerSecond = 0; load != (check.Load{InsertsPerSecond: 10, PartitionsPerBlock: 10, PartsPerSecond: 100, WindowSeconds: 100}) {
		s.Errorf("the load is %+v", load)
	}
	if sample := r.Pipelines[0].Sample; sample.Filtered != 10 || sample.Rows != 3990 || sample.KeyValues != 3990 {
		s.Errorf("the filter drops 10 of 4,000 records, but the sample is %+v", sample)
	}
	r.expect(check.Advice, "parts", "coarser PARTITION BY", "max_wait")
	r.expect(check.Advice, "window", "100 s", "135 s")
	for _, name := range []string{"by_default", "by_select", "by_source"} {
		r.expect(check.Advice, "views", name+"_view")
	}
	if strings.Contains(r.text, "sound_view") || strings.Contains(r.text, "fsync") {
		s.Errorf("a false alarm in:\n%s", r.text)
	}
}

func TestCheckOnReplicas(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, withKfake(testcluster.Options{Replicas: 2, Keeper: testcluster.SharedKeeper, Proxied: true, Users: []testcluster.User{{
		Name: "ingest", Grants: []string{"GRANT SHOW, INSERT ON *.*", "GRANT SELECT ON system.*"},
	}}}))
	s := newScenario(t, cluster, 1)
	s.createNumberedTables()
	config := func(more keys) string { return s.config(keys{"pipeline.batch.max_wait": "5s"}, more) }
	r := runCheck(t, config(keys{"clickhouse.user": "ingest"}), 1)
	r.expect(check.OK, "replicas", "2 nodes")
	if f := r.expect(check.Fault, "grants", "SYSTEM SYNC REPLICA"); len(f.SQL) != 1 {
		t.Errorf("one grant is missing, not %q", f.SQL)
	}

	peer := cluster.Nodes[1]
	peer.Proxy.Close()
	runCheck(t, config(nil), 1).expect(check.Fault, "replicas", "both replicas are active", peer.Address())

	peer.Kill()
	s.await("Keeper to drop the peer", func() bool { return s.query("SELECT active_replicas FROM system.replicas") == "1" })
	runCheck(t, config(nil), 0).expect(check.Advice, "replicas", "1 of its 2 replicas")
	runCheck(t, config(keys{"pipeline.min_copies": 2}), 1).expect(check.Fault, "replicas", "needs 2 active")
}
