package chaos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/internal/retry"
)

// failoverLimit bounds the wait for commits without the writer. None come on two
// replicas, where a block waits for its only copy.
const failoverLimit = 20 * time.Second

// writerOf is whichever replica of a shard is next to hold a part alone.
func (r *rig) writerOf(shard []*testcluster.Node) victim {
	v := victim{kind: "a writer before its part is fetched", name: fmt.Sprint("the writer of shard ", shard[0].Shard+1)}
	for _, node := range shard {
		v.parts = append(v.parts, node.Name())
	}
	v.faults = []fault{{killWriter, "kill", func(ctx context.Context, length time.Duration) error {
		var writer *testcluster.Node
		err := poll(ctx, patience, func(ctx context.Context) (err error) {
			if writer == nil {
				writer, err = killOnlyHolder(ctx, shard)
			}
			return errors.Join(err, onAllBut(ctx, shard, writer, "SYSTEM START FETCHES local"))
		})
		if err != nil {
			return err
		}
		// Its partitions commit again only when the block has been sent to a peer.
		_ = poll(ctx, failoverLimit, r.commitsMoved())
		if err := retry.Sleep(ctx, length); err != nil {
			return err
		}
		return writer.Restart(ctx)
	}}}
	return v
}

// killOnlyHolder leaves the shard's fetches stopped. It soon gives up, since the
// instances may need a fetch before they write again.
func killOnlyHolder(ctx context.Context, shard []*testcluster.Node) (writer *testcluster.Node, err error) {
	if err := onAllBut(ctx, shard, nil, "SYSTEM STOP FETCHES local"); err != nil {
		return nil, err
	}
	err = poll(ctx, 5*time.Second, func(ctx context.Context) (err error) {
		writer, err = onlyHolder(ctx, shard)
		return err
	})
	if err == nil {
		writer.Kill()
	}
	return writer, err
}

// onlyHolder finds a replica that has written a part which all its peers have yet to fetch.
func onlyHolder(ctx context.Context, shard []*testcluster.Node) (*testcluster.Node, error) {
	lacking := map[string]int{}
	for _, node := range shard {
		queue, err := node.Query(ctx, `SELECT DISTINCT source_replica, new_part_name FROM system.replication_queue
			WHERE table = 'local' AND type = 'GET_PART' AND NOT is_currently_executing AND source_replica != getMacro('replica')`)
		if err != nil {
			return nil, err
		}
		for entry := range strings.Lines(queue) {
			lacking[strings.TrimSpace(entry)]++
		}
	}
	for entry, peers := range lacking {
		for _, node := range shard {
			if peers == len(shard)-1 && strings.HasPrefix(entry, node.Name()+"\t") {
				return node, nil
			}
		}
	}
	return nil, errors.New("no replica holds a part alone")
}

func onAllBut(ctx context.Context, nodes []*testcluster.Node, spared *testcluster.Node, sql string) (err error) {
	for _, node := range nodes {
		if node != spared {
			err = errors.Join(err, node.Exec(ctx, sql))
		}
	}
	return err
}
