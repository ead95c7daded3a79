package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// idleTime is how long a ColumnWatch keeps a connection that it does not use.
const idleTime = time.Minute

// ColumnWatch tells whether a table still has the columns of a Target. It needs no closing.
type ColumnWatch struct {
	target  *Target
	options Options
	nodes   []*watchedNode
}

type watchedNode struct {
	address string
	// failing is set while its last answer was an error. Nothing waits for such a node if another answers.
	failing atomic.Bool

	mu      sync.Mutex // is held while the node is asked
	catalog *systemTables
	idle    *time.Timer
}

// WatchColumns does not connect yet.
func (t *Target) WatchColumns(o Options) *ColumnWatch {
	o.Connection = o.Connection.WithTLSNames(t.Cluster.TLSNames())
	addresses := slices.Clone(o.Addresses)
	for _, shard := range t.Cluster.Shards {
		for _, replica := range shard.Replicas {
			if !slices.Contains(addresses, replica.Address) {
				addresses = append(addresses, replica.Address)
			}
		}
	}
	w := &ColumnWatch{target: t, options: o}
	for _, address := range addresses {
		reached := slices.ContainsFunc(t.Nodes, func(n VersionedNode) bool { return n.Replica.Address == address })
		n := &watchedNode{address: address}
		n.failing.Store(!reached && !slices.Contains(o.Addresses, address))
		w.nodes = append(w.nodes, n)
	}
	return w
}

// sighting is what one node shows of the table.
type sighting struct {
	address string
	changed bool
	// whole says that the node has the configured table; a data node may have only the local one.
	whole bool
	err   error
}

// Check fails if a column has been modified or dropped. One node's word will do for that,
// as each INSERT is checked too. With strict it also fails if a column has been added on
// any node, since an ALTER reaches them one by one, or if no node can tell.
func (w *ColumnWatch) Check(ctx context.Context, strict bool) error {
	var sound, failing []*watchedNode
	for _, n := range w.nodes {
		if n.failing.Load() {
			failing = append(failing, n)
		} else {
			sound = append(sound, n)
		}
	}
	rounds := [][]*watchedNode{sound, failing}
	if !strict && len(sound) > 0 {
		rounds = [][]*watchedNode{sound[:1], sound[1:], failing}
	}
	var errs []error
	for _, round := range rounds {
		told := false
		for _, seen := range w.askAll(ctx, round, strict) {
			switch {
			case seen.changed:
				return fmt.Errorf("the columns of %s have changed on %s; waiting until all nodes agree on ones that chute can fill", w.target.Table, seen.address)
			case seen.err != nil:
				errs = append(errs, fmt.Errorf("%s: %w", seen.address, seen.err))
			case seen.whole || !strict:
				told = true
			default:
				errs = append(errs, fmt.Errorf("%s: there is no table %s", seen.address, w.target.Table))
			}
		}
		if told || ctx.Err() != nil {
			w.revive(ctx, failing)
			return context.Cause(ctx)
		}
	}
	if strict {
		return fmt.Errorf("cannot read the columns of %s: %w", w.target.Table, summarize(errs))
	}
	return nil // delivery waits for the nodes, and says so better
}

func (w *ColumnWatch) askAll(ctx context.Context, nodes []*watchedNode, strict bool) []sighting {
	sightings := make([]sighting, len(nodes))
	var group sync.WaitGroup
	for i, n := range nodes {
		group.Go(func() {
			n.mu.Lock()
			defer n.mu.Unlock()
			sightings[i] = w.ask(ctx, n, strict)
		})
	}
	group.Wait()
	return sightings
}

// revive asks nodes in the background, so that those which are back count next time.
func (w *ColumnWatch) revive(ctx context.Context, nodes []*watchedNode) {
	for _, n := range nodes {
		if n.mu.TryLock() {
			go func() {
				defer n.mu.Unlock()
				w.ask(ctx, n, false)
			}()
		}
	}
}

// ask needs the node's lock.
func (w *ColumnWatch) ask(ctx context.Context, n *watchedNode, strict bool) sighting {
	kept := n.catalog != nil
	rows, err := w.readColumns(ctx, n)
	if err != nil && kept && ctx.Err() == nil && !errors.Is(err, errNoAnswer) { // the node may have restarted since
		rows, err = w.readColumns(ctx, n)
	}
	seen := sighting{address: n.address, err: err}
	if err == nil {
		seen = w.target.compare(rows, strict)
		seen.address = n.address
	}
	if ctx.Err() == nil {
		n.failing.Store(seen.err != nil)
	}
	return seen
}

func (w *ColumnWatch) readColumns(ctx context.Context, n *watchedNode) ([][]string, error) {
	if n.catalog == nil {
		c, err := openSystemTables(ctx, n.address, w.options.Connection)
		if err != nil {
			return nil, err
		}
		n.catalog, n.idle = c, time.AfterFunc(idleTime, func() {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.disconnect()
		})
	}
	n.idle.Reset(idleTime)
	t := w.target
	rows, err := n.catalog.Select(ctx, `SELECT database, table, name, type, default_kind, default_expression
		FROM system.columns WHERE database IN ({p1:String}, {p2:String}) AND table IN ({p3:String}, {p4:String})`, t.Table.Database, t.Local.Database, t.Table.Name, t.Local.Name)
	if err != nil {
		n.disconnect()
	}
	return rows, err
}

func (t *Target) compare(rows [][]string, strict bool) sighting {
	configured, local := map[string]column{}, map[string]column{}
	for _, row := range rows {
		found := column{row[2], row[3], row[4], row[5]}
		if row[0] == t.Table.Database && row[1] == t.Table.Name {
			configured[found.name] = found
		} else if row[0] == t.Local.Database && row[1] == t.Local.Name {
			local[found.name] = found
		}
	}
	if len(configured)+len(local) == 0 {
		return sighting{err: fmt.Errorf("there is no table %s", t.Table)}
	}
	changed := strict && len(configured) > len(t.Columns) || slices.ContainsFunc(t.Columns, func(known Definition) bool {
		now, isLocal := local[known.Name]
		return isLocal && now.typ != known.Type ||
			len(configured) > 0 && configured[known.Name] != column{known.Name, known.KeyType, known.Kind, known.Expression}
	})
	return sighting{changed: changed, whole: len(configured) > 0}
}

func (n *watchedNode) disconnect() {
	if n.catalog != nil {
		n.idle.Stop()
		n.catalog.conn.Close()
		n.catalog = nil
	}
}
