package expr

import (
	"slices"
	"strconv"
	"strings"
)

// Shape returns a text that is equal for expressions that differ only in the
// names of their columns, and those columns in the order in which they appear.
func Shape(sql string, t Table) (shape string, columns []Input, err error) {
	tree, err := newCompiler(t, "").parse(sql)
	if err != nil {
		return "", nil, err
	}
	var rename func(*syntax)
	rename = func(s *syntax) {
		for _, arg := range s.args {
			rename(arg)
		}
		if s.kind == callSyntax {
			s.text = strings.ToLower(s.text)
		}
		if s.kind != nameSyntax {
			return
		}
		if column, elements, ok := t.columnAt(strings.Split(s.text, ".")); ok {
			place := slices.IndexFunc(columns, func(c Input) bool { return c.Name == column.Name })
			if place < 0 {
				place, columns = len(columns), append(columns, column)
			}
			s.text = strings.Join(append([]string{strconv.Itoa(place)}, elements...), ".")
		}
	}
	rename(tree)
	return tree.String(), columns, nil
}
