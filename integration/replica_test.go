package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/chute-ingest/chute/app/daemon"
	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// replicaCase is a scenario on replicated tables. Its local table notes in the
// column via which replica took each row.
type replicaCase struct {
	nodeScenario
	// layout is the name of the cluster in SQL.
	layout string
	// definitions make the tables again on a new node.
	definitions []string
	// counted says that @.counts should add up to the rows of @.local.
	counted bool
}

// replicaSteps runs cases one after another on servers that they may harm, and so
// skips the rest once one has failed.
type replicaSteps struct {
	t       *testing.T
	cluster *testcluster.Cluster
}

func (r replicaSteps) run(name string, test func(*replicaCase)) {
	if !r.t.Failed() {
		r.t.Run(name, r.subtest(test))
	}
}

func (r replicaSteps) subtest(test func(*replicaCase)) func(*testing.T) {
	return func(t *testing.T) {
		c := &replicaCase{nodeScenario: nodeScenario{newScenario(t, r.cluster, 2)}, layout: testcluster.ClusterName}
		test(c)
		for _, chute := range c.instances {
			chute.Kill()
		}
		c.cluster = r.cluster
		c.exec("DROP DATABASE @ SYNC") // the nodes restart sooner without it
	}
}

func TestTwoShardsOfTwoReplicas(t *testing.T) {
	t.Parallel()
	steps := replicaSteps{t, testcluster.New(t, testcluster.Options{
		Shards: 2, Replicas: 2, Keeper: testcluster.KeeperPerShard, Proxied: true,
		Layouts: []testcluster.Layout{{Name: "plain", NoInternalReplication: true}},
	})}
	steps.run("a broadcast reaches every shard", (*replicaCase).broadcast)
	steps.run("a node of another shard takes over an address", (*replicaCase).addressIsTakenOver)
	steps.run("the writer is killed and returns", (*replicaCase).writerIsKilled)
	steps.run("the writer freezes and thaws", (*replicaCase).writerFreezes)
	steps.run("the only holder of a part dies and returns", (*replicaCase).holderReturns)
	steps.run("the only holder of a part is dropped", (*replicaCase).holderIsDropped)
	steps.run("one shard's ZooKeeper stops", (*replicaCase).oneKeeperStops)
	steps.run("a whole shard is down", (*replicaCase).shardIsDown)
	steps.run("unreplicated tables wait for every replica", (*replicaCase).everyReplicaIsWritten)
}

