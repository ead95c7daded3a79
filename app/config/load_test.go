package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/chute-ingest/chute/topology"
)

const (
	kafkaSection      = "kafka: {brokers: [k:9092]}\n"
	clickHouseSection = "clickhouse: {addresses: [c:9000]}\n"
	servers           = kafkaSection + clickHouseSection
	pipeline          = "pipelines:\n- name: p\n  topics: [t]\n  table: d.t\n"
	minimal           = servers + pipeline // six lines
)

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := parse("f", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func assertEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

const everyKey = `
datacenter: dc1
memory_limit: 2GiB
drain_timeout: 1m
admin: {listen: ":9464"}
kafka: {brokers: [a:9092, b:1], session_timeout: 6s, instance_id: pod-0}
clickhouse: {addresses: ["[::1]:9000"], user: u, password: "007", compression: zstd}
topology:
  read_write_mod: 2
  hosts:
  - {match: "ch-*", datacenter: dc2, role: read, address: proxy}
pipelines:
- name: p
  topics: [t]
  table: d.t
  group: g
  initial_offset: latest
  format: json
  root: a.b
  sharding_key: rand()
  dead_letter_topic: dead
  delivery: at_least_once
  min_copies: 2
  batch: {max_wait: 500ms, max_rows: 1000000, max_bytes: 64MiB}
  settings: {max_threads: 2}
  columns: {x: a.x, y: {path: a.y}, z: {kafka: offset}}
- {name: q, topics: [t], table: d.u, broadcast: main}
`

func TestEveryKeyReachesItsField(t *testing.T) {
	assertEqual(t, mustParse(t, everyKey), &Config{
		Datacenter: "dc1", MemoryLimit: 2 << 30, DrainTimeout: time.Minute,
		Admin:      Admin{Listen: ":9464"},
		Kafka:      Kafka{Brokers: []string{"a:9092", "b:1"}, SessionTimeout: 6 * time.Second, InstanceID: "pod-0", ClientID: "chute"},
		ClickHouse: ClickHouse{Addresses: []string{"[::1]:9000"}, User: "u", Password: "007", Compression: "zstd"},
		Topology: topology.Options{
			ReadWriteMod: 2,
			Hosts:        []topology.HostRule{{Match: "ch-*", Datacenter: "dc2", Role: topology.Read, Address: "proxy"}},
		},
		Pipelines: []Pipeline{{
			Name: "p", Topics: []string{"t"}, Table: "d.t", Group: "g", InitialOffset: InitialOffset{Edge: Latest}, Format: FormatJSON,
			Root: "a.b", ShardingKey: "rand()", DeadLetterTopic: "dead", Delivery: AtLeastOnce, MinCopies: 2,
			Batch:    Batch{MaxWait: 500 * time.Millisecond, MaxRows: 1000000, MaxBytes: 64 << 20},
			Settings: map[string]string{"max_threads": "2"},
			Columns:  map[string]ColumnMapping{"x": {Path: "a.x"}, "y": {Path: "a.y"}, "z": {Kafka: "offset"}},
		}, {
			Name: "q", Topics: []string{"t"}, Table: "d.u", Group: "chute.q", Format: FormatJSON, Broadcast: "main",
			DeadLetterTopic: "chute.q.dead-letters", Delivery: ExactlyOnce, Batch: Batch{MaxWait: 5 * time.Second},
		}},
	})
}

func TestWeightZeroIsNotAnAbsentWeight(t *testing.T) {
	c := mustParse(t, minimal+"topology:\n  shards:\n  - {weight: 0, replicas: {address: a}}\n  - replicas: [{address: b, role: read, datacenter: x}]")
	assertEqual(t, c.Topology.Shards, []topology.ShardSpec{
		{Weight: new(uint32(0)), Replicas: []topology.ReplicaSpec{{Address: "a:9000"}}},
		{Replicas: []topology.ReplicaSpec{{Address: "b:9000", Role: topology.Read, Datacenter: "x"}}},
	})
}

func TestInputAsPeopleWriteItEqualsCleanInput(t *testing.T) {
	t.Setenv("BROKERS", "a, b:1")
	t.Setenv("GIB", "2")
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(everyKey) }
	utf16 := "\xff\xfe" + strings.Join(strings.Split(everyKey, ""), "\x00") + "\x00"
	for name, text := range map[string]string{
		"byte-order mark and CRLF": "\uFEFF" + strings.TrimSpace(replace("\n", "\r\n")),
		"UTF-16":                   utf16,
		"document markers":         "---\n" + everyKey + "---\n",
		"letter case":              replace("zstd", "ZSTD", "latest", "Latest", "role: read", "role: READ", "json", "JSON", "at_least", "At_Least", "2GiB", "2gib", "6s", "6S"),
		"one item for a list":      replace("[t]", "t", "  - {match", "    {match"),
		"no ports":                 replace("a:9092", "a", "[::1]:9000", "::1"),
		"repeated items":           replace("[t]", "[t, t]", "b:1", "b:1, a"),
		"spacing and separators":   replace("2GiB", "2 Gi", "500ms", "0.5 s", "1000000", "1_000_000"),
		"unquoted digits":          replace(`"007"`, "007"),
		"variables":                replace("[a:9092, b:1]", `"${BROKERS}"`, "2GiB", "${GIB}GiB"),
		"keys without values":      replace("broadcast: main", "broadcast: main, root: null, min_copies: AUTO"),
		"aliases and merges":       replace("  topics: [t]", "  <<: &m {topics: &t [t], table: d.u}", "topics: [t], table: d.u", "<<: [*m], topics: *t"),
	} {
		t.Run(name, func(t *testing.T) { assertEqual(t, mustParse(t, text), mustParse(t, everyKey)) })
	}
}

