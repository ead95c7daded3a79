package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/topology"
	"github.com/chute-ingest/chute/topology/catalog"
)

func TestDiscoveryOfUnreplicatedTables(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{
		Weights: []uint32{3, 0}, NoMacros: true, TimeZone: "Europe/Berlin",
		ServerXML: "<macros><cluster>main</cluster></macros>",
		Layouts: []testcluster.Layout{
			{Name: "mirror", Nodes: [][]int{{0, 1}}, NoInternalReplication: true},
			{Name: "pair", Nodes: [][]int{{0, 1}}},
			{Name: "second", Nodes: [][]int{{1}}},
			{Name: "twice", Nodes: [][]int{{0}, {0}}},
		},
		Users: []testcluster.User{
			discoveryUser("viewer", "GRANT SHOW TABLES, SHOW COLUMNS ON *.*"),
			discoveryUser("least", "GRANT INSERT ON main_case.l", "GRANT SHOW TABLES, SHOW COLUMNS ON main_case.d",
				"GRANT INSERT, SELECT ON hidden_views.l", "GRANT SHOW TABLES, SHOW COLUMNS ON hidden_views.d",
				"GRANT SHOW TABLES ON hidden_views.seen", "GRANT SHOW TABLES, SHOW COLUMNS ON hidden_views.seen_target"),
			{Name: "ungranted", Password: discoveryPassword, Grants: []string{"GRANT SHOW TABLES, SHOW COLUMNS ON *.*"}},
		},
	})
	discoveryRun(t, c, "main_case", discoveryMainCase)
	discoveryRun(t, c, "odd_names", discoveryOddNames)
	discoveryRun(t, c, "views", discoveryViews)
	discoveryRun(t, c, "hidden_views", discoveryHiddenViews)
	discoveryRun(t, c, "engines", discoveryEngines)
	discoveryRun(t, c, "keys", discoveryKeys)
	discoveryRun(t, c, "plain", discoveryPlainTable)
	discoveryRun(t, c, "every_replica", discoveryEveryReplica)
	discoveryRun(t, c, "table_rollout", discoveryTableRollout)
	discoveryRun(t, c, "swapped_addresses", discoverySwappedAddresses)
	discoveryRun(t, c, "missing_grant", func(d *discoveryCase) {
		d.create(discoveryStore, "main")
		d.options.Connection.User = "ungranted"
		d.waits("grant SELECT")
	})
	// These leave the nodes dead: the embedded engine aborts after it has rejected a login.
	discoveryRun(t, c, "lost_nodes", func(d *discoveryCase) {
		discoveryLostNodes(d)
		d.options.Connection.Password = "wrong-" + discoveryPassword
		if err := d.fails(true, "cannot log in"); strings.Contains(err.Error(), discoveryPassword) {
			d.Errorf("the password shows in %v", err)
		}
	})
}

