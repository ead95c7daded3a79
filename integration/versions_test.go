package integration

import (
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/proxy"
)

func TestAServerBeforeTheOldestVersion(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, withKfake(testcluster.Options{Version: testcluster.Unsupported}))
	atLeastOnce := keys{"pipeline.delivery": "at_least_once"}

	s := newScenario(t, cluster, 1)
	s.createNumberedTables()
	s.produce(10)
	s.expectRefusal(nil, "ClickHouse 24.5", "upgrade to 24.8")
	s.start(atLeastOnce)
	s.verify()

	for _, young := range []string{"Variant(String, UInt8)", "Array(Dynamic)"} {
		s = newScenario(t, cluster, 1)
		s.createTablesOfAnyType("id UInt64, young "+young, "id")
		s.expectRefusal(atLeastOnce, "ClickHouse 24.5", "`young`", young)
	}
}

func TestEachVersionOfAShardIsTried(t *testing.T) {
	t.Parallel()
	s := newScenario(t, testcluster.New(t, withKfake(testcluster.Options{
		Replicas: 2, NoInternalReplication: true, ReplicaVersions: []string{testcluster.LongTerm, testcluster.Oldest},
	})), 1)
	s.createTablesOfAnyType("id UInt64, text String, young JSON", "intHash64(id)")
	s.expectRefusal(nil, s.cluster.Nodes[1].Address(), "24.8", "the type JSON")
	s.exec("ALTER TABLE @.events DROP COLUMN young", "ALTER TABLE @.local DROP COLUMN young")
	s.expectRefusal(keys{"pipeline.filter": "cityHash64([nullIf(id, 3)]) > 0"}, s.cluster.Nodes[1].Address(), "ClickHouse 24.8")
	s.produce(10)
	s.start()
	s.verify()
}

// A failover repeats a block on another replica, whose view must give it the same token.
func (c *replicaCase) viewsAreMadeNodeByNode() {
	c.onPair()
	c.createSimple()
	c.counted = true
	c.exec("CREATE TABLE @.counts (n UInt64) ENGINE = " + c.engine("counts", "ORDER BY ()"))
	const view = " TO @.counts AS SELECT count() AS n FROM @.local"
	for _, node := range c.cluster.Nodes {
		c.on(node, "CREATE MATERIALIZED VIEW @.on_"+node.Name()+view)
	}
	chute := c.launch()
	c.awaitWaiting(chute, "different views")
	c.stop(chute)
	for _, node := range c.cluster.Nodes {
		c.on(node, "RENAME TABLE @.on_"+node.Name()+" TO @.counts_view")
	}
	if c.cluster.Nodes[0].Version == testcluster.Oldest {
		c.expectRefusal(nil, "counts_view has different UUIDs", "ON CLUSTER")
		c.exec("DROP VIEW @.counts_view SYNC")
		c.define("CREATE MATERIALIZED VIEW @.counts_view" + view)
	}
	c.startOnWriters()
	writer, peer := c.cluster.Nodes[0], c.cluster.Nodes[1]
	rows := c.query(countRows)
	lost := writer.Proxy.InjectOn("row ", proxy.DropAnswers)
	c.produce(100)
	c.awaitFault(lost)
	c.await("the block to be stored", func() bool { return c.on(peer, countRows) != rows && c.insertsOn(writer, "1") == "0" })
	writer.Proxy.Inject(proxy.Refuse)
	c.awaitWaiting(c.instances[len(c.instances)-1], "has not confirmed its copy") // the peer has taken the block again
	writer.Proxy.Heal()
	c.verifyAll()
}
