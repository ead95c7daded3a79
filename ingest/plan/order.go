package plan

import (
	"slices"

	"github.com/chute-ingest/chute/batcher/column"
)

// order returns the places in a block of the columns that the local table is
// sorted by, or nil unless a block holds them all. Sorting by only some would
// save the server nothing.
func (p *Plan) order() []int {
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