func TestAVariableIsNeverSyntax(t *testing.T) {
	t.Setenv("SECRET", "")
	pieces := rapid.SampledFrom([]string{"\n", "user: x", "${SECRET}", "$${", "'", `"`, " #", " ", "[", "null", "*a", ","})
	rapid.Check(t, func(rt *rapid.T) {
		secret := strings.Join(rapid.SliceOf(pieces).Draw(rt, "secret"), "")
		t.Setenv("SECRET", secret)
		c, err := parse("f", []byte(kafkaSection+pipeline+"clickhouse:\n  addresses: c\n  password: ${SECRET}|$${SECRET}|$SECRET"))
		if want := secret + "|${SECRET}|$SECRET"; err != nil || string(c.ClickHouse.Password) != want || c.ClickHouse.User != "default" {
			rt.Fatalf("got %+v, %v", c, err)
		}
	})
}

func TestPasswordFileIsFoundBesideTheConfiguration(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"secret":     "\uFEFF pass word \r\n",
		"chute.yaml": kafkaSection + pipeline + "clickhouse: {addresses: c, password_file: secret}",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	c, err := Load(filepath.Join(dir, "chute.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	assertEqual(t, string(c.ClickHouse.Password), " pass word ")
}

func TestEachFaultIsReportedOnceAtItsLine(t *testing.T) {
	second := func(keys string) string { return minimal + "- {" + keys + "}" }
	for _, c := range []struct{ text, want string }{
		{"# nothing\n", "f:1: the file is empty"},
		{"- a", "f:1: must be a mapping"},
		{servers, "f:1: pipelines: is required"},
		{servers + "pipelines: []", "f:3: pipelines: is an empty list"},
		{servers + strings.Replace(pipeline, "topics", "Topic", 1), "f:5: pipelines[0].Topic: unknown key; did you mean topics?"},
		{minimal + "admin: {port: 1}", "f:7: admin.port: unknown key; the keys here are listen"},
		{minimal + "\"a\\nb\": 1", `f:7: "a\nb": unknown key`},
		{minimal + "  name: q", "f:7: pipelines[0].name: is given twice, first on line 4"},
		{minimal + "---\na: 1", "f:8: a second YAML document"},
		{minimal + "admin:\n\tlisten: a", "indent with spaces"},
		{minimal + "  root: \x01", "f:7: not valid YAML: control characters"},
		{minimal + "  columns: {a: ${X}}", `write "${NAME}" in quotes`},
		{minimal + "datacenter: ${CHUTE_UNSET}", "f:7: datacenter: the environment variable CHUTE_UNSET is not set"},
		{minimal + "drain_timeout: ${A:-5s}", "f:7: drain_timeout: has a ${ that is not of the form"},
		{minimal + "drain_timeout: 25", "f:7: drain_timeout: needs a unit"},
		{minimal + "drain_timeout: -1s", "above zero"},
		{minimal + "memory_limit: 512", "f:7: memory_limit: needs a unit"},
		{minimal + "memory_limit: 128MB", "must be at least 128MiB"},
		{minimal + "memory_limit: 1,5GiB", "must be a size"},
		{minimal + "memory_limit: 9EiB", "must be a size"},
		{minimal + "admin: {listen: 9464}", "admin.listen: must be host:port"},
		{"kafka: {brokers: 'k:70000'}\n" + clickHouseSection + pipeline, "f:1: kafka.brokers: must be host:port with a port"},
		{"kafka: {brokers: [k, 'tcp://k:1']}\n" + clickHouseSection + pipeline, "kafka.brokers[1]: must be host:port, not a URL"},
		{"kafka: {brokers: ':9092'}\n" + clickHouseSection + pipeline, "needs a host"},
		{"kafka: {brokers: [null]}\n" + clickHouseSection + pipeline, "kafka.brokers[0]: is empty"},
		{kafkaSection + pipeline + "clickhouse: {addresses: c, password_file: absent}", "f:6: clickhouse.password_file: cannot be read: no such file"},
		{kafkaSection + pipeline + "clickhouse: {addresses: c, password: a, password_file: load.go}", "cannot stand with password"},
		{minimal + "topology: {read_write_mod: 0}", "whole number from 1"},
		{minimal + "topology: {hosts: [{match: 'a['}]}", "topology.hosts[0].match: must be a host name"},
		{minimal + "topology: {hosts: [{match: a}], shards: [{replicas: [{address: a}]}]}", "cannot stand with hosts"},
		{minimal + "topology:\n shards:\n - replicas: [{address: a}]\n - replicas: [{address: 'A:9000'}]", "f:10: topology.shards[1].replicas[0]: has the address of the replica on line 9"},
		{minimal + "  delivery: once", "f:7: pipelines[0].delivery: must be one of: exactly_once, at_least_once"},
		{minimal + "  broadcast: {cluster}", "text that starts with [ or { needs quotes"},
		{minimal + "  root: a..b", "f:7: pipelines[0].root: must be a path"},
		{minimal + "  columns: {a: 'b[x]'}", "pipelines[0].columns.a: must be a path"},
		{minimal + "  min_copies: 0", "must be auto, or"},
		{minimal + "  batch: {max_rows: 1.5}", "pipelines[0].batch.max_rows: must be a whole number"},
		{minimal + "  settings: {Async_Insert: 1}", "f:7: pipelines[0].settings.Async_Insert: chute sets this itself"},
		{minimal + "  settings:\n    max_threads:", "needs a value"},
		{minimal + "  columns: {a: {}}", "columns.a: needs path, kafka or sql"},
		{minimal + "  columns: {a: {path: b, kafka: key}}", "cannot stand with path"},
		{minimal + "  sharding_key: a\n  broadcast: b", "f:8: pipelines[0].broadcast: cannot stand with sharding_key on line 7"},
		{minimal + "  dead_letter_topic: t", "f:7: pipelines[0].dead_letter_topic: the dead-letter topic is among the topics on line 5"},
		{second("name: q, topics: chute.p.dead-letters, table: u"), "f:4: pipelines[0]: the dead-letter topic is among the topics on line 7"},
		{second("name: p, topics: u, table: u"), "f:7: pipelines[1].name: is also the name of the pipeline on line 4"},
		{second("name: q, topics: u, table: u, group: chute.p"), "f:7: pipelines[1].group: has the consumer group of line 4"},
		{second("name: q, topics: [u, t], table: '`d`.`t`'"), "f:7: pipelines[1].topics: the pipeline on line 4 reads one of these topics"},
		{second("name: a b, topics: u, table: u"), "pipelines[1].name: must be 1 to 200 letters"},
		{second("name: q, topics: 'u.*', table: u"), "pipelines[1].topics: must be 1 to 249 letters"},
		{second("name: q, topics: u, table: a.b.c"), "pipelines[1].table: write database.table"},
		{minimal + "admin: &a {<<: *a}", "an anchor that holds itself"},
		{minimal + aliasBomb(), "more than 100000 values"},
		{"kafka: {brokers: [&a " + strings.Repeat("k", 1<<19) + strings.Repeat(", *a", 20) + "]}", "more than 100000 values"},
	} {
		_, err := parse("f", []byte(c.text))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.300s\ngot  %v\nwant only %s", c.text, err, c.want)
		}
	}
}

func aliasBomb() string {
	text := "admin:\n  <<:\n  - &a0 {listen: a}\n"
	for i := range 40 {
		text += fmt.Sprintf("  - &a%d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	return text
}

func TestNoErrorShowsAPassword(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	for _, section := range []string{
		"\n  addresses: c\n  password: *hunter2",
		"\n  addresses: c\n  password: &hunter2",
		"\n  addresses: c\n  password: !hunter2",
		"\n  addresses: c\n  password: !!int hunter2",
		"\n  addresses: c\n  password: {hunter2}",
		"\n  addresses: c\n  password: a${hunter2",
		"\n  addresses: c\n  password: a: hunter2",
		"\n  addresses: c\n  password:hunter2",
		"\n  addresses: c\n  pasword: hunter2",
		"\n  addresses: c\n  password_file: hunter2",
		"\n  addresses: c\n  compression: ${SECRET}",
		"\n  addresses: user:hunter2@c:9000",
		" {addresses: c, password:hunter2}",
		" {addresses: c, password: a,hunter2}",
	} {
		_, err := parse("f", []byte(kafkaSection+pipeline+"clickhouse:"+section))
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want an error without the password", section, err)
		}
	}
}

func TestAnOversizedFileIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "chute.yaml")
	if err := os.WriteFile(path, []byte(minimal+strings.Repeat("\n", maxFileSize)), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(path); err == nil || !strings.Contains(err.Error(), "larger than 1MiB") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everyKey)
	f.Add(minimal + "topology: &a {shards: [{replicas: [{<<: {address: a}}]}]}")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "_file") {
			t.Skip("it would open a file that the input names")
		}
		c, err := parse("f", []byte(text))
		if err == nil && (len(c.Kafka.Brokers) == 0 || len(c.ClickHouse.Addresses) == 0 || len(c.Pipelines[0].Topics) == 0) {
			t.Fatalf("accepted %+v", c)
		}
		if err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Fatalf("the error names no place: %v", err)
		}
	})
}
