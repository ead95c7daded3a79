package simulation

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/chute-ingest/chute/ingest/plan"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/topology/catalog"
)

const (
	// Records keep the field amount when its column becomes total.
	amountColumn, totalColumn, extraColumn = "amount", "total", "extra"
	// mostNarrow is the highest amount that the narrowed column holds.
	mostNarrow = math.MaxUint8
)

// columns is a version of the table: the ALTERs that it has had.
type columns struct{ added, narrowed, renamed bool }

func (c columns) list() []catalog.Definition {
	column := func(name, typ string) catalog.Definition {
		return catalog.Definition{Name: name, Type: typ, KeyType: typ}
	}
	name, typ := amountColumn, "UInt32"
	if c.renamed {
		name = totalColumn
	}
	if c.narrowed {
		typ = "UInt8"
	}
	list := []catalog.Definition{column("id", "UInt64"), column("origin", "String"), column(name, typ)}
	if c.added {
		list = append(list, column(extraColumn, "UInt32"))
	}
	return list
}

// admit is the server's header, and what package conn makes of it.
func (w *world) admit(s *shard, sent *rows) error {
	stored := s.columns.list()
	for _, column := range sent.header {
		at := slices.IndexFunc(stored, func(c catalog.Definition) bool { return c.Name == column.Name })
		if at < 0 {
			w.note(columnGone, column.Name)
			return serverError(proto.ErrNoSuchColumnInTable)
		}
		if err := chconn.CheckType(column.Name, stored[at].Type, column.Type); err != nil {
			w.note(columnRetyped, column.Name)
			return err
		}
	}
	return nil
}

// alter changes a column, unless a change is under way, and then does what an operator would.
func (w *world) alter(dice *rand.Rand) {
	before, next := w.agreed, w.agreed
	*oneOf(dice, &next.added, &next.narrowed, &next.renamed) = true
	if w.altering || next == before {
		return
	}
	w.altering = true
	w.after(w.lasting(between(dice, 0, time.Millisecond)), func() {
		defer func() { w.altering = false }()
		w.rollOut(next, dice)
		ponder := func() { w.sleep(w.lasting(between(dice, time.Second, 20*time.Second))) }
		switch {
		case next.renamed != before.renamed:
			ponder()
			w.mapOldName(dice)
		case next.narrowed != before.narrowed && dice.IntN(2) == 0:
			// At the worst moment: replays refuse records that will soon fit again.
			w.broker.stallLetters(dice)
			ponder()
			w.note(widened, amountColumn)
			w.rollOut(before, dice)
		}
	})
}

// rollOut alters the shards one by one. The instances learn of it once all agree.
func (w *world) rollOut(next columns, dice *rand.Rand) {
	w.newest = next
	for _, i := range dice.Perm(len(w.shards)) {
		w.shards[i].columns = next
		w.history.add("shard %d has the columns %+v", i+1, next)
		w.sleep(w.lasting(between(dice, 0, 12*time.Second/time.Duration(len(w.shards)))))
	}
	w.agreed, w.everNarrowed = next, w.everNarrowed || next.narrowed
	w.announce(dice)
}

// mapOldName is the operator's answer to a rename.
func (w *world) mapOldName(dice *rand.Rand) {
	for _, p := range w.slots {
		if strings.Contains(strings.Join(p.pipeline.Status().Waiting, " "), "has been renamed") {
			w.note(mappingAwaited, p.name)
		}
	}
	w.mapped = true
	w.announce(dice)
}

// compile gives each destination a plan of its own, since a plan remembers the fields that it has seen.
func (w *world) compile() *plan.Plan {
	target := &catalog.Target{
		Table: chsql.Table{Database: "db", Name: "events"}, Local: chsql.Table{Database: "db", Name: "events_local"}, Zone: time.UTC,
		Columns: w.agreed.list(),
	}
	if len(w.shards) > 1 {
		target.Key = w.key
	}
	if w.agreed.renamed {
		target.FormerNames = map[string][]string{totalColumn: {amountColumn}}
	}
	var mapping plan.Mapping
	if w.mapped {
		mapping.Columns = map[string]plan.Source{totalColumn: {Path: amountColumn}}
	}
	compiled, err := plan.Compile(target, mapping)
	if err != nil {
		panic(err)
	}
	return compiled
}

var errColumnsChanged = errors.New("the columns have changed")

// columnCheck answers as a catalog.ColumnWatch does. Unless it is strict, one shard's word will do, or none.
func (p *process) columnCheck(known columns) func(context.Context, bool) error {
	w := p.world
	return func(ctx context.Context, strict bool) error {
		changed, err := ask(ctx, p, "columns", func() bool {
			if !strict {
				first := w.shards[0].columns
				return first.narrowed != known.narrowed || first.renamed != known.renamed
			}
			if w.newest.added && !w.agreed.added {
				w.note(additionAwaited, p.name)
			}
			return slices.ContainsFunc(w.shards, func(s *shard) bool { return s.columns != known })
		})
		switch {
		case changed:
			return errColumnsChanged
		case errors.Is(err, errCut) && !strict:
			return nil
		default:
			return err
		}
	}
}
