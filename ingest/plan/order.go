package plan

import (
	"regexp"
	"slices"

	"github.com/chute-ingest/chute/batcher/column"
)

// seesOrder finds the functions whose value depends on a row's place in its block.
var seesOrder = regexp.MustCompile(`\b(rowNumberIn\w+|running[A-Z]\w+|neighbor|generate(SerialID|SnowflakeID|UUIDv7))\(`)

// order returns the places in a block of the columns that the local table is
// sorted by, or nil unless a block holds them all. Sorting by only some would
// save the server nothing. It is nil too if sorting would change a column's values.
func (p *Plan) order() []int {
	if slices.ContainsFunc(p.columns, func(c *tableColumn) bool { return seesOrder.MatchString(c.Expression) }) {
		return nil
	}
	var places []int
	for _, name := range p.target.SortedBy {
		at := slices.IndexFunc(p.columns, func(c *tableColumn) bool { return c.Name == name })
		if at < 0 || p.columns[at].index < 0 || !column.IsSortable(p.columns[at].Type) {
			return nil
		}
		places = append(places, p.columns[at].index)
	}
	return places
}
