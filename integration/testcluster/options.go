package testcluster

import (
	"cmp"
	"errors"
	"fmt"
)

// ClusterName is the cluster that Options itself describes, as SQL names it.
const ClusterName = "main"

// KeeperMode says which ZooKeeper servers a cluster has.
type KeeperMode int

// Any mode but NoKeeper needs servers that can replicate: see CanReplicate.
const (
	NoKeeper KeeperMode = iota
	SharedKeeper
	KeeperPerShard
)

// Options describes a cluster. The zero value is one node and no broker.
type Options struct {
	Shards   int      // default: len(Weights), or 1
	Replicas int      // a shard; default 1
	Weights  []uint32 // one a shard; default all 1

	Version string // of ClickHouse; default DefaultVersion()
	// ReplicaVersions gives the first replicas of every shard versions of their own, as in a rolling upgrade.
	ReplicaVersions []string

	NoInternalReplication bool // internal_replication is true unless this is set
	NoMacros              bool // else {shard} is "s1", "s2"... and {replica} is "s1r1", "s1r2"...
	// NodeMacros, parallel to Cluster.Nodes, stands in for those.
	NodeMacros []map[string]string

	Layouts []Layout // more clusters over the same nodes
	Keeper  KeeperMode

	// Proxied puts a proxy in front of each node's native port. The cluster
	// definitions list the proxies, so no node finds itself there as is_local.
	Proxied bool
	// Unshielded spares a benchmark the relay that keeps a killed client from
	// taking the embedded engine down with it.
	Unshielded bool

	Users     []User // beside "default", which has no password and may do anything
	QueryLog  bool   // keeps system.query_log, on full servers
	TimeZone  string // default UTC
	ServerXML string // more elements for the server's configuration

	Broker BrokerOptions
}

// Layout is one entry of remote_servers.
type Layout struct {
	Name    string
	Weights []uint32 // one a shard; default all 1
	// Nodes lists each shard's replicas as indexes into Cluster.Nodes. The default
	// is the cluster's own shards: the first len(Weights) of them, or all.
	Nodes                 [][]int
	NoInternalReplication bool
}

// User is an account on every node. The embedded engine has no storage for
// CREATE USER, so accounts come from the configuration.
type User struct {
	Name, Password string
	Grants         []string          // as in "GRANT SELECT ON db.*"; none means everything
	Settings       map[string]string // the user's profile
}

func (o Options) withDefaults() Options {
	o.Shards = cmp.Or(o.Shards, len(o.Weights), 1)
	o.Replicas = cmp.Or(o.Replicas, 1)
	o.Version = cmp.Or(o.Version, DefaultVersion())
	o.TimeZone = cmp.Or(o.TimeZone, "UTC")
	return o
}

func (o Options) layouts() ([]Layout, error) {
	if o.Shards < 1 || o.Replicas < 1 {
		return nil, errors.New("a cluster needs at least one shard and one replica")
	}
	if len(o.Weights) > 0 && len(o.Weights) != o.Shards {
		return nil, fmt.Errorf("%d weights for %d shards", len(o.Weights), o.Shards)
	}
	main := Layout{Name: ClusterName, Weights: o.Weights, NoInternalReplication: o.NoInternalReplication}
	return append([]Layout{main}, o.Layouts...), nil
}

// shards resolves the layout's nodes.
func (l Layout) shards(c *Cluster) ([][]*Node, error) {
	shards := c.Shards[:min(len(c.Shards), cmp.Or(len(l.Weights), len(c.Shards)))]
	if l.Nodes != nil {
		shards = make([][]*Node, len(l.Nodes))
	}
	for shard, indexes := range l.Nodes {
		for _, i := range indexes {
			if i < 0 || i >= len(c.Nodes) {
				return nil, fmt.Errorf("layout %q lists node %d, and there are %d", l.Name, i, len(c.Nodes))
			}
			shards[shard] = append(shards[shard], c.Nodes[i])
		}
	}
	if len(l.Weights) > 0 && len(l.Weights) != len(shards) {
		return nil, fmt.Errorf("layout %q has %d weights for %d shards", l.Name, len(l.Weights), len(shards))
	}
	return shards, nil
}
