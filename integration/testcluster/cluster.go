// Package testcluster runs real ClickHouse nodes, ZooKeeper, a Kafka broker and
// the chute binary on loopback, and can kill, freeze and cut off each of them.
// The servers are processes, or containers under CHUTE_BACKEND=containers.
// The package shares no code with chute, which it treats as a user would.
//
// Tests call New, and need Main in their TestMain. Programs call Start.
package testcluster

import (
	"context"
	"fmt"
	"regexp"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
)

// Cluster is a set of running servers.
type Cluster struct {
	Nodes   []*Node   // shard by shard
	Shards  [][]*Node // the same nodes, by shard and replica
	Keepers []*Keeper // none, one, or one a shard
	Broker  *Broker   // nil unless Options.Broker names a kind

	options Options
}

// Start starts every server in parallel and returns when all of them answer.
// ctx bounds the start only; the servers run until Close.
func Start(ctx context.Context, o Options) (*Cluster, error) {
	c := &Cluster{options: o.withDefaults()}
	if err := c.start(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	if err := c.plan(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if c.options.Broker.Kind != NoBroker {
		group.Go(func() (err error) {
			c.Broker, err = StartBroker(ctx, c.options.Broker)
			return err
		})
	}
	for _, keeper := range c.Keepers {
		group.Go(func() error { return keeper.Restart(ctx) })
	}
	for _, node := range c.Nodes {
		group.Go(func() error { return node.configureAndStart(ctx) })
	}
	return group.Wait()
}

// plan gives every server its ports, which the others' configurations need.
func (c *Cluster) plan(ctx context.Context) error {
	o := c.options
	layouts, err := o.layouts()
	if err != nil {
		return err
	}
	c.Shards = make([][]*Node, o.Shards)
	for shard := range o.Shards {
		if o.Keeper == KeeperPerShard || o.Keeper == SharedKeeper && shard == 0 {
			if err := c.addKeeper(ctx, fmt.Sprintf("zookeeper%d", shard+1)); err != nil {
				return err
			}
		}
		for replica := range o.Replicas {
			if err := c.addNode(ctx, shard, replica, layouts); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close kills every server and removes its data.
func (c *Cluster) Close() {
	for _, server := range c.servers() {
		server.close()
	}
	if c.Broker != nil {
		c.Broker.Close()
	}
}

func (c *Cluster) servers() []*server {
	var servers []*server
	for _, node := range c.Nodes {
		servers = append(servers, node.server)
	}
	for _, keeper := range c.Keepers {
		servers = append(servers, keeper.server)
	}
	return servers
}

// Addresses returns every node's Address.
func (c *Cluster) Addresses() []string {
	addresses := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		addresses[i] = node.Address()
	}
	return addresses
}

// Exec runs the statements in order, each on every node. It stands in for ON
// CLUSTER, which the embedded engine lacks.
func (c *Cluster) Exec(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if _, err := c.Query(ctx, WithViewUUID(sql)); err != nil {
			return err
		}
	}
	return nil
}

var createView = regexp.MustCompile(`^(CREATE MATERIALIZED VIEW \S+) TO `)

// WithViewUUID gives a view with a target one UUID wherever the statement runs, as ON CLUSTER would.
func WithViewUUID(sql string) string {
	return createView.ReplaceAllString(sql, "$1 UUID '"+uuid.NewString()+"' TO ")
}

// Query returns each node's output, in the order of Nodes.
func (c *Cluster) Query(ctx context.Context, sql string) ([]string, error) {
	outputs := make([]string, len(c.Nodes))
	err := c.onEveryNode(func(i int, node *Node) (err error) {
		outputs[i], err = node.Query(ctx, sql)
		return err
	})
	return outputs, err
}

// Redefine calls Node.Redefine on every node.
func (c *Cluster) Redefine(ctx context.Context, layouts ...Layout) error {
	return c.onEveryNode(func(_ int, node *Node) error { return node.Redefine(ctx, layouts...) })
}

func (c *Cluster) onEveryNode(do func(int, *Node) error) error {
	var group errgroup.Group
	for i, node := range c.Nodes {
		group.Go(func() error { return do(i, node) })
	}
	return group.Wait()
}
