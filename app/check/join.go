package check

import (
	"fmt"
	"slices"
	"strings"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/sharding/expr"
	"github.com/chute-ingest/chute/topology"
	"github.com/chute-ingest/chute/topology/catalog"
)

// Join says whether each shard of Left finds all its matches in its own part of Right.
type Join struct {
	Left  string `json:"left"`
	Right string `json:"right"`
	Local bool   `json:"local"`
	// On is the columns that a local join must equate. It is empty if any will do.
	On     []JoinColumns `json:"on,omitempty"`
	Reason string        `json:"reason"`
}

// JoinColumns names a column of each table.
type JoinColumns struct {
	Left  string `json:"left"`
	Right string `json:"right"`
}

func judgeJoin(left, right *catalog.Target) Join {
	if isWhole(left) && (!right.Broadcast || !holds(nodesOf(right.Cluster.Shards...), nodesOf(left.Cluster.Shards...))) {
		left, right = right, left
	}
	j := Join{Left: left.Table.String(), Right: right.Table.String()}
	switch {
	case isWhole(right) && holds(nodesOf(right.Cluster.Shards...), nodesOf(left.Cluster.Shards...)):
		j.Local, j.Reason = true, fmt.Sprintf("on any columns, as each node of %s has all of %s", j.Left, j.Right)
	case isWhole(right):
		j.Reason = fmt.Sprintf("%s is not on every node of %s", j.Right, j.Left)
	case !slices.EqualFunc(left.Cluster.Shards, right.Cluster.Shards, func(a, b topology.Shard) bool { return holds(nodesOf(b), nodesOf(a)) }):
		j.Reason = fmt.Sprintf("clusters %s and %s do not have the same nodes in each shard", left.Cluster.Name, right.Cluster.Name)
	case !slices.Equal(left.Cluster.Weights(), right.Cluster.Weights()):
		j.Reason = fmt.Sprintf("their shards have the weights %v and %v", left.Cluster.Weights(), right.Cluster.Weights())
	default:
		j.compareKeys(left, right)
	}
	return j
}

// isWhole is true of a table that has all its rows on each of its nodes.
func isWhole(t *catalog.Target) bool { return t.Broadcast || len(t.Cluster.Shards) == 1 }

func nodesOf(shards ...topology.Shard) (addresses []string) {
	for _, shard := range shards {
		for _, replica := range shard.Replicas {
			addresses = append(addresses, strings.ToLower(replica.Address))
		}
	}
	return addresses
}

func holds(all, some []string) bool {
	return !slices.ContainsFunc(some, func(address string) bool { return !slices.Contains(all, address) })
}

func (j *Join) compareKeys(left, right *catalog.Target) {
	j.Reason = fmt.Sprintf("their keys %s and %s are not the same function of their columns", left.Key, right.Key)
	for _, a := range keyForms(left) {
		for _, b := range keyForms(right) {
			if a.shape != b.shape {
				continue
			}
			if !a.deterministic || !b.deterministic {
				j.Reason = fmt.Sprintf("their key %s depends on chance or on the time of the insert", left.Key)
				continue
			}
			if !placeAlike(a, b, left.Cluster.Weights()) {
				j.Reason = fmt.Sprintf("their keys place equal values of (%s) and (%s) on different shards", a.describe(), b.describe())
				continue
			}
			var conditions []string
			for i := range a.columns {
				j.On = append(j.On, JoinColumns{a.columns[i].Name, b.columns[i].Name})
				conditions = append(conditions, fmt.Sprintf("%s.%s = %s.%s", left.Table.Name, a.columns[i].Name, right.Table.Name, b.columns[i].Name))
			}
			if j.Local, j.Reason = true, "on any columns, as both keys are the same constant"; len(conditions) > 0 {
				j.Reason = fmt.Sprintf("on %s, with %s as the right side; on other columns, GLOBAL", strings.Join(conditions, " AND "), right.Local)
			}
			return
		}
	}
}

// keyForm is a key as a function of the columns that a join would equate.
type keyForm struct {
	sql     string
	table   expr.Table // in which those columns are plain
	shape   string
	columns []expr.Input
	// deterministic says that the columns alone decide the key.
	deterministic bool
}

// keyForms returns the key as it is written and, first, as the expression of the
// computed column that it merely names.
func keyForms(t *catalog.Target) (forms []keyForm) {
	table := expr.Table{Zone: t.Zone}
	for _, c := range t.Columns {
		if keyType, err := chtype.Parse(c.KeyType); err == nil {
			table.Columns = append(table.Columns, expr.Input{Name: c.Name, Type: keyType})
		}
	}
	written, err := newKeyForm(t.Key, table)
	if err != nil {
		return nil
	}
	for _, c := range t.Columns {
		if len(written.columns) != 1 || written.columns[0].Name != c.Name || c.Kind != materializedKind && c.Kind != aliasKind {
			continue
		}
		if bare, _ := newKeyForm(chsql.Identifier(c.Name), table); bare.shape != written.shape {
			continue
		}
		// The column's type must not change what its expression gives.
		if inner, err := expr.Compile(c.Expression, table); err == nil && inner.Type().String() == c.KeyType {
			if form, err := newKeyForm(c.Expression, table); err == nil {
				forms = append(forms, form)
			}
		}
	}
	return append(forms, written)
}

func newKeyForm(sql string, table expr.Table) (f keyForm, err error) {
	f = keyForm{sql: sql, table: table}
	usage, err := expr.Analyze(sql, table)
	if err == nil {
		f.deterministic = !usage.Clock && !usage.Random
		f.shape, f.columns, err = expr.Shape(sql, table)
	}
	return f, err
}

func (f keyForm) describe() string {
	columns := make([]string, len(f.columns))
	for i, c := range f.columns {
		columns[i] = c.Name + " " + c.Type.String()
	}
	return strings.Join(columns, ", ")
}
