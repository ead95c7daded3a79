package integration

import (
	"testing"
	"time"

	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/topology"
	"github.com/chute-ingest/chute/topology/catalog"
)

func discoveryReplicated(path string) string {
	return "ReplicatedMergeTree('/@/" + path + "', '{replica}') ORDER BY id"
}

func TestDiscoveryOfReplicatedTables(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{
		Shards: 2, Replicas: 2, Keeper: testcluster.SharedKeeper,
		ServerXML: "<replicated_merge_tree><replicated_deduplication_window>777</replicated_deduplication_window></replicated_merge_tree>",
		Layouts:   []testcluster.Layout{{Name: "writers", Nodes: [][]int{{0}, {2}}}},
		Users: []testcluster.User{
			discoveryUser("viewer", "GRANT SHOW TABLES, SHOW COLUMNS ON *.*"),
			discoveryUser("least", "GRANT INSERT ON main_case.l", "GRANT SHOW TABLES, SHOW COLUMNS ON main_case.d"),
			discoveryUser("informed", "GRANT SHOW TABLES, SHOW COLUMNS ON main_case.*", "GRANT SELECT ON system.replicated_merge_tree_settings"),
		},
	})
	discoveryRun(t, c, "main_case", discoveryReplicatedMainCase)
	discoveryRun(t, c, "views", discoveryReplicatedViews)
	discoveryRun(t, c, "path_for_each_node", func(d *discoveryCase) {
		d.create(discoveryReplicated("{replica}"), "main")
		d.refused("are not replicas of one another for @.l")
	})
	discoveryRun(t, c, "path_for_all_shards", func(d *discoveryCase) {
		d.create(discoveryReplicated("all"), "main")
		d.refused("put {shard} into its Keeper path")
		d.options.Table, d.options.Broadcast = d.expand("@.l"), "main"
		d.refused("remove broadcast")
		d.options.Addresses, d.options.Broadcast = c.Addresses()[1:3], ""
		d.equal(d.target().Shards[0].Copies, 4)
		d.equal(d.provenBy(d.target().Cluster.Shards[0]), []bool{true, true, true, true})
	})
	discoveryRun(t, c, "plain", func(d *discoveryCase) {
		d.create(discoveryReplicated("{shard}"), "main")
		d.options.Table, d.options.Addresses = d.expand("@.l"), c.Addresses()[:2]
		d.equal(d.provenBy(d.target().Cluster.Shards[0]), []bool{true, true, false, false})
		d.options.Addresses = c.Addresses()[1:3]
		d.refused("name the Distributed table")
	})
	discoveryRun(t, c, "lost_nodes", func(d *discoveryCase) {
		d.create(discoveryReplicated("{shard}"), "main")
		c.Nodes[3].Kill()
		d.equal([]int{d.target().Shards[1].Copies, len(d.target().TableIDs)}, []int{2, 3})
		c.Keepers[0].Kill()
		d.waits("Keeper")
	})
}

func discoveryReplicatedMainCase(d *discoveryCase) {
	d.create(discoveryReplicated("{shard}"), "main")
	d.options.Connection.User, d.options.Topology.ReadWriteMod = "least", 2
	target := d.target()
	tables := catalog.ShardTables{Stores: d.tables("l"), Replicated: true, Copies: 2, WindowParts: 1000, WindowTime: 7 * 24 * time.Hour}
	if testcluster.DefaultVersion() == testcluster.Newest {
		tables.WindowParts, tables.WindowTime = 10000, time.Hour
	}
	for i, shard := range target.Cluster.Shards {
		d.equal(target.Shards[i], tables)
		d.equal([]topology.Role{shard.Replicas[0].Role, shard.Replicas[1].Role}, []topology.Role{topology.Write, topology.Read})
		d.equal(d.provenBy(shard), []bool{i == 0, i == 0, i == 1, i == 1})
	}
	d.options.Connection.User = "informed"
	d.equal(d.target().Shards[0].WindowParts, 777)
	d.execOn(0, "CREATE OR REPLACE TABLE @.d AS @.l ENGINE = Distributed(writers, @, l, id)")
	d.equal(d.target().Shards[0].Copies, 2)
	d.options.MinCopies = 3
	d.refused("min_copies is 3")
}

func discoveryReplicatedViews(d *discoveryCase) {
	d.create(discoveryReplicated("{shard}/l")+" SETTINGS replicated_deduplication_window = 40", "main")
	d.exec("CREATE TABLE @.t (id UInt64) ENGINE = "+discoveryReplicated("{shard}/t"),
		"CREATE MATERIALIZED VIEW @.v TO @.t AS SELECT id FROM @.l")
	d.execOn(1, "ALTER TABLE @.t MODIFY SETTING replicated_deduplication_window_seconds = 90")
	d.equal(d.target().Shards[0], catalog.ShardTables{Stores: d.tables("l", "t"), Replicated: true, Copies: 2, WindowParts: 40, WindowTime: 90 * time.Second})
	d.execOn(1, "ALTER TABLE @.t MODIFY SETTING replicated_deduplication_window = 0")
	d.refused("MODIFY SETTING replicated_deduplication_window =")
	d.exec("DROP TABLE @.v", "CREATE MATERIALIZED VIEW @.w ENGINE = "+discoveryStore+" AS SELECT id FROM @.l")
	d.refused("@.l is replicated but the inner table of @.w is not")
	d.exec("DROP TABLE @.w", "CREATE MATERIALIZED VIEW @.x ENGINE = "+discoveryReplicated("{shard}/x")+" AS SELECT id FROM @.l")
	d.refused("has different names")
}

// With a Keeper for each shard, equal paths say nothing about who replicates to whom.
func TestDiscoveryWithAKeeperForEachShard(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{
		Shards: 2, Keeper: testcluster.KeeperPerShard,
		Users: []testcluster.User{discoveryUser("viewer", "GRANT SHOW TABLES, SHOW COLUMNS ON *.*")},
	})
	discoveryRun(t, c, "same_path", func(d *discoveryCase) {
		d.create(discoveryReplicated("l"), "main")
		d.equal(d.provenBy(d.target().Cluster.Shards[1]), []bool{false, true})
		d.options.Table = d.expand("@.l")
		d.equal(d.provenBy(d.target().Cluster.Shards[0]), []bool{true, false})
		d.options.Addresses = c.Addresses()
		d.refused("are not replicas of one another")
	})
}
