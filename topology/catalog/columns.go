package catalog

import (
	"fmt"
	"strings"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
)

// joinColumns pairs the configured table's columns with the local table's.
// Nodes may differ in columns that only the local table has, since a new column
// reaches the local tables first and no insert names it yet.
func joinColumns(e *configuredTable, nodes []*node) (columns, localOnly []Definition, err error) {
	first, configured := nodes[0], byName(e.columns)
	shared := func(n *node) []column {
		var columns []column
		for _, c := range n.columns {
			if _, ok := configured[c.name]; ok {
				columns = append(columns, c)
			}
		}
		return columns
	}
	for _, n := range nodes[1:] {
		if err := sameColumns(n.local.name, first.address, shared(first), n.address, shared(n)); err != nil {
			return nil, nil, err
		}
	}
	locals := byName(first.columns)
	for _, c := range e.columns {
		local, ok := locals[c.name]
		if !ok && (c.kind == "" || c.kind == "DEFAULT") {
			return nil, nil, fmt.Errorf("%s has the column %s, which %s on %s lacks: add it there, or drop it",
				e.table.name, chsql.Identifier(c.name), first.local.name, first.address)
		}
		if !ok {
			local = column{typ: c.typ, kind: "ALIAS", expression: c.expression}
		}
		columns = append(columns, pair(c, local))
	}
	for _, local := range first.columns {
		if _, ok := configured[local.name]; !ok {
			localOnly = append(localOnly, pair(local, local))
		}
	}
	return columns, localOnly, nil
}

func pair(configured, local column) Definition {
	return Definition{
		Name: configured.name, Type: local.typ, KeyType: configured.typ,
		Kind: configured.kind, Expression: configured.expression,
		LocalKind: local.kind, LocalExpression: local.expression,
	}
}

// sameColumns ignores their order, as inserts name their columns.
func sameColumns(name chsql.Table, nodeA string, a []column, nodeB string, b []column) error {
	inA, inB := byName(a), byName(b)
	for _, columns := range [][]column{a, b} {
		for _, c := range columns {
			if inA[c.name] != inB[c.name] {
				return fmt.Errorf("nodes disagree on %s: the column %s is %s on %s but %s on %s",
					name, chsql.Identifier(c.name), inA[c.name].describe(), nodeA, inB[c.name].describe(), nodeB)
			}
		}
	}
	return nil
}

func byName(columns []column) map[string]column {
	named := make(map[string]column, len(columns))
	for _, c := range columns {
		named[c.name] = c
	}
	return named
}

func (c column) describe() string {
	if c.name == "" {
		return "missing"
	}
	return strings.TrimSpace(c.typ + " " + c.kind + " " + c.expression)
}
