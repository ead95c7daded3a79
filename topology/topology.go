// Package topology describes a ClickHouse cluster: its shards, their replicas,
// which replica to prefer, and how a node proves the shard it belongs to.
// It opens no connections; it asks through a Querier.
package topology

import (
	"context"
	"slices"
)

// Role says whether a replica is meant to take inserts.
type Role string

// A Read replica takes inserts only while no Write replica of its shard can.
const (
	Write Role = "write"
	Read  Role = "read"
)

// Replica is one node of a shard.
type Replica struct {
	Address    string // host:port to dial
	Host       string // host:port as the cluster lists it
	Datacenter string // empty when unknown
	Role       Role
	TLSName    string // what its certificate must hold, if not the host of Address
}

// Shard is a set of nodes that hold the same rows.
type Shard struct {
	Number              int // from 1
	Weight              uint32
	InternalReplication bool
	Replicas            []Replica // in the cluster's order
	Identity            Identity
}

// Cluster lists its shards in the order that ClickHouse gives them slots.
// Name is empty for a table that belongs to no cluster.
type Cluster struct {
	Name   string
	Shards []Shard
	// Secure says that the port of every Host is known to speak TLS.
	Secure bool
}

// Querier is a connection to one node. Every result column is a String, and
// each ? in the query takes one of args as a quoted literal.
type Querier interface {
	Select(ctx context.Context, query string, args ...string) ([][]string, error)
}

// Preferred returns the replicas best first for an instance in datacenter:
// write role here, write role elsewhere, read role here, read role elsewhere.
// Equals keep the cluster's order. The caller owns the result.
func (s Shard) Preferred(datacenter string) []Replica {
	replicas := slices.Clone(s.Replicas)
	slices.SortStableFunc(replicas, func(a, b Replica) int { return a.Rank(datacenter) - b.Rank(datacenter) })
	return replicas
}

// Rank is lower for a replica that an instance in datacenter prefers.
func (r Replica) Rank(datacenter string) int {
	rank := 0
	if r.Role == Read {
		rank += 2
	}
	if datacenter != "" && r.Datacenter != datacenter {
		rank++
	}
	return rank
}