func discoveryMainCase(d *discoveryCase) {
	d.exec(`CREATE TABLE @.l (id UInt64, s LowCardinality(String) DEFAULT 'local', at DateTime DEFAULT now())
			ENGINE = MergeTree PARTITION BY toDate(at) ORDER BY id SETTINGS non_replicated_deduplication_window = '50'`,
		`CREATE TABLE @.d (s String DEFAULT 'a,b', id UInt32, twice UInt64 ALIAS id * 2)
			ENGINE = Distributed('{cluster}', @, l, cityHash64(id, ',\')'), 'default') SETTINGS fsync_after_insert = 1`)
	d.options.Connection.User = "least"
	target := d.target()
	d.equal([]chsql.Table{target.Table, target.Local}, d.tables("d", "l"))
	d.equal([]string{target.Cluster.Name, target.Key, target.PartitionKey, target.Zone.String()},
		[]string{"main", `cityHash64(id, ',\')')`, "toDate(at)", "Europe/Berlin"})
	d.equal(target.Columns, []catalog.Definition{
		{Name: "s", Type: "LowCardinality(String)", KeyType: "String", Kind: "DEFAULT", Expression: "'a,b'", LocalKind: "DEFAULT", LocalExpression: "'local'"},
		{Name: "id", Type: "UInt64", KeyType: "UInt32"},
		{Name: "twice", Type: "UInt64", KeyType: "UInt64", Kind: "ALIAS", Expression: "id * 2", LocalKind: "ALIAS", LocalExpression: "id * 2"},
	})
	d.equal(target.LocalOnly, []catalog.Definition{
		{Name: "at", Type: "DateTime", KeyType: "DateTime", Kind: "DEFAULT", Expression: "now()", LocalKind: "DEFAULT", LocalExpression: "now()"},
	})
	for i, weight := range []uint32{3, 0} {
		shard, address := target.Cluster.Shards[i], d.cluster.Addresses()[i]
		d.equal(shard, topology.Shard{
			Number: i + 1, Weight: weight, InternalReplication: true, Identity: shard.Identity,
			Replicas: []topology.Replica{{Address: address, Host: address, Role: topology.Write}},
		})
		d.equal(d.provenBy(shard), []bool{i == 0, i == 1})
		d.equal(target.Shards[i], catalog.ShardTables{Stores: d.tables("l"), Copies: 1, WindowParts: 50})
	}
	uuids := d.cluster.MustQuery(d, d.expand("SELECT uuid FROM system.tables WHERE database = '@' AND name = 'l'"))
	d.equal(target.TableIDs, []string{min(uuids[0], uuids[1]), max(uuids[0], uuids[1])})
	d.equal(target.HasRows, false)
	d.execOn(1, "INSERT INTO @.l (id) VALUES (1)")
	d.equal(d.target().HasRows, true)
}

func discoveryOddNames(d *discoveryCase) {
	const odd = "a.b, 'c' `d` \\ ? \n) é"
	local, view, target, distributed := d.tables(odd)[0], d.tables(odd + "v")[0], d.tables(odd + "t")[0], d.tables(odd + "d")[0]
	d.exec("CREATE TABLE "+local.SQL()+" (id UInt64) ENGINE = "+discoveryStore,
		"CREATE TABLE "+target.SQL()+" AS "+local.SQL(),
		"CREATE MATERIALIZED VIEW "+view.SQL()+" TO "+target.SQL()+" AS SELECT id FROM "+local.SQL(),
		"CREATE TABLE "+distributed.SQL()+" (id UInt64) ENGINE = Distributed(main, @, "+chsql.Literal(odd)+", id)",
		"CREATE TABLE default.@ (id UInt64) ENGINE = "+discoveryStore,
		"CREATE TABLE default.@_all (id UInt64) ENGINE = Distributed(main, '', @, id)")
	d.options.Table = distributed.SQL()
	d.equal(d.target().Shards[1].Stores, []chsql.Table{local, target})
	d.options.Table = d.expand("@_all")
	d.equal(d.target().Local, chsql.Table{Database: "default", Name: d.database})
}

func discoveryViews(d *discoveryCase) {
	d.create("Null", "main")
	d.refused("is a Null table and no view stores its rows")
	d.exec("CREATE TABLE @.step (id UInt64) ENGINE = Null",
		"CREATE TABLE @.end (id UInt64) ENGINE = MergeTree ORDER BY id",
		"CREATE MATERIALIZED VIEW @.a TO @.step AS SELECT id FROM @.l",
		"CREATE MATERIALIZED VIEW @.b TO @.end AS SELECT id FROM @.step",
		"CREATE MATERIALIZED VIEW @.c TO @.end AS SELECT id FROM @.l",
		"CREATE MATERIALIZED VIEW @.own ENGINE = "+discoveryStore+" AS SELECT id FROM @.end")
	_, fix, _ := strings.Cut(d.fails(true, "@.end on").Error(), "run ")
	fix, _, _ = strings.Cut(fix, " on every node")
	d.exec(fix)
	inner := d.cluster.Nodes[1].MustQuery(d, d.expand("SELECT name FROM system.tables WHERE database = '@' AND name LIKE '.inner%'"))
	d.equal(d.target().Shards[1], catalog.ShardTables{Stores: d.tables(inner, "end"), Copies: 1, WindowParts: 100})
	d.equal(d.target().HasRows, false)
	d.execOn(1, "INSERT INTO @.l VALUES (1)")
	d.equal(d.target().HasRows, true)

	d.execOn(0, "CREATE MATERIALIZED VIEW @.skipped TO @.end AS SELECT id FROM @.d")
	d.refused("feeds the views [@.skipped]")
}

