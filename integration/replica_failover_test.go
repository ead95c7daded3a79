package integration

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/proxy"
)

// startOnWriters returns when rows have gone through the write replicas, and no others.
func (c *replicaCase) startOnWriters(overrides ...keys) *testcluster.Chute {
	c.Helper()
	chute := c.launch(overrides...)
	for _, shard := range c.cluster.Shards {
		c.expectVia(shard[0])
	}
	return chute
}

// expectReadersSpared checks that no insert was sent to a read replica of the given shards.
func (c *replicaCase) expectReadersSpared(chute *testcluster.Chute, shards [][]*testcluster.Node) {
	c.Helper()
	for _, shard := range shards {
		for _, reader := range shard[1:] {
			if n := c.metric(chute, "chute_inserts_total", fmt.Sprintf("replica=%q", reader.Address())); n > 0 {
				c.Errorf("%v inserts have reached %s", n, reader.Name())
			}
		}
	}
}

// timeFallback waits for the records produced so far, and logs how long they took.
func (c *replicaCase) timeFallback(began time.Time) {
	c.Helper()
	c.await("Keeper to notice", func() bool {
		return c.on(c.cluster.Nodes[1], "SELECT active_replicas < total_replicas FROM system.replicas WHERE database = '@' AND table = 'local'") == "1"
	})
	noticed := time.Since(began)
	c.awaitCommitted()
	c.Logf("Keeper noticed after %.1f s, and rows flowed after %.1f s", noticed.Seconds(), time.Since(began).Seconds())
}

func (c *replicaCase) writerIsKilled() {
	c.createSimple()
	chute := c.startOnWriters()
	expectNoRebalance := c.watchGroup(chute)
	c.expectReadersSpared(chute, c.cluster.Shards)

	writer, began := c.cluster.Nodes[0], time.Now()
	writer.Kill()
	c.produce(100)
	c.timeFallback(began)
	c.expectVia(c.cluster.Nodes[1])
	c.awaitShard(chute, func(s deliver.Status) bool {
		left := len(s.Replicas) - 1
		return !s.Replicas[0].Healthy && s.Replicas[1].Writer && s.Copies == left && (s.Degraded != "") == (left == 1)
	})

	c.must(writer.Restart(c.Context()))
	c.awaitVia(writer)
	c.verifyAll()
	c.expectReadersSpared(chute, c.cluster.Shards[1:])
	expectNoRebalance()
}

// The writer freezes in the middle of an insert, whose data it gets after the thaw.
func (c *replicaCase) writerFreezes() {
	c.createRich("plain")
	chute := c.startOnWriters()
	expectNoRebalance := c.watchGroup(chute)
	c.expectReadersSpared(chute, c.cluster.Shards)

	writer := c.cluster.Nodes[0]
	held := writer.Proxy.InjectOn("row ", proxy.Hold)
	c.produce(100)
	c.awaitFault(held)
	began := time.Now()
	writer.Freeze()
	writer.Proxy.Heal()
	c.timeFallback(began)
	c.expectVia(c.cluster.Nodes[1])

	writer.Thaw()
	c.awaitVia(writer)
	c.await("the old insert to end", func() bool { return c.insertsOn(writer, "1") == "0" })
	c.verifyAll()
	c.expectReadersSpared(chute, c.cluster.Shards[1:])
	expectNoRebalance()
}

func (c *replicaCase) awaitFault(injected <-chan struct{}) {
	c.Helper()
	c.await("the fault to strike", func() bool {
		select {
		case <-injected:
			return true
		default:
			return false
		}
	})
}

