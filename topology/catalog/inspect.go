package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/topology"
)

// Inspection is what can be learnt about a table whatever is wrong with it.
// Unlike a Target it is unchecked and may be incomplete.
type Inspection struct {
	// Local is zero if no node showed Table.
	Table, Local chsql.Table
	// InCluster says that the table is Distributed or broadcast.
	InCluster bool
	// Cluster has no shards if no configured address could describe it.
	Cluster topology.Cluster
	// Nodes are the cluster's replicas in order, and then the other configured addresses.
	Nodes []Node
	// Connection says how to reach any of them.
	Connection chconn.Options
}

// Node is what one node showed.
type Node struct {
	Address string
	// Shard is the number of the shard that lists the node, or 0.
	Shard int
	// Configured says that the node is among Options.Addresses.
	Configured bool
	// Unreachable is why the login failed. Unfit is why Discover leaves the node out.
	Unreachable, Unfit error

	Stores []Store
	// HasViews is true also where Views is empty because they are hidden.
	HasViews bool
	Views    []View
	// ViewInputs are the columns of the local table that its own views may read.
	ViewInputs []string
	// Unseen are the tables that an insert would reach and that are missing or hidden.
	Unseen []chsql.Table
}

// Store is a table that keeps rows of an insert.
type Store struct {
	Name       chsql.Table
	Replicated bool
	// Unsynced says that fsync_after_insert is known to be off.
	Unsynced     bool
	PartitionKey string
	Columns      []Definition
}

// View is a materialized view that an insert feeds.
type View struct {
	Name, Target chsql.Table
	// Outputs holds the expression of each column that its outermost SELECT names.
	Outputs map[string]string
}

// Inspect asks the nodes that Discover would, and goes on after any fault.
func Inspect(ctx context.Context, o Options) (*Inspection, error) {
	name, err := chsql.ParseTable(o.Table)
	if err != nil {
		return nil, refuse("table %q: %w", o.Table, err)
	}
	s := &survey{options: o, table: name, nodes: map[string]*answer[node]{}}
	s.run(ctx)
	in := &Inspection{Table: name, InCluster: o.Broadcast != ""}
	if i := slices.IndexFunc(s.routes, func(a answer[route]) bool { return a.err == nil }); i >= 0 {
		r := s.routes[i].value
		in.Local, in.Cluster, in.InCluster = r.local, r.cluster, !r.isStandalone()
	}
	in.listNodes(s)
	in.Connection = o.Connection.WithTLSNames(in.Cluster.TLSNames())

	definitions := make([]*configuredTable, len(in.Nodes))
	var group sync.WaitGroup
	for i := range in.Nodes {
		group.Go(func() { definitions[i] = in.Nodes[i].inspect(ctx, in.Connection, name, in.Local) })
	}
	group.Wait()
	if e := cmp.Or(definitions...); e != nil {
		in.Local, in.InCluster = e.local(), in.InCluster || e.isDistributed()
	}
	return in, context.Cause(ctx)
}

func (in *Inspection) listNodes(s *survey) {
	for _, sh := range in.Cluster.Shards {
		for _, replica := range sh.Replicas {
			a := s.nodes[replica.Address]
			n := Node{Address: replica.Address, Shard: sh.Number, Unfit: a.err}
			if a.err == nil {
				n.Unfit = a.value.view.CheckPlace(sh.Number, replica)
			}
			in.Nodes = append(in.Nodes, n)
		}
	}
	for i, address := range s.options.Addresses {
		if at := slices.IndexFunc(in.Nodes, func(n Node) bool { return n.Address == address }); at >= 0 {
			in.Nodes[at].Configured = true
		} else {
			in.Nodes = append(in.Nodes, Node{Address: address, Configured: true, Unfit: s.routes[i].err})
		}
	}
}

// local is the table that the configured one leads to, as far as its definition tells.
func (e *configuredTable) local() chsql.Table {
	if !e.isDistributed() {
		return e.table.name
	}
	return chsql.Table{Database: cmp.Or(e.distribution.local.Database, chsql.DefaultDatabase), Name: e.distribution.local.Name}
}

