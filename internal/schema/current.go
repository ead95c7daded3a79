package schema

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
)

// ColumnCheck returns a function that fails unless the table still has the
// columns of t. It asks one node, and stays with the last that answered.
func (t *Target) ColumnCheck(o Options) func(context.Context) error {
	addresses := slices.Clone(o.Addresses)
	for _, shard := range t.Cluster.Shards {
		for _, replica := range shard.Replicas {
			addresses = append(addresses, replica.Address)
		}
	}
	var last atomic.Int64
	return func(ctx context.Context) error {
		var errs []error
		for i, first := 0, int(last.Load()); i < len(addresses); i++ {
			at := (first + i) % len(addresses)
			a := ask(ctx, addresses[at], o.Connection, func(c *catalog) (*bool, error) { return t.sameColumns(ctx, c) })
			if a.err != nil {
				errs = append(errs, a.err)
				continue
			}
			last.Store(int64(at))
			if !*a.value {
				return fmt.Errorf("the columns of %s have changed on %s; waiting until all nodes agree on ones that chute can fill", t.Table, addresses[at])
			}
			return nil
		}
		return fmt.Errorf("cannot read the columns of %s: %w", t.Table, summarize(errs))
	}
}

func (t *Target) sameColumns(ctx context.Context, c *catalog) (*bool, error) {
	configured, err := c.columns(ctx, t.Table)
	if err != nil {
		return nil, err
	}
	same := slices.EqualFunc(configured, t.Columns, func(now column, known Column) bool {
		return now == column{known.Name, known.KeyType, known.Kind, known.Expression}
	})
	if same && t.Local != t.Table {
		same, err = t.sameLocalTypes(ctx, c)
	}
	return &same, err
}

// sameLocalTypes is true on a query node, which has no local table.
func (t *Target) sameLocalTypes(ctx context.Context, c *catalog) (bool, error) {
	rows, err := c.conn.Select(ctx, "SELECT name, type FROM system.columns WHERE database = ? AND table = ?", t.Local.Database, t.Local.Name)
	types := make(map[string]string, len(rows))
	for _, row := range rows {
		types[row[0]] = row[1]
	}
	return !slices.ContainsFunc(t.Columns, func(known Column) bool {
		now, exists := types[known.Name]
		return exists && now != known.Type
	}), err
}
