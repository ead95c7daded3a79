package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/app/explain"
	"github.com/chute-ingest/chute/integration/testcluster"
)

func (s *scenario) explain(stdin string, args ...string) (outcomes []explain.Outcome) {
	s.Helper()
	out := runChuteCommand(s.T, s.config(), stdin, append([]string{"explain", "--json"}, args...)...)
	if out.status != 0 {
		s.Fatalf("exit status %d: %s", out.status, out.stderr)
	}
	for line := range strings.Lines(out.stdout) {
		var outcome explain.Outcome
		s.must(json.Unmarshal([]byte(line), &outcome))
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

func TestExplain(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, withKfake(testcluster.Options{Weights: []uint32{1, 2, 4}, TimeZone: "Asia/Kolkata"}))
	for name, test := range map[string]func(*scenario){
		"agrees with the server": explainAgreesWithServer, "defaults and refusals": explainShowsDefaults, "topic": explainReadsTopic,
	} {
		t.Run(name, func(t *testing.T) { test(newScenario(t, cluster, 2)) })
	}
}

func explainAgreesWithServer(s *scenario) {
	const key = "toInt32(cityHash64(text, half)) - id"
	type column struct {
		name, typ string
		values    []string
	}
	columns := []column{
		{"text", "String", []string{`"it's"`, `"a\nb\\\u001b[2J"`, `""`, `"é😀"`}},
		{"maybe", "LowCardinality(Nullable(String))", []string{`null`, `"x"`}},
		{"flag", "Bool", []string{`true`, `false`}},
		{"real", "Nullable(Float64)", []string{`1e21`, `-0.1`, `null`, `1e-7`, `3`}},
		{"money", "Decimal(18, 4)", []string{`"-0.05"`, `12`, `1.2340`}},
		{"wide", "Decimal(50, 3)", []string{`"-0.05"`, `"123456789012345678901234567890.5"`, `0`, `100`}},
		{"huge", "Int256", []string{`"-57896044618658097711785492504343953926634992332820282019728792003956564819968"`, `10`, `0`}},
		{"unsigned", "UInt128", []string{`"340282366920938463463374607431768211455"`}},
		{"day", "Date32", []string{`"1900-01-01"`, `"2299-12-31"`}},
		{"at", "DateTime", []string{`"2024-04-02 03:59:00"`, `1712030340`}},
		{"fine", "DateTime64(6, 'America/New_York')", []string{`"2024-04-02 03:59:00.072229"`, `"1960-01-01 00:00:00.5"`}},
		{"uuid", "UUID", []string{`"00112233-4455-6677-8899-aabbccddeeff"`}},
		{"ip", "Tuple(four IPv4, six IPv6)", []string{`{"four":"10.0.0.1","six":"2001:db8::1"}`}},
		{"kind", "Enum8('a''b' = -1, 'c' = 2)", []string{`"a'b"`, `"c"`}},
		{"list", "Array(Array(Nullable(FixedString(4))))", []string{`[]`, `[["a'\t",null],[]]`}},
		{"either", "Array(Variant(Int64, String))", []string{`[1,"a",null]`}},
		{"any", "Dynamic", []string{`"text"`, `[1,2]`, `1.5`, `[{"a":"x","b":[true,null]}]`, `[1,"a",[2.5]]`, `["2024-04-02 03:59:00"]`}},
		{"document", "JSON", []string{`{"a":1}`}},
		{"clock", "Tuple(Time, Time64(3))", []string{`["-100:00:00","03:59:00.5"]`}},
		{"coarse", "BFloat16", []string{`1.5`}},
		{"place", "Point", []string{`[1.5,2]`}},
		{"attributes", "Map(LowCardinality(String), Array(Date))", []string{`{}`, `{"k":["2024-02-29"],"l":[]}`}},
	}
	if s.version() == testcluster.Oldest { // it takes a mixed array for a tuple
		for i := range columns {
			columns[i].values = slices.DeleteFunc(columns[i].values, func(value string) bool { return value == `[1,"a",[2.5]]` })
		}
	}
	columns = slices.DeleteFunc(columns, func(c column) bool { return !hasType(s.version(), c.typ) })
	definitions, shown := "id Int32, half Int32 DEFAULT intDiv(id, 2)", "toString(id), toString(half)"
	for _, c := range columns {
		definitions, shown = definitions+", "+c.name+" "+c.typ, shown+", toString("+c.name+")"
	}
	s.createTablesOfAnyType(definitions, key)
	const records = 300
	var text strings.Builder
	for i := range records {
		fmt.Fprintf(&text, `{"id":%d`, i-100)
		for _, c := range columns {
			fmt.Fprintf(&text, `,%q:%s`, c.name, c.values[i%len(c.values)])
		}
		text.WriteString("}\n")
	}
	outcomes := s.explain(text.String())
	s.expect("SELECT count() FROM @.events", "0")
	s.must(s.cluster.Nodes[0].Insert(s.Context(), s.sql("INSERT INTO @.events SETTINGS "+valuesSettings(s.version())+" FORMAT JSONEachRow"), strings.NewReader(text.String())))

	var stored struct{ Data [][]*string }
	s.must(json.Unmarshal([]byte(s.query("SELECT toString(_shard_num), toString("+key+"), "+shown+" FROM @.events ORDER BY id FORMAT JSONCompact")), &stored))
	if len(outcomes) != records || len(stored.Data) != records {
		s.Fatalf("%d outcomes and %d rows", len(outcomes), len(stored.Data))
	}
	for i, outcome := range outcomes {
		if len(outcome.Rows) != 1 {
			s.Fatalf("line %d: %+v", outcome.Line, outcome.Refusal)
		}
		row := outcome.Rows[0]
		place := row.Shards[0]
		ours := []*string{new(fmt.Sprint(place.Shard)), &row.Key}
		for _, cell := range row.Columns {
			ours = append(ours, cell.Value)
		}
		got, _ := json.Marshal(ours)
		if want, _ := json.Marshal(stored.Data[i]); string(got) != string(want) || place.Replicas[0] != s.cluster.Nodes[place.Shard-1].Address() {
			s.Fatalf("explain gives %v and\n%s\nbut the server has\n%s", place, got, want)
		}
	}
}

func explainShowsDefaults(s *scenario) {
	s.createTables("id UInt8, by UInt8 DEFAULT 2, text String DEFAULT 'none', twice UInt16 MATERIALIZED id * 2", "ORDER BY id", "intDiv(id, by)")
	out := runChuteCommand(s.T, s.config(keys{"pipeline.filter": "id != 9"}), "\uFEFF{\r\n  \"id\": 6\r\n}\r\n\r\n"+`{"id":300}`+"\n"+`{"id":1,"by":0}`+"\n"+`[{"id":0,"by":1,"text":"\u001b[2J"},{"id":9,"by":0}]`, "explain")
	want := fmt.Sprintf(`line 1: shard 3 on %s
  intDiv(id, by) = 3
    id     UInt8   6
    by     UInt8   2  (DEFAULT 2)
    text   String  takes its DEFAULT 'none'
    twice  UInt16  takes its MATERIALIZED id * 2
`, s.cluster.Nodes[2].Address())
	for _, part := range []string{want, "line 5: refused\n  column  id\n", "  value   300\n", "line 6: refused", "division by zero", `'\x1B[2J'`, "row 2 of 2: dropped by the filter", "4 records: 2 rows, 2 refused."} {
		if out.status != 0 || !strings.Contains(strings.ReplaceAll(out.stdout, "`", ""), part) {
			s.Errorf("want %q, got exit status %d and\n%s%s", part, out.status, out.stdout, out.stderr)
		}
	}
}

// explainReadsTopic uses a random key, whose shard follows from the offset.
func explainReadsTopic(s *scenario) {
	s.createTables("id UInt64, text String", "ORDER BY id", "rand()")
	s.produce(200)
	s.must(s.broker.Produce(s.Context(), &kgo.Record{Topic: s.name, Partition: 1, Key: []byte("gone")}))
	if newest := s.explain("", "--partition", "1", "--count", "2"); len(newest) != 2 || *newest[0].Offset != 99 || !newest[1].Tombstone {
		s.Errorf("the newest records are %+v", newest)
	}
	for args, want := range map[string]string{"--partition 2": "no partition 2", "--partition 0 --offset 100": "from 0 to 99", "--offset 1": "--partition", "--topic other": "not other"} {
		if out := runChuteCommand(s.T, s.config(), "", strings.Fields("explain "+args)...); out.status != 1 || !strings.Contains(out.stderr, want) {
			s.Errorf("%s: want %q, got %+v", args, want, out)
		}
	}
	var explained []string
	for _, outcome := range s.explain("", "--partition", "1", "--offset", "10", "--count", "50") {
		explained = append(explained, fmt.Sprintf("%s\t%d", *outcome.Rows[0].Columns[0].Value, outcome.Rows[0].Shards[0].Shard))
	}
	if len(s.offsets()) > 0 {
		s.Error("explain has committed offsets")
	}
	s.start()
	s.awaitCommitted()
	s.expect("SELECT id, _shard_num FROM @.events WHERE id % 2 = 1 AND id BETWEEN 20 AND 120 ORDER BY id", strings.Join(explained, "\n"))
}
