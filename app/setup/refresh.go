package setup

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/topology"
	"github.com/chute-ingest/chute/topology/catalog"
)

// Refresh reads the tables again. next is r if nothing has changed, or if the change would be
// refused at start; notice then says how the cluster differs from what the pipeline goes by.
func (r *Resolved) Refresh(ctx context.Context) (next *Resolved, notice string, _ error) {
	next = r
	found, err := r.discover(ctx)
	if err == nil {
		found.Succeed(r.Target)
		upgraded := slices.ContainsFunc(found.Versions, func(n catalog.VersionedNode) bool { return !r.Target.HasVersion(n.Version) })
		var merged *catalog.Target
		if merged, notice = keepShards(r.Target, found); upgraded || !sameTarget(merged, r.Target) {
			next, err = r.resolveTarget(ctx, merged)
		}
	}
	if err != nil {
		if !IsRefusal(err) && !deliver.IsUnfit(err) {
			return nil, "", err
		}
		next, notice = r, "going on as before, though a restart would be refused: "+err.Error()
	}
	return next, notice, nil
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

// Equivalent reports whether a pipeline would act the same under either.
func (r *Resolved) Equivalent(other *Resolved) bool {
	return sameTarget(r.Target, other.Target) && reflect.DeepEqual(r.Own, other.Own) && r.Destination.Limits == other.Destination.Limits &&
		reflect.DeepEqual(r.Connection(), other.Connection()) && r.Config.Datacenter == other.Config.Datacenter &&
		reflect.DeepEqual(r.Config.SchemaRegistry, other.Config.SchemaRegistry)
}

// sameTarget ignores what depends on the moment, or on which nodes answered.
func sameTarget(a, b *catalog.Target) bool {
	lasting := func(t catalog.Target) catalog.Target {
		t.Zone, t.TableIDs, t.HasRows, t.Nodes, t.Versions = nil, nil, false, nil, nil
		return t
	}
	return reflect.DeepEqual(lasting(*a), lasting(*b)) && a.Zone.String() == b.Zone.String() &&
		slices.ContainsFunc(a.TableIDs, func(w string) bool { return slices.Contains(b.TableIDs, w) })
}
