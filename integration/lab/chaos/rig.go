package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/proxy"
	"github.com/chute-ingest/chute/internal/retry"
)

const (
	topic          = "chaos"
	group          = "chute.chaos"
	deadLetters    = "chute.chaos.dead-letters"
	partitions     = 6
	sessionTimeout = 6 * time.Second
	// patience is how long the pipeline may take to recover once every fault is healed.
	patience = 3 * time.Minute
)

// rig is the servers and instances of a run.
type rig struct {
	Options
	cluster   *testcluster.Cluster
	instances []instance
	load      load
	closers   []func()
}

type instance struct {
	*testcluster.Chute
	name   string
	static bool
	// links are its own ways to the nodes, so that it can be cut off alone.
	links []*proxy.Proxy
}

func (r *rig) close() {
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
	r.closers = nil
}

func (r *rig) start(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "chute-chaos-")
	if err != nil {
		return err
	}
	r.closers = append(r.closers, func() { _ = os.RemoveAll(dir) })
	binary, err := testcluster.BuildChute(ctx, dir)
	if err != nil {
		return err
	}
	r.cluster, err = testcluster.Start(ctx, testcluster.Options{
		Shards: r.Shards, Replicas: r.Replicas, Keeper: testcluster.KeeperPerShard, Version: r.ClickHouse,
		Broker: testcluster.BrokerOptions{Kind: testcluster.ApacheKafka, Version: r.Kafka, Nodes: r.Brokers, Proxied: true, Config: map[string]string{
			"default.replication.factor": fmt.Sprint(r.Brokers), "min.insync.replicas": fmt.Sprint(min(r.Brokers, 2)),
		}},
	})
	if err != nil {
		return err
	}
	r.closers = append(r.closers, r.cluster.Close)
	err = errors.Join(r.cluster.Broker.CreateTopic(ctx, topic, partitions, nil), r.cluster.Exec(ctx,
		`CREATE TABLE local (id UInt64, _partition Int32, _offset Int64) ENGINE = ReplicatedMergeTree('/chaos/local', '{replica}') ORDER BY id`,
		`CREATE TABLE counts (rows UInt64) ENGINE = ReplicatedMergeTree('/chaos/counts', '{replica}') ORDER BY tuple()`,
		`CREATE MATERIALIZED VIEW counter TO counts AS SELECT count() AS rows FROM local`,
		`CREATE TABLE events AS local ENGINE = Distributed(main, default, local, intHash64(id))`))
	for i := 0; i < r.Instances && err == nil; i++ {
		err = r.startInstance(ctx, binary, i)
	}
	return err
}

// startInstance varies what differs among real instances: the data centre, and
// with it the preferred replica, and the kind of membership.
func (r *rig) startInstance(ctx context.Context, binary string, number int) (err error) {
	own := instance{name: fmt.Sprint("instance ", number+1), static: number%3 != 2}
	var addresses []string
	var hosts strings.Builder
	for _, node := range r.cluster.Nodes {
		link, err := proxy.Start("127.0.0.1:0", node.Address())
		if err != nil {
			return err
		}
		r.closers = append(r.closers, link.Close)
		own.links, addresses = append(own.links, link), append(addresses, link.Address())
		fmt.Fprintf(&hosts, "    - {match: %q, address: %q, datacenter: dc%d}\n", node.Address(), link.Address(), node.Replica)
	}
	membership := ""
	if own.static {
		membership = fmt.Sprint(", instance_id: instance-", number)
	}
	own.Chute, err = testcluster.StartChute(ctx, testcluster.ChuteOptions{Binary: binary, Config: fmt.Sprintf(`datacenter: dc%d
drain_timeout: 5s
kafka: {brokers: %q, session_timeout: %s%s}
clickhouse: {addresses: %q}
topology:
  read_write_mod: 2
  hosts:
%spipelines:
  - {name: chaos, topics: %s, table: default.events, batch: {max_wait: 100ms}}
`, number%r.Replicas, strings.Join(r.cluster.Broker.Addresses(), ","), sessionTimeout, membership, strings.Join(addresses, ","), &hosts, topic)})
	if err != nil {
		return err
	}
	r.closers, r.instances = append(r.closers, own.Close), append(r.instances, own)
	return nil
}

// commitsMoved returns a check that passes once every partition's committed offset has moved since its first call.
func (r *rig) commitsMoved() func(context.Context) error {
	var first kadm.Offsets
	return func(ctx context.Context) error {
		now, err := r.cluster.Broker.GroupOffsets(ctx, group)
		if err != nil {
			return err
		}
		if len(first[topic]) < partitions {
			first = now
		}
		for p := range int32(partitions) {
			if now[topic][p].At <= first[topic][p].At {
				return fmt.Errorf("partition %d stays at offset %d", p, now[topic][p].At)
			}
		}
		return nil
	}
}

// finish returns when all is committed, the instances have drained, and the replicas have caught up.
func (r *rig) finish(ctx context.Context) error {
	err := r.await(ctx, func(ctx context.Context) error {
		committed, err := r.cluster.Broker.GroupOffsets(ctx, group)
		return errors.Join(err, r.cluster.Broker.Admin(func(admin *kadm.Client) error {
			ends, err := admin.ListEndOffsets(ctx, topic)
			for p := range int32(partitions) {
				if end, found := ends.Lookup(topic, p); err == nil && (!found || committed[topic][p].At != end.Offset) {
					return fmt.Errorf("partition %d is committed up to %d of %d", p, committed[topic][p].At, end.Offset)
				}
			}
			return err
		}))
	})
	if err == nil {
		err = r.await(ctx, func(ctx context.Context) error {
			return r.cluster.Exec(ctx, "SYSTEM SYNC REPLICA local LIGHTWEIGHT", "SYSTEM SYNC REPLICA counts LIGHTWEIGHT")
		})
	}
	for i := 0; i < len(r.instances) && err == nil; i++ {
		_, err = r.instances[i].Terminate(ctx)
	}
	return err
}

// await fails, quoting the instances' logs, when one of them exits or patience runs out.
func (r *rig) await(ctx context.Context, done func(context.Context) error) error {
	var exited bool
	err := poll(ctx, patience, func(ctx context.Context) error {
		if exited = slices.ContainsFunc(r.instances, func(i instance) bool { return !i.Running() }); exited {
			return nil
		}
		return done(ctx)
	})
	if exited {
		err = errors.New("an instance has exited by itself")
	}
	for i := 0; i < len(r.instances) && err != nil; i++ {
		lines := strings.SplitAfter(r.instances[i].Log(), "\n")
		err = errors.Join(err, fmt.Errorf("the log of %s ends:\n%s", r.instances[i].name, strings.Join(lines[max(0, len(lines)-20):], "")))
	}
	return err
}

// poll calls done until it succeeds, or else returns its last error at the limit.
func poll(ctx context.Context, limit time.Duration, done func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := done(ctx)
	for err != nil && retry.Sleep(ctx, 100*time.Millisecond) == nil {
		if next := done(ctx); next == nil || ctx.Err() == nil { // a call that was cut short tells nothing
			err = next
		}
	}
	return err
}
