package simulation

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/chute-ingest/chute/ingest/deliver"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	"github.com/chute-ingest/chute/topology"
)

const errViolatedConstraint, errCannotParse, errDivisionByZero = 469, 6, 153

// rule is how a table rejects the rows with one amount.
type rule struct {
	amount uint64
	code   int
}

// Under the last rule a blank row fails too, so that only a record can show that an INSERT may succeed.
func rules() []rule {
	return []rule{{1, errViolatedConstraint}, {1, errCannotParse}, {0, errDivisionByZero}}
}

// failEveryRow stands for an expression that reads something broken, and fails as if for a value.
func (w *world) failEveryRow(dice *rand.Rand) {
	oneOf(dice, w.shards...).failingUntil = time.Now().Add(w.outage(dice))
}

// reject returns the server's error for a block, or nil.
func (w *world) reject(s *shard, sent *rows) *chconn.ServerError {
	switch {
	case time.Now().Before(s.failingUntil):
		return &chconn.ServerError{Code: errCannotParse, Withheld: "a value that is not the row's"}
	case slices.ContainsFunc(sent.values, func(row rowValues) bool { return row.amount == w.rule.amount }):
		return &chconn.ServerError{Code: w.rule.code, Withheld: "the amount"}
	default:
		return nil
	}
}

// rehearsal is a deliver.Rehearsal.
type rehearsal struct {
	*node
	process *process
}

func (s *shard) rehearser(p *process) func(topology.Replica) deliver.Rehearsal {
	return func(replica topology.Replica) deliver.Rehearsal { return rehearsal{s.nodeOf(replica), p} }
}

func (rehearsal) Close() {}

func (r rehearsal) Try(ctx context.Context, statement chconn.Statement) (*deliver.Objection, error) {
	w, s, sent := r.table.world, r.table.shard, readRows(statement.Columns)
	return request[*deliver.Objection]{what: "rehearse " + r.address, hazard: 1, serve: func() (*deliver.Objection, error) {
		if err := r.connect(r.process).reach(); err != nil {
			return nil, err
		}
		if err := w.admit(s, sent); err != nil {
			return nil, err
		}
		rejection := w.reject(s, sent)
		if rejection == nil {
			return nil, nil // no objection
		}
		if len(sent.values) == 1 && sent.values[0].amount != w.rule.amount && sent.values[0].origin != "" {
			w.note(goodRowFailed, sent.values[0].origin)
		}
		return &deliver.Objection{Cause: rejection.Name(), Constraint: rejection.Code == errViolatedConstraint}, nil
	}}.send(ctx, r.process)
}
