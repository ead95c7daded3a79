package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ClickHouse/ch-go/proto"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/topology/catalog"
)

// inputGrant is what input() takes up to ClickHouse 26.3.
const inputGrant = "CREATE TEMPORARY TABLE ON *.*"

// rights is what a node denies the user.
type rights struct {
	asked bool
	// readOnly stands in for the rest: such a profile fails every test of a setting or of INSERT.
	readOnly bool
	// grantsUnknown says that the server has no CHECK GRANT.
	grantsUnknown bool
	missingGrants []string
	// missingExtras are the grants that only a row which the server rejects calls for.
	missingExtras   []string
	refusedSettings []string
}

func (c *checker) readRights(ctx context.Context, s *session, in *catalog.Inspection, n *nodeState, pinned map[string]string) error {
	var rows [][]string
	refusal, err := s.ask(ctx, func(conn *chconn.Conn) (err error) {
		rows, err = conn.Select(ctx, "SELECT toString(getSetting('readonly'))")
		return err
	})
	if err != nil {
		return err
	}
	n.readOnly = chconn.Code(refusal) == int(proto.ErrReadonly) || len(rows) > 0 && rows[0][0] != "0"
	if !n.readOnly {
		n.missingGrants, err = n.lacking(ctx, s, c.neededGrants(in, n))
	}
	if !n.readOnly && err == nil && takesInserts(in, n.Node) {
		if n.missingExtras, err = n.lacking(ctx, s, []grant{{"CREATE ARBITRARY TEMPORARY TABLE ON *.*"}, {"TABLE ENGINE ON Null"}}); err == nil {
			err = n.readSettings(ctx, s, c.Settings, pinned)
		}
	}
	n.asked = err == nil
	return err
}

// takesInserts is true for every node while the replicas are not known.
func takesInserts(in *catalog.Inspection, n catalog.Node) bool {
	return n.Shard > 0 || len(in.Cluster.Shards) == 0
}

// grant lists ways to hold one right, as written after GRANT. The first is the one to advise.
// An empty one is known to be held.
type grant []string

func (c *checker) neededGrants(in *catalog.Inspection, state *nodeState) []grant {
	n := state.Node
	show := func(t chsql.Table) grant { return grant{"SHOW TABLES, SHOW COLUMNS ON " + t.SQL()} }
	system := func(name string) grant {
		if c.target != nil && state.fault == nil {
			return nil // the node has answered chute's queries, if only by grants on their columns
		}
		return grant{"SELECT ON system." + name}
	}
	grants := []grant{system("macros")}
	if in.InCluster || in.Local.Name == "" {
		grants = append(grants, system("clusters"))
	}
	if n.Configured && in.Table != in.Local {
		grants = append(grants, show(in.Table))
	}
	if !takesInserts(in, n) {
		return grants
	}
	grants = append(grants, system("merge_tree_settings"))
	if in.Local.Name != "" {
		grants = append(grants, c.insertGrant(in.Local))
	}
	if c.deniedInput {
		grants = append(grants, grant{inputGrant})
	}
	if n.HasViews {
		grants = append(grants, tableOrColumns("SELECT", in.Local, n.ViewInputs))
	}
	for _, store := range n.Stores {
		if store.Replicated {
			grants = append(grants, system("replicas"), grant{"SYSTEM SYNC REPLICA ON " + store.Name.SQL()})
		}
	}
	// A hidden view or target looks like one that does not exist, so the question is whether it would be seen.
	for _, hidden := range n.Unseen {
		grants = append(grants, show(hidden))
	}
	return grants
}

// insertGrant also accepts a grant on each column that can be sent.
func (c *checker) insertGrant(local chsql.Table) grant {
	var columns []string
	if c.destination != nil {
		for _, column := range c.destination.Plan.Columns() {
			if column.Kind != aliasKind {
				columns = append(columns, column.Name)
			}
		}
	}
	return tableOrColumns("INSERT", local, columns)
}

func tableOrColumns(privilege string, table chsql.Table, columns []string) grant {
	g := grant{privilege + " ON " + table.SQL()}
	if len(columns) == 0 {
		return g
	}
	quoted := make([]string, len(columns))
	for i, name := range columns {
		quoted[i] = chsql.Identifier(name)
	}
	return append(g, privilege+"("+strings.Join(quoted, ", ")+") ON "+table.SQL())
}

