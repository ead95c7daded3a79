package deliver

import (
	"cmp"
	"errors"
	"slices"

	"github.com/chute-ingest/chute/topology"
)

// Status is a shard's state for people.
type Status struct {
	Shard  int    `json:"shard"`
	Weight uint32 `json:"weight"`
	Progress
	// Waiting is the error that keeps the current block from being acknowledged,
	// and Reason what that comes to, worded to follow "Shard 1".
	Waiting string `json:"waiting,omitempty"`
	Reason  string `json:"-"`
	// Fallback is true while the writer ranks below the shard's best replica.
	Fallback bool            `json:"fallback"`
	Replicas []ReplicaStatus `json:"replicas"`
}

// ReplicaStatus is a replica's state as chute last saw it.
type ReplicaStatus struct {
	Address    string        `json:"address"`
	Role       topology.Role `json:"role"`
	Datacenter string        `json:"datacenter,omitempty"`
	// Writer is true for the replica that takes the inserts now.
	Writer  bool   `json:"writer"`
	Healthy bool   `json:"healthy"`
	Fault   string `json:"fault,omitempty"`
}

// Status lists the replicas best first.
func (s *Shard) Status() Status {
	status := Status{Shard: s.options.Shard.Number, Weight: s.options.Shard.Weight}
	s.update(func(p *Progress) { status.Progress = *p })
	for _, lane := range s.lanes {
		lane.report(&status)
	}
	return status
}

func (l *lane) report(status *Status) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Not l.writer, which on an idle topic would stay in a fallback that has ended.
	writer := l.next()
	status.Fallback = status.Fallback || writer.Rank(l.Datacenter) != l.replicas[0].Rank(l.Datacenter)
	for _, r := range l.replicas {
		replica := ReplicaStatus{Address: r.Address, Role: r.Role, Datacenter: r.Datacenter, Writer: r == writer, Healthy: r.healthy()}
		if !r.healthy() {
			replica.Fault = r.fault.Error()
		}
		status.Replicas = append(status.Replicas, replica)
	}
	if cause := cmp.Or(l.stalled, l.waiter.Cause()); cause != nil && status.Waiting == "" {
		status.Waiting, status.Reason = cause.Error(), l.reason(cause)
	}
}

func (l *lane) reason(cause error) string {
	switch class := classify(cause); {
	case l.stalled != nil:
		return "is slow to answer"
	case class == needsOperator, class == badRows:
		return "refuses the insert, and needs an operator"
	case class == wait && errors.Is(cause, errOnlyCopy):
		return "waits for a replica that may hold the only copy of a block"
	case class == wait:
		return "is overloaded or short of replicas"
	case slices.ContainsFunc(l.replicas, (*replica).healthy):
		return "has yet to confirm that the rows are safe"
	case l.Replicated:
		return "has no replica that can take inserts"
	default:
		return "needs every replica, and one cannot take inserts"
	}
}
