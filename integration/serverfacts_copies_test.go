package integration

import (
	"sync"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/chute-ingest/chute/integration/testcluster"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
)

// In these facts a replica dies by DETACH TABLE, which Keeper sees as it sees a
// death, and which spares the node's other tables.

const (
	countRows     = "SELECT count() FROM @.local"
	countLostPart = "SELECT lost_part_count FROM system.replicas WHERE database = '@' AND table = 'local'"
	syncLocal     = "SYSTEM SYNC REPLICA @.local LIGHTWEIGHT"
)

// strand leaves a block on the first of n replicas alone.
func (f serverFact) strand(n int, quorum string) (writer, other *testcluster.Node) {
	f.Helper()
	f.create(n, "local", "ORDER BY id")
	for _, node := range f.cluster.Nodes[1:n] {
		f.on(node, "SYSTEM STOP FETCHES @.local")
	}
	writer, other = f.cluster.Nodes[0], f.cluster.Nodes[1]
	_, err := f.unpinned(writer.DirectAddress(), factInsert{block: idBlock(1), quorum: quorum, settings: map[string]string{"insert_quorum_timeout": "100"}})
	if timedOut := chconn.Code(err) == int(proto.ErrUnknownStatusOfInsert); timedOut != (quorum != "0") || err != nil && !timedOut {
		f.Fatalf("with quorum %s: %v", quorum, err)
	}
	f.expectOn(writer, countRows, "1")
	return writer, other
}

func (f serverFact) duplicateProvesNothing() {
	writer, other := f.strand(2, "0")
	f.on(writer, "DETACH TABLE @.local SYNC")
	f.on(other, "SYSTEM START FETCHES @.local")
	f.store(other, factInsert{block: idBlock(1)}, f.seesRemoteDuplicates())
	f.expectOn(other, countRows, "0")

	// SYNC tells the difference, for as long as the writer may return.
	conn, err := chconn.Dial(f.Context(), other.DirectAddress(), chconn.Options{})
	f.must(err)
	defer conn.Close()
	if err := conn.Exec(f.Context(), f.sql(syncLocal), map[string]string{"receive_timeout": "2"}); chconn.Code(err) != int(proto.ErrTimeoutExceeded) {
		f.Errorf("SYNC gave %v", err)
	}
	f.expectOn(other, countLostPart, "0")

	// Once it is dropped, only the count does.
	f.on(other, "SYSTEM DROP REPLICA 's1r1' FROM TABLE @.local")
	f.on(other, syncLocal)
	f.expectOn(other, countLostPart, "1")
	f.store(other, factInsert{block: idBlock(1)}, true) // an empty part stands in for the lost one
	f.expectOn(other, countRows, "0")
	f.store(other, factInsert{block: idBlock(1), token: "new"}, false)
	f.expectOn(other, countRows, "1")
}

func (f serverFact) duplicateWithQuorumProvesNothing() {
	writer, other := f.strand(3, "auto")
	f.on(writer, "DETACH TABLE @.local SYNC")
	// The retry waits for the first quorum, and takes its failure for success.
	var retry sync.WaitGroup
	retry.Go(func() {
		duplicate, err := f.unpinned(other.DirectAddress(), factInsert{block: idBlock(1), quorum: "auto"})
		if err != nil || duplicate != f.seesRemoteDuplicates() {
			f.Errorf("the retry gave %t, %v", duplicate, err)
		}
	})
	defer retry.Wait()
	f.await("the retry to find the token", func() bool {
		return f.insertsOn(other, "(ProfileEvents['DuplicatedInsertedBlocks'] > 0 OR elapsed > 10)") == "1"
	})
	for _, node := range f.cluster.Nodes[1:] {
		f.on(node, "SYSTEM START FETCHES @.local")
	}
	retry.Wait()
	f.on(other, syncLocal)
	f.expectOn(other, countRows, "0")

	// A failed quorum forgets the token and loses no part, so the second answer is true.
	f.expectOn(other, countLostPart, "0")
	f.store(other, factInsert{block: idBlock(1), quorum: "auto"}, false)
	f.on(writer, "ATTACH TABLE @.local")
	for _, node := range f.cluster.Nodes {
		f.eventually(func() error { return node.Exec(f.Context(), f.sql(syncLocal)) })
		f.expectOn(node, countRows, "1")
	}
}

// This is why a token never goes from quorum to one copy.
func (f serverFact) pendingQuorumIsDiscarded() {
	writer, other := f.strand(2, "2")
	f.store(writer, factInsert{block: idBlock(1)}, true)
	f.on(writer, syncLocal)
	f.store(writer, factInsert{block: idBlock(1)}, true)
	f.expectOn(writer, countRows, "1")

	f.on(writer, "DETACH TABLE @.local SYNC")
	f.on(other, "SYSTEM START FETCHES @.local")
	f.on(other, syncLocal)
	f.on(writer, "ATTACH TABLE @.local")
	for _, node := range []*testcluster.Node{writer, other} {
		f.eventually(func() error { return node.Exec(f.Context(), f.sql(syncLocal)) })
		f.expectOn(node, countRows, "0")
		f.expectOn(node, countLostPart, "0")
	}
}

// Without parallel quorums, one instance's pending block would refuse every other's.
func (f serverFact) quorumsAreParallel() {
	f.create(2, "local", "ORDER BY id")
	writer, other := f.cluster.Nodes[0], f.cluster.Nodes[1]
	f.on(other, "SYSTEM STOP FETCHES @.local")
	insert := factInsert{block: idBlock(1), quorum: "2", settings: map[string]string{"insert_quorum_parallel": "0", "insert_quorum_timeout": "100"}}
	expect := func(send func(string, factInsert) (bool, error), token string, want proto.Error) {
		insert.token = token
		if _, err := send(writer.DirectAddress(), insert); chconn.Code(err) != int(want) {
			f.Errorf("the %s insert gave %v, not %s", token, err, want)
		}
	}
	expect(f.unpinned, "first", proto.ErrUnknownStatusOfInsert)
	expect(f.unpinned, "second", proto.ErrUnsatisfiedQuorumForPreviousWrite)
	expect(f.pinned, "third", proto.ErrUnknownStatusOfInsert)
	f.expectOn(writer, countRows, "2")
}
