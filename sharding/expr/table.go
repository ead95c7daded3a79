// Package expr reads ClickHouse SQL expressions and evaluates them over blocks
// of rows as the server does. What it cannot reproduce exactly it refuses: a
// function or type when compiling, a single value when evaluating. It does no
// I/O and knows nothing of shards.
package expr

import (
	"fmt"
	"slices"
	"time"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// Input describes a column as system.columns does.
type Input struct {
	Name string
	Type *chtype.Type
	// Kind is empty, DEFAULT, MATERIALIZED, ALIAS or EPHEMERAL.
	Kind       string
	Expression string
}

// IsAlias reports whether the column is computed on reading, and never written.
func (c Input) IsAlias() bool { return c.Kind == "ALIAS" }

func (c Input) describe(err error) error {
	return fmt.Errorf("column %s %s %.200s: %w", c.Name, c.Kind, c.Expression, err)
}

// Table is what an expression may refer to.
type Table struct {
	Columns []Input
	// Zone is the server's time zone. Nil means UTC.
	Zone *time.Location
}

// Column returns the column of that name.
func (t Table) Column(name string) (Input, bool) {
	i := slices.IndexFunc(t.Columns, func(c Input) bool { return c.Name == name })
	if i < 0 {
		return Input{}, false
	}
	return t.Columns[i], true
}

// columnAt finds the column that the longest run of a dotted name's first parts
// spells, and returns the parts that are left.
func (t Table) columnAt(path []string) (found Input, rest []string, ok bool) {
	name := ""
	for i, part := range path[:min(len(path), maxDepth)] {
		name += part
		if column, exists := t.Column(name); exists {
			found, rest, ok = column, path[i+1:], true
		}
		name += "."
	}
	return found, rest, ok
}
