package plan

import (
	"fmt"
	"sync/atomic"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
)

// rename is a column that now reads the field of its new name, though the mapping does not say so.
type rename struct {
	name, former string
	// seen is set once a record has had a field of the former name, which no column reads.
	seen atomic.Bool
}

func (p *Plan) findRenames(mapping Mapping) {
	for _, c := range p.columns {
		if _, mapped := mapping.Columns[c.Name]; mapped || c.source.Path == nil {
			continue
		}
		for _, former := range p.target.FormerNames[c.Name] {
			p.renames = append(p.renames, &rename{name: c.Name, former: former})
		}
	}
}

func (p *Plan) noteUnmatched(field []byte) {
	for _, r := range p.renames {
		if string(field) == r.former {
			r.seen.Store(true)
		}
	}
}

// CheckRenames fails once a record has been decoded whose value for a renamed column may have been left out.
func (p *Plan) CheckRenames() error {
	for _, r := range p.renames {
		if r.seen.Load() {
			return fmt.Errorf("the column %s has been renamed to %s, and records still have the field %q: "+
				"add `columns: {%s: %s}` to the pipeline, or `columns: {%[4]s: %[4]s}` if they have both",
				chsql.Identifier(r.former), chsql.Identifier(r.name), r.former, r.name, r.former)
		}
	}
	return nil
}
