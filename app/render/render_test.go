package render

import (
	"encoding/xml"
	"io"
	"maps"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/topology"
)

func clusterOf(shards ...[]string) topology.Cluster {
	cluster := topology.Cluster{Name: "main"}
	for i, hosts := range shards {
		shard := topology.Shard{Number: i + 1, Weight: 1}
		for _, host := range hosts {
			shard.Replicas = append(shard.Replicas, topology.Replica{Host: host + ":9000"})
		}
		cluster.Shards = append(cluster.Shards, shard)
	}
	return cluster
}

func TestNamesStayText(t *testing.T) {
	const host, macro = `a---></host>&"`, "</shard>--><x>"
	layout, err := NewLayout(clusterOf([]string{host}), "", map[string]map[string]string{host + ":9000": {"shard": macro}})
	if err != nil {
		t.Fatal(err)
	}
	for want, write := range map[string]func(io.Writer) error{"": layout.Write, macro: func(w io.Writer) error { return layout.WriteNode(w, host) }} {
		var text strings.Builder
		if err := write(&text); err != nil {
			t.Fatal(err)
		}
		var file struct {
			Host  string `xml:"remote_servers>main_read>shard>replica>host"`
			Shard string `xml:"macros>shard"`
		}
		if err := xml.Unmarshal([]byte(text.String()), &file); err != nil || file.Host != host || file.Shard != want {
			t.Errorf("%+v, %v from\n%s", file, err, &text)
		}
	}
}

func TestKnownMacrosAreKeptAndNoneIsGuessed(t *testing.T) {
	layout, err := NewLayout(clusterOf([]string{"a", "b", "down"}, []string{"c"}), "", map[string]map[string]string{
		"a:9000": {}, "b:9000": {"shard": "02", "replica": "bee", "layer": "x"}, "c:9000": {},
	})
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]map[string]string{
		"a:9000": {"shard": "02", "replica": "a"}, "b:9000": {"shard": "02", "replica": "bee", "layer": "x"}, "c:9000": {"shard": "02b", "replica": "c"},
	}
	if !maps.EqualFunc(layout.Macros, want, maps.Equal) {
		t.Errorf("got %v", layout.Macros)
	}
	if layout.WriteNode(io.Discard, "down") == nil {
		t.Error("a node that did not answer got a file")
	}
}

func TestDeclaredReplicasAreSecureUnderTLS(t *testing.T) {
	for _, secure := range []bool{false, true} {
		cluster, err := topology.Options{Secure: secure, Shards: []topology.ShardSpec{{Replicas: []topology.ReplicaSpec{{Address: "a:9440"}}}}}.Declared("main")
		if err != nil {
			t.Fatal(err)
		}
		layout, err := NewLayout(cluster, "", nil)
		if err != nil {
			t.Fatal(err)
		}
		var text strings.Builder
		if err := layout.Write(&text); err != nil || strings.Contains(text.String(), "<port>9440</port><secure>1</secure>") != secure {
			t.Errorf("secure is %t: %v\n%s", secure, err, &text)
		}
	}
}
