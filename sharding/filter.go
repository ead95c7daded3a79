package sharding

import (
	"fmt"
	"time"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/sharding/expr"
)

const filterRole = "filter"

// filterSalt makes a filter's random numbers independent of the key's. Replays rely on it.
const filterSalt = 0x66696c7465720000

// CompileFilter compiles a condition as a key that is 1 for the rows to keep, so
// that it sees defaults, and is verified, as a sharding key is. NULL keeps no row.
func CompileFilter(condition string, t expr.Table) (*Key, error) {
	k := &Key{role: filterRole, text: fmt.Sprintf("toUInt8(ifNull((%s\n) != 0, 0))", condition), shown: condition, table: t}
	// Alone first, so that a stray parenthesis cannot pair with those around it.
	if _, err := expr.Compile(condition, t); err != nil {
		return nil, k.describe(err)
	}
	if err := k.compile(); err != nil {
		return nil, k.describe(err)
	}
	return k, nil
}

// Keep is Route for a filter: it writes 1 for each row to keep, else 0.
func (r *Router) Keep(b *column.Block, seeds []uint64, now time.Time, verdicts []uint16) []Failure {
	return r.Route(b, seeds, now, r.verdicts, verdicts)
}
