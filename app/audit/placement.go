package audit

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/sharding/expr"
)

// keyBits are those of the key that a Distributed table divides: it widens a
// narrow key to 32 bits, unless the key is a constant, and ignores the sign.
const keyBits = "bitAnd(toUInt64(chute_key), bitShiftRight(0xFFFFFFFFFFFFFFFF, " +
	"toUInt8(64 - 8 * if(isConstant(chute_key), byteSize(chute_key), greatest(byteSize(chute_key), 4)))))"

func (a *auditor) checkPlacement(ctx context.Context) error {
	placed, err := a.placedRows()
	if err := excuse(err, &a.report.PlacementUnchecked); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, n := range a.nodes {
		shard := &Shard{Number: n.shard.Number, Replica: n.replica.Address}
		a.report.Shards = append(a.report.Shards, shard)
		group.Go(func() error { return a.checkShard(ctx, n, placed, shard) })
	}
	return group.Wait()
}

func (a *auditor) checkShard(ctx context.Context, n *node, placed string, shard *Shard) error {
	if placed == "" {
		rows, err := n.ask(ctx, fmt.Sprintf("SELECT toString(count()) FROM %s WHERE %s", a.table.name.SQL(), condition(a.scope.Where)))
		for _, row := range rows {
			shard.Rows = number(row[0])
		}
		return err
	}
	rows, err := n.ask(ctx, fmt.Sprintf("SELECT toString(count()), toString(countIf(chute_due != %d)) FROM (%s)", shard.Number, placed))
	for _, row := range rows {
		shard.Rows, shard.Misplaced = number(row[0]), number(row[1])
	}
	if shard.Misplaced == 0 {
		return err
	}
	rows, err = n.ask(ctx, fmt.Sprintf("SELECT chute_row, toString(chute_due) FROM (%s) WHERE chute_due != %d LIMIT %d", placed, shard.Number, a.scope.Examples))
	for _, row := range rows {
		shard.Examples = append(shard.Examples, Stray{Row: row[0], Shard: int(number(row[1]))})
	}
	return err
}

// placedRows returns a query for each row's due shard, and a condition that finds the row.
// The server evaluates the key, on the types that the Distributed table gives the columns.
func (a *auditor) placedRows() (string, error) {
	inputs, err := a.keyColumns()
	if err != nil {
		return "", err
	}
	stored, cast, computed := []string{a.rowAddress() + " AS chute_row"}, []string{"chute_row"}, ""
	for i, c := range a.Target.Columns {
		name, typ := chsql.Identifier(c.Name), chsql.Literal(c.KeyType)
		switch {
		case !slices.Contains(inputs, c.Name):
		case c.Kind == "ALIAS", c.Kind == "MATERIALIZED" && !a.table.keeps(c.Name):
			computed += fmt.Sprintf("CAST(%s, %s) AS %s, ", c.Expression, typ, name)
		case !a.table.keeps(c.Name):
			return "", cannot("the key reads the column %s, which %s does not keep", name, a.table.name)
		default:
			stored, cast = append(stored, fmt.Sprintf("%s AS chute_%d", name, i)), append(cast, fmt.Sprintf("CAST(chute_%d, %s) AS %s", i, typ, name))
		}
	}
	var firstSlots, numbers []string
	var slots uint64
	for _, shard := range a.Target.Cluster.Shards {
		if shard.Weight > 0 {
			firstSlots, numbers = append(firstSlots, strconv.FormatUint(slots, 10)), append(numbers, strconv.Itoa(shard.Number))
			slots += uint64(shard.Weight)
		}
	}
	return fmt.Sprintf(`WITH %s(%s
		) AS chute_key
		SELECT chute_row, transform(roundDown(toUInt32(%s %% %d), [%s]), [%[5]s], [%s], 0) AS chute_due
		FROM (SELECT %s FROM (SELECT %s FROM %s WHERE %s))`,
		computed, a.Target.Key, keyBits, slots, strings.Join(firstSlots, ","), strings.Join(numbers, ","),
		strings.Join(cast, ", "), strings.Join(stored, ", "), a.table.name.SQL(), condition(a.scope.Where)), nil
}

// keyColumns returns the columns that the key reads, if they decide its value.
func (a *auditor) keyColumns() ([]string, error) {
	switch {
	case a.Target.Broadcast:
		return nil, cannot("the table is broadcast, so every row belongs on every shard")
	case a.Target.Key == "":
		return nil, cannot("there is only one shard")
	}
	var seen expr.Table
	for _, c := range a.Target.Columns {
		// A DEFAULT reaches the shard as the key saw it, whatever it was made of.
		if c.Kind == "DEFAULT" {
			c.Expression = ""
		}
		seen.Columns = append(seen.Columns, expr.Input{Name: c.Name, Kind: c.Kind, Expression: c.Expression})
	}
	switch usage, err := expr.Analyze(a.Target.Key, seen); {
	case err != nil:
		return nil, fmt.Errorf("the sharding key: %w", err)
	case usage.Random:
		return nil, cannot("the key is random, so a row may be on any shard")
	case usage.Clock:
		return nil, cannot("the key depends on the time of the insert")
	default:
		return usage.Columns, nil
	}
}

// rowAddress is SQL for a condition that finds a row, and tells nothing of its values.
func (a *auditor) rowAddress() string {
	if c, err := a.table.findColumns(a.Columns); err == nil {
		return fmt.Sprintf("concat(%s, toString(%s), %s, toString(%s))",
			chsql.Literal(c.Partition+" = "), a.table.integer(c.Partition), chsql.Literal(" AND "+c.Offset+" = "), a.table.integer(c.Offset))
	}
	if strings.HasSuffix(a.table.engine, "MergeTree") {
		return `concat('_part = \'', toString(_part), '\' AND _part_offset = ', toString(_part_offset))`
	}
	return "''"
}
