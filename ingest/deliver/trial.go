package deliver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/chute-ingest/chute/batcher/column"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/topology"
)

const trialTimeout = 20 * time.Second

// Trial is all that a plan can ask of a server.
type Trial struct {
	// Forms are its kinds of INSERT, without rows.
	Forms []chconn.Statement
	// Blank is one row of every column.
	Blank proto.Input
	// Doubts are about the values that Blank lacks.
	Doubts []column.Doubt
}

type unfitError struct{ error }

func (e unfitError) Unwrap() error { return e.error }

// IsUnfit reports whether an error of Try says that the replica would never take some block, for a setting, a grant or a type.
func IsUnfit(err error) bool {
	_, unfit := errors.AsType[unfitError](err)
	return unfit
}

// Try finds out, without storing anything, whether a replica would take a plan's blocks.
// A replica that is merely busy or short of peers passes.
func (c ClickHouse) Try(ctx context.Context, replica topology.Replica, trial Trial, demands Demands) error {
	ctx, cancel := withTimeout(ctx, trialTimeout)
	defer cancel()
	t := &trier{ClickHouse: c, replica: replica}
	defer t.close()
	settings := c.insertSettings("trial", demands.quorum)
	if err := t.step(ctx, func(n *node) error { return n.conn.TrySettings(ctx, settings) }); err != nil {
		return fmt.Errorf("the settings of an INSERT: %w", err)
	}
	if err := t.show(ctx, trial.Blank, settings); err != nil {
		return err
	}
	for _, doubt := range trial.Doubts {
		query := "SELECT throwIf(ifNull(" + doubt.Condition + ", 0) = 0, 'it would store another value') FORMAT Null"
		if err := t.step(ctx, func(n *node) error { return n.conn.ExecWith(ctx, query, settings) }); err != nil {
			return fmt.Errorf("%s, which this version cannot take from chute: %w", doubt.Subject, err)
		}
	}
	for _, form := range trial.Forms {
		err := t.step(ctx, func(n *node) error {
			_, err := n.conn.Insert(ctx, chconn.Insert{Query: form.Query, Block: form.Columns, Settings: settings})
			return err
		})
		if err != nil && form.Unshown != nil {
			return fmt.Errorf("the INSERT from input() that gives rows their defaults: %w", err)
		} else if err != nil {
			return fmt.Errorf("the INSERT: %w", err)
		}
	}
	if err := t.step(ctx, func(n *node) error { return n.syncWithin(ctx, time.Second) }); err != nil {
		return fmt.Errorf("SYSTEM SYNC REPLICA, which confirms a block: %w", err)
	}
	return nil
}

// trier connects again after each error.
type trier struct {
	ClickHouse
	replica topology.Replica
	node    *node
}

func (t *trier) close() {
	if t.node != nil {
		t.node.Close()
		t.node = nil
	}
}

func (t *trier) step(ctx context.Context, do func(*node) error) (err error) {
	if t.node == nil {
		if t.node, err = t.dial(ctx, t.replica); err != nil {
			return err
		}
	}
	if err = do(t.node); err == nil {
		return nil
	}
	t.close()
	switch proto.Error(chconn.Code(err)) {
	case 0, proto.ErrUnknownDatabase, proto.ErrUnknownTable, proto.ErrNoSuchColumnInTable:
		return err // no answer, or the tables are being changed
	}
	if IsPassing(err) {
		return nil
	}
	return unfitError{err}
}

// show names the first column that the server cannot read.
func (t *trier) show(ctx context.Context, columns proto.Input, settings chconn.Settings) error {
	err := t.step(ctx, func(n *node) error { return n.conn.Show(ctx, columns, settings) })
	if !IsUnfit(err) {
		return err
	}
	if len(columns) == 1 {
		return fmt.Errorf("the column %s, as this version cannot take the type %s from chute: %w", chsql.Identifier(columns[0].Name), columns[0].Data.Type(), err)
	}
	if err := t.show(ctx, columns[:len(columns)/2], settings); err != nil {
		return err
	}
	return t.show(ctx, columns[len(columns)/2:], settings)
}