func TestOneShardOfThreeReplicas(t *testing.T) {
	t.Parallel()
	bare, viewed, denied := newGrantee("bare"), newGrantee("viewed"), newGrantee("denied")
	steps := replicaSteps{t, testcluster.New(t, testcluster.Options{
		Replicas: 3, Keeper: testcluster.SharedKeeper, Proxied: true,
		Layouts: []testcluster.Layout{{Name: "pair", Nodes: [][]int{{0, 1}}}},
		Users:   []testcluster.User{bare.leastUser(false), viewed.leastUser(true), denied.userWithoutInsert()},
		// A fetch from a frozen replica holds its block's quorum open, by default for 30 s.
		ServerXML: "<replicated_fetches_http_receive_timeout>5</replicated_fetches_http_receive_timeout>",
	})}

	// These go around the proxies, and touch nothing but their own tables.
	slow := overlapping{t: t}
	slow.run("one of two replicas is far behind", steps.subtest((*replicaCase).peerIsFarBehind))
	slow.run("the quorum covers a view's target", steps.subtest((*replicaCase).quorumCoversViews))
	slow.run("the peer confirms a view's target", steps.subtest((*replicaCase).peerConfirmsViews))
	for _, wanted := range []struct {
		setting any
		copies  int
	}{{1, 1}, {2, 2}, {3, 3}, {"auto", 2}} {
		slow.run(fmt.Sprint("min_copies ", wanted.setting), steps.subtest(func(c *replicaCase) { c.waitsForCopies(wanted.setting, wanted.copies) }))
	}

	steps.run("this data centre is preferred", (*replicaCase).datacenterIsPreferred)
	for _, form := range []string{"plain", "select"} {
		steps.run("an acknowledgement is lost/"+form, func(c *replicaCase) { c.acknowledgementIsLost(form) })
	}
	steps.run("a Null table feeds replicated views", (*replicaCase).nullTableFeedsViews)
	steps.run("views are made node by node", (*replicaCase).viewsAreMadeNodeByNode)
	steps.run("too many parts", (*replicaCase).tooManyParts)
	steps.run("the table is missing", (*replicaCase).tableIsMissing)
	steps.run("an error that quotes a row is not shown", (*replicaCase).quotedRowIsHidden)
	steps.run("compression", (*replicaCase).compression)
	steps.run("the least grants suffice/without views", func(c *replicaCase) { c.leastGrantsSuffice(bare, false) })
	steps.run("the least grants suffice/with views", func(c *replicaCase) { c.leastGrantsSuffice(viewed, true) })
	slow.wait()

	steps.run("INSERT is not granted", func(c *replicaCase) { c.insertIsNotGranted(denied) })
	steps.run("the writer is killed and returns", (*replicaCase).writerIsKilled)
	steps.run("the writer freezes and thaws", (*replicaCase).writerFreezes)
	steps.run("the only holder of a part dies and returns", (*replicaCase).holderReturns)
	steps.run("the only holder of a part is dropped", (*replicaCase).holderIsDropped)
	steps.run("the only holder of a part freezes and thaws", (*replicaCase).holderFreezes)
	steps.run("ZooKeeper stops for 5 s in every 15", (*replicaCase).keeperFlaps)
}

// onPair narrows the case to the first two nodes of a single shard.
func (c *replicaCase) onPair() {
	pair := c.cluster.Nodes[:2]
	c.cluster, c.layout = &testcluster.Cluster{Nodes: pair, Shards: [][]*testcluster.Node{pair}, Keepers: c.cluster.Keepers}, "pair"
}

func (c *replicaCase) define(statements ...string) {
	c.Helper()
	for _, statement := range statements {
		statement = testcluster.WithViewUUID(statement)
		c.definitions = append(c.definitions, statement)
		c.exec(statement)
	}
}

func (c *replicaCase) createLocal(layout string) {
	c.Helper()
	c.define("CREATE TABLE @.local (id UInt64, text String, form String DEFAULT 'plain', via String MATERIALIZED getMacro('replica')) ENGINE = " +
		c.engine("local", layout))
}

// createFront makes the Distributed table. For the form "select" it has a default
// of its own, which only an INSERT from input() can apply.
func (c *replicaCase) createFront(local, form string) {
	c.Helper()
	c.define(fmt.Sprintf("CREATE TABLE @.events (id UInt64, text String, form String DEFAULT '%s') ENGINE = Distributed(%s, @, %s, intHash64(id))", form, c.layout, local))
}

func (c *replicaCase) createCountingView(source string) {
	c.Helper()
	c.counted = true
	c.define("CREATE TABLE @.counts (n UInt64) ENGINE = "+c.engine("counts", "ORDER BY ()"),
		"CREATE MATERIALIZED VIEW @.counts_view TO @.counts AS SELECT count() AS n FROM @."+source)
}

func (c *replicaCase) createSimple() {
	c.Helper()
	c.createLocal("ORDER BY id")
	c.createFront("local", "plain")
}

// createRich makes tables in which a block is several parts.
func (c *replicaCase) createRich(form string) {
	c.Helper()
	c.createLocal("PARTITION BY id % 3 ORDER BY id")
	c.createFront("local", form)
	c.createCountingView("local")
}

// launch starts an instance for which only a shard's first replica has the write role.
func (c *replicaCase) launch(overrides ...keys) *testcluster.Chute {
	c.Helper()
	return c.start(append([]keys{{
		"topology.read_write_mod": len(c.cluster.Shards[0]), "kafka.session_timeout": "10s", "pipeline.batch.max_wait": "250ms",
	}}, overrides...)...)
}

