package schema

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// idleTime is how long a ColumnWatch keeps a connection that it does not use.
const idleTime = time.Minute

// ColumnWatch tells whether a table still has the columns of a Target. It asks
// one node, and stays with the last that answered. It needs no closing.
type ColumnWatch struct {
	target    *Target
	options   Options
	addresses []string

	mu      sync.Mutex
	at      int
	catalog *catalog
	idle    *time.Timer
}

// WatchColumns does not connect yet.
func (t *Target) WatchColumns(o Options) *ColumnWatch {
	o.Connection = o.Connection.WithTLSNames(t.Cluster.TLSNames())
	w := &ColumnWatch{target: t, options: o, addresses: slices.Clone(o.Addresses)}
	for _, shard := range t.Cluster.Shards {
		for _, replica := range shard.Replicas {
			if !slices.Contains(w.addresses, replica.Address) {
				w.addresses = append(w.addresses, replica.Address)
			}
		}
	}
	return w
}

// Check fails if a column has been modified or dropped. With strict it also fails
// if one has been added, or if no node can tell.
func (w *ColumnWatch) Check(ctx context.Context, strict bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var errs []error
	for range w.addresses {
		address := w.addresses[w.at]
		changed, err := w.ask(ctx, address, strict)
		switch {
		case changed:
			return fmt.Errorf("the columns of %s have changed on %s; waiting until all nodes agree on ones that chute can fill", w.target.Table, address)
		case err == nil || ctx.Err() != nil:
			return context.Cause(ctx)
		}
		w.disconnect()
		errs, w.at = append(errs, fmt.Errorf("%s: %w", address, err)), (w.at+1)%len(w.addresses)
	}
	if strict {
		return fmt.Errorf("cannot read the columns of %s: %w", w.target.Table, summarize(errs))
	}
	return nil // delivery waits for the nodes, and says so better
}

func (w *ColumnWatch) ask(ctx context.Context, address string, strict bool) (changed bool, err error) {
	if w.catalog == nil {
		c, err := openCatalog(ctx, address, w.options.Connection)
		if err != nil {
			return false, err
		}
		w.catalog, w.idle = c, time.AfterFunc(idleTime, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.disconnect()
		})
	}
	w.idle.Reset(idleTime)
	t := w.target
	rows, err := w.catalog.Select(ctx, `SELECT database, table, name, type, default_kind, default_expression
		FROM system.columns WHERE database IN (?, ?) AND table IN (?, ?)`, t.Table.Database, t.Local.Database, t.Table.Name, t.Local.Name)
	if err != nil {
		return false, err
	}
	configured, local := map[string]column{}, map[string]column{}
	for _, row := range rows {
		found := column{row[2], row[3], row[4], row[5]}
		if row[0] == t.Table.Database && row[1] == t.Table.Name {
			configured[found.name] = found
		} else if row[0] == t.Local.Database && row[1] == t.Local.Name {
			local[found.name] = found
		}
	}
	// A data node may lack the configured table, and a query node the local one.
	if len(configured) == 0 && (strict || len(local) == 0) {
		return false, fmt.Errorf("there is no table %s", t.Table)
	}
	return strict && len(configured) > len(t.Columns) || slices.ContainsFunc(t.Columns, func(known Column) bool {
		now, isLocal := local[known.Name]
		return isLocal && now.typ != known.Type ||
			len(configured) > 0 && configured[known.Name] != column{known.Name, known.KeyType, known.Kind, known.Expression}
	}), nil
}

func (w *ColumnWatch) disconnect() {
	if w.catalog != nil {
		w.idle.Stop()
		w.catalog.conn.Close()
		w.catalog = nil
	}
}
