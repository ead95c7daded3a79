package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/chute-ingest/chute/topology"
)

func readDoc(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// documentedDefaults maps each key of the reference's tables to its second cell.
func documentedDefaults(t *testing.T) map[string]string {
	defaults := map[string]string{}
	row := regexp.MustCompile("(?m)^\\| `([^`]+)` \\|([^|]*)\\|")
	for _, cells := range row.FindAllStringSubmatch(readDoc(t, "configuration.md"), -1) {
		for _, section := range []string{"kafka", "clickhouse", "schema_registry", "kafka.sasl.oauth"} {
			defaults[strings.Replace(cells[1], "<section>", section, 1)] = strings.TrimSpace(cells[2])
		}
	}
	return defaults
}

// withKey returns the minimal configuration with a key, as the reference writes it, set to text.
func withKey(t *testing.T, key string, text any) []byte {
	t.Helper()
	var root map[string]any
	if err := yaml.Unmarshal([]byte(minimal), &root); err != nil {
		t.Fatal(err)
	}
	names := strings.Split(strings.ReplaceAll(key, "[]", ""), ".")
	section := root
	for _, name := range names[:len(names)-1] {
		if list, ok := section[name].([]any); ok {
			section[name] = list[0]
		}
		if _, ok := section[name].(map[string]any); !ok {
			section[name] = map[string]any{}
		}
		section = section[name].(map[string]any)
	}
	section[names[len(names)-1]] = text
	out, err := yaml.Marshal(root)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// keysUnder finds the keys below prefix from what the loader says about an unknown one.
func keysUnder(t *testing.T, prefix string) []string {
	_, err := parse("f", withKey(t, prefix+"no_such_key.no_such_key", "x"))
	found := regexp.MustCompile(`(no_such_key\.)?no_such_key: unknown key; the keys here are (.*)`).FindStringSubmatch(fmt.Sprint(err))
	switch {
	case found == nil:
		return []string{strings.TrimSuffix(prefix, ".")}
	case found[1] != "":
		return keysUnder(t, prefix+"*.")
	}
	var all []string
	for name := range strings.SplitSeq(found[2], ", ") {
		all = append(all, keysUnder(t, prefix+name+".")...)
	}
	return all
}

func TestReferenceListsExactlyTheKeys(t *testing.T) {
	var documented []string
	for key := range maps.Keys(documentedDefaults(t)) {
		if key != "pipelines[].initial_offset" { // a plain value or a mapping, with a row for each form
			documented = append(documented, strings.ReplaceAll(key, "[]", ""))
		}
	}
	assertEqual(t, slices.Sorted(slices.Values(documented)), slices.Sorted(slices.Values(keysUnder(t, ""))))
}

func TestReferenceStatesTheDefaults(t *testing.T) {
	for key, cell := range documentedDefaults(t) {
		t.Run(key, func(t *testing.T) {
			if strings.HasPrefix(cell, "`") {
				text := strings.ReplaceAll(strings.Trim(cell, "`"), "<name>", "p")
				assertEqual(t, mustParse(t, string(withKey(t, key, text))), mustParse(t, minimal))
			}
			_, err := parse("f", withKey(t, key, nil))
			missing := strings.ReplaceAll(key, "[]", "") + ": is required"
			assertEqual(t, strings.Contains(fmt.Sprint(err), missing), cell == "required")
		})
	}
}

func TestReferenceShowsRealFaults(t *testing.T) {
	t.Setenv("CLICKHOUSE_PASSWORD", "") // restores it afterwards
	if err := os.Unsetenv("CLICKHOUSE_PASSWORD"); err != nil {
		t.Fatal(err)
	}
	_, err := parse("chute.yaml", []byte("memory_limit: 512\nkafka:\n  broker: k\nclickhouse:\n  addresses: c\n  password: ${CLICKHOUSE_PASSWORD}\n"+pipeline))
	if !strings.Contains(readDoc(t, "configuration.md"), fmt.Sprintf("```text\n%v\n```", err)) {
		t.Errorf("the reference does not show\n%v", err)
	}
}

func TestDocumentedExamplesLoad(t *testing.T) {
	t.Setenv("CLICKHOUSE_PASSWORD", "x")
	for name, rest := range map[string]string{"configuration.md": "", "topology.md": minimal} {
		blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readDoc(t, name), -1)
		if len(blocks) == 0 {
			t.Errorf("%s has no examples", name)
		}
		for _, block := range blocks {
			mustParse(t, block[1]+rest)
		}
	}
}

func TestExampleFilesLoadAndAreListed(t *testing.T) {
	t.Setenv("CLICKHOUSE_PASSWORD", "x")
	t.Setenv("DATACENTER", "dc1")
	paths, _ := filepath.Glob("../../configs/*.yaml")
	if len(paths) == 0 {
		t.Fatal("no example files")
	}
	t.Setenv("KAFKA_PASSWORD", "x")
	t.Setenv("REGISTRY_PASSWORD", "x")
	for _, path := range paths {
		if _, err := Load(path); err != nil {
			t.Error(err)
		}
		if !strings.Contains(readDoc(t, "configuration.md"), "(../configs/"+filepath.Base(path)+")") {
			t.Errorf("the reference does not list %s", path)
		}
	}
}

func TestThreeDatacenterExampleKeepsItsReadReplicasLast(t *testing.T) {
	t.Setenv("CLICKHOUSE_PASSWORD", "x")
	for here, want := range map[string]string{"dc1": "dc1 dc3 dc2", "dc2": "dc1 dc3 dc2", "dc3": "dc3 dc1 dc2"} {
		t.Setenv("DATACENTER", here)
		c, err := Load("../../configs/10-shards-3-datacenters.yaml")
		if err != nil {
			t.Fatal(err)
		}
		listed := topology.Cluster{Shards: make([]topology.Shard, 10)}
		for i := range 30 {
			shard := &listed.Shards[i/3]
			shard.Replicas = append(shard.Replicas, topology.Replica{Host: fmt.Sprintf("ch-%02d.dc%d.example.com:9000", i/3+1, i%3+1)})
		}
		cluster, err := c.Topology.Apply(listed)
		if err != nil {
			t.Fatal(err)
		}
		for _, shard := range cluster.Shards {
			var order []string
			for _, replica := range shard.Preferred(c.Datacenter) {
				order = append(order, replica.Datacenter)
			}
			assertEqual(t, strings.Join(order, " "), want)
		}
	}
}
