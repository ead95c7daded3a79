package conn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// Statement is an INSERT and the columns that go with it.
type Statement struct {
	Query   string
	Columns proto.Input
	// Unshown has the types that the table's columns are taken to have, where the
	// server's header does not show them: it is then that of input().
	Unshown map[string]string
}

// Insert is one INSERT of one block.
type Insert struct {
	Query    string
	Block    proto.Input
	Settings Settings
	// BeforeData, if set, runs after the server has accepted the query and
	// before any row leaves. Its error ends the insert with nothing stored.
	BeforeData func() error
}

// ErrRetyped means that a column no longer has the type that a block was built for.
var ErrRetyped = errors.New("the server would change values")

// CheckType fails with ErrRetyped unless a column of the type stored keeps every value of the type sent.
func CheckType(column, stored, sent string) error {
	if stored == sent {
		return nil
	}
	wide, wideErr := chtype.Parse(stored)
	narrow, narrowErr := chtype.Parse(sent)
	if wideErr == nil && narrowErr == nil && wide.Holds(narrow) {
		return nil
	}
	return fmt.Errorf("%w: the column %s is %s there, and the block was built for %s; if that outlasts the ALTER, "+
		"change the type back until the batch is written, or restart with --resend, which may store it twice", ErrRetyped, chsql.Identifier(column), stored, sent)
}

// Insert sends the block, unless the server's header shows that it would be cast to
// other values, and reports whether the server called any of it a duplicate. The block
// is only read. One without rows is not sent, so no view sees it.
func (c *Conn) Insert(ctx context.Context, insert Insert) (duplicate bool, err error) {
	g := &gate{conn: c, check: insert.BeforeData}
	query := ch.Query{
		Body:  insert.Query,
		Input: slices.Clone(insert.Block),
		OnProfileEvents: func(_ context.Context, events []ch.ProfileEvent) error {
			duplicate = duplicate || slices.ContainsFunc(events, func(e ch.ProfileEvent) bool {
				return e.Name == "DuplicatedInsertedBlocks" && e.Value > 0
			})
			return nil
		},
	}
	for i, column := range insert.Block {
		query.Input[i].Data = &gatedColumn{ColInput: column.Data, name: column.Name, gate: g}
	}
	empty := insert.Block[0].Data.Rows() == 0
	if empty {
		query.OnInput = func(context.Context) error { return io.EOF }
	}
	err = c.doWith(ctx, insert.Settings, query)
	if g.veto != nil {
		return false, g.veto
	}
	if server, ok := errors.AsType[*ServerError](err); ok && g.named > 0 && !empty && mayQuoteRows(server.Code) {
		server.Withheld = server.Message
		server.Message = "the server's message may quote a row, so it is in the server's log only"
	}
	if err == nil && g.named < len(insert.Block) {
		return false, fmt.Errorf("the server ended the insert without asking for its %d columns", len(insert.Block))
	}
	return duplicate, err
}

// Show has the server read a block as it would an INSERT's, and stores nothing.
func (c *Conn) Show(ctx context.Context, block proto.Input, s Settings) error {
	return c.doWith(ctx, s, ch.Query{Body: "SELECT * FROM shown FORMAT Null", ExternalTable: "shown", ExternalData: block})
}

// mayQuoteRows is false for the errors whose text is known to speak only of the server's state.
func mayQuoteRows(code int) bool {
	switch proto.Error(code) {
	case proto.ErrTableIsReadOnly, proto.ErrTooManyParts, proto.ErrTooLessLiveReplicas,
		proto.ErrUnsatisfiedQuorumForPreviousWrite, proto.ErrUnknownStatusOfInsert, proto.ErrKeeperException,
		proto.ErrMemoryLimitExceeded, proto.ErrNotEnoughSpace, proto.ErrUnknownTable,
		proto.ErrTimeoutExceeded, proto.ErrSocketTimeout, proto.ErrNetworkError, errAccessDenied,
		proto.ErrNoZookeeper, proto.ErrTooManySimultaneousQueries, proto.ErrQueryWasCancelled:
		return false
	default:
		return true
	}
}

const errAccessDenied proto.Error = 497

// gate holds a block back until the header and check allow it. ch-go offers
// no hook between the header and the data but the methods of the columns.
type gate struct {
	conn  *Conn
	check func() error

	named int // how many of the columns the server's header has
	veto  error
}

func (g *gate) shutOn(err error) error {
	if err != nil {
		g.veto = err
		g.conn.Close() // ch-go would wait for the server, which waits for the data
	}
	return err
}

type gatedColumn struct {
	proto.ColInput
	name string
	gate *gate
}

// Infer is given the column's type in the header.
func (c *gatedColumn) Infer(stored proto.ColumnType) error {
	c.gate.named++
	return c.gate.shutOn(CheckType(c.name, string(stored), string(c.Type())))
}

// Prepare, unlike Infer, precedes the data whatever the server has answered.
func (c *gatedColumn) Prepare() error {
	if check := c.gate.check; check != nil {
		c.gate.check = nil
		if err := c.gate.shutOn(check()); err != nil {
			return err
		}
	}
	if column, ok := c.ColInput.(proto.Preparable); ok {
		return column.Prepare()
	}
	return nil
}

func (c *gatedColumn) EncodeState(b *proto.Buffer) {
	if stateful, ok := c.ColInput.(proto.StateEncoder); ok {
		stateful.EncodeState(b)
	}
}
