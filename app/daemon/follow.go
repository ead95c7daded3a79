package daemon

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/retry"
	"github.com/chute-ingest/chute/topology"
	"github.com/chute-ingest/chute/topology/catalog"
)

const (
	followInterval = 15 * time.Second
	// A pipeline that waits may be waiting for just such a change.
	followIntervalWhileWaiting = 2 * time.Second
)

// follow keeps the pipeline in step with its tables and their replicas. It passes
// on the topics that the pipeline should read.
func (r *runner) follow(ctx context.Context, broker *kafka.Client, matched func(topics []string)) {
	for last := time.Now(); retry.Sleep(ctx, followIntervalWhileWaiting) == nil; {
		if time.Since(last) < followInterval && r.status().State != Waiting {
			continue
		}
		r.mu.Lock()
		current := r.resolved
		r.mu.Unlock()
		if now, err := current.withTopicsOf(ctx, broker); err == nil {
			matched(now.Own.Topics)
		}
		r.refresh(ctx, current)
		last = time.Now()
	}
}

func (r *runner) refresh(ctx context.Context, current *Resolved) {
	next, notice := current, ""
	found, err := current.discover(ctx)
	if err == nil {
		found.Succeed(current.Target)
		upgraded := slices.ContainsFunc(found.Versions, func(n catalog.VersionedNode) bool { return !current.Target.HasVersion(n.Version) })
		var merged *catalog.Target
		if merged, notice = keepShards(current.Target, found); upgraded || !sameTarget(merged, current.Target) {
			next, err = current.resolveTarget(ctx, merged)
		}
	}
	if err != nil {
		if !IsRefusal(err) && !isUnfit(err) {
			return // an outage, which the pipeline reports if it matters
		}
		next, notice = current, "going on as before, though a restart would be refused: "+err.Error()
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.resolved != current { // a reload came first
		return
	}
	if notice != "" && notice != r.notice {
		r.log.Warn(notice)
	}
	r.notice = notice
	r.adopt(next)
}

// keepShards returns found with the shards and weights of current. Those change
// where rows go for good, so they wait for an operator's reload.
func keepShards(current, found *catalog.Target) (merged *catalog.Target, notice string) {
	if slices.EqualFunc(current.Cluster.Shards, found.Cluster.Shards, func(a, b topology.Shard) bool {
		return a.Weight == b.Weight && a.Identity == b.Identity
	}) {
		return found, ""
	}
	merged = new(*found)
	merged.Key, merged.Cluster.Shards, merged.Shards = current.Key, slices.Clone(current.Cluster.Shards), slices.Clone(current.Shards)
	merged.Nodes = nil
	for i := range merged.Cluster.Shards {
		shard := &merged.Cluster.Shards[i]
		if at := slices.IndexFunc(found.Cluster.Shards, func(s topology.Shard) bool { return s.Identity == shard.Identity }); at >= 0 {
			shard.Replicas, merged.Shards[i] = found.Cluster.Shards[at].Replicas, found.Shards[at]
			for _, n := range found.Nodes {
				if n.Shard == at {
					n.Shard = i
					merged.Nodes = append(merged.Nodes, n)
				}
			}
		}
	}
	return merged, fmt.Sprintf("the cluster's shards have changed, and now weigh %v; rows are placed by %v until a reload", found.Cluster.Weights(), current.Cluster.Weights())
}
