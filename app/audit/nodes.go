package audit

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/internal/retry"
	"github.com/chute-ingest/chute/topology"
)

const (
	loginTimeout      = 10 * time.Second
	syncTimeout       = 30 * time.Second
	fetchPollInterval = 200 * time.Millisecond
	// nodesAtOnce bounds how many answers are in memory.
	nodesAtOnce = 8
)

// node is the replica that answers for a shard.
type node struct {
	shard      topology.Shard
	replica    topology.Replica
	cluster    string
	connection chconn.Options
}

// chooseNodes picks a replica of each shard. With toSync, it must then hold every
// part of that table which the shard has now, so that lag is not taken for loss.
func (a *auditor) chooseNodes(ctx context.Context, toSync *table) error {
	a.nodes = make([]*node, len(a.Target.Cluster.Shards))
	group, ctx := errgroup.WithContext(ctx)
	for i, shard := range a.Target.Cluster.Shards {
		group.Go(func() error {
			var faults []error
			for _, replica := range readersFirst(shard, a.Datacenter) {
				n := &node{shard, replica, a.Target.Cluster.Name, a.Connection}
				err := n.prepare(ctx, toSync)
				if err == nil {
					a.nodes[i] = n
					return nil
				}
				faults = append(faults, fmt.Errorf("%s: %w", n.replica.Address, err))
			}
			return fmt.Errorf("no replica of shard %d can be audited: %w", shard.Number, errors.Join(faults...))
		})
	}
	return group.Wait()
}

// readersFirst spares the replicas that take the inserts.
func readersFirst(shard topology.Shard, datacenter string) []topology.Replica {
	var readers, writers []topology.Replica
	for _, replica := range shard.Preferred(datacenter) {
		if replica.Role == topology.Read {
			readers = append(readers, replica)
		} else {
			writers = append(writers, replica)
		}
	}
	return append(readers, writers...)
}

func (n *node) prepare(ctx context.Context, toSync *table) error {
	conn, err := n.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if toSync == nil {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, syncTimeout, fmt.Errorf("it has not caught up with its peers in %v", syncTimeout))
	defer cancel()
	err = conn.Exec(ctx, "SYSTEM SYNC REPLICA "+toSync.name.SQL()+" LIGHTWEIGHT", nil)
	if chconn.IsForbidden(err) {
		return n.awaitFetches(ctx, toSync.name)
	}
	return err
}

// awaitFetches stands in for SYSTEM SYNC REPLICA, which no read-only login may run. The replica
// must copy the log, as far as that goes now, into its queue, and then fetch all that is as old.
func (n *node) awaitFetches(ctx context.Context, name chsql.Table) error {
	conn, err := n.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// await returns a value of system.replicas once the condition holds.
	await := func(condition, value string) (string, error) {
		for {
			rows, err := conn.Select(ctx, "SELECT toString("+value+") FROM system.replicas WHERE database = {p1:String} AND table = {p2:String} "+
				"AND NOT is_readonly AND zookeeper_exception = '' AND ("+condition+")", name.Database, name.Name)
			if len(rows) > 0 && err == nil {
				return rows[0][0], nil
			}
			if err == nil {
				err = retry.Sleep(ctx, fetchPollInterval)
			}
			if err != nil {
				return "", err
			}
		}
	}
	last, err := await("1", "log_max_index")
	if err != nil {
		return err
	}
	copied, err := await("log_pointer > "+last+" OR log_max_index = 0", "toUnixTimestamp(now())")
	if err != nil {
		return err
	}
	_, err = await("inserts_in_queue = 0 OR toUnixTimestamp(inserts_oldest_time) > "+copied, "1")
	return err
}

func (n *node) dial(ctx context.Context) (*chconn.Conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, loginTimeout, fmt.Errorf("no answer within %v", loginTimeout))
	defer cancel()
	conn, err := chconn.Dial(ctx, n.replica.Address, n.connection)
	if err != nil {
		return nil, err
	}
	if err = n.shard.Identity.Prove(ctx, conn); err == nil {
		err = n.replica.Prove(ctx, conn, n.cluster)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// ask takes a connection for each query, as hours of reading Kafka may lie between two.
func (n *node) ask(ctx context.Context, query string, args ...string) (rows [][]string, err error) {
	conn, err := n.dial(ctx)
	if err == nil {
		defer conn.Close()
		rows, err = conn.Select(ctx, query, args...)
	}
	if err != nil {
		return nil, fmt.Errorf("shard %d at %s: %w", n.shard.Number, n.replica.Address, err)
	}
	return rows, nil
}

// askAll runs a query on several nodes at once, and passes take one row at a time.
func askAll(ctx context.Context, nodes []*node, query string, take func(row []string)) error {
	var taking sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(nodesAtOnce)
	for _, n := range nodes {
		group.Go(func() error {
			rows, err := n.ask(ctx, query)
			taking.Lock()
			defer taking.Unlock()
			for _, row := range rows {
				take(row)
			}
			return err
		})
	}
	return group.Wait()
}

// number reads an integer that a query has written with toString.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
