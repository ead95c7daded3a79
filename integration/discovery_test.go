package integration

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/internal/chconn"
	"github.com/chute-ingest/chute/internal/schema"
	"github.com/chute-ingest/chute/topology"
)

const (
	discoveryPassword = "s3cret"
	discoveryStore    = "MergeTree ORDER BY id SETTINGS non_replicated_deduplication_window = 100"
)

// discoveryUser may read the four system tables that discovery needs, and has the given grants.
func discoveryUser(name string, grants ...string) testcluster.User {
	for _, table := range []string{"clusters", "replicas", "macros", "merge_tree_settings"} {
		grants = append(grants, "GRANT SELECT ON system."+table)
	}
	return testcluster.User{Name: name, Password: discoveryPassword, Grants: grants, Settings: map[string]string{"session_timezone": "Asia/Tokyo"}}
}

// discoveryCase is one subtest's database, for which @ stands in statements and messages.
type discoveryCase struct {
	*testing.T
	cluster  *testcluster.Cluster
	database string
	options  schema.Options // for the table @.d, through the first node
}

func discoveryRun(t *testing.T, c *testcluster.Cluster, database string, test func(*discoveryCase)) {
	t.Run(database, func(t *testing.T) {
		c.MustExec(t, "CREATE DATABASE "+database)
		test(&discoveryCase{T: t, cluster: c, database: database, options: schema.Options{
			Addresses:  c.Addresses()[:1],
			Connection: chconn.Options{User: "viewer", Password: discoveryPassword},
			Table:      database + ".d",
		}})
	})
}

func (d *discoveryCase) expand(text string) string { return strings.ReplaceAll(text, "@", d.database) }

func (d *discoveryCase) exec(statements ...string) {
	d.Helper()
	for i := range d.cluster.Nodes {
		d.execOn(i, statements...)
	}
}

func (d *discoveryCase) execOn(node int, statements ...string) {
	d.Helper()
	for _, statement := range statements {
		d.cluster.Nodes[node].MustExec(d, d.expand(statement))
	}
}

// create makes @.l on every node, and @.d over it on the first.
func (d *discoveryCase) create(engine, cluster string) {
	d.Helper()
	d.exec("CREATE TABLE @.l (id UInt64) ENGINE = " + engine)
	d.execOn(0, "CREATE TABLE @.d AS @.l ENGINE = Distributed('"+cluster+"', @, l, id)")
}

// discover asks again when a loaded machine made a node miss its timeout, unless
// that is the wanted error.
func (d *discoveryCase) discover(wanted string) (target *schema.Target, err error) {
	const timeout = "no answer within"
	testcluster.Eventually(d, func() error {
		target, err = schema.Discover(d.Context(), d.options)
		if text := fmt.Sprint(err); strings.Contains(text, timeout) && !strings.Contains(text, d.expand(wanted)) {
			return err
		}
		return nil
	})
	return target, err
}

func (d *discoveryCase) target() *schema.Target {
	d.Helper()
	target, err := d.discover("<nil>")
	if err != nil {
		d.Fatal(err)
	}
	return target
}

func (d *discoveryCase) fails(refusal bool, want string) error {
	d.Helper()
	_, err := d.discover(want)
	if _, refused := errors.AsType[*schema.Refusal](err); err == nil || refused != refusal || !strings.Contains(err.Error(), d.expand(want)) {
		d.Fatalf("got %v (refusal: %t)\nwant %s (refusal: %t)", err, refused, d.expand(want), refusal)
	}
	return err
}

func (d *discoveryCase) refused(want string) { d.Helper(); _ = d.fails(true, want) }

func (d *discoveryCase) waits(want string) { d.Helper(); _ = d.fails(false, want) }

