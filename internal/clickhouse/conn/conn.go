// Package conn is a native-protocol connection to one ClickHouse node whose
// every call ends when its context does. It knows nothing of shards or batches.
package conn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"strings"
	"time"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/internal/secret"
	"github.com/chute-ingest/chute/internal/tlsconn"
)

// Options says how to log in and talk to a node.
type Options struct {
	User     string
	Password secret.Text
	// Compression is none, lz4, zstd, or auto: LZ4 unless the node is on this host.
	Compression string
	// TLS is nil for plain text.
	TLS *tlsconn.Options
	// TLSNames holds, by address, the names to expect in place of TLS.ServerName.
	TLSNames map[string]string
}

// WithTLSNames returns the options with more TLSNames, which win over the present ones.
func (o Options) WithTLSNames(more map[string]string) Options {
	names := map[string]string{}
	maps.Copy(names, o.TLSNames)
	maps.Copy(names, more)
	o.TLSNames = names
	return o
}

func (o Options) tlsConfig(address string) (*tls.Config, error) {
	if o.TLS == nil {
		return nil, nil
	}
	own := *o.TLS
	own.ServerName = cmp.Or(o.TLSNames[address], own.ServerName)
	return own.Config()
}

// Conn is for one goroutine at a time. After an error it is closed, since the
// stream may stand in the middle of a packet.
type Conn struct {
	socket   net.Conn
	client   *ch.Client
	supports map[string]support
}

// Dial connects and logs in. With TLS it never falls back to plain text.
func Dial(ctx context.Context, address string, o Options) (*Conn, error) {
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{
		Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 3,
	}}
	config, err := o.tlsConfig(address)
	if err != nil {
		return nil, err
	}
	socket, err := tlsconn.Dial(ctx, dialer, address, config)
	if err != nil {
		return nil, err
	}
	c := &Conn{socket: socket, supports: map[string]support{}}
	err = c.guard(ctx, func(ctx context.Context) (err error) {
		c.client, err = ch.Connect(ctx, socket, ch.Options{
			User:        o.User,
			Password:    string(o.Password),
			Database:    "system", // any user may enter it, and "default" may have been dropped
			ClientName:  "chute",
			Compression: compression(o.Compression, socket),
			ReadTimeout: ch.NoTimeout,
		})
		if err != nil && o.TLS == nil { // guard drops this text from a server's error
			return fmt.Errorf("%w; if this port expects TLS, set clickhouse.tls", err)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

func compression(name string, socket net.Conn) ch.Compression {
	switch name {
	case "none":
		return ch.CompressionDisabled
	case "lz4":
		return ch.CompressionLZ4
	case "zstd":
		return ch.CompressionZSTD
	}
	if peer, ok := socket.RemoteAddr().(*net.TCPAddr); ok && peer.IP.IsLoopback() {
		return ch.CompressionDisabled
	}
	return ch.CompressionLZ4
}

// Close may be called more than once, and from another goroutine.
func (c *Conn) Close() { _ = c.socket.Close() }

// guard runs one exchange and closes the socket when ctx ends: ch-go's own
// timeouts do not interrupt a stall inside a packet.
func (c *Conn) guard(ctx context.Context, exchange func(context.Context) error) error {
	if ctx.Err() != nil {
		c.Close()
		return context.Cause(ctx)
	}
	stop := context.AfterFunc(ctx, c.Close)
	err := exchange(context.WithoutCancel(ctx))
	if !stop() {
		return context.Cause(ctx)
	}
	if err == nil {
		return nil
	}
	c.Close()
	if exception, ok := ch.AsException(err); ok {
		return newServerError(exception)
	}
	return err
}

func (c *Conn) do(ctx context.Context, query ch.Query) error {
	return c.guard(ctx, func(ctx context.Context) error { return c.client.Do(ctx, query) })
}

// Exec runs a statement that returns no rows, with those of the settings that the server has.
func (c *Conn) Exec(ctx context.Context, query string, settings map[string]string) error {
	return c.ExecWith(ctx, query, Settings{IfKnown: settings})
}

// Select returns the rows of a query whose every column is a String. The args are
// its parameters {p1:String}, {p2:String} and so on.
func (c *Conn) Select(ctx context.Context, query string, args ...string) ([][]string, error) {
	var parameters []proto.Parameter
	for i, arg := range args {
		// The server unquotes a parameter, and then reads its escapes once more.
		escaped := chsql.Literal(arg)
		parameters = append(parameters, proto.Parameter{Key: fmt.Sprint("p", i+1), Value: chsql.Literal(escaped[1 : len(escaped)-1])})
	}
	var result textRows
	err := c.do(ctx, ch.Query{
		Body:       query,
		Parameters: parameters,
		Result:     &result,
		OnResult:   func(context.Context, proto.Block) error { return nil },
		// A profile must not cut the answer short. These are the defaults, which readonly = 1 lets pass.
		Settings: []ch.Setting{
			{Key: "limit", Value: "0"}, {Key: "offset", Value: "0"},
			{Key: "result_overflow_mode", Value: "throw"}, {Key: "read_overflow_mode", Value: "throw"}, {Key: "timeout_overflow_mode", Value: "throw"},
		},
	})
	return result, err
}

type textRows [][]string

func (t *textRows) DecodeResult(r *proto.Reader, version int, block proto.Block) error {
	var columns proto.Results
	if err := columns.Auto().DecodeResult(r, version, block); err != nil {
		return err
	}
	texts := make([]proto.ColumnOf[string], len(columns))
	for i, column := range columns {
		var isText bool // a LowCardinality(String) too
		if texts[i], isText = column.Data.(proto.ColumnOf[string]); !isText {
			return fmt.Errorf("the result's column %s is a %s, not a String", column.Name, column.Data.Type())
		}
	}
	for row := range block.Rows {
		values := make([]string, len(texts))
		for i := range texts {
			values[i] = texts[i].Row(row)
		}
		*t = append(*t, values)
	}
	return nil
}

// ServerError is an exception that the server sent.
type ServerError struct {
	Code    int
	Message string
	// Withheld is the message where it may quote a row. It must not be logged.
	Withheld string
}

func newServerError(e *ch.Exception) *ServerError {
	return &ServerError{Code: int(e.Code), Message: firstLine(e.Message, e.Name)}
}

func (e *ServerError) Error() string { return fmt.Sprintf("ClickHouse %s: %s", e.Name(), e.Message) }

// Name is the error's code, with its name if that is known.
func (e *ServerError) Name() string {
	if code := proto.Error(e.Code); code.IsAError() {
		return fmt.Sprintf("error %d, %s", e.Code, code.String())
	}
	return fmt.Sprintf("error %d", e.Code)
}

// Code returns the server's error code, or 0 if err did not come from the server.
func Code(err error) int {
	if server, ok := errors.AsType[*ServerError](err); ok {
		return server.Code
	}
	return 0
}

// firstLine drops the exception's class and the advice that follows its cause.
func firstLine(message, class string) string {
	line, _, _ := strings.Cut(strings.TrimPrefix(message, class+":"), "\n")
	return strings.TrimSpace(line)
}