func discoveryHiddenViews(d *discoveryCase) {
	d.create(discoveryStore, "mirror")
	d.options.Connection.User = "least"
	d.exec("CREATE TABLE @.seen_target AS @.l", "CREATE TABLE @.unseen_target AS @.l")
	d.execOn(1, "CREATE MATERIALIZED VIEW @.unseen TO @.seen_target AS SELECT id FROM @.l")
	d.waits("GRANT SHOW TABLES, SHOW COLUMNS ON `@`.`unseen`")
	d.execOn(1, "DROP TABLE @.unseen", "CREATE MATERIALIZED VIEW @.seen TO @.unseen_target AS SELECT id FROM @.l")
	d.waits("GRANT SHOW TABLES, SHOW COLUMNS ON `@`.`unseen_target`")
	const seen = "CREATE MATERIALIZED VIEW @.seen TO @.seen_target AS SELECT id FROM @.l"
	d.execOn(1, "DROP TABLE @.seen", seen)
	d.waits("the replicas of shard 1 have different views")
	d.execOn(0, seen)
	d.equal(d.target().Shards[0].Stores, d.tables("l", "seen_target"))
}

func discoveryEngines(d *discoveryCase) {
	d.create(discoveryStore, "main")
	d.options.Table = d.expand("@.t")
	for engine, durable := range map[string]bool{
		"MergeTree ORDER BY id": true, "Log": true,
		"Memory": false, "Buffer(@, l, 1, 1, 1, 1, 1, 1, 1)": false,
	} {
		d.execOn(0, "CREATE OR REPLACE TABLE @.t (id UInt64) ENGINE = "+engine)
		d.options.AtLeastOnce = true
		if !durable {
			d.refused("cannot know that acknowledged rows are on disk")
			continue
		}
		d.equal(d.target().Shards[0].WindowParts, 0)
		d.options.AtLeastOnce = false
		d.refused("cannot deduplicate")
	}
	d.execOn(0, "CREATE OR REPLACE TABLE @.t (id UInt64) ENGINE = Null", "CREATE MATERIALIZED VIEW @.v TO @.d AS SELECT id FROM @.t")
	d.refused("has the engine Distributed")
}

func discoveryKeys(d *discoveryCase) {
	d.create(discoveryStore, "main")
	over := func(arguments string) {
		d.execOn(0, "CREATE OR REPLACE TABLE @.d AS @.l ENGINE = Distributed("+arguments+")")
	}
	d.options.ShardingKey = "rand()"
	d.refused("already has the sharding key id")
	over("main, @, l")
	d.equal(d.target().Key, "rand()")
	d.options.ShardingKey = ""
	d.refused("has 2 shards and no sharding key")
	over("second, @, l, id")
	d.equal(d.target().Key, "")
	over("twice, @, l, id")
	d.refused("stands twice")
	d.options.Broadcast = "main"
	d.refused("remove broadcast")
}

