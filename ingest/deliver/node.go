package deliver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	"github.com/chute-ingest/chute/internal/clickhouse/pinned"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/topology"
)

// Node is a connection to a replica that has proved its place. It is for one
// goroutine, and of no further use after an error.
type Node interface {
	// Insert reports whether the server answered "duplicate".
	Insert(ctx context.Context, attempt Attempt) (duplicate bool, err error)
	// Replication asks Keeper, through the node, about the tables that keep the rows.
	Replication(ctx context.Context) (Replication, error)
	// Sync returns once the node holds, or has given up for lost, every part announced so far.
	Sync(ctx context.Context) error
	// Probe fails if the node cannot take an insert now.
	Probe(ctx context.Context) error
	Close()
}

// Dialer connects to a replica.
type Dialer func(ctx context.Context, replica topology.Replica) (Node, error)

// Attempt is one sending of a block.
type Attempt struct {
	Block *Block
	Token string
	// Quorum is the value of insert_quorum.
	Quorum string
	// BeforeData must run between the server's header and the first row.
	BeforeData func() error
}

// Replication is a replica's view of its shard, over all the tables that keep the rows.
type Replication struct {
	// Name is the replica's own.
	Name      string
	LostParts uint64
	// Active names the replicas that have a Keeper session.
	Active []string
	// Delay is how far this replica is behind.
	Delay time.Duration
}

// ClickHouse says how to reach and write the nodes of one shard.
type ClickHouse struct {
	Connection chconn.Options
	Identity   topology.Identity
	// Cluster is empty for a table that belongs to none.
	Cluster string
	// Receivers, if set, keeps each retry on the server of the first attempt.
	Receivers *Receivers
	Local     chsql.Table
	// ReplicatedStores are the replicated tables that keep an insert's rows.
	ReplicatedStores []chsql.Table
	// Settings are the user's, for every INSERT.
	Settings map[string]string
	// Window is how long the tables remember a token, or 0 if they do not.
	Window time.Duration
	// Oldest is the first version that may be written to. A replica that was down at the start may be older.
	Oldest chconn.Version
}

// Dial is a Dialer.
func (c ClickHouse) Dial(ctx context.Context, replica topology.Replica) (Node, error) {
	n, err := c.dial(ctx, replica)
	if err != nil {
		return nil, err
	}
	if c.Receivers == nil {
		return n, nil
	}
	return c.Receivers.guard(ctx, n, n.conn, replica.Address)
}

func (c ClickHouse) dial(ctx context.Context, replica topology.Replica) (*node, error) {
	conn, err := c.connect(ctx, replica)
	if err != nil {
		return nil, err
	}
	return &node{ClickHouse: c, replica: replica, conn: conn}, nil
}

