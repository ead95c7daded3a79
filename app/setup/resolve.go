// Package setup is the wiring that the commands share: from a pipeline's configuration, and
// what the servers say, to the options of its parts. It runs no pipeline.
package setup

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/chute-ingest/chute/app/config"
	"github.com/chute-ingest/chute/ingest"
	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/ingest/start"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/topology"
	"github.com/chute-ingest/chute/topology/catalog"
)

// sessionsInWindow is how many session timeouts a token must be remembered for:
// a crashed member is noticed after one, and its successor may crash too.
const sessionsInWindow = 3

const verifyTimeout = 10 * time.Second

// Pipeline is one pipeline of a configuration.
type Pipeline struct {
	Config *config.Config
	Own    *config.Pipeline
	// ReadsOnly says that no row will be written, so that a read-only login will do.
	ReadsOnly bool
	// Earlier is the table as a running pipeline knows it, if one does.
	Earlier *catalog.Target

	// receivers outlasts the changes of the table that a running pipeline follows.
	receivers *deliver.Receivers
}

// Resolved is a pipeline with the topics that its pattern matches, and what the
// cluster says about its table. It is never changed.
type Resolved struct {
	Pipeline
	Target      *catalog.Target
	Destination *ingest.Destination
}

// refusal is a fault of the configuration or the tables.
type refusal struct{ error }

// IsRefusal reports whether an error of Resolve is one that waiting does not cure.
func IsRefusal(err error) bool {
	_, own := errors.AsType[refusal](err)
	_, ofSchema := errors.AsType[*catalog.Refusal](err)
	return own || ofSchema
}

// Connection says how to log in at the configured addresses.
func (p Pipeline) Connection() chconn.Options {
	c := p.Config.ClickHouse
	return chconn.Options{User: c.User, Password: c.Password, Compression: c.Compression, TLS: c.TLS, TLSNames: p.Config.Topology.TLSNames(c.Addresses)}
}

// Connection says how to log in to any node of the cluster.
func (r *Resolved) Connection() chconn.Options { return r.connectionTo(r.Target) }

func (p Pipeline) connectionTo(target *catalog.Target) chconn.Options {
	return p.Connection().WithTLSNames(target.Cluster.TLSNames())
}

// Kafka says how to reach the pipeline's topics and group.
func (p Pipeline) Kafka() kafka.Options {
	k := p.Config.Kafka
	return kafka.Options{
		Brokers: k.Brokers, Group: p.Own.Group, Topics: p.Own.Topics, InstanceID: k.InstanceID, SessionTimeout: k.SessionTimeout,
		ClientID: k.ClientID, Rack: k.Rack, Security: k.Security,
	}
}

// Resolve makes every check on ClickHouse that `chute run` makes at start. It writes nothing.
func (p Pipeline) Resolve(ctx context.Context) (*Resolved, error) {
	target, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	if !p.ReadsOnly {
		if err := target.ReadRenames(ctx, p.connectionTo(target)); err != nil {
			return nil, err
		}
	}
	target.Succeed(p.Earlier)
	if p, err = p.WithTopics(ctx); err != nil {
		return nil, err
	}
	if err := target.CheckAddresses(ctx, p.Discovery()); err != nil {
		return nil, err
	}
	p.receivers = new(deliver.Receivers)
	return p.resolveTarget(ctx, target)
}

func (p Pipeline) discover(ctx context.Context) (*catalog.Target, error) {
	return catalog.Discover(ctx, p.Discovery())
}

// Discovery names the pipeline's table and says how to reach it.
func (p Pipeline) Discovery() catalog.Options {
	return catalog.Options{
		Addresses:   p.Config.ClickHouse.Addresses,
		Connection:  p.Connection(),
		Table:       p.Own.Table,
		ShardingKey: p.Own.ShardingKey,
		Broadcast:   p.Own.Broadcast,
		AtLeastOnce: p.Own.Delivery == config.AtLeastOnce,
		MinCopies:   p.Own.MinCopies,
		Topology:    p.Config.Topology,
	}
}

