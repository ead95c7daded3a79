package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/proxy"
)

// TestClustersAndAddressesOfKubernetes has the clusters that the Altinity operator makes
// for three nodes, of which the first two are replicas of one another.
func TestClustersAndAddressesOfKubernetes(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, withKfake(testcluster.Options{
		Replicas: 3, Keeper: testcluster.SharedKeeper,
		NodeMacros: []map[string]string{
			{"cluster": "own", "shard": "0", "replica": "chi-0-0"},
			{"cluster": "own", "shard": "0", "replica": "chi-0-1"},
			{"cluster": "own", "shard": "1", "replica": "chi-1-0"},
		},
		Layouts: []testcluster.Layout{
			{Name: "own", Nodes: [][]int{{0, 1}, {2}}},
			{Name: "all-replicated", Nodes: [][]int{{0, 1, 2}}},
			{Name: "all-sharded", Nodes: [][]int{{0}, {1}, {2}}, NoInternalReplication: true},
			{Name: "mirror", Nodes: [][]int{{0, 1}}, NoInternalReplication: true},
		},
	}))
	for _, c := range []struct {
		name string
		test func(*scenario)
	}{
		{"all-sharded places rows by node", allShardedPlacesRows},
		{"all-replicated takes rows on any node", allReplicatedTakesRows},
		{"tables that do not fit them are refused", misfitTablesAreRefused},
		{"a balancer serves for discovery", balancerServesDiscovery},
		{"a balancer in place of a node is refused", balancerIsRefused},
		{"a connection proves its replica", connectionProvesReplica},
		{"a peer is never the writer", peerIsNeverTheWriter},
		{"a retry stays on its node", retryStaysOnItsNode},
		{"a retry goes to its node's successor", retryGoesToSuccessor}, // restarts a node
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScenario(t, cluster, 1)
			s.produce(100)
			c.test(s)
		})
	}
}

const (
	plainEngine      = "MergeTree ORDER BY id SETTINGS non_replicated_deduplication_window = 10000"
	replicatedByPath = "ReplicatedMergeTree('/@/%s', '{replica}') ORDER BY id"
)

func (s *scenario) createOn(cluster, engine string) {
	s.Helper()
	s.exec("DROP TABLE IF EXISTS @.events", "DROP TABLE IF EXISTS @.local SYNC", "CREATE TABLE @.local (id UInt64, text String) ENGINE = "+engine,
		"CREATE TABLE @.events AS @.local ENGINE = Distributed('"+cluster+"', @, local, id)")
}

// front returns an address that leads to the given nodes in turn.
func (s *scenario) front(nodes ...int) *proxy.Proxy {
	p, err := proxy.Start("127.0.0.1:0", "")
	s.must(err)
	s.Cleanup(p.Close)
	s.lead(p, nodes...)
	return p
}

func (s *scenario) lead(p *proxy.Proxy, nodes ...int) {
	var targets []string
	for _, i := range nodes {
		targets = append(targets, s.cluster.Nodes[i].Address())
	}
	p.PointAt(targets...)
}

// localAt writes to the local table at the given addresses.
func (s *scenario) localAt(fronts ...*proxy.Proxy) keys {
	var addresses []string
	for _, p := range fronts {
		addresses = append(addresses, p.Address())
	}
	return keys{"clickhouse.addresses": addresses, "pipeline.table": s.name + ".local"}
}

func (s *scenario) rowsByNode() []string {
	return s.cluster.MustQuery(s, s.sql("SELECT count() FROM @.local"))
}

func (s *scenario) expectRowsByNode(want ...string) {
	s.Helper()
	s.awaitCommitted()
	expectEqual(s.T, s.rowsByNode(), want)
}

func allShardedPlacesRows(s *scenario) {
	s.createOn("all-sharded", plainEngine)
	s.start()
	s.awaitCommitted()
	expectEqual(s.T, s.cluster.MustQuery(s, s.sql("SELECT groupUniqArray(id % 3), count() FROM @.local")), []string{"[0]\t34", "[1]\t33", "[2]\t33"})
}

func allReplicatedTakesRows(s *scenario) {
	s.createOn("all-replicated", fmt.Sprintf(replicatedByPath, "all"))
	// The node with the other {shard} is out of reach at the start, and later the only one.
	fronts, rules := make([]*proxy.Proxy, 3), make([]keys, 3)
	for i, node := range s.cluster.Nodes {
		fronts[i] = s.front(i)
		rules[i] = keys{"match": node.Address(), "address": fronts[i].Address()}
	}
	fronts[2].Inject(proxy.Refuse)
	chute := s.start(keys{"topology.hosts": rules})
	s.awaitCommitted()
	fronts[2].Heal()
	fronts[0].Inject(proxy.Refuse)
	fronts[1].Inject(proxy.Refuse)
	s.produce(100)
	s.awaitCommitted()
	s.stop(chute)
	s.produce(100)
	s.start()
	s.awaitCommitted()
	s.exec("SYSTEM SYNC REPLICA @.local LIGHTWEIGHT")
	s.expectRowsByNode("300", "300", "300")
}

