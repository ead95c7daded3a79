package deliver

import (
	"errors"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/chute-ingest/chute/internal/chconn"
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
	// The server rejects some row, and has stored nothing.
	badRows class = "bad_rows"
	// A table, grant or view is wrong, on this replica at least.
	needsOperator class = "needs_operator"
)

var (
	errUnreachable  = errors.New("cannot connect")
	errUnresponsive = errors.New("the replica has stopped responding")
	errStoreMissing = errors.New("a replicated table is missing, or hidden from this user")
	errChanged      = errors.New("a replica went inactive or a part was lost during the insert")
	errTooFewCopies = errors.New("fewer replicas than min_copies can hold the block")
)

const errViolatedConstraint proto.Error = 469

func classify(err error) class {
	switch {
	case isBusy(err), errors.Is(err, errChanged), errors.Is(err, errTooFewCopies):
		return wait
	case errors.Is(err, errUnreachable), errors.Is(err, errUnresponsive), errors.Is(err, errReadOnly):
		return tryAnother
	case errors.Is(err, errStoreMissing):
		return needsOperator
	}
	switch proto.Error(chconn.Code(err)) {
	case 0, proto.ErrUnknownStatusOfInsert, proto.ErrSocketTimeout, proto.ErrNetworkError, proto.ErrQueryWasCancelled:
		return outcomeUnknown
	case proto.ErrTableIsReadOnly, proto.ErrKeeperException, proto.ErrNoZookeeper, proto.ErrAborted, proto.ErrNotEnoughSpace:
		return tryAnother
	case proto.ErrTooLessLiveReplicas, proto.ErrUnsatisfiedQuorumForPreviousWrite, proto.ErrTooManyParts, proto.ErrTimeoutExceeded:
		return wait
	case errViolatedConstraint:
		return badRows
	default:
		return needsOperator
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
