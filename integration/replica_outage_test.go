package integration

import (
	"regexp"
	"time"

	"github.com/chute-ingest/chute/integration/testcluster"
)

func (c *replicaCase) oneKeeperStops() {
	c.createRich("plain")
	chute := c.startOnWriters()
	expectNoRebalance := c.watchGroup(chute)
	stop := c.stream()
	c.await("the stream", func() bool { return c.committed() > 1000 })

	keeper, began := c.cluster.Keepers[1], time.Now()
	keeper.Kill()
	named := regexp.MustCompile(`WARN.*shard\W+2\b.*Keeper`)
	c.await("the log to name the shard and the cause", func() bool { return named.MatchString(chute.Log()) })
	c.awaitWaiting(chute, "shard 2")
	c.hold(began, 8*time.Second, time.Minute)
	c.must(keeper.Restart(c.Context()))
	stop()
	c.awaitVia(c.cluster.Shards[1][0])
	c.verifyAll()
	c.expectReadersSpared(chute, c.cluster.Shards[:1])
	expectNoRebalance()
}

// One pipeline writes with quorum and one to two replicas, through the same outages.
func (c *replicaCase) keeperFlaps() {
	pair := &replicaCase{nodeScenario: nodeScenario{newScenario(c.T, c.cluster, 2)}}
	pair.onPair()
	cases := []*replicaCase{c, pair}
	var stops []func()
	for _, each := range cases {
		each.createRich("plain")
		each.launch(keys{"pipeline.batch.max_wait": "50ms"})
		stops = append(stops, each.stream())
	}
	rounds := 2
	if fullSize() {
		rounds = 8
	}
	var began time.Time
	for range rounds {
		for _, each := range cases {
			committed := each.committed()
			each.await("rows to flow between the outages", func() bool { return each.committed() > committed })
		}
		c.hold(began, 15*time.Second, 15*time.Second)
		began = time.Now()
		c.cluster.Keepers[0].Freeze()
		c.hold(began, 5*time.Second, 5*time.Second)
		c.cluster.Keepers[0].Thaw()
	}
	for _, stop := range stops {
		stop()
	}
	for _, each := range cases {
		each.verifyAll()
	}
}

// The quick outage outlasts the group's session, and the full one the insert's limit too.
func (c *replicaCase) shardIsDown() {
	c.createSimple()
	chute := c.startOnWriters()
	expectNoRebalance := c.watchGroup(chute)
	frozen, killed := c.cluster.Shards[1][0], c.cluster.Shards[1][1]
	committed, began := c.produced.Load(), time.Now()
	frozen.Freeze()
	killed.Kill()
	c.produce(1000)
	c.awaitWaiting(chute, "shard 2")
	c.hold(began, 15*time.Second, 6*time.Minute)
	c.awaitWaiting(chute, "shard 2")
	c.expectHeldBack(committed)
	c.must(chute.AwaitHealthy(c.Context()))

	frozen.Thaw()
	c.must(killed.Restart(c.Context()))
	c.verifyAll()
	expectNoRebalance()
}

func (c *replicaCase) everyReplicaIsWritten() {
	c.cluster, c.layout = &testcluster.Cluster{Nodes: c.cluster.Nodes, Shards: c.cluster.Shards}, "plain"
	c.createSimple()
	chute := c.launch(keys{"drain_timeout": "1s"})
	for _, node := range c.cluster.Shards[0] {
		c.expectVia(node)
	}
	down, committed := c.cluster.Nodes[1], c.produced.Load()
	down.Kill()
	c.produce(100)
	c.awaitWaiting(chute, "shard 1: replica "+down.Address())
	c.expectHeldBack(committed)

	// The next instance sends the block to both replicas again.
	c.await("the live replica to store the block", func() bool { return c.query("SELECT max(id) >= 200 FROM @.local") == "1" })
	c.stop(chute)
	chute = c.launch()
	c.await("the replay", func() bool {
		n, _ := chute.Metric(c.Context(), "chute_duplicate_inserts_total")
		return n > 0
	})
	c.must(down.Restart(c.Context()))
	c.verifyAll()
}