func misfitTablesAreRefused(s *scenario) {
	const remedy = "use the cluster whose shards that macro names"
	s.createOn("all-sharded", fmt.Sprintf(replicatedByPath, "{shard}"))
	s.expectExit(s.start(), "they have the same {shard} macro, so "+remedy)
	s.exec("CREATE OR REPLACE TABLE @.events AS @.local ENGINE = Distributed('all-replicated', @, local)")
	s.expectExit(s.start(), "their {shard} macros differ, so "+remedy)
}

func balancerServesDiscovery(s *scenario) {
	s.createOn("mirror", plainEngine)
	s.start(keys{"clickhouse.addresses": s.front(0, 1, 2).Address()})
	s.expectRowsByNode("100", "100", "0")
}

func balancerIsRefused(s *scenario) {
	refused := func(config keys, want string) {
		s.Helper()
		chute := s.start(config)
		s.instances = nil
		s.await("chute to exit, or to write", func() bool { return !chute.Running() || s.committed() > 0 })
		if chute.Running() {
			s.Fatalf("chute runs, and does not say %q", want)
		}
		s.expectExit(chute, want)
	}
	s.createOn("mirror", plainEngine)
	refused(s.localAt(s.front(0, 1)), "a retry could store its rows twice")
	refused(keys{"topology.shards": []keys{{"replicas": []keys{{"address": s.front(0).Address()}, {"address": s.front(0).Address()}}}}}, "lead to the same node")
	s.createOn("own", fmt.Sprintf(replicatedByPath, "{shard}"))
	refused(s.localAt(s.front(0, 1)), "give both replicas' own addresses")
}

func connectionProvesReplica(s *scenario) {
	s.createOn("mirror", plainEngine)
	second := s.front(0)
	chute := s.start(keys{"topology.hosts": []keys{{"match": s.cluster.Nodes[1].Address(), "address": second.Address()}}})
	s.awaitWaitingOrCommit(chute, "the node there is "+s.cluster.Nodes[0].Address())
	s.lead(second, 0, 1, 1)
	s.expectRowsByNode("100", "100", "0")
}

// awaitWaitingOrCommit fails at once if the records are committed in place of the wait.
func (s *scenario) awaitWaitingOrCommit(chute *testcluster.Chute, text string) {
	s.Helper()
	s.eventually(func() error {
		if s.committed() == s.produced.Load() {
			s.Fatalf("all is committed without a wait for %q, and the nodes have %v rows", text, s.rowsByNode())
		}
		status, err := chute.Get(s.Context(), "/status")
		if err == nil && !strings.Contains(status, text) {
			err = fmt.Errorf("the status is still %s", status)
		}
		return err
	})
}

func peerIsNeverTheWriter(s *scenario) {
	s.createOn("own", fmt.Sprintf(replicatedByPath, "{shard}"))
	second := s.front(1)
	chute := s.start(s.localAt(s.front(0), second))
	s.awaitCommitted()
	s.cluster.Nodes[1].MustExec(s, s.sql("SYSTEM STOP FETCHES @.local"))
	s.lead(second, 0)
	s.produce(100)
	s.awaitWaitingOrCommit(chute, "it leads to the writer")
	s.cluster.Nodes[1].MustExec(s, s.sql("SYSTEM START FETCHES @.local"))
	s.lead(second, 1)
	s.expectRowsByNode("200", "200", "0")
}

// startInDoubt returns when the first node has stored the block, and chute has not heard of it.
func (s *scenario) startInDoubt() (*testcluster.Chute, *proxy.Proxy) {
	s.createOn("mirror", plainEngine)
	front := s.front(0)
	front.InjectOn("row 99.", proxy.DropAnswers)
	chute := s.start(s.localAt(front))
	s.await("the block to be stored", func() bool { return slices.Contains(s.rowsByNode(), "100") })
	return chute, front
}

func retryStaysOnItsNode(s *scenario) {
	chute, front := s.startInDoubt()
	s.lead(front, 1)
	s.awaitWaitingOrCommit(chute, "the block may be stored on")
	// The pipeline finds another table at the address, and starts over with that.
	s.await("a replay", func() bool { return strings.Contains(chute.Log(), "replaying an open batch") })
	s.awaitWaitingOrCommit(chute, "the block may be stored on")
	s.lead(front, 0)
	s.expectRowsByNode("100", "0", "0")
}

func retryGoesToSuccessor(s *scenario) {
	_, front := s.startInDoubt()
	front.Inject(proxy.Refuse)
	// A server tells its age in whole seconds.
	stored := s.query("SELECT toUnixTimestamp(now())")
	s.await("two seconds to pass", func() bool { return s.query("SELECT toUnixTimestamp(now()) > "+stored+" + 1") == "1" })
	s.must(s.cluster.Nodes[1].Restart(s.Context()))
	s.lead(front, 1)
	front.Heal()
	s.expectRowsByNode("100", "100", "0")
}
