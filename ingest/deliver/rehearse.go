package deliver

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	"github.com/chute-ingest/chute/topology"
)

// RehearsalTable is a temporary copy of the local table that stores nothing.
const RehearsalTable = "chute_rehearsal"

// RejectedError ends a Write whose block has a row that the server may never
// take. Nothing of that attempt was stored.
type RejectedError struct {
	Replica topology.Replica
	// MaybeStored says that an earlier attempt, or another replica, may hold the rows.
	MaybeStored bool
	Err         error
}

func (e *RejectedError) Error() string {
	return fmt.Sprintf("replica %s: %v", e.Replica.Address, e.Err)
}

func (e *RejectedError) Unwrap() error { return e.Err }

// Objection is why the server rejects some row.
type Objection struct {
	// Cause holds nothing of the rows; Detail may.
	Cause, Detail string
	// Constraint says that the table itself has declared the row unfit.
	Constraint bool
}

// Rehearsal tries rows against a table's constraints and expressions, but not
// its views, and stores nothing. It is for one goroutine.
type Rehearsal interface {
	// Try runs an INSERT into RehearsalTable, and returns nil if the rows pass.
	Try(ctx context.Context, statement chconn.Statement) (*Objection, error)
	Close()
}

// Rehearse returns a Rehearsal on a replica. It connects when it first has to.
func (c ClickHouse) Rehearse(replica topology.Replica) Rehearsal {
	return &rehearsal{ClickHouse: c, replica: replica}
}

type rehearsal struct {
	ClickHouse
	replica topology.Replica
	// Each objection closes conn. last is the latest that has worked.
	conn, last *chconn.Conn
}

const rehearsalTimeout = 30 * time.Second

var constraintName = regexp.MustCompile("^Constraint (`[^`]*`)")

func (r *rehearsal) Try(ctx context.Context, statement chconn.Statement) (*Objection, error) {
	ctx, cancel := withTimeout(ctx, rehearsalTimeout)
	defer cancel()
	settings := r.insertSettings("rehearsal", "0")
	if r.conn == nil {
		conn, err := r.connect(ctx, r.replica)
		if err != nil {
			return nil, err
		}
		conn.Succeed(r.last)
		if err := conn.ExecWith(ctx, "CREATE TEMPORARY TABLE "+RehearsalTable+" AS "+r.Local.SQL()+" ENGINE = Null", settings); err != nil {
			return nil, fmt.Errorf("make a temporary Null table, which takes the grants CREATE ARBITRARY TEMPORARY TABLE and TABLE ENGINE ON Null: %w", err)
		}
		r.conn, r.last = conn, conn
	}
	_, err := r.conn.Insert(ctx, chconn.Insert{Query: statement.Query, Block: statement.Columns, Settings: settings})
	if err == nil {
		return nil, nil // no objection
	}
	r.Close()
	server, ok := errors.AsType[*chconn.ServerError](err)
	if !ok || classify(err) != badRows {
		return nil, err
	}
	objection := &Objection{Cause: "the server cannot compute a column: " + server.Name(), Detail: server.Withheld}
	if name := constraintName.FindStringSubmatch(server.Withheld); name != nil && proto.Error(server.Code) == errViolatedConstraint {
		objection.Cause, objection.Constraint = "the row breaks the constraint "+name[1], true
	}
	return objection, nil
}

func (r *rehearsal) Close() {
	if r.conn != nil {
		r.conn.Close()
		r.conn = nil
	}
}