// stopOnlyHolder stops the first writer when no other replica has its last block.
// Three replicas go on without it; two have to wait.
func (c *replicaCase) stopOnlyHolder(stop func(*testcluster.Node)) *testcluster.Chute {
	c.Helper()
	c.createRich("plain")
	chute := c.startOnWriters()
	c.verifyAll()
	writer, followers := c.cluster.Nodes[0], c.cluster.Shards[0][1:]
	onFollowers := func(sql string) {
		for _, follower := range followers {
			c.on(follower, sql)
		}
	}
	committed, rows := c.produced.Load(), c.on(writer, countRows)
	onFollowers("SYSTEM STOP FETCHES")
	c.produce(100)
	c.await("the writer to store the block", func() bool { return c.on(writer, countRows) != rows })
	if len(followers) == 1 {
		c.awaitWaiting(chute, "has not confirmed its copy")
	}
	c.expectHeldBack(committed)
	began := time.Now()
	stop(writer)
	onFollowers("SYSTEM START FETCHES")
	if len(followers) > 1 {
		c.timeFallback(began)
		return chute
	}
	c.awaitWaiting(chute, "only copy may be on an inactive replica")
	c.expectHeldBack(committed)
	return chute
}

func (c *replicaCase) holderReturns() {
	chute := c.stopOnlyHolder((*testcluster.Node).Kill)
	c.must(c.cluster.Nodes[0].Restart(c.Context()))
	c.awaitVia(c.cluster.Nodes[0])
	c.verifyAll()
	if n := c.metric(chute, "chute_possible_doubles_total"); n > 0 {
		c.Errorf("%v blocks are said to be possibly doubled", n)
	}
}

func (c *replicaCase) holderFreezes() {
	c.stopOnlyHolder((*testcluster.Node).Freeze)
	c.cluster.Nodes[0].Thaw()
	c.awaitVia(c.cluster.Nodes[0])
	c.verifyAll()
}

func (c *replicaCase) holderIsDropped() {
	c.stopOnlyHolder((*testcluster.Node).Kill)
	writer := c.cluster.Nodes[0]
	c.eventually(func() error {
		return c.cluster.Nodes[1].Exec(c.Context(), c.sql("SYSTEM DROP REPLICA 's1r1' FROM DATABASE @"))
	})
	c.awaitCommitted()

	c.must(writer.Replace(c.Context()))
	for _, statement := range slices.Concat([]string{"CREATE DATABASE @"}, c.definitions) {
		c.on(writer, statement)
	}
	c.awaitVia(writer)
	c.verifyAll()
}

func (c *replicaCase) addressIsTakenOver() {
	c.createSimple()
	chute := c.startOnWriters()
	stop := c.stream()
	var reached []<-chan struct{}
	for i, node := range c.cluster.Shards[0] {
		node.Proxy.PointAt(c.cluster.Shards[1][i].DirectAddress())
		reached = append(reached, node.Proxy.InjectOn("INSERT", proxy.None))
		c.awaitShard(chute, func(s deliver.Status) bool { return strings.Contains(s.Replicas[i].Fault, "not of this shard") })
	}
	c.awaitWaiting(chute, "not of this shard")
	stop()
	for i, node := range c.cluster.Shards[0] {
		select {
		case <-reached[i]:
			c.Errorf("an INSERT went to the address of %s", node.Name())
		default:
		}
	}
	for _, node := range c.cluster.Shards[0] {
		node.Proxy.Heal()
		node.Proxy.PointAt(node.DirectAddress())
	}
	c.verifyAll()
}

func (c *replicaCase) datacenterIsPreferred() {
	c.createSimple()
	writerThere, readerHere, writerHere := c.cluster.Nodes[0], c.cluster.Nodes[1], c.cluster.Nodes[2]
	c.launch(keys{"datacenter": "here", "topology.hosts": []keys{
		{"match": writerThere.Address(), "datacenter": "there", "role": "write"},
		{"match": readerHere.Address(), "datacenter": "here", "role": "read"},
		{"match": writerHere.Address(), "datacenter": "here", "role": "write"},
	}})
	c.expectVia(writerHere)
	writerHere.Proxy.Inject(proxy.Refuse)
	c.expectVia(writerThere)
	writerThere.Proxy.Inject(proxy.Refuse)
	c.expectVia(readerHere)
	for _, better := range []*testcluster.Node{writerThere, writerHere} {
		better.Proxy.Heal()
		c.awaitVia(better)
	}
	c.verifyAll()
}
