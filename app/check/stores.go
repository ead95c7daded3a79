package check

import (
	"fmt"
	"slices"

	"github.com/chute-ingest/chute/sharding/expr"
	"github.com/chute-ingest/chute/topology/catalog"
)

// The kinds of column that a record cannot set.
const (
	aliasKind        = "ALIAS"
	materializedKind = "MATERIALIZED"
)

// checkStores advises on the tables that keep the rows.
func (c *checker) checkStores(in *catalog.Inspection) {
	unsynced := Finding{Level: Advice, Subject: fsyncSubject}
	var shards []int
	for _, n := range in.Nodes {
		shard := c.shard(n.Shard)
		if shard == nil {
			continue
		}
		for _, store := range n.Stores {
			if store.Unsynced && (shard.Copies == 1 || shard.Replicated && shard.MinCopies == 1) {
				shards = append(shards, n.Shard)
				unsynced.SQL = append(unsynced.SQL, fmt.Sprintf("ALTER TABLE %s MODIFY SETTING fsync_after_insert = 1, fsync_part_directory = 1;", store.Name.SQL()))
			}
			for _, view := range n.Views {
				if view.Target == store.Name && !c.Discovery.AtLeastOnce && partitionedByClock(store, view, c.unpinnedColumns()) {
					c.note(Advice, viewsSubject, "view %s fills %s, whose PARTITION BY %s depends on now(): a block that is sent again "+
						"across a boundary is stored there twice. Partition by a time that the record holds", view.Name, store.Name, store.PartitionKey)
				}
			}
		}
	}
	if len(shards) > 0 {
		slices.Sort(unsynced.SQL)
		unsynced.SQL = slices.Compact(unsynced.SQL)
		unsynced.Message = fmt.Sprintf("shards %v acknowledge one copy that may not be on disk yet, so a loss of power loses committed records", slices.Compact(shards))
		c.add(unsynced)
	}
}

// unpinnedColumns returns the local table's columns as a view sees them. Those that
// the key or PARTITION BY reads lose their defaults, as a retry repeats their values.
func (c *checker) unpinnedColumns() []expr.Input {
	var columns []expr.Input
	for _, column := range c.destination.Plan.Columns() {
		columns = append(columns, column.Input)
	}
	usage, _ := expr.Analyze(c.target.PartitionKey, expr.Table{Columns: columns}) // the plan has analysed it
	if key := c.destination.Plan.Key; key != nil {
		usage.Columns = append(usage.Columns, key.Inputs()...)
	}
	for i := range columns {
		if slices.Contains(usage.Columns, columns[i].Name) {
			columns[i].Expression = ""
		}
	}
	return columns
}

// partitionedByClock follows a store's PARTITION BY through its defaults and the
// view's SELECT to the defaults of the source.
func partitionedByClock(store catalog.Store, view catalog.View, source []expr.Input) bool {
	var own, selected expr.Table
	for _, column := range store.Columns {
		if _, given := view.Outputs[column.Name]; given {
			column.Expression = ""
		}
		own.Columns = append(own.Columns, expr.Input{Name: column.Name, Expression: column.Expression})
	}
	for name, expression := range view.Outputs {
		if expression != name {
			selected.Columns = append(selected.Columns, expr.Input{Name: name, Expression: expression})
		}
	}
	selected.Columns = append(selected.Columns, source...)
	// Text that cannot be analysed gives no advice.
	usage, _ := expr.Analyze(store.PartitionKey, own)
	return usage.Clock || slices.ContainsFunc(usage.Columns, func(name string) bool {
		given, _ := expr.Analyze(view.Outputs[name], selected)
		return given.Clock
	})
}
