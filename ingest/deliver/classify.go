package deliver

import (
	"errors"

	"github.com/ClickHouse/ch-go/proto"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
)

// class says what a failed attempt calls for. Whatever it is, the block keeps
// its token and is sent again.
type class string

const (
	// The block may or may not be stored, and the replica may or may not be at fault.
	outcomeUnknown class = "outcome_unknown"
	// This replica cannot take the block; another may.
	tryAnother class = "try_another"
	// The shard is busy or short of replicas; another replica would do no better.
	wait class = "wait"
	// The server may reject some row; a rehearsal tells.
	badRows class = "bad_rows"
	// A table, grant or view is wrong, on this replica at least.
	needsOperator class = "needs_operator"
)

var (
	errUnreachable  = errors.New("cannot connect")
	errWrongNode    = errors.New("the address leads to the wrong node")
	errUnresponsive = errors.New("the replica has stopped responding")
	errStoreMissing = errors.New("a replicated table is missing, or hidden from this user")
	errChanged      = errors.New("a replica went inactive or a part was lost during the insert")
	errOnlyCopy     = errors.New("the block's only copy may be on an inactive replica; waiting for that one to return or be dropped")
	errTooFewCopies = errors.New("fewer replicas than min_copies can hold the block")
)

const errViolatedConstraint proto.Error = 469

func classify(err error) class {
	switch {
	case isBusy(err), errors.Is(err, errChanged), errors.Is(err, errTooFewCopies):
		return wait
	case errors.Is(err, chconn.ErrRetyped): // a replica that the ALTER has yet to reach would cast the rows later
		return wait
	case errors.Is(err, errUnreachable), errors.Is(err, errWrongNode), errors.Is(err, errUnresponsive), errors.Is(err, errReadOnly):
		return tryAnother
	case errors.Is(err, errStoreMissing):
		return needsOperator
	case proto.Error(chconn.Code(err)) == errViolatedConstraint:
		return badRows
	}
	switch proto.Error(chconn.Code(err)) {
	case 0, proto.ErrUnknownStatusOfInsert, proto.ErrSocketTimeout, proto.ErrNetworkError, proto.ErrQueryWasCancelled:
		return outcomeUnknown
	case proto.ErrTableIsReadOnly, proto.ErrKeeperException, proto.ErrNoZookeeper, proto.ErrAborted, proto.ErrNotEnoughSpace:
		return tryAnother
	case proto.ErrTooLessLiveReplicas, proto.ErrUnsatisfiedQuorumForPreviousWrite, proto.ErrTooManyParts, proto.ErrTimeoutExceeded:
		return wait
	}
	if blamesValue(err) {
		return badRows
	}
	return needsOperator
}

// blamesValue knows the errors that some value gives a constraint or an expression.
// One that any row would give, such as a dictionary's, must not empty a topic into the dead letters.
func blamesValue(err error) bool {
	server, ok := errors.AsType[*chconn.ServerError](err)
	if !ok || server.Withheld == "" { // raised before the data
		return false
	}
	switch server.Code {
	case 395, // throwIf
		6, 25, 26, 27, 32, 38, 41, 72, 117, 130, 376, 441, 467, 675, 676, // a text that cannot be parsed
		36, 69, 70, 128, 131, 153, 190, 321, 349, 407, 490, 691: // an argument out of range, a failed cast, a division by zero
		return true
	default:
		return false
	}
}

// blamesReplica reports whether an error that keeps coming back is a reason to
// leave a replica whose probes succeed. A quorum that times out is the followers' doing.
func blamesReplica(err error) bool {
	class := classify(err)
	return class != wait && class != badRows && proto.Error(chconn.Code(err)) != proto.ErrUnknownStatusOfInsert
}

// probeDetects reports whether probes fail for as long as the cause of err lasts.
func probeDetects(err error) bool {
	return !isBusy(err) && (errors.Is(err, errUnreachable) || errors.Is(err, errUnresponsive) ||
		errors.Is(err, errReadOnly) || errors.Is(err, errStoreMissing))
}

// isBusy reports whether the server has answered that it has no room for a query now.
func isBusy(err error) bool {
	code := proto.Error(chconn.Code(err))
	return code == proto.ErrTooManySimultaneousQueries || code == proto.ErrMemoryLimitExceeded
}

// IsPassing reports whether an error is likely to end without an operator.
func IsPassing(err error) bool {
	class := classify(err)
	return class != badRows && class != needsOperator
}
