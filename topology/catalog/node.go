package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/topology"
)

// configuredTable is the configured table as one node defines it.
type configuredTable struct {
	node         string
	table        *table
	distribution distribution // zero unless the table is Distributed
	columns      []column
}

func (e *configuredTable) isDistributed() bool { return e.table.engine == "Distributed" }

// readConfigured returns nil if the node lacks the table.
func (c *systemTables) readConfigured(ctx context.Context, name chsql.Table) (*configuredTable, error) {
	tables, err := c.tables(ctx, name)
	if err != nil || tables[name] == nil {
		return nil, err
	}
	e := &configuredTable{node: c.address, table: tables[name]}
	if e.isDistributed() {
		if e.distribution, err = parseDistributed(e.table.engineFull); err != nil {
			return nil, refuse("cannot read the definition of %s: %w", name, err)
		}
	}
	e.columns, err = c.columns(ctx, name)
	return e, err
}

// node is what one replica holds.
type node struct {
	address    string
	zone       string
	view       *topology.View
	configured *configuredTable // nil where only query nodes have the Distributed table
	local      *table
	version    chconn.Version
	columns    []column // of local
	stores     []store  // sorted by label
	views      []view
	// hidden reports a view or view target that cannot be seen. Unlike other
	// errors it is not excused by a healthy peer: inserts here would feed it.
	hidden error
	unseen []chsql.Table // all such tables
}

func (c *systemTables) readNode(ctx context.Context, configured chsql.Table, r *route) (*node, error) {
	n := &node{address: c.address, version: c.conn.Version()}
	var err error
	if n.zone, err = c.zone(ctx); err != nil {
		return nil, err
	}
	if n.view, err = topology.ReadView(ctx, c, c.address, r.cluster.Name); err != nil {
		return nil, err
	}
	if n.configured, err = c.readConfigured(ctx, configured); err != nil {
		return nil, err
	}
	local := n.configured
	if r.local != configured {
		if local, err = c.readConfigured(ctx, r.local); err != nil {
			return nil, err
		}
	}
	if local == nil {
		return nil, missingTable(r.local)
	}
	n.local, n.columns = local.table, local.columns
	if err := c.followViews(ctx, n); err != nil {
		return nil, err
	}
	return n, c.readStores(ctx, n.stores)
}

// view is a materialized view that an insert feeds.
type view struct {
	*table
	target chsql.Table
}

// link is a table that an insert reaches.
type link struct {
	name  chsql.Table
	from  chsql.Table // the table that feeds this view, or the view with this target
	inner bool        // it is the inner table of from
}

// followViews finds the stores, with one query for each step away from the local table.
func (c *systemTables) followViews(ctx context.Context, n *node) error {
	links := []link{{name: n.local.name}}
	tables := map[chsql.Table]*table{n.local.name: n.local}
	seen := map[chsql.Table]bool{n.local.name: true}
	for {
		var next []link
		var names []chsql.Table
		for _, l := range links {
			onward, err := n.visit(l, tables[l.name])
			if err != nil {
				return err
			}
			for _, o := range onward {
				if !seen[o.name] {
					seen[o.name] = true
					next, names = append(next, o), append(names, o.name)
				}
			}
		}
		if len(next) == 0 {
			slices.SortFunc(n.stores, func(a, b store) int { return strings.Compare(a.label, b.label) })
			return nil
		}
		var err error
		if tables, err = c.tables(ctx, names...); err != nil {
			return err
		}
		links = next
	}
}

// visit notes t if it keeps rows, and returns where they flow from it.
func (n *node) visit(l link, t *table) ([]link, error) {
	if t == nil {
		n.hidden = cmp.Or(n.hidden, fmt.Errorf("on %s, %s feeds %s, but %w", n.address, l.from, l.name, missingTable(l.name)))
		n.unseen = append(n.unseen, l.name)
		return nil, nil
	}
	var onward []link
	for _, name := range t.views {
		onward = append(onward, link{name: name, from: t.name})
	}
	switch {
	case t.engine == "MaterializedView" && t != n.local:
		target, found, err := parseViewTarget(t.create)
		if err != nil {
			return nil, refuse("cannot read the definition of %s: %w", t.name, err)
		}
		if !found {
			target = innerTable(t)
		}
		n.views = append(n.views, view{t, target})
		onward = append(onward, link{name: target, from: t.name, inner: !found})
	case t.engine == "Null":
	case l.inner:
		n.stores = append(n.stores, store{table: t, label: "the inner table of " + l.from.String()})
	default:
		n.stores = append(n.stores, store{table: t, label: t.name.String()})
	}
	return onward, nil
}

func innerTable(view *table) chsql.Table {
	if view.uuid == "" {
		return chsql.Table{Database: view.name.Database, Name: ".inner." + view.name.Name}
	}
	return chsql.Table{Database: view.name.Database, Name: ".inner_id." + view.uuid}
}

// readStores fills in the stores' replicas and windows. It ends the use of the catalog.
func (c *systemTables) readStores(ctx context.Context, stores []store) error {
	var replicated []chsql.Table
	for _, s := range stores {
		if s.isReplicated() {
			replicated = append(replicated, s.name)
		}
	}
	var replicas map[chsql.Table]replica
	var err error
	if len(replicated) > 0 {
		if replicas, err = c.replicas(ctx, replicated); err != nil {
			return err
		}
	}
	defaults, err := c.windowDefaults(ctx, len(replicated) > 0)
	if err != nil {
		return err
	}
	for i := range stores {
		s := &stores[i]
		s.replica = replicas[s.name]
		if s.isReplicated() && s.replica.path == "" {
			return fmt.Errorf("system.replicas does not list %s", s.name)
		}
		if err := s.readWindow(defaults); err != nil {
			return fmt.Errorf("reading the settings of %s: %w", s.name, err)
		}
	}
	return nil
}
