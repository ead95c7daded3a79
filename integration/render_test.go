package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
)

func TestRenderedReadClusterAnswersFromReadReplicas(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, testcluster.Options{Weights: []uint32{1, 2}, Replicas: 2})
	cluster.MustExec(t, "CREATE TABLE default.local (node String) ENGINE = MergeTree ORDER BY node",
		"CREATE TABLE default.events AS default.local ENGINE = Distributed(main, default, local, rand())")
	var addresses []any
	for _, node := range cluster.Nodes {
		node.MustExec(t, "INSERT INTO default.local VALUES ('"+node.Name()+"')")
		addresses = append(addresses, node.Address())
	}
	writer := cluster.Nodes[0]
	base := fmt.Sprintf("kafka: {brokers: [unused.invalid]}\nclickhouse: {addresses: [%q]}\npipelines: [{name: events, topics: [events], table: default.events}]\n", writer.Address())
	// restartWith puts the rendered elements in place of the node's own clusters and macros.
	restartWith := func(out commandResult, answers map[string]string) {
		t.Helper()
		if out.status != 0 {
			t.Fatalf("%+v", out)
		}
		elements := strings.TrimSuffix(strings.TrimPrefix(out.stdout, "<clickhouse>"), "</clickhouse>\n")
		editNodeFile(t, writer, "config.xml", `(?s)<remote_servers>.*</clickhouse>`, elements+"</clickhouse>")
		testcluster.Check(t, writer.Restart(t.Context()))
		for query, want := range answers {
			if got := writer.MustQuery(t, query); got != want {
				t.Errorf("%s gave %s, not %s", query, got, want)
			}
		}
	}
	nodesOf := func(source string) string { return "SELECT groupArraySorted(9)(node) FROM " + source }
	const weights = "SELECT groupArray(shard_weight) FROM system.clusters WHERE cluster = "

	out := runChuteCommand(t, base+"topology: {read_write_mod: 2}", "", "render")
	if !strings.Contains(out.stdout, "<replica>s2r2</replica>\n    <shard>s2</shard>") {
		t.Errorf("the nodes' own macros are not kept:\n%s", out.stdout)
	}
	restartWith(out, map[string]string{
		nodesOf("cluster(main_read, default.local)"):            "['s1r2','s2r2']",
		nodesOf("clusterAllReplicas(main_read, default.local)"): "['s1r2','s2r2']",
		nodesOf("clusterAllReplicas(main, default.local)"):      "['s1r1','s1r2','s2r1','s2r2']",
		weights + "'main_read'":                                 "[1,2]",
	})

	out = runChuteCommand(t, base+fmt.Sprintf(`topology:
  shards:
    - {weight: 3, replicas: [{address: %q}, {address: %q, role: read}]}
    - replicas: [{address: %q}]
`, addresses[:3]...), "", "render", "--cluster", "fresh", "--node", writer.Address())
	if !strings.Contains(out.stderr, "no replica has the read role in shards [2]") {
		t.Errorf("no note on the shard without a read replica: %q", out.stderr)
	}
	restartWith(out, map[string]string{
		nodesOf("cluster(fresh_read, default.local)"):   "['s1r2','s2r1']",
		weights + "'fresh'":                             "[3,3,1]",
		"SELECT getMacro('shard'), getMacro('replica')": "01\t" + strings.Replace(writer.Address(), ":", "_", 1),
	})
}
