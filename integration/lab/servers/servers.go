// Package servers is the servers that a benchmark runs on, whether it starts them
// or the user names them, and its scratch space there. It knows nothing of
// workloads or contenders.
package servers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chute-ingest/chute/integration/lab/feed"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// Servers is a ClickHouse cluster and Kafka brokers.
type Servers struct {
	Brokers []string
	Cluster string
	Shards  [][]*Node // by shard and replica
	Cores   int       // of the first node
	Login   Login
	// Scratch names the database, and starts the name of every topic and group.
	Scratch     string
	Producer    *feed.Producer
	Description string

	own     *testcluster.Cluster // nil if the servers are the user's
	created []*Node              // where the database may exist
}

// open makes the scratch space. On failure it closes the servers.
func (v *Servers) open(ctx context.Context, broker string, shelf *feed.Shelf) (err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, v.Close(ctx))
		}
	}()
	v.Scratch = "chute_lab_" + strings.ToLower(rand.Text()[:12])
	if v.Producer, err = feed.NewProducer(v.Brokers, shelf); err != nil {
		return err
	}
	var version string
	if err := v.Shards[0][0].Scan(ctx, "SELECT version(), getSetting('max_threads')", &version, &v.Cores); err != nil {
		return err
	}
	v.Description = fmt.Sprintf("ClickHouse %s, %s", version, broker)
	v.created = slices.Concat(v.Shards...)
	return v.Empty(ctx)
}

// drop lifts the server's limit, by which it would refuse to drop large tables.
func (v *Servers) drop() string {
	return "DROP DATABASE IF EXISTS " + v.Scratch + " SYNC SETTINGS max_table_size_to_drop = 0"
}

// Empty makes the scratch database anew on every node.
func (v *Servers) Empty(ctx context.Context) error {
	return v.Each(func(_, _ int, n *Node) error {
		return n.Exec(ctx, v.drop(), "CREATE DATABASE IF NOT EXISTS "+v.Scratch)
	})
}

// Each calls do for all nodes at once.
func (v *Servers) Each(do func(shard, replica int, n *Node) error) error {
	var group errgroup.Group
	for shard, replicas := range v.Shards {
		for replica, n := range replicas {
			group.Go(func() error { return do(shard, replica, n) })
		}
	}
	return group.Wait()
}

// Replicas is the number of replicas of the largest shard.
func (v *Servers) Replicas() (most int) {
	for _, replicas := range v.Shards {
		most = max(most, len(replicas))
	}
	return most
}

// Close ends servers of its own, or else removes its scratch space from the
// user's, even if ctx has ended.
func (v *Servers) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
	defer cancel()
	var faults []error
	for _, n := range v.created {
		if v.own == nil {
			faults = append(faults, n.Exec(ctx, v.drop()))
		}
	}
	if v.Producer != nil {
		faults = append(faults, v.Producer.Close(ctx))
	}
	if v.own != nil {
		v.own.Close()
		return nil // Whatever was left has gone with the servers.
	}
	if err := errors.Join(faults...); err != nil {
		return fmt.Errorf("remove what is named %s by hand: %w", v.Scratch, err)
	}
	return nil
}
