package testcluster

import (
	"context"
	"fmt"
	"os"

	"github.com/chute-ingest/chute/integration/testcluster/proxy"
)

// Node is one ClickHouse server. Queries may run concurrently with anything;
// calls that restart one node must not overlap.
type Node struct {
	*server
	Shard, Replica int // counted from 0
	Version        string
	Proxy          *proxy.Proxy // in front of the native port; nil unless Options.Proxied

	cluster *Cluster
	layouts []Layout
	users   []User
	tlsXML  string

	nativePort, httpPort, interserverPort int
	host                                  string // of the native port
}

func (c *Cluster) addNode(ctx context.Context, shard, replica int, layouts []Layout) error {
	version := c.options.Version
	if versions := c.options.ReplicaVersions; replica < len(versions) {
		version = versions[replica]
	}
	launch, err := findLauncher(ctx, version, c.options.Keeper)
	if err != nil {
		return err
	}
	server, err := newServer(fmt.Sprintf("s%dr%d", shard+1, replica+1))
	if err != nil {
		return err
	}
	n := &Node{server: server, Shard: shard, Replica: replica, Version: version, cluster: c, layouts: layouts, users: c.options.Users}
	c.Nodes = append(c.Nodes, n)
	c.Shards[shard] = append(c.Shards[shard], n)

	n.program = launch(n.path("config.xml"), n.path("data"))
	n.program.dir = n.dir
	// The embedded engine ignores the timezone setting.
	n.program.env = append(n.program.env, "TZ="+c.options.TimeZone)
	n.ready = func(ctx context.Context) error { return n.Exec(ctx, "SELECT 1") }
	if err := n.reserve(&n.nativePort, &n.httpPort, &n.interserverPort); err != nil {
		return err
	}
	if err = n.raiseShield(); err == nil && c.options.Proxied {
		n.Proxy, _, err = n.proxyTo(n.DirectAddress())
	}
	return err
}

// Address is the native-protocol address that the cluster definitions list: the
// proxy's if there is one.
func (n *Node) Address() string {
	if n.Proxy != nil {
		return n.Proxy.Address()
	}
	return n.DirectAddress()
}

// HTTPAddress is the host and port of the HTTP interface, which has no proxy.
func (n *Node) HTTPAddress() string { return address(n.httpPort) }

// Replace puts a node without tables or data in this one's place, as after the
// loss of a disk. ZooKeeper still lists the old replica.
func (n *Node) Replace(ctx context.Context) error {
	n.Kill()
	if err := os.RemoveAll(n.path("data")); err != nil {
		return err
	}
	return n.Restart(ctx)
}

// Redefine replaces all cluster definitions on this node alone, as in the middle
// of a rollout. It restarts the node: the embedded engine cannot reload.
func (n *Node) Redefine(ctx context.Context, layouts ...Layout) error {
	n.layouts = layouts
	return n.configureAndStart(ctx)
}

// SetUsers replaces the accounts of Options.Users, and restarts the node.
func (n *Node) SetUsers(ctx context.Context, users ...User) error {
	n.users = users
	return n.configureAndStart(ctx)
}

func (n *Node) configureAndStart(ctx context.Context) error {
	if err := n.writeConfig(); err != nil {
		return err
	}
	return n.Restart(ctx)
}
