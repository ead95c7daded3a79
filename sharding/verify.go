package sharding

import (
	"context"
	"slices"

	"github.com/chute-ingest/chute/sharding/expr"
)

const verifiedRows = 64

// Verify has a server compute the key, and each default and ALIAS behind it, for
// made-up rows with edge values, and reports the first difference. query runs a
// SELECT whose columns are all Strings; it needs no grant. An error from it is wrapped.
func (k *Key) Verify(ctx context.Context, query func(ctx context.Context, sql string) ([][]string, error)) error {
	usage, err := expr.Analyze(k.text, k.table)
	if err != nil {
		return k.describe(err)
	}
	trial := expr.Trial{Query: query, Rows: verifiedRows}
	if _, err := trial.Run(ctx, k.text, k.table); err != nil {
		return k.describe(err)
	}
	for _, name := range usage.Columns {
		c, _ := k.table.Column(name)
		if c.Expression == "" || !c.IsAlias() && !slices.Contains(k.Inputs(), name) {
			continue
		}
		if _, err := trial.RunDefault(ctx, c, k.table); err != nil {
			return k.describe(err)
		}
	}
	return nil
}
