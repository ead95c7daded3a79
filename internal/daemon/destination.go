package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chute-ingest/chute/ingest"
	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/internal/chconn"
	"github.com/chute-ingest/chute/internal/config"
	"github.com/chute-ingest/chute/internal/schema"
)

// sessionsInWindow is how many session timeouts a token must be remembered for:
// a crashed member is noticed after one, and its successor may crash too.
const sessionsInWindow = 3

// refusal is a fault of the configuration or the tables, which waiting does not cure.
type refusal struct{ error }

func isRefusal(err error) bool {
	_, own := errors.AsType[refusal](err)
	_, ofSchema := errors.AsType[*schema.Refusal](err)
	return own || ofSchema
}

func connection(cfg *config.Config) chconn.Options {
	return chconn.Options{User: cfg.ClickHouse.User, Password: cfg.ClickHouse.Password, Compression: cfg.ClickHouse.Compression}
}

func discover(ctx context.Context, cfg *config.Config, p *config.Pipeline) (*schema.Target, error) {
	return schema.Discover(ctx, schema.Options{
		Addresses:   cfg.ClickHouse.Addresses,
		Connection:  connection(cfg),
		Table:       p.Table,
		ShardingKey: p.ShardingKey,
		Broadcast:   p.Broadcast,
		AtLeastOnce: p.Delivery == config.AtLeastOnce,
		MinCopies:   p.MinCopies,
		Topology:    cfg.Topology,
	})
}

// newDestination does no I/O, so all its errors are refusals.
func newDestination(cfg *config.Config, p *config.Pipeline, target *schema.Target) (*ingest.Destination, error) {
	mapping := plan.Mapping{Root: p.Root, Columns: map[string]plan.Source{}, AtLeastOnce: p.Delivery == config.AtLeastOnce}
	for name, source := range p.Columns {
		mapping.Columns[name] = plan.Source(source)
	}
	d := &ingest.Destination{HasRows: target.HasRows, Witnesses: target.Witnesses}
	var err error
	if d.Plan, err = plan.Compile(target, mapping); err != nil {
		return nil, refusal{err}
	}
	if d.Limits, err = limits(cfg, p); err != nil {
		return nil, refusal{err}
	}
	for i, shard := range target.Cluster.Shards {
		tables := target.Shards[i]
		if err := checkWindow(cfg, p, tables); err != nil {
			return nil, refusal{fmt.Errorf("shard %d: %w", shard.Number, err)}
		}
		nodes := deliver.ClickHouse{Connection: connection(cfg), Identity: shard.Identity, Settings: p.Settings}
		if tables.Replicated {
			nodes.ReplicatedStores = tables.Stores
		}
		d.Shards = append(d.Shards, deliver.Options{
			Shard: shard, Datacenter: cfg.Datacenter, Dial: nodes.Dial,
			Replicated: tables.Replicated, Copies: tables.Copies, MinCopies: p.MinCopies, Window: window(p, tables),
		})
	}
	return d, nil
}

// window is how long the tables remember a token, at one part each max_wait.
func window(p *config.Pipeline, tables schema.ShardTables) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	byParts := time.Duration(min(float64(tables.WindowParts)*float64(p.Batch.MaxWait), float64(century)))
	if tables.WindowTime > 0 {
		return min(byParts, tables.WindowTime)
	}
	return byParts
}

func checkWindow(cfg *config.Config, p *config.Pipeline, tables schema.ShardTables) error {
	needed := sessionsInWindow * cfg.Kafka.SessionTimeout
	if p.Delivery == config.AtLeastOnce || window(p, tables) >= needed {
		return nil
	}
	setting := fmt.Sprintf("non_replicated_deduplication_window = %d", max(10*needed/p.Batch.MaxWait, 1000))
	if tables.Replicated {
		setting = fmt.Sprintf("%s, replicated_deduplication_window_seconds = %.0f", setting[len("non_"):], max(10*needed, time.Hour).Seconds())
	}
	return fmt.Errorf("the deduplication window of %v covers %v at one part each max_wait, and a replay after a crash needs %v (%d session timeouts): "+
		"run ALTER TABLE ... MODIFY SETTING %s on every node, or raise batch.max_wait", tables.Stores, window(p, tables), needed, sessionsInWindow, setting)
}
