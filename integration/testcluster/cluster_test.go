package testcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chute-ingest/chute/integration/testcluster/proxy"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func failsWith(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

// silent asserts that ask gets no answer, as opposed to a refusal.
func silent(t *testing.T, ask func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := ask(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want silence", err)
	}
}

func awaitOutput(t *testing.T, node *Node, sql, want string) {
	t.Helper()
	Eventually(t, func() error {
		if got, err := node.Query(t.Context(), sql); err != nil || got != want {
			return errors.Join(err, fmt.Errorf("%s gave %q, want %q", sql, got, want))
		}
		return nil
	})
}

func TestLayoutsShareNodesAndCanBeRedefined(t *testing.T) {
	c := New(t, Options{
		Weights:  []uint32{1, 2, 5},
		Layouts:  []Layout{{Name: "even", Weights: []uint32{1, 1}}, {Name: "mirror", Nodes: [][]int{{2, 0}}, NoInternalReplication: true}},
		TimeZone: "Asia/Tokyo",
	})
	c.MustExec(t, "CREATE TABLE local (n UInt32) ENGINE = MergeTree ORDER BY n")
	for _, layout := range []struct{ name, counts string }{{ClusterName, "10 20 50"}, {"even", "40 40 0"}, {"mirror", "80 0 80"}} {
		c.MustExec(t, "TRUNCATE local", "CREATE OR REPLACE TABLE spread AS local ENGINE = Distributed("+layout.name+", default, local, n)")
		c.Nodes[0].MustExec(t, "INSERT INTO spread SELECT number FROM numbers(80)")
		equal(t, layout.name, strings.Join(c.MustQuery(t, "SELECT count() FROM local"), " "), layout.counts)
	}
	equal(t, "identity", c.Nodes[1].MustQuery(t, "SELECT getMacro('shard'), getMacro('replica'), timezone()"), "s2\ts2r1\tAsia/Tokyo")

	const weights = "SELECT groupArray(shard_weight) FROM system.clusters WHERE cluster = 'main'"
	Check(t, c.Nodes[2].Redefine(t.Context(), Layout{Name: ClusterName, Weights: []uint32{3, 0}}))
	equal(t, "during the rollout", strings.Join(c.MustQuery(t, weights), " "), "[1,2,5] [1,2,5] [3,0]")
	Check(t, c.Redefine(t.Context(), Layout{Name: ClusterName}))
	equal(t, "after it", strings.Join(c.MustQuery(t, weights), " "), "[1,1,1] [1,1,1] [1,1,1]")
}

func TestEmbeddedNodeKeepsItsDataUntilReplaced(t *testing.T) {
	t.Setenv(backendVariable, "")
	t.Setenv(serverVariable, "")
	c := New(t, Options{Version: Newest, NoMacros: true, ServerXML: "<max_table_size_to_drop>12345</max_table_size_to_drop>"})
	node, ctx := c.Nodes[0], t.Context()
	equal(t, "macros", node.MustQuery(t, "SELECT count() FROM system.macros"), "0")
	equal(t, "setting", node.MustQuery(t, "SELECT getServerSetting('max_table_size_to_drop')"), "12345")
	node.MustExec(t, "CREATE TABLE t (n UInt8) ENGINE = MergeTree ORDER BY n")
	Check(t, node.Insert(ctx, "INSERT INTO t FORMAT TSV", strings.NewReader("1\n2\n")))

	node.Freeze()
	silent(t, node.ready)
	node.Thaw()
	Check(t, node.ready(ctx))

	node.Kill()
	failsWith(t, node.ready(ctx), "refused")
	Check(t, node.Restart(ctx))
	equal(t, "rows after a restart", node.MustQuery(t, "SELECT n FROM t"), "1\n2")

	Check(t, node.Replace(ctx))
	failsWith(t, node.Exec(ctx, "SELECT n FROM t"), "UNKNOWN_TABLE")

	c.Close()
	if _, err := os.Stat(node.dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the node's folder after Close: %v", err)
	}
}

func TestLateExceptionIsAnError(t *testing.T) {
	node := New(t, Options{}).Nodes[0]
	const sql = "SELECT number, throwIf(number = 2000000) FROM system.numbers"
	failsWith(t, node.Exec(t.Context(), sql), "FUNCTION_THROW_IF_VALUE_IS_NON_ZERO")

	stream, err := node.Stream(t.Context(), sql)
	Check(t, err)
	defer stream.Close()
	if n, err := io.Copy(io.Discard, stream); n == 0 || err == nil {
		t.Errorf("read %d bytes with error %v, want some bytes and then an error", n, err)
	}
}

