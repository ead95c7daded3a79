package catalog

import (
	"cmp"
	"context"
	"fmt"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/topology"
)

// route is where one configured address says that rows go.
type route struct {
	configured *configuredTable
	view       *topology.View
	local      chsql.Table
	cluster    topology.Cluster
	key        string
}

func (r *route) isStandalone() bool { return r.cluster.Name == "" }

func (c *systemTables) readRoute(ctx context.Context, name chsql.Table, o Options) (*route, error) {
	e, err := c.readConfigured(ctx, name)
	if err != nil {
		return nil, err
	}
	if e == nil {
		return nil, missingTable(name)
	}
	if err := e.checkOptions(o); err != nil {
		return nil, err
	}
	r := &route{configured: e, local: name}
	cluster := cmp.Or(e.distribution.cluster, o.Broadcast)
	if r.view, err = topology.ReadView(ctx, c, c.address, cluster); err != nil {
		return nil, err
	}
	switch listed := r.view.Listed; {
	case cluster == "":
		r.cluster = o.Topology.Standalone(o.Addresses)
		return r, nil
	case len(listed.Shards) == 0 && o.Broadcast != "":
		return nil, refuse("system.clusters has no cluster %q: correct broadcast", listed.Name)
	case len(listed.Shards) == 0:
		return nil, fmt.Errorf("system.clusters has no cluster %q, which %s names", listed.Name, name)
	}
	if r.cluster, err = o.Topology.Apply(r.view.Listed); err != nil {
		return nil, &Refusal{err}
	}
	if !e.isDistributed() {
		return r, nil
	}
	if r.local, err = r.localTable(); err != nil {
		return nil, err
	}
	r.key, err = r.shardingKey(o.ShardingKey)
	return r, err
}

func (e *configuredTable) checkOptions(o Options) error {
	switch name := e.table.name; {
	case e.isDistributed() && o.Broadcast != "":
		return refuse("%s is Distributed, so its key places the rows: remove broadcast, or name the local table", name)
	case !e.isDistributed() && o.ShardingKey != "":
		return refuse("%s is not Distributed, so there are no shards to choose from: remove sharding_key, or name the Distributed table", name)
	case e.distribution.key != "" && o.ShardingKey != "":
		return refuse("%s already has the sharding key %s: remove sharding_key", name, e.distribution.key)
	default:
		return nil
	}
}

func (r *route) localTable() (chsql.Table, error) {
	local := r.configured.distribution.local
	if local.Database != "" {
		return local, nil
	}
	if len(r.view.DefaultDatabases) > 1 {
		return local, refuse("%s names no database, and the replicas of cluster %q have different default databases %q: "+
			"chute needs one local table on every node", r.configured.table.name, r.cluster.Name, r.view.DefaultDatabases)
	}
	local.Database = cmp.Or(r.view.DefaultDatabases[0], chsql.DefaultDatabase)
	return local, nil
}

func (r *route) shardingKey(configured string) (string, error) {
	key := cmp.Or(r.configured.distribution.key, configured)
	switch {
	case len(r.cluster.Shards) == 1:
		return "", nil
	case key == "":
		return "", refuse("%s has %d shards and no sharding key: set sharding_key, for example to rand()",
			r.configured.table.name, len(r.cluster.Shards))
	default:
		return key, nil
	}
}

// agree returns an error if another node would send rows elsewhere. e may be nil.
func (r *route) agree(view *topology.View, e *configuredTable) error {
	if err := r.view.Agree(view); err != nil || e == nil {
		return err
	}
	ours, name := r.configured, e.table.name
	switch {
	case e.isDistributed() && len(e.table.views) > 0:
		return refuse("%s on %s feeds the views %v, which inserts into the local table would skip: make them read from %s",
			name, e.node, e.table.views, r.local)
	case e.distribution != ours.distribution:
		return fmt.Errorf("nodes disagree on %s: it is %s on %s but %s on %s", name, ours.describe(), ours.node, e.describe(), e.node)
	default:
		return sameColumns(name, ours.node, ours.columns, e.node, e.columns)
	}
}

func (e *configuredTable) describe() string {
	if !e.isDistributed() {
		return e.table.engine
	}
	d := e.distribution
	return fmt.Sprintf("Distributed over %s of cluster %q by the key %q", d.local, d.cluster, d.key)
}
