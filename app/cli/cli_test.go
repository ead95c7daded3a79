package cli

import (
	"bytes"
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// No test here gets as far as a connection.
const twoPipelines = `
kafka: {brokers: [kafka.invalid]}
clickhouse: {addresses: [ch.invalid]}
topology:
  read_write_mod: 2
  shards:
    - {weight: 2, replicas: [{address: a1}, {address: "xn--a2:9440"}]}
    - {replicas: [{address: "b:9001"}, {address: "b:9002"}]}
pipelines:
  - {name: clicks, topics: [clicks], table: db.clicks}
  - {name: views, topics: [views], table: db.views}
`

func run(t *testing.T, config, line string) (status int, stdout, stderr string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "chute.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	args := strings.Fields(line)
	if i := slices.Index(args, "FILE"); i >= 0 {
		args[i] = path
	}
	var out, errOut bytes.Buffer
	status = Run(t.Context(), args, strings.NewReader(""), &out, &errOut)
	return status, out.String(), errOut.String()
}

func TestWrongUsageExitsWithTwoAndAHint(t *testing.T) {
	for line, want := range map[string]string{
		"":                                     "name a command",
		"chek":                                 "unknown command",
		"version now":                          "unknown command",
		"run":                                  `"config" not set`,
		"check":                                `"config" not set`,
		"explain":                              `"config" not set`,
		"render":                               `"config" not set`,
		"check -c FILE --jsno":                 "unknown flag",
		"check -c FILE --sample -1":            "--sample",
		"explain -c FILE":                      "--pipeline must be one of clicks, views",
		"explain -c FILE -p click":             "--pipeline must be one of clicks, views",
		"explain -c FILE -p views -n 0":        "--count",
		"explain -c FILE -p views -n 20000":    "needs --offset",
		"explain -c FILE -p views --offset -1": "negative",
	} {
		status, stdout, stderr := run(t, twoPipelines, line)
		if status != exitUsage || stdout != "" || !strings.Contains(stderr, want) || !strings.Contains(stderr, "--help' for usage") {
			t.Errorf("chute %s: status %d, output %q, errors %q; want %q", line, status, stdout, stderr, want)
		}
	}
}

func TestFailureExitsWithOneAndNoHint(t *testing.T) {
	for _, c := range [][3]string{
		{"kafka: [", "run -c FILE", "not valid YAML"},
		{"kafka: [", "check -c FILE", "not valid YAML"},
		{"kafka: [", "explain -c FILE", "not valid YAML"},
		{"kafka: [", "render -c FILE", "not valid YAML"},
		{twoPipelines, "render -c FILE --cluster a><b", "cannot name a cluster"},
		{twoPipelines, "render -c FILE --read-cluster main", "another name"},
		{twoPipelines, "render -c FILE --node c", "its nodes are a1:9000"},
		{twoPipelines, "render -c FILE --node b", "add the port"},
	} {
		status, stdout, stderr := run(t, c[0], c[1])
		if status != exitFailure || stdout != "" || !strings.Contains(stderr, c[2]) || strings.Contains(stderr, "--help") {
			t.Errorf("chute %s: status %d, output %q, errors %q; want %q", c[1], status, stdout, stderr, c[2])
		}
	}
}

func TestVersionAndHelpSucceed(t *testing.T) {
	for line, want := range map[string]string{"version": "chute " + version() + "\n", "--version": version(), "--help": "explain", "check --help": "--json"} {
		if status, stdout, stderr := run(t, "", line); status != exitSuccess || !strings.Contains(stdout, want) || stderr != "" {
			t.Errorf("chute %s: status %d, output %q, errors %q; want %q", line, status, stdout, stderr, want)
		}
	}
}

func TestRenderNeedsNoServer(t *testing.T) {
	for line, macros := range map[string]string{"": "", "--node XN--A2": "01 xn--a2", "--node b:9002": "02 b_9002"} {
		status, stdout, stderr := run(t, twoPipelines, "render -c FILE --internal-replication=false "+line)
		var file struct {
			Hosts    []string `xml:"remote_servers>main>shard>replica>host"`
			Internal []bool   `xml:"remote_servers>main>shard>internal_replication"`
			Readers  []int    `xml:"remote_servers>main_read>shard>replica>port"`
			Weights  []int    `xml:"remote_servers>main_read>shard>weight"`
			Shard    string   `xml:"macros>shard"`
			Replica  string   `xml:"macros>replica"`
		}
		if err := xml.Unmarshal([]byte(stdout), &file); err != nil || status != exitSuccess || stderr != "" {
			t.Fatalf("%s: status %d, %v, %s\n%s", line, status, err, stderr, stdout)
		}
		if !slices.Equal(file.Hosts, []string{"a1", "xn--a2", "b", "b"}) || !slices.Equal(file.Readers, []int{9440, 9002}) || !slices.Equal(file.Weights, []int{2, 1}) ||
			!slices.Equal(file.Internal, []bool{false, false}) || strings.TrimSpace(file.Shard+" "+file.Replica) != macros {
			t.Errorf("%s: %+v", line, file)
		}
	}
}
