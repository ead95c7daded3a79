package integration

import (
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/proxy"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
)

func (f serverFact) tokenIgnoresTheRows(first string) {
	f.create(2, "local", "ORDER BY ()")
	f.store(f.cluster.Nodes[0], factInsert{query: first, block: idBlock(1, 2, 3)}, false)
	for _, node := range f.cluster.Nodes[:2] {
		for _, query := range insertForms() {
			for _, block := range []proto.Input{idBlock(1, 2, 3), idBlock(3, 2, 1), idBlock(9)} {
				f.store(node, factInsert{query: query, block: block}, true)
			}
		}
	}
	f.store(f.cluster.Nodes[0], factInsert{query: first, block: idBlock(1, 2, 3), token: "another"}, false)
	f.expect("SELECT arraySort(groupArray(id)) FROM @.local", "[1,1,2,2,3,3]")
}

func (f serverFact) tokenIsKeptByPartition() {
	f.create(1, "local", "PARTITION BY id % 10 ORDER BY id")
	node := f.cluster.Nodes[0]
	f.store(node, factInsert{block: idBlock(1, 2)}, false)
	// As after an insert that stored only some of its parts.
	f.store(node, factInsert{block: idBlock(3, 12, 11)}, true)
	f.store(node, factInsert{query: selectInsert, block: idBlock(4, 13, 1)}, true)
	f.expect("SELECT arraySort(groupArray(id)) FROM @.local", "[1,2,3,4]")
}

func (f serverFact) concurrentSendsAreSafe() {
	f.create(3, "local", "PARTITION BY id % 2 ORDER BY id")
	f.createView(3, "counts", "SELECT count() AS id FROM @.local")
	const rounds = 5
	for round := range rounds {
		var senders, ready sync.WaitGroup
		ready.Add(2 * len(f.cluster.Nodes))
		for _, node := range f.cluster.Nodes {
			for _, query := range insertForms() {
				senders.Go(func() {
					arrive := sync.OnceFunc(ready.Done)
					defer arrive()
					_, err := f.pinned(node.DirectAddress(), factInsert{query: query, block: idRange(100), token: strconv.Itoa(round),
						beforeData: func() error { arrive(); ready.Wait(); return nil }})
					if err != nil {
						f.Error(err)
					}
				})
			}
		}
		senders.Wait()
	}
	f.exec("SYSTEM SYNC REPLICA @.local LIGHTWEIGHT", "SYSTEM SYNC REPLICA @.counts LIGHTWEIGHT")
	for _, node := range f.cluster.Nodes {
		f.expectOn(node, "SELECT count(), (SELECT sum(id) FROM @.counts) FROM @.local", "500\t500")
	}
}

// The block is above max_block_size and the default min_insert_block_size_rows,
// and so is the output of the views.
func (f serverFact) largeBlockIsOne() {
	const rows = 1_200_000
	f.create(1, "local", "PARTITION BY id % 3 ORDER BY ()")
	f.createView(1, "counts", "SELECT count() AS id FROM @.local")
	f.createView(1, "groups", "SELECT intDiv(local.id, 8) AS id FROM @.local GROUP BY id")
	f.createView(1, "pairs", "SELECT arrayJoin([local.id, local.id]) AS id FROM @.local WHERE local.id < 100000")
	node, block := f.cluster.Nodes[0], idRange(rows)
	f.query("SYSTEM STOP MERGES @.local")
	for i, queries := range [][2]string{{plainInsert, selectInsert}, {selectInsert, plainInsert}} {
		f.store(node, factInsert{query: queries[0], block: block, token: strconv.Itoa(i)}, false)
		// Another replica, or another day, may bring other settings.
		other := map[string]string{"max_block_size": "1000", "max_threads": "4", "min_insert_block_size_rows_for_materialized_views": "1000"}
		f.store(node, factInsert{query: queries[1], block: block, token: strconv.Itoa(i), settings: other}, true)
		n := i + 1
		f.expect(`SELECT count(), uniqExact(_part), (SELECT sum(id) FROM @.counts), (SELECT count() FROM @.groups), (SELECT count() FROM @.pairs) FROM @.local`,
			fmt.Sprintf("%d\t%d\t%d\t%d\t%d", n*rows, n*3, n*rows, n*rows/8, n*200_000))
	}
}