// lacking returns those of the grants that the user does not hold, once each.
func (r *rights) lacking(ctx context.Context, s *session, needed []grant) (missing []string, _ error) {
	for _, g := range needed {
		held := len(g) == 0 || slices.Contains(missing, g[0])
		for _, way := range g {
			if held {
				break
			}
			refusal, err := s.ask(ctx, func(conn *chconn.Conn) (err error) {
				held, err = conn.Holds(ctx, way)
				return err
			})
			if r.grantsUnknown = chconn.Code(refusal) == int(proto.ErrSyntaxError); r.grantsUnknown || err != nil {
				return nil, err
			}
		}
		if !held {
			missing = append(missing, g[0])
		}
	}
	return missing, nil
}

func (r *rights) readSettings(ctx context.Context, s *session, configured, pinned map[string]string) error {
	try := func(configured, pinned map[string]string) (refusal, err error) {
		return s.ask(ctx, func(conn *chconn.Conn) error {
			return conn.TrySettings(ctx, chconn.Settings{Required: configured, IfKnown: pinned})
		})
	}
	together, err := try(configured, pinned)
	if together == nil {
		return err
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(configured)), slices.Sorted(maps.Keys(pinned))) {
		var refusal error
		var what string
		if value, isPinned := pinned[name]; isPinned {
			what = fmt.Sprintf("chute needs %s = %s", name, value)
			refusal, err = try(nil, map[string]string{name: value})
		} else {
			what = "settings has " + name
			refusal, err = try(map[string]string{name: configured[name]}, nil)
		}
		if err != nil {
			return err
		}
		if refusal != nil {
			r.refusedSettings = append(r.refusedSettings, fmt.Sprintf("%s: %v", what, refusal))
		}
	}
	if len(r.refusedSettings) == 0 {
		r.refusedSettings = []string{together.Error()}
	}
	return nil
}

func grantStatements(privileges []string, user string) (statements []string) {
	for _, privilege := range privileges {
		statements = append(statements, fmt.Sprintf("GRANT %s TO %s;", privilege, chsql.Identifier(user)))
	}
	return statements
}

func (c *checker) judgeRights(in *catalog.Inspection, nodes []*nodeState) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *nodeState) bool { return !n.asked })
	user := c.Discovery.Connection.User
	// where returns what some nodes have, once each, and names those nodes.
	where := func(of func(*nodeState) []string) (items []string, places string) {
		var addresses []string
		for _, n := range nodes {
			for _, item := range of(n) {
				if !slices.Contains(items, item) {
					items = append(items, item)
				}
			}
			if len(of(n)) > 0 {
				addresses = append(addresses, n.Address)
			}
		}
		if len(addresses) == len(in.Nodes) && len(addresses) > 1 {
			return items, "every node asked"
		}
		return items, strings.Join(addresses, ", ")
	}
	if len(nodes) == 0 {
		c.note(Skipped, grantsSubject, "no node could be asked for the grants and the profile of user %s", user)
		return
	}
	if i := slices.IndexFunc(nodes, func(n *nodeState) bool { return n.readOnly }); i >= 0 {
		c.note(Fault, settingsSubject, "the profile of user %s on %s is read-only: give it readonly = 0", user, nodes[i].Address)
		return
	}

	switch missing, places := where(func(n *nodeState) []string { return n.missingGrants }); {
	case len(missing) > 0:
		f := Finding{Level: Fault, Subject: grantsSubject, SQL: grantStatements(missing, user), Message: fmt.Sprintf("user %s lacks %s on %s", user, count(len(missing), "grant"), places)}
		if len(in.Cluster.Shards) == 0 || slices.ContainsFunc(nodes, func(n *nodeState) bool { return len(n.Unseen) > 0 }) {
			f.Message += "; more may show once it has these"
		}
		c.add(f)
	case slices.ContainsFunc(nodes, func(n *nodeState) bool { return n.grantsUnknown }):
		c.note(Skipped, grantsSubject, "the server has no CHECK GRANT, so the grants for writing are not known")
	case in.Local.Name != "":
		c.note(OK, grantsSubject, "user %s has every grant that chute needs to write", user)
	}

	if missing, places := where(func(n *nodeState) []string { return n.missingExtras }); len(missing) > 0 {
		c.add(Finding{Level: Advice, Subject: grantsSubject, SQL: grantStatements(missing, user),
			Message: fmt.Sprintf("on %s, a row that the server rejects would make the pipeline wait, as user %s may not search for it", places, user)})
	}

	if refused, places := where(func(n *nodeState) []string { return n.refusedSettings }); len(refused) > 0 {
		c.add(Finding{Level: Fault, Subject: settingsSubject, Details: refused,
			Message: fmt.Sprintf("an INSERT by user %s would fail on %s: correct settings, or the constraints of the user's profile", user, places)})
	} else {
		c.note(OK, settingsSubject, "the profile of user %s allows every setting of an INSERT", user)
	}
}