// inspect reads first what needs no grant on a system table, and stops at the
// first error, which the survey has met too. If local is zero, it looks for that
// table itself and returns the configured table that leads to it.
func (n *Node) inspect(ctx context.Context, o chconn.Options, configured, local chsql.Table) (found *configuredTable) {
	c, err := openSystemTables(ctx, n.Address, o)
	if n.Unreachable = err; err != nil {
		return nil
	}
	defer c.conn.Close()
	if local.Name == "" {
		if found, err = c.readConfigured(ctx, configured); err != nil || found == nil {
			return nil
		}
		local = found.local()
	}
	if tables, err := c.tables(ctx, local); err == nil && tables[local] != nil {
		holder := &node{address: n.Address, local: tables[local]}
		if c.followViews(ctx, holder) == nil {
			n.describe(ctx, c, holder)
		}
	}
	return found
}

func (n *Node) describe(ctx context.Context, c *systemTables, holder *node) {
	n.Unseen, n.HasViews = holder.unseen, len(holder.local.views) > 0
	columns, _ := c.columns(ctx, holder.local.name) // without them, advice covers the whole table
	for _, v := range holder.views {
		for _, column := range columns {
			if slices.Contains(holder.local.views, v.name) && !slices.Contains(n.ViewInputs, column.name) && mayRead(v.create, column.name) {
				n.ViewInputs = append(n.ViewInputs, column.name)
			}
		}
		n.Views = append(n.Views, View{Name: v.name, Target: v.target, Outputs: parseOutputs(v.create)})
	}
	for _, st := range holder.stores {
		described := Store{Name: st.name, Replicated: st.isReplicated(), PartitionKey: st.partitionKey}
		columns, _ := c.columns(ctx, st.name) // hidden ones only narrow the advice
		for _, column := range columns {
			described.Columns = append(described.Columns, pair(column, column))
		}
		n.Stores = append(n.Stores, described)
	}
	const fsync = "fsync_after_insert"
	var serverDefault string
	if rows, err := c.Select(ctx, "SELECT value FROM system.merge_tree_settings WHERE name = {p1:String}", fsync); err == nil && len(rows) > 0 {
		serverDefault = rows[0][0]
	}
	for i, st := range holder.stores {
		own, _ := parseSettings(st.engineFull) // the survey has read the same text
		value := cmp.Or(own[fsync], serverDefault)
		n.Stores[i].Unsynced = st.isMergeTree() && (value == "0" || value == "false")
	}
}

// mayRead reports whether a view's SELECT names a column other than as an alias. The server has expanded any *.
func mayRead(create, column string) bool {
	tokens, _ := chsql.Scan(create) // its target has been read from the same text
	tokens = tokens[slices.IndexFunc(tokens, func(t chsql.Token) bool { return t.Is("SELECT") })+1:]
	for i, t := range tokens {
		named := t.IsName() && (t.Text == column || strings.HasPrefix(column, t.Text+"."))
		if named && (i == 0 || !tokens[i-1].Is("AS")) {
			return true
		}
	}
	return false
}

// parseOutputs reads the SELECT list of a view's CREATE query, as the server prints it.
func parseOutputs(create string) map[string]string {
	tokens, _ := chsql.Scan(create) // its target has been read from the same text
	keyword := func(name string) func(chsql.Token) bool {
		return func(t chsql.Token) bool { return t.Depth == 0 && t.Is(name) }
	}
	list := chsql.Split(tokens[slices.IndexFunc(tokens, keyword("SELECT"))+1:], keyword("FROM"))[0]
	outputs := map[string]string{}
	for _, item := range chsql.Split(list, func(t chsql.Token) bool { return t.Depth == 0 && t.Is(",") }) {
		switch n := len(item); {
		case n == 1:
			outputs[item[0].Text] = chsql.Source(create, item)
		case n > 2 && item[n-2].Is("AS"):
			outputs[item[n-1].Text] = chsql.Source(create, item[:n-2])
		}
	}
	return outputs
}