func (f serverFact) cutConnectionStoresNothing(query string) {
	f.create(1, "local", "ORDER BY ()")
	node := f.cluster.Nodes[0]
	front, err := proxy.Start("127.0.0.1:0", node.DirectAddress())
	f.must(err)
	defer front.Close()
	// The last row spells the marker, so nearly all of the block arrives.
	block := idRange(500_000)
	block[0].Data.(proto.ColUInt64)[499_999] = 0x7a7a7a7a7a7a7a7a
	reached := front.InjectOn("zzzzzzzz", proxy.BlackHole)
	var cutter sync.WaitGroup
	cutter.Go(func() {
		select {
		case <-reached:
			front.Cut()
		case <-f.Context().Done():
		}
	})
	if _, err := f.pinned(front.Address(), factInsert{query: query, block: block}); err == nil {
		f.Fatal("the insert was acknowledged")
	}
	cutter.Wait()
	f.await("the server to end the insert", func() bool { return f.insertsOn(node, "1") == "0" })
	f.expect("SELECT count() FROM @.local", "0")
	f.store(node, factInsert{query: query, block: block}, false)
}

// This is what stops an instance that freezes after its last check.
func (f serverFact) stalledSenderIsDropped(query string) {
	f.create(1, "local", "ORDER BY id")
	node := f.cluster.Nodes[0]
	// The process list keeps the insert while the server skips its data, so the log has to tell.
	dropped := regexp.MustCompile(f.sql(`SOCKET_TIMEOUT.*INSERT INTO @\.`))
	_, err := f.pinned(node.DirectAddress(), factInsert{query: query, block: idBlock(1), beforeData: func() error {
		began := time.Now()
		for !dropped.MatchString(node.Log()) && time.Since(began) < 2*time.Minute {
			time.Sleep(time.Second)
		}
		f.Logf("stalled for %v", time.Since(began).Round(time.Second))
		return nil
	}})
	if chconn.Code(err) != int(proto.ErrSocketTimeout) {
		f.Errorf("the sender got %v", err)
	}
	f.expect("SELECT count() FROM @.local", "0")
}

// This is what stops a server that thaws with a block in its socket. chute's own limit is minutes.
func (f serverFact) oldInsertIsNotFinished(query string) {
	f.create(1, "local", "ORDER BY id")
	_, err := f.unpinned(f.cluster.Nodes[0].DirectAddress(), factInsert{query: query, block: idBlock(1),
		settings:   map[string]string{"max_execution_time": "3"},
		beforeData: func() error { time.Sleep(4 * time.Second); return nil }})
	if chconn.Code(err) != int(proto.ErrTimeoutExceeded) {
		f.Errorf("the sender got %v", err)
	}
	f.expect("SELECT count() FROM @.local", "0")
}

// A server that may not ask Keeper again whether a commit went through keeps the
// part for five minutes, unknown to Keeper and so beside the retry's.
func (f serverFact) keeperRetriesPreventDoubles() {
	f.create(1, "local", "ORDER BY id")
	seed := 0
	doubles := func(send func(string, factInsert) (bool, error), id uint64) bool {
		testcluster.Eventually(f, func() error {
			seed++
			_, err := send(f.cluster.Nodes[0].DirectAddress(), factInsert{block: idBlock(id), token: fmt.Sprint(id), settings: map[string]string{
				"insert_keeper_max_retries": "0", "insert_keeper_retry_initial_backoff_ms": "1",
				"insert_keeper_fault_injection_probability": "0.2", "insert_keeper_fault_injection_seed": strconv.Itoa(seed),
			}})
			return err
		})
		return f.query("SELECT count() - uniqExact(id) FROM @.local") != "0"
	}
	const blocks = 60
	for id := range uint64(blocks) {
		if doubles(f.pinned, id) {
			f.Fatalf("block %d is doubled under chute's settings", id)
		}
	}
	for id := range uint64(10 * blocks) {
		if doubles(f.unpinned, blocks+id) {
			return
		}
	}
	f.Error("no block was doubled without retries")
}