func TestUsersHaveOnlyTheirGrants(t *testing.T) {
	reader := User{Name: "reader", Password: "a<b", Grants: []string{"GRANT SELECT ON default.*"}}
	node := New(t, Options{Users: []User{reader}}).Nodes[0]
	node.MustExec(t, "CREATE TABLE t (n UInt8) ENGINE = MergeTree ORDER BY n")
	asReader := func(sql string) error {
		_, err := readAll(request(t.Context(), http.MethodPost, "http://reader:a%3Cb@"+node.HTTPAddress(), strings.NewReader(sql)))
		return err
	}
	Check(t, asReader("SELECT * FROM t"))
	failsWith(t, asReader("INSERT INTO t VALUES (1)"), "ACCESS_DENIED")

	reader.Grants = append(reader.Grants, "GRANT INSERT ON default.t")
	Check(t, node.SetUsers(t.Context(), reader))
	Check(t, asReader("INSERT INTO t VALUES (1)"))
}

func TestClusterDefinitionListsTheProxies(t *testing.T) {
	c := New(t, Options{Shards: 2, Proxied: true})
	listed := c.Nodes[0].MustQuery(t, "SELECT concat(host_name, ':', port) FROM system.clusters WHERE cluster = 'main' ORDER BY shard_num")
	if !slices.Equal(strings.Fields(listed), c.Addresses()) {
		t.Errorf("system.clusters lists %q, want %q", listed, c.Addresses())
	}
	const ports = "SELECT uniqExact(port) FROM cluster(main, view(SELECT tcpPort() AS port))"
	equal(t, "nodes reached", c.Nodes[0].MustQuery(t, ports), "2")
	c.Nodes[0].Proxy.PointAt(c.Nodes[1].DirectAddress())
	awaitOutput(t, c.Nodes[0], ports, "1")
	c.Nodes[1].Proxy.Inject(proxy.Refuse)
	failsWith(t, c.Nodes[0].Exec(t.Context(), ports), "ALL_CONNECTION_TRIES_FAILED")
}

func TestEachShardReplicatesThroughItsOwnKeeper(t *testing.T) {
	c := New(t, Options{Shards: 2, Replicas: 2, Keeper: KeeperPerShard})
	// The path has no {shard}: only separate Keepers keep the shards apart.
	c.MustExec(t, "CREATE TABLE t (n UInt8) ENGINE = ReplicatedMergeTree('/t', '{replica}') ORDER BY n")
	const readOnly = "SELECT is_readonly FROM system.replicas"
	awaitOutput(t, c.Shards[0][0], readOnly, "0")
	c.Shards[0][0].MustExec(t, "INSERT INTO t VALUES (7)")
	awaitOutput(t, c.Shards[0][1], "SELECT n FROM t", "7")
	equal(t, "replicas of shard 2", c.Shards[1][0].MustQuery(t, "SELECT total_replicas FROM system.replicas"), "2")

	c.Keepers[0].Kill()
	awaitOutput(t, c.Shards[0][0], readOnly, "1")
	c.Shards[1][0].MustExec(t, "INSERT INTO t VALUES (8)")
	Check(t, c.Keepers[0].Restart(t.Context()))
	awaitOutput(t, c.Shards[0][0], readOnly, "0")
}

func TestImpossibleOptionsAreNamed(t *testing.T) {
	_, err := Start(t.Context(), Options{Shards: 2, Weights: []uint32{1}})
	failsWith(t, err, "1 weights for 2 shards")

	c := &Cluster{Nodes: make([]*Node, 1), Shards: make([][]*Node, 1)}
	_, err = Layout{Name: "wide", Weights: []uint32{1, 1}}.shards(c)
	failsWith(t, err, `layout "wide" has 2 weights for 1 shards`)
	_, err = Layout{Name: "far", Nodes: [][]int{{3}}}.shards(c)
	failsWith(t, err, `layout "far" lists node 3`)

	t.Setenv(backendVariable, "")
	t.Setenv(serverVariable, "/no/such/server")
	_, err = Start(t.Context(), Options{Version: Newest})
	failsWith(t, err, serverVariable)
}
