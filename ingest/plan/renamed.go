package plan

import (
	"fmt"
	"strings"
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
			r := &rename{name: c.Name, former: former}
			r.seen.Store(defaultSource(former).Kafka != "") // every record has that
			p.renames = append(p.renames, r)
		}
	}
}

func (p *Plan) noteUnmatched(field []byte) {
	for _, r := range p.renames {
		// Names match in any case, and an object that nothing reads is reported as a whole.
		if n := len(field); n <= len(r.former) && strings.EqualFold(string(field), r.former[:n]) && (n == len(r.former) || r.former[n] == '.') {
			r.seen.Store(true)
		}
	}
}

// CheckRenames fails once a record has been decoded whose value for a renamed column may have been left out.
func (p *Plan) CheckRenames() error {
	for _, r := range p.renames {
		if !r.seen.Load() {
			continue
		}
		renamed := fmt.Sprintf("the column %s has been renamed to %s", chsql.Identifier(r.former), chsql.Identifier(r.name))
		if part := defaultSource(r.former).Kafka; part != "" {
			return fmt.Errorf("%s, which Kafka does not fill: add `columns: {%s: {kafka: %s}}` to the pipeline", renamed, r.name, part)
		}
		return fmt.Errorf("%s, and records still have the field %q: add `columns: {%s: %[2]s}` to the pipeline, or `columns: {%[3]s: %[3]s}` if they have both",
			renamed, r.former, r.name)
	}
	return nil
}
