package conn

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/ClickHouse/ch-go/proto"
)

const (
	insertQuery = "INSERT INTO t VALUES"
	privateRow  = "private row"
)

func oneRow(beforeData func() error) Insert {
	return Insert{Query: insertQuery, Block: proto.Input{textColumn("text", privateRow)}, BeforeData: beforeData}
}

func TestInsertReportsADuplicate(t *testing.T) {
	for _, c := range []struct {
		event string
		value int64
		want  bool
	}{{"DuplicatedInsertedBlocks", 1, true}, {"DuplicatedInsertedBlocks", 0, false}, {"InsertedRows", 1, false}} {
		ctx, conn, _ := connect(t, insertQuery, func(s *script) {
			s.header("text")
			s.await(privateRow)
			s.event(c.event, c.value)
			s.event("InsertedBytes", 1)
			s.end()
		})
		if duplicate, err := conn.Insert(ctx, oneRow(nil)); err != nil || duplicate != c.want {
			t.Errorf("%+v: %t, %v", c, duplicate, err)
		}
	}
}

func TestAVetoSendsNoRowAndDoesNotWaitForTheServer(t *testing.T) {
	for _, header := range []string{"text", "another column"} {
		ctx, conn, received := connect(t, insertQuery, func(s *script) { s.header(header) })
		veto := errors.New("superseded")
		if _, err := conn.Insert(ctx, oneRow(func() error { return veto })); !errors.Is(err, veto) || ctx.Err() != nil {
			t.Errorf("after a header of %q, Insert gave %v and the context %v", header, err, ctx.Err())
		}
		if bytes.Contains(received(), []byte(privateRow)) {
			t.Errorf("after a header of %q, the row was sent", header)
		}
	}
}

func TestAHeaderOfAnotherTypeSendsNoRow(t *testing.T) {
	ctx, conn, received := connect(t, insertQuery, func(s *script) {
		s.block(proto.ServerCodeData, proto.InputColumn{Name: "text", Data: proto.ColUInt8{}})
	})
	if _, err := conn.Insert(ctx, oneRow(nil)); !errors.Is(err, ErrRetyped) || bytes.Contains(received(), []byte(privateRow)) {
		t.Errorf("Insert gave %v, after it had sent %q", err, received())
	}
}

func TestAnInsertThatTookNoRowsIsNoSuccess(t *testing.T) {
	ctx, conn, _ := connect(t, insertQuery, (*script).end)
	if _, err := conn.Insert(ctx, oneRow(nil)); err == nil {
		t.Error("Insert succeeded")
	}
}

func TestOnlyMessagesThatCannotQuoteARowAreKept(t *testing.T) {
	for _, c := range []struct {
		code            proto.Error
		afterData, kept bool
	}{{proto.ErrCannotParseText, true, false}, {469, true, false}, {proto.ErrTooManyParts, true, true}, {proto.ErrNoSuchColumnInTable, false, true}} {
		ctx, conn, _ := connect(t, insertQuery, func(s *script) {
			if c.afterData {
				s.header("text")
				s.await(privateRow)
			}
			s.fail(c.code, "the cause\nand advice")
		})
		_, err := conn.Insert(ctx, oneRow(nil))
		if Code(err) != int(c.code) || strings.HasSuffix(err.Error(), ": the cause") != c.kept || strings.Contains(err.Error(), "advice") {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestACallEndsWithItsContextEvenInsideAPacket(t *testing.T) {
	cause := errors.New("given up")
	stalled, giveUp := context.WithCancelCause(t.Context())
	_, conn, received := connect(t, "SELECT 1", func(s *script) {
		s.say(proto.ServerCodeData.Encode)
		giveUp(cause)
	})
	if _, err := conn.Select(stalled, "SELECT 1"); !errors.Is(err, cause) {
		t.Errorf("Select gave %v", err)
	}
	received() // the socket is closed

	stalled, giveUp = context.WithCancelCause(t.Context())
	address, _ := serve(t, func(s *script) { s.await("chute"); giveUp(cause) })
	if _, err := Dial(stalled, address, Options{}); !errors.Is(err, cause) {
		t.Errorf("Dial gave %v", err)
	}
}

func TestSelectJoinsTheBlocks(t *testing.T) {
	ctx, conn, _ := connect(t, "SELECT 1", func(s *script) {
		s.block(proto.ServerCodeData, textColumn("a"), textColumn("b"))
		s.block(proto.ServerCodeData, textColumn("a", "1", "2"), textColumn("b", "x", ""))
		s.block(proto.ServerCodeData, textColumn("a", "3"), textColumn("b", "z"))
		s.end()
	})
	rows, err := conn.Select(ctx, "SELECT 1")
	if want := [][]string{{"1", "x"}, {"2", ""}, {"3", "z"}}; err != nil || !reflect.DeepEqual(rows, want) {
		t.Errorf("%q, %v", rows, err)
	}
}
