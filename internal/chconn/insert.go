package chconn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"
)

// Insert is one INSERT of one block.
type Insert struct {
	Query string
	Block proto.Input
	// Settings must exist on the server; OptionalSettings apply where they do, and win.
	Settings, OptionalSettings map[string]string
	// BeforeData, if set, runs after the server has accepted the query and
	// before any row leaves. Its error ends the insert with nothing stored.
	BeforeData func() error
}

// Insert sends the block, and reports whether the server dropped any of it as
// a duplicate. The block is only read.
func (c *Conn) Insert(ctx context.Context, insert Insert) (duplicate bool, err error) {
	block := slices.Clone(insert.Block)
	first := &gate{ColInput: block[0].Data, conn: c, check: insert.BeforeData}
	block[0].Data = first
	err = c.do(ctx, ch.Query{
		Body:     insert.Query,
		Input:    block,
		Settings: append(wireSettings(insert.Settings, true), wireSettings(insert.OptionalSettings, false)...),
		OnProfileEvents: func(_ context.Context, events []ch.ProfileEvent) error {
			duplicate = duplicate || slices.ContainsFunc(events, func(e ch.ProfileEvent) bool {
				return e.Name == "DuplicatedInsertedBlocks" && e.Value > 0
			})
			return nil
		},
	})
	if first.veto != nil {
		return false, first.veto
	}
	if server, ok := errors.AsType[*ServerError](err); ok && first.asked && mayQuoteRows(server.Code) {
		server.Withheld = server.Message
		server.Message = "the server's message may quote a row, so it is in the server's log only"
	}
	if err == nil && !first.asked {
		return false, fmt.Errorf("the server ended the insert without asking for its %d columns", len(block))
	}
	return duplicate, err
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

// gate is a block's first column, and holds the block back until check passes.
// ch-go offers no other hook between the header and the data.
type gate struct {
	proto.ColInput
	conn  *Conn
	check func() error

	asked bool // the server's header has named the column
	veto  error
}

func (g *gate) Infer(proto.ColumnType) error {
	g.asked = true
	return nil
}

// Prepare, unlike Infer, precedes the data whatever the server has answered.
func (g *gate) Prepare() error {
	if g.check != nil {
		if g.veto = g.check(); g.veto != nil {
			g.conn.Close() // ch-go would wait for the server, which waits for the data
			return g.veto
		}
	}
	if column, ok := g.ColInput.(proto.Preparable); ok {
		return column.Prepare()
	}
	return nil
}

func (g *gate) EncodeState(b *proto.Buffer) {
	if stateful, ok := g.ColInput.(proto.StateEncoder); ok {
		stateful.EncodeState(b)
	}
}
