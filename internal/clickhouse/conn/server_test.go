package conn

import (
	"bytes"
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/ClickHouse/ch-go/proto"
)

// patience ends a call that would hang. No passing test waits for it.
const patience = 30 * time.Second

// script is the server's end of a connection. It says what no real server can be made to.
type script struct {
	net.Conn
	t        *testing.T
	received []byte
}

// serve plays a script for one client. received waits for the client to hang up, and returns all that it sent.
func serve(t *testing.T, play func(*script)) (address string, received func() []byte) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s, done := &script{t: t}, make(chan struct{})
	go func() {
		defer close(done)
		if s.Conn, err = listener.Accept(); err != nil {
			return
		}
		defer s.Close()
		play(s)
		rest, _ := io.ReadAll(s)
		s.received = append(s.received, rest...)
	}()
	t.Cleanup(func() { listener.Close(); <-done })
	return listener.Addr().String(), func() []byte { <-done; return s.received }
}

// connect logs in to a script, which starts when the query has arrived.
func connect(t *testing.T, query string, play func(*script)) (ctx context.Context, conn *Conn, received func() []byte) {
	t.Helper()
	address, received := serve(t, func(s *script) {
		s.await("chute")
		s.say(func(b *proto.Buffer) {
			hello := proto.ServerHello{Name: "script", Revision: proto.Version, Timezone: "UTC"}
			hello.EncodeAware(b, proto.Version)
		})
		s.await(query)
		play(s)
	})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	conn, err := Dial(ctx, address, Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return ctx, conn, received
}

func (s *script) await(text string) {
	for chunk := make([]byte, 4096); !bytes.Contains(s.received, []byte(text)); {
		n, err := s.Read(chunk)
		if s.received = append(s.received, chunk[:n]...); err != nil {
			return
		}
	}
}

func (s *script) say(encode func(*proto.Buffer)) {
	var b proto.Buffer
	encode(&b)
	_, _ = s.Write(b.Buf) // a client that has left is for the test to notice
}

func (s *script) block(code proto.ServerCode, columns ...proto.InputColumn) {
	s.say(func(b *proto.Buffer) {
		code.Encode(b)
		b.PutString("")
		block := proto.Block{Columns: len(columns), Rows: columns[0].Data.Rows()}
		if err := block.EncodeBlock(b, proto.Version, columns); err != nil {
			s.t.Error(err)
		}
	})
}

func (s *script) header(column string) { s.block(proto.ServerCodeData, textColumn(column)) }

func (s *script) event(name string, value int64) {
	at := new(proto.ColDateTime)
	at.Append(time.Unix(0, 0))
	s.block(proto.ServerProfileEvents, textColumn("host_name", "host"), proto.InputColumn{Name: "current_time", Data: at},
		proto.InputColumn{Name: "thread_id", Data: proto.ColUInt64{0}}, proto.InputColumn{Name: "type", Data: proto.ColInt8{1}},
		textColumn("name", name), proto.InputColumn{Name: "value", Data: proto.ColInt64{value}})
}

func (s *script) fail(code proto.Error, message string) {
	s.say(func(b *proto.Buffer) {
		proto.ServerCodeException.Encode(b)
		exception := proto.Exception{Code: code, Name: "DB::Exception", Message: "DB::Exception: " + message}
		exception.EncodeAware(b, proto.Version)
	})
}

func (s *script) end() { s.say(proto.ServerCodeEndOfStream.Encode) }

func textColumn(name string, values ...string) proto.InputColumn {
	column := new(proto.ColStr)
	column.AppendArr(values)
	return proto.InputColumn{Name: name, Data: column}
}