func (d *discoveryCase) equal(got, want any) {
	d.Helper()
	if !reflect.DeepEqual(got, want) {
		d.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func (d *discoveryCase) tables(names ...string) (tables []chconn.Table) {
	for _, name := range names {
		tables = append(tables, chconn.Table{Database: d.database, Name: name})
	}
	return tables
}

// provenBy says, for each node in turn, whether it passes as the shard.
func (d *discoveryCase) provenBy(shard topology.Shard) (proven []bool) {
	for _, address := range d.cluster.Addresses() {
		conn, err := chconn.Dial(d.Context(), address, d.options.Connection)
		if err != nil {
			d.Fatal(err)
		}
		err = shard.Identity.Prove(d.Context(), conn)
		conn.Close()
		if err != nil && !strings.Contains(err.Error(), "not of this shard") {
			d.Fatal(err)
		}
		proven = append(proven, err == nil)
	}
	return proven
}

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
	d.equal([]chconn.Table{target.Table, target.Local}, d.tables("d", "l"))
	d.equal([]string{target.Cluster.Name, target.Key, target.PartitionKey, target.Zone.String()},
		[]string{"main", `cityHash64(id, ',\')')`, "toDate(at)", "Europe/Berlin"})
	d.equal(target.Columns, []schema.Column{
		{Name: "s", Type: "LowCardinality(String)", KeyType: "String", Kind: "DEFAULT", Expression: "'a,b'", LocalKind: "DEFAULT", LocalExpression: "'local'"},
		{Name: "id", Type: "UInt64", KeyType: "UInt32"},
		{Name: "twice", Type: "UInt64", KeyType: "UInt64", Kind: "ALIAS", Expression: "id * 2", LocalKind: "ALIAS", LocalExpression: "id * 2"},
	})
	d.equal(target.LocalOnly, []schema.Column{
		{Name: "at", Type: "DateTime", KeyType: "DateTime", Kind: "DEFAULT", Expression: "now()", LocalKind: "DEFAULT", LocalExpression: "now()"},
	})
	for i, weight := range []uint32{3, 0} {
		shard, address := target.Cluster.Shards[i], d.cluster.Addresses()[i]
		d.equal(shard, topology.Shard{
			Number: i + 1, Weight: weight, InternalReplication: true, Identity: shard.Identity,
			Replicas: []topology.Replica{{Address: address, Host: address, Role: topology.Write}},
		})
		d.equal(d.provenBy(shard), []bool{i == 0, i == 1})
		d.equal(target.Shards[i], schema.ShardTables{Stores: d.tables("l"), Copies: 1, WindowParts: 50})
	}
	uuids := d.cluster.MustQuery(d, d.expand("SELECT uuid FROM system.tables WHERE database = '@' AND name = 'l'"))
	d.equal(target.Witnesses, []string{min(uuids[0], uuids[1]), max(uuids[0], uuids[1])})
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
		"CREATE TABLE "+distributed.SQL()+" (id UInt64) ENGINE = Distributed(main, @, "+chconn.Literal(odd)+", id)",
		"CREATE TABLE default.@ (id UInt64) ENGINE = "+discoveryStore,
		"CREATE TABLE default.@_all (id UInt64) ENGINE = Distributed(main, '', @, id)")
	d.options.Table = distributed.SQL()
	d.equal(d.target().Shards[1].Stores, []chconn.Table{local, target})
	d.options.Table = d.expand("@_all")
	d.equal(d.target().Local, chconn.Table{Database: "default", Name: d.database})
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
	d.equal(d.target().Shards[1], schema.ShardTables{Stores: d.tables(inner, "end"), Copies: 1, WindowParts: 100})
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
	d.equal(d.target().Shards, []schema.ShardTables{{Stores: d.tables("l"), Copies: 2, WindowParts: 100}})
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
	d.equal([]int{len(target.Cluster.Shards[0].Replicas), target.Shards[0].Copies, len(target.Witnesses)}, []int{2, 2, 1})
}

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
		d.equal([]int{d.target().Shards[1].Copies, len(d.target().Witnesses)}, []int{2, 3})
		c.Keepers[0].Kill()
		d.waits("Keeper")
	})
}

func discoveryReplicatedMainCase(d *discoveryCase) {
	d.create(discoveryReplicated("{shard}"), "main")
	d.options.Connection.User, d.options.Topology.ReadWriteMod = "least", 2
	target := d.target()
	for i, shard := range target.Cluster.Shards {
		d.equal(target.Shards[i], schema.ShardTables{Stores: d.tables("l"), Replicated: true, Copies: 2, WindowParts: 10000, WindowTime: time.Hour})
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
	d.equal(d.target().Shards[0], schema.ShardTables{Stores: d.tables("l", "t"), Replicated: true, Copies: 2, WindowParts: 40, WindowTime: 90 * time.Second})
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
