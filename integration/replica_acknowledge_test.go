package integration

import (
	"fmt"
	"strings"

	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/proxy"
)

func (c *replicaCase) peerIsFarBehind() {
	c.onPair()
	c.createSimple()
	chute := c.startOnWriters(c.aroundProxies())
	peer, committed := c.cluster.Nodes[1], c.produced.Load()
	c.on(peer, "SYSTEM STOP FETCHES @.local")
	c.produce(100)
	c.awaitWaiting(chute, "has not confirmed its copy")
	c.expectHeldBack(committed)

	c.awaitShard(chute, func(s deliver.Status) bool { return s.Copies == 1 && strings.Contains(s.Degraded, "behind") })
	c.expectVia(c.cluster.Nodes[0])
	if c.metric(chute, "chute_blocks_total", `copies="1"`) < 2 || !strings.Contains(chute.Log(), "acknowledging with one copy") {
		c.Error("the metrics and the log do not both tell of the single copy")
	}

	c.on(peer, "SYSTEM START FETCHES @.local")
	c.verifyAll()
	c.deliver()
	c.awaitShard(chute, func(s deliver.Status) bool { return s.Copies == 2 && s.Degraded == "" })
}

// With one replica too few able to fetch nothing is committed, and with just enough all is.
func (c *replicaCase) waitsForCopies(setting any, copies int) {
	c.createSimple()
	for _, node := range c.cluster.Nodes[max(copies-1, 1):] {
		c.on(node, "SYSTEM STOP FETCHES @.local")
	}
	c.produce(100)
	chute := c.launch(c.aroundProxies(), keys{"pipeline.min_copies": setting})
	if copies > 1 {
		c.expectQuorumAwaited(chute)
		c.on(c.cluster.Nodes[copies-1], "SYSTEM START FETCHES @.local")
	}
	c.awaitCommitted()
	for i, node := range c.cluster.Nodes {
		want := "0"
		if i < copies {
			want = "100"
		}
		if got := c.on(node, countRows); got != want {
			c.Errorf("at the commit %s holds %s rows, not %s", node.Name(), got, want)
		}
	}
	c.awaitShard(chute, func(s deliver.Status) bool { return s.Copies == copies })
	c.exec("SYSTEM START FETCHES @.local")
	c.verifyAll()
}

// expectQuorumAwaited checks that nothing is committed, not even by the retry that is answered "duplicate".
func (c *replicaCase) expectQuorumAwaited(chute *testcluster.Chute) {
	c.Helper()
	c.awaitWaiting(chute, "quorum")
	c.await("a second attempt to fail", func() bool { return c.metric(chute, "chute_insert_errors_total") >= 2 || c.committed() > 0 })
	c.expectHeldBack(0)
}

func (c *replicaCase) quorumCoversViews() {
	c.createRich("select")
	c.exec("SYSTEM STOP FETCHES @.counts")
	c.produce(100)
	c.expectQuorumAwaited(c.launch(c.aroundProxies()))
	c.exec("SYSTEM START FETCHES @.counts")
	c.verifyAll()
}

func (c *replicaCase) peerConfirmsViews() {
	c.onPair()
	c.createRich("plain")
	c.exec("SYSTEM STOP FETCHES @.counts")
	c.produce(100)
	c.awaitWaiting(c.launch(c.aroundProxies()), "has not confirmed its copy")
	c.expectHeldBack(0)
	c.exec("SYSTEM START FETCHES @.counts")
	c.verifyAll()
}

// loseAcknowledgement lets the writer store a block whose answer never arrives.
func (c *replicaCase) loseAcknowledgement(chute *testcluster.Chute) {
	c.Helper()
	writer := c.cluster.Nodes[0]
	rows, duplicates := c.query(countRows), c.metric(chute, "chute_duplicate_inserts_total")
	dropped := writer.Proxy.Stats().DroppedBytes
	lost := writer.Proxy.InjectOn("row ", proxy.DropAnswers)
	c.produce(100)
	c.awaitFault(lost)
	c.await("the answer to be lost", func() bool {
		return c.query(countRows) != rows && c.insertsOn(writer, "1") == "0" && writer.Proxy.Stats().DroppedBytes > dropped
	})
	writer.Proxy.Heal()
	c.verifyAll()
	if c.metric(chute, "chute_duplicate_inserts_total") == duplicates {
		c.Error("the block was not sent again")
	}
}

func (c *replicaCase) acknowledgementIsLost(form string) {
	c.createRich(form)
	c.loseAcknowledgement(c.startOnWriters())
	c.expect("SELECT DISTINCT form, via FROM @.local", form+"\ts1r1")
}

func (c *replicaCase) nullTableFeedsViews() {
	c.createLocal("ORDER BY id")
	c.define("CREATE TABLE @.source (id UInt64, text String, form String DEFAULT 'plain') ENGINE = Null",
		"CREATE MATERIALIZED VIEW @.local_view TO @.local AS SELECT id, text FROM @.source")
	c.createCountingView("source")
	c.createFront("source", "plain")
	c.loseAcknowledgement(c.startOnWriters())
}

func (c *replicaCase) broadcast() {
	c.createLocal("ORDER BY id")
	c.launch(keys{"pipeline.table": c.name + ".local", "pipeline.broadcast": c.layout})
	c.deliver()
	// Both replicas have confirmed, so there is nothing to synchronise.
	for _, node := range c.cluster.Nodes {
		want := fmt.Sprintf("100\t100\t['s%dr1']", node.Shard+1)
		if got := c.on(node, "SELECT count(), uniqExact(id), groupUniqArray(via) FROM @.local"); got != want {
			c.Errorf("%s holds %q, not %q", node.Name(), got, want)
		}
	}
}

func (c *replicaCase) compression() {
	c.createSimple()
	front := c.cluster.Nodes[0].Proxy
	var previous int64
	for _, method := range []string{"none", "lz4", "zstd"} {
		before := front.Stats().RequestBytes
		c.produce(20_000)
		chute := c.launch(keys{"clickhouse.compression": method})
		c.verifyAll()
		c.stop(chute)
		sent := front.Stats().RequestBytes - before
		if previous > 0 && sent > previous*4/5 {
			c.Errorf("%s took %d bytes, and the method before it %d", method, sent, previous)
		}
		previous = sent
	}
	c.expect("SELECT countIf(text != concat('row ', toString(id), '.')) FROM @.local", "0")
}
