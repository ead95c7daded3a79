// Package registryfake serves the HTTP API of a Confluent schema registry on loopback,
// and can fail on demand. The API itself is franz-go's; it shares no code with chute.
package registryfake

import (
	"crypto/tls"
	"encoding/binary"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// The login that every request needs.
const (
	User     = "reader"
	Password = "pa55word"
)

// Registry is a running registry. Its methods may be called concurrently.
type Registry struct {
	URL string

	t        testing.TB
	api      *srfake.Registry
	fault    atomic.Pointer[http.HandlerFunc]
	requests atomic.Int64
}

// New starts a registry that ends with the test.
func New(t testing.TB) *Registry { return NewTLS(t, nil) }

// NewTLS is New for https, unless config is nil.
func NewTLS(t testing.TB, config *tls.Config) *Registry {
	r := &Registry{t: t, api: srfake.NewRegistry()}
	r.Fail(nil)
	server := httptest.NewUnstartedServer(http.HandlerFunc(r.serve))
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // tests fail handshakes on purpose
	if server.TLS = config; config == nil {
		server.Start()
	} else {
		server.StartTLS()
	}
	t.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

func (r *Registry) serve(w http.ResponseWriter, request *http.Request) {
	r.requests.Add(1)
	user, password, _ := request.BasicAuth()
	switch fault := *r.fault.Load(); {
	case fault != nil:
		fault(w, request)
	case user != User || password != Password:
		Answer(http.StatusUnauthorized, `{"error_code":401,"message":"Unauthorized"}`)(w, request)
	default:
		r.api.Handler().ServeHTTP(w, request)
	}
}

// Register adds a version to a subject and returns the schema's id.
func (r *Registry) Register(subject string, kind sr.SchemaType, text string, references ...sr.SchemaReference) int {
	r.t.Helper()
	id, _, err := r.api.RegisterSchema(subject, sr.Schema{Type: kind, Schema: text, References: references})
	if err != nil {
		r.t.Fatal(err)
	}
	return id
}

// Fail has fault answer every request from now on. Nil ends that.
func (r *Registry) Fail(fault http.HandlerFunc) { r.fault.Store(&fault) }

// Answer is a fault that gives every request the same answer.
func Answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body)) // the client may have left
	}
}

// HangUp is a fault that closes the connection without an answer.
func HangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// Requests returns how many requests have come.
func (r *Registry) Requests() int { return int(r.requests.Load()) }

// Frame returns a record that names a schema. For Protobuf, body starts with the message indexes.
func Frame(id int, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), body...)
}
