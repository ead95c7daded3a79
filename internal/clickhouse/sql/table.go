package sql

import (
	"errors"
	"slices"
	"strings"
)

// Table names a table in a database.
type Table struct{ Database, Name string }

// String is the name for people.
func (t Table) String() string { return t.Database + "." + t.Name }

// SQL is the name for a query.
func (t Table) SQL() string { return Identifier(t.Database) + "." + Identifier(t.Name) }

// DefaultDatabase is that of a name without one.
const DefaultDatabase = "default"

// ParseTable reads a table's name as people type it: db.table or table, each
// part bare or quoted. A bare part may hold anything but dots, quotes and spaces.
func ParseTable(text string) (Table, error) {
	var parts []string
	for rest, more := text, true; more; {
		var name, extra string
		if rest = strings.TrimSpace(rest); rest != "" && IsQuote(rest[0]) {
			unquoted, length, err := Unquote(rest)
			if err != nil {
				return Table{}, err
			}
			if extra, rest, more = strings.Cut(rest[length:], "."); strings.TrimSpace(extra) == "" {
				name = unquoted
			}
		} else if extra, rest, more = strings.Cut(rest, "."); !strings.ContainsAny(strings.TrimSpace(extra), "'`\" \t\r\n") {
			name = strings.TrimSpace(extra)
		}
		parts = append(parts, name)
	}
	if len(parts) == 1 {
		parts = []string{DefaultDatabase, parts[0]}
	}
	if len(parts) != 2 || slices.Contains(parts, "") {
		return Table{}, errors.New("write database.table, with backticks around a name that holds a dot, a quote or a space")
	}
	return Table{Database: parts[0], Name: parts[1]}, nil
}
