package testcluster

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/chute-ingest/chute/integration/internal/process"
)

const (
	// requireVariable turns a missing prerequisite from a skip into a failure.
	requireVariable = "CHUTE_REQUIRE_SERVERS"

	pollInterval = 20 * time.Millisecond
	patience     = 2 * time.Minute
)

// TB is the part of testing.TB that is used here, so that programs need not
// link the testing package.
type TB interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Skipf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// New starts a cluster that ends with the test. If the test fails, the end of
// each server's log is printed.
func New(t TB, o Options) *Cluster {
	t.Helper()
	c, err := Start(t.Context(), o)
	Check(t, err)
	t.Cleanup(c.Close)
	for _, server := range c.servers() {
		logOnFailure(t, server.name, server.tail)
	}
	if c.Broker != nil {
		logOnFailure(t, "kafka", c.Broker.tail)
	}
	return c
}

// NewBroker is New for a broker without ClickHouse.
func NewBroker(t TB, o BrokerOptions) *Broker {
	t.Helper()
	b, err := StartBroker(t.Context(), o)
	Check(t, err)
	t.Cleanup(b.Close)
	logOnFailure(t, "kafka", b.tail)
	return b
}

func logOnFailure(t TB, name string, tail func() string) {
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		if text := tail(); text != "" {
			t.Logf("the log of %s ends:\n%s", name, text)
		}
	})
}

// Check fails the test on an error, but skips it for a missing prerequisite
// unless CHUTE_REQUIRE_SERVERS is set. Replication is required by naming a
// server for it, and skipped otherwise.
func Check(t TB, err error) {
	t.Helper()
	_, missing := errors.AsType[*process.MissingError](err)
	switch {
	case err == nil:
	case errors.Is(err, errNoReplication), missing && os.Getenv(requireVariable) == "":
		t.Skipf("%v", err)
	default:
		t.Fatalf("%v", err)
	}
}

// Eventually calls condition until it returns nil, and fails the test with its
// last error after two minutes.
func Eventually(t TB, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	pause := pollInterval
	for err := condition(); err != nil; err = condition() {
		if time.Now().After(deadline) {
			t.Fatalf("still after %s: %v", patience, err)
		}
		time.Sleep(pause)
		pause = min(pause*5/4, 5*pollInterval) // a long wait must not take the processor from what it waits for
	}
}

// MustExec is Exec for tests, with any number of statements.
func (n *Node) MustExec(t TB, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		Check(t, n.Exec(t.Context(), sql))
	}
}

// MustQuery is Query for tests.
func (n *Node) MustQuery(t TB, sql string) string {
	t.Helper()
	output, err := n.Query(t.Context(), sql)
	Check(t, err)
	return output
}

// MustExec is Exec for tests.
func (c *Cluster) MustExec(t TB, statements ...string) {
	t.Helper()
	Check(t, c.Exec(t.Context(), statements...))
}

// MustQuery is Query for tests.
func (c *Cluster) MustQuery(t TB, sql string) []string {
	t.Helper()
	outputs, err := c.Query(t.Context(), sql)
	Check(t, err)
	return outputs
}