func (c *replicaCase) aroundProxies() keys {
	var rules []keys
	var addresses []string
	for _, node := range c.cluster.Nodes {
		rules = append(rules, keys{"match": node.Address(), "address": node.DirectAddress()})
		addresses = append(addresses, node.DirectAddress())
	}
	return keys{"topology.hosts": rules, "clickhouse.addresses": addresses}
}

// deliver produces records and waits for their commit.
func (c *replicaCase) deliver() {
	c.Helper()
	c.produce(100)
	c.awaitCommitted()
}

// expectVia checks that new records go through the given replica alone.
func (c *replicaCase) expectVia(node *testcluster.Node) {
	c.Helper()
	from := c.produced.Load()
	c.deliver()
	if got := c.on(node, fmt.Sprint("SELECT DISTINCT via FROM @.local WHERE id >= ", from)); got != node.Name() {
		c.Errorf("the rows went through %q, not %s", got, node.Name())
	}
}

// awaitVia produces until rows go through the given replica, and checks that they stay there.
func (c *replicaCase) awaitVia(node *testcluster.Node) {
	c.Helper()
	c.await("rows to go through "+node.Name(), func() bool {
		from := c.produced.Load()
		c.deliver()
		got, _ := node.Query(c.Context(), c.sql(fmt.Sprint("SELECT DISTINCT via FROM @.local WHERE id >= ", from)))
		return got == node.Name()
	})
	c.expectVia(node)
}

func (c *replicaCase) awaitShard(chute *testcluster.Chute, done func(deliver.Status) bool) {
	c.Helper()
	c.awaitStatus(chute, func(status daemon.PipelineStatus) bool { return len(status.Shards) > 0 && done(status.Shards[0]) })
}

// expectHeldBack checks that no more than the given records are committed.
func (c *replicaCase) expectHeldBack(committed int64) {
	c.Helper()
	if got := c.committed(); got != committed {
		c.Errorf("%d records are committed, not %d", got, committed)
	}
}

// verifyAll is verify, and also looks at the view and the dead letters.
func (c *replicaCase) verifyAll() {
	c.Helper()
	c.verify()
	if letters := c.deadLetters(); len(letters) > 0 {
		c.Errorf("%d dead letters, the first being %v", len(letters), letters[0])
	}
	if !c.counted {
		return
	}
	for _, node := range c.cluster.Nodes {
		c.eventually(func() error { return node.Exec(c.Context(), c.sql("SYSTEM SYNC REPLICA @.counts LIGHTWEIGHT")) })
		if counted, rows := c.on(node, "SELECT sum(n) FROM @.counts"), c.on(node, countRows); counted != rows {
			c.Errorf("on %s the view has counted %s of %s rows", node.Name(), counted, rows)
		}
	}
}

// watchGroup returns a check that the instance has not had to rejoin its group, or to recover, since.
func (c *replicaCase) watchGroup(chute *testcluster.Chute) (expectNoRebalance func()) {
	c.Helper()
	state := func() string {
		var members []string
		c.must(c.broker.Admin(func(admin *kadm.Client) error {
			groups, err := admin.DescribeGroups(c.Context(), "chute."+c.name)
			for _, member := range groups["chute."+c.name].Members {
				members = append(members, member.MemberID)
			}
			return err
		}))
		slices.Sort(members)
		return fmt.Sprintf("members %s, %v replays", strings.Join(members, " "), c.metric(chute, "chute_replays_total"))
	}
	before := state()
	return func() {
		c.Helper()
		if after := state(); after != before {
			c.Errorf("the group had %s, and has %s", before, after)
		}
	}
}

// hold lets a fault last, where its length is the point.
func (c *replicaCase) hold(since time.Time, quick, full time.Duration) {
	if fullSize() {
		quick = full
	}
	time.Sleep(time.Until(since.Add(quick)))
}
