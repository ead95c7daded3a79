// Package catalog finds out from the servers what an insert into a table means:
// the cluster, the local table, the key, the columns, and which tables keep
// the rows. It refuses targets on which chute could not keep its promises.
// It only reads, and knows nothing of Kafka or of record formats.
package catalog

import (
	"fmt"
	"time"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/topology"
)

// Options name a pipeline's table and say how to reach it.
type Options struct {
	Addresses   []string // host:port of any nodes
	Connection  chconn.Options
	Table       string // db.table as typed: maybe quoted, maybe without db
	ShardingKey string // for a Distributed table that has none
	Broadcast   string // a cluster, for a table that is not Distributed
	AtLeastOnce bool
	MinCopies   int // 0 for auto
	Topology    topology.Options
}

// Target is where a pipeline's rows go.
type Target struct {
	// Table is the configured table and Local the one to insert into on each
	// node. They are equal unless Table is Distributed.
	Table, Local chsql.Table
	Cluster      topology.Cluster
	Key          string // empty with one shard or Broadcast
	Broadcast    bool
	Columns      []Definition // of Table, in its order
	LocalOnly    []Definition // of Local but not of Table; PartitionKey may use them
	PartitionKey string       // of Local
	// SortedBy is the columns of Local's ORDER BY. It is nil if that has expressions, if
	// nodes disagree on it, or if views would see the order of a block's rows.
	SortedBy []string
	Zone     *time.Location // the servers'
	Shards   []ShardTables  // parallel to Cluster.Shards
	// TableIDs holds Local's UUID on each node reached, or its name and the
	// node's listed host where it has none; sorted and distinct. Two targets that share an
	// id are the same, which tells staging from production.
	TableIDs []string
	HasRows  bool // some store on some node reached holds rows
	// Nodes are the replicas that were reached, and Versions the first of them with each version.
	Nodes, Versions []VersionedNode
	// FormerNames has, by a column's name, those that it is known to have had.
	FormerNames map[string][]string
}

// VersionedNode is a replica that was reached.
type VersionedNode struct {
	Version chconn.Version
	Replica topology.Replica
	// Shard is its shard's place in Target.Cluster.
	Shard int
}

// Definition is a column of the configured table. A kind is empty, DEFAULT,
// MATERIALIZED, ALIAS or EPHEMERAL. A computed column that the local table lacks
// has the LocalKind ALIAS, as nothing can be sent for it.
type Definition struct {
	Name    string
	Type    string // in the local table: the type on the wire
	KeyType string // in the configured table: the type that the key sees

	Kind, Expression           string // in the configured table
	LocalKind, LocalExpression string // in the local table
}

// ShardTables says what keeps the rows of an insert on one shard.
type ShardTables struct {
	// Stores are the local table, unless it is Null, and the targets of its
	// views, transitively.
	Stores     []chsql.Table
	Replicated bool
	// Copies is the least number of replicas among the stores if Replicated,
	// else the number of the shard's nodes.
	Copies int
	// WindowParts and WindowTime are the smallest deduplication window among
	// the stores. A WindowTime of 0 means no limit in time.
	WindowParts int
	WindowTime  time.Duration
}

// Refusal is an error that waiting will not cure: the configuration or the
// tables are wrong. Its text says what to change.
type Refusal struct { //nolint:errname // the name is the word that the docs use
	err error
}

func (r *Refusal) Error() string { return r.err.Error() }

func (r *Refusal) Unwrap() error { return r.err }

func refuse(format string, args ...any) error {
	return &Refusal{fmt.Errorf(format, args...)}
}