func (p Pipeline) resolveTarget(ctx context.Context, target *catalog.Target) (*Resolved, error) {
	destination, err := p.destination(target)
	if err != nil {
		return nil, refusal{err}
	}
	for _, n := range target.Versions {
		if err := p.verify(ctx, destination.Plan, target, n.Replica.Address); err != nil {
			return nil, fmt.Errorf("%s, with ClickHouse %s: %w", n.Replica.Address, n.Version, err)
		}
	}
	if !p.ReadsOnly {
		if err := tryInserts(ctx, target, destination.Shards); err != nil {
			return nil, err
		}
	}
	return &Resolved{Pipeline: p, Target: target, Destination: destination}, nil
}

func (p Pipeline) destination(target *catalog.Target) (*ingest.Destination, error) {
	schemas, err := p.registry()
	if err != nil {
		return nil, err
	}
	mapping, err := p.mapping(schemas)
	if err != nil {
		return nil, err
	}
	d := &ingest.Destination{HasRows: target.HasRows, TableIDs: target.TableIDs, Registry: schemas, CheckColumns: target.WatchColumns(p.Discovery()).Check}
	if d.Plan, err = plan.Compile(target, mapping); err != nil {
		return nil, err
	}
	if d.Limits, err = limits(p.Config, p.Own); err != nil {
		return nil, err
	}
	trial, err := trialOf(d.Plan)
	if err != nil {
		return nil, err
	}
	for i, shard := range target.Cluster.Shards {
		tables := target.Shards[i]
		if err := p.checkWindow(tables); err != nil {
			return nil, fmt.Errorf("shard %d: %w", shard.Number, err)
		}
		nodes := deliver.ClickHouse{Connection: p.connectionTo(target), Identity: shard.Identity, Local: target.Local, Settings: p.Own.Settings, Window: tables.Window(p.Own.Batch.MaxWait)}
		if nodes.Cluster = target.Cluster.Name; tables.Replicated {
			nodes.ReplicatedStores = tables.Stores
		} else if p.Own.Delivery != config.AtLeastOnce || len(shard.Replicas) > 1 {
			nodes.Receivers = p.receivers
		}
		if p.Own.Delivery != config.AtLeastOnce {
			nodes.Oldest = catalog.OldestVersion()
		}
		options := deliver.Options{
			Shard: shard, Datacenter: p.Config.Datacenter, Dial: nodes.Dial, Rehearse: nodes.Rehearse,
			Replicated: tables.Replicated, Copies: tables.Copies, MinCopies: p.Own.MinCopies, Window: nodes.Window,
		}
		options.Try = func(ctx context.Context, replica topology.Replica) error {
			return nodes.Try(ctx, replica, trial, options.Demands())
		}
		d.Shards = append(d.Shards, options)
	}
	return d, nil
}

// NeededWindow is how long the tables must remember a token, or 0 if they need not.
func (p Pipeline) NeededWindow() time.Duration {
	if p.Own.Delivery == config.AtLeastOnce {
		return 0
	}
	return sessionsInWindow * p.Config.Kafka.SessionTimeout
}

func (p Pipeline) checkWindow(tables catalog.ShardTables) error {
	window, needed := tables.Window(p.Own.Batch.MaxWait), p.NeededWindow()
	if window >= needed {
		return nil
	}
	setting := fmt.Sprintf("non_replicated_deduplication_window = %d", max(10*needed/p.Own.Batch.MaxWait, 1000))
	if tables.Replicated {
		setting = fmt.Sprintf("%s, replicated_deduplication_window_seconds = %.0f", setting[len("non_"):], max(10*needed, time.Hour).Seconds())
	}
	return fmt.Errorf("the deduplication window of %v covers %v at one part each max_wait, and a replay after a crash needs %v (%d session timeouts): "+
		"run ALTER TABLE ... MODIFY SETTING %s on every node, or raise batch.max_wait", tables.Stores, window, needed, sessionsInWindow, setting)
}

// Ingest is the part of a pipeline's options that the configuration decides.
func (p Pipeline) Ingest() ingest.Options {
	return ingest.Options{
		Name: p.Own.Name, Group: p.Own.Group, Topics: p.Own.Topics, DeadLetterTopic: p.Own.DeadLetterTopic,
		InitialOffset: start.InitialOffset(p.Own.InitialOffset), SessionTimeout: p.Config.Kafka.SessionTimeout,
		Resend: p.Own.Delivery == config.AtLeastOnce, NewTopicsFromStart: p.Own.TopicsPattern != "", Workers: runtime.GOMAXPROCS(0),
	}
}