func discoveryPlainTable(d *discoveryCase) {
	d.create(discoveryStore, "main")
	d.options.Table = d.expand("@.l")
	target := d.target()
	d.equal([]any{target.Local, target.Cluster.Name, len(target.Shards), target.Broadcast}, []any{target.Table, "", 1, false})
	d.options.Addresses = d.cluster.Addresses()
	d.refused("are not replicas of one another")
	d.options.Broadcast = "{cluster}"
	target = d.target()
	d.equal([]any{target.Key, target.Cluster.Name, len(target.Shards), target.Broadcast}, []any{"", "main", 2, true})
	d.options.Broadcast = "mian"
	d.refused(`no cluster "mian"`)
	d.options.Broadcast, d.options.ShardingKey = "", "id"
	d.refused("remove sharding_key")
}

func discoveryEveryReplica(d *discoveryCase) {
	d.create(discoveryStore, "mirror")
	d.options.MinCopies = 2
	d.equal(d.target().Shards, []catalog.ShardTables{{Stores: d.tables("l"), Copies: 2, WindowParts: 100}})
	d.options.MinCopies = 3
	d.refused("min_copies is 3")
	d.options.Topology.Shards = []topology.ShardSpec{{Replicas: []topology.ReplicaSpec{{Address: d.options.Addresses[0]}}}}
	d.refused("all 2 replicas of shard 1 must be written")
	d.options.Topology.Shards = nil
	d.execOn(0, "CREATE OR REPLACE TABLE @.d AS @.l ENGINE = Distributed(pair, @, l)")
	d.refused("set internal_replication to false")
}

func discoveryTableRollout(d *discoveryCase) {
	d.waits("table @.d does not exist")
	d.execOn(0, "CREATE TABLE @.l (id UInt64) ENGINE = "+discoveryStore, "CREATE TABLE @.d AS @.l ENGINE = Distributed(main, @, l, id)")
	d.waits("no node of shard 2 is ready")
	d.execOn(1, "CREATE TABLE @.l (id UInt64) ENGINE = MergeTree PARTITION BY id ORDER BY id SETTINGS non_replicated_deduplication_window = 1")
	d.waits(`partitioned by ""`)
	d.execOn(1, "CREATE OR REPLACE TABLE @.l (id UInt64, n Int8) ENGINE = "+discoveryStore)
	d.equal(len(d.target().Columns), 1)
	d.execOn(0, "ALTER TABLE @.d ADD COLUMN n Int8")
	d.waits("the column `n` is missing on")
	d.execOn(0, "ALTER TABLE @.l ADD COLUMN n Int8")
	d.equal(len(d.target().Columns), 2)
	d.execOn(1, "CREATE TABLE @.d AS @.l ENGINE = Distributed(main, @, l, n)")
	d.waits(`by the key "n"`)
	d.execOn(1, "DROP TABLE @.d")
	d.exec("ALTER TABLE @.l DROP COLUMN n")
	d.waits("has the column `n`, which @.l on")
}

func discoverySwappedAddresses(d *discoveryCase) {
	d.create(discoveryStore, "main")
	a := d.cluster.Addresses()
	d.options.Topology.Hosts = []topology.HostRule{{Match: a[0], Address: a[1]}, {Match: a[1], Address: a[0]}}
	d.waits(`belongs to shard 2 of cluster "main", not to shard 1`)
}

func discoveryLostNodes(d *discoveryCase) {
	d.create(discoveryStore, "main")
	d.execOn(0, "CREATE TABLE @.mirrored AS @.l ENGINE = Distributed(mirror, @, l)")
	second := d.cluster.Nodes[1]
	testcluster.Check(d, second.Redefine(d.Context(), testcluster.Layout{Name: "main", Weights: []uint32{3, 1}}))
	d.waits(fmt.Sprintf("the weights [3 0] on %s and [3 1] on", d.options.Addresses[0]))

	second.Freeze()
	d.options.Addresses = []string{second.Address(), d.options.Addresses[0]}
	d.waits("no node of shard 2 is ready: " + second.Address() + ": no answer within")
	second.Kill()
	d.options.Table = d.expand("@.mirrored")
	target := d.target()
	d.equal([]int{len(target.Cluster.Shards[0].Replicas), target.Shards[0].Copies, len(target.TableIDs)}, []int{2, 2, 1})
}