func (c ClickHouse) connect(ctx context.Context, replica topology.Replica) (*chconn.Conn, error) {
	conn, err := chconn.Dial(ctx, replica.Address, c.Connection)
	if err != nil {
		return nil, err
	}
	if conn.Version().Before(c.Oldest) {
		conn.Close()
		return nil, fmt.Errorf("the replica runs ClickHouse %s, and exactly-once needs %s or later", conn.Version(), c.Oldest)
	}
	if err = c.Identity.Prove(ctx, conn); err == nil {
		err = replica.Prove(ctx, conn, c.Cluster)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

type node struct {
	ClickHouse
	replica topology.Replica
	// aside is a second connection, made when conn is first too busy to ask.
	conn, aside *chconn.Conn
}

var errReadOnly = errors.New("the replica is read-only, as it has no Keeper session")

func (n *node) Close() {
	n.conn.Close()
	if n.aside != nil {
		n.aside.Close()
	}
}

func (n *node) Insert(ctx context.Context, attempt Attempt) (bool, error) {
	return n.conn.Insert(ctx, chconn.Insert{
		Query:    attempt.Block.Query,
		Block:    attempt.Block.Columns,
		Settings: n.insertSettings(attempt.Token, attempt.Quorum),
		BeforeData: func() error {
			if err := n.checkTypes(ctx, attempt.Block.Unshown); err != nil || attempt.BeforeData == nil {
				return err
			}
			return attempt.BeforeData()
		},
	})
}

// checkTypes does for an INSERT from input() what its header cannot. It asks
// once the INSERT is open, so that no ALTER comes between.
func (n *node) checkTypes(ctx context.Context, expected map[string]string) (err error) {
	if len(expected) == 0 {
		return nil
	}
	ctx, cancel := withTimeout(ctx, queryTimeout)
	defer cancel()
	if n.aside == nil {
		if n.aside, err = n.connect(ctx, n.replica); err != nil {
			return err
		}
	}
	rows, err := n.aside.Select(ctx, "SELECT name, type FROM system.columns WHERE database = {p1:String} AND table = {p2:String}", n.Local.Database, n.Local.Name)
	if err != nil {
		return err
	}
	stored := make(map[string]string, len(rows))
	for _, row := range rows {
		stored[row[0]] = row[1]
	}
	for name, sent := range expected {
		if err := chconn.CheckType(name, cmp.Or(stored[name], "missing"), sent); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) Sync(ctx context.Context) error { return n.syncWithin(ctx, pinned.SyncTimeout) }

func (n *node) syncWithin(ctx context.Context, limit time.Duration) error {
	for _, table := range n.ReplicatedStores {
		ctx, cancel := withTimeout(ctx, queryTimeout)
		err := n.conn.Exec(ctx, "SYSTEM SYNC REPLICA "+table.SQL()+" LIGHTWEIGHT", map[string]string{"receive_timeout": pinned.Seconds(limit)})
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

func (n *node) Probe(ctx context.Context) error {
	if len(n.ReplicatedStores) == 0 {
		return n.conn.Exec(ctx, "SELECT 1 FORMAT Null", nil)
	}
	_, err := n.writableStores(ctx, "''")
	return err
}

func (n *node) Replication(ctx context.Context) (Replication, error) {
	stores, err := n.writableStores(ctx, `zookeeper_exception, toString(lost_part_count), toString(absolute_delay),
		arrayStringConcat(mapKeys(mapFilter((name, active) -> active, replica_is_active)), '/'), replica_name`)
	if err != nil {
		return Replication{}, err
	}
	var state Replication
	for i, store := range stores {
		// Without Keeper the other columns read as zero.
		if store[0] != "" {
			cause, _, _ := strings.Cut(store[0], "\n")
			return Replication{}, fmt.Errorf("%w: %s", errReadOnly, cause)
		}
		lost, lostErr := strconv.ParseUint(store[1], 10, 64)
		delay, delayErr := strconv.ParseUint(store[2], 10, 32)
		if err := errors.Join(lostErr, delayErr); err != nil {
			return Replication{}, fmt.Errorf("read system.replicas: %w", err)
		}
		state.Name = store[4]
		state.LostParts += lost
		state.Delay = max(state.Delay, time.Duration(delay)*time.Second)
		// A replica's name is a Keeper node's, so it holds no slash.
		active := strings.FieldsFunc(store[3], func(r rune) bool { return r == '/' })
		if i == 0 || len(active) < len(state.Active) {
			state.Active = active
		}
	}
	return state, nil
}

// writableStores returns the given columns of system.replicas for every store,
// or an error if one of them cannot be written.
func (n *node) writableStores(ctx context.Context, columns string) ([][]string, error) {
	var conditions []string
	for _, table := range n.ReplicatedStores {
		conditions = append(conditions, "(database = "+chsql.Literal(table.Database)+" AND table = "+chsql.Literal(table.Name)+")")
	}
	rows, err := n.conn.Select(ctx, "SELECT toString(is_readonly OR is_session_expired), "+columns+
		" FROM system.replicas WHERE "+strings.Join(conditions, " OR ")+" ORDER BY database, table")
	switch {
	case err != nil:
		return nil, err
	case len(rows) != len(n.ReplicatedStores):
		return nil, fmt.Errorf("%w: %v", errStoreMissing, n.ReplicatedStores)
	case slices.ContainsFunc(rows, func(row []string) bool { return row[0] != "0" }):
		return nil, errReadOnly
	}
	for i := range rows {
		rows[i] = rows[i][1:]
	}
	return rows, nil
}
