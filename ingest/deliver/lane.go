package deliver

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/chute-ingest/chute/internal/retry"
	"github.com/chute-ingest/chute/topology"
)

const (
	// A replica that passes probes but fails this many attempts in a row is left alone for benchTime.
	maxStrikes = 3
	benchTime  = 30 * time.Second
)

// lane is a set of replicas that stand in for one another, best first. It
// decides which of them takes the next attempt.
type lane struct {
	*Options
	metrics  shardMetrics
	replicas []*replica
	waiter   *retry.Waiter

	mu     sync.Mutex // guards writer, stalled and the health of the replicas
	writer *replica
	// stalled is set while a call goes unanswered and no other replica could take over.
	stalled error
}

type replica struct {
	topology.Replica
	// node belongs to the goroutine that writes.
	node Node

	fault        error // nil while healthy
	strikes      int
	benchedUntil time.Time
}

func (s *Shard) newLane(replicas []topology.Replica) *lane {
	l := &lane{Options: &s.options, metrics: s.metrics, waiter: retry.New(s.options.Log)}
	for _, r := range replicas {
		l.replicas = append(l.replicas, &replica{Replica: r})
	}
	l.writer = l.replicas[0]
	return l
}

func (r *replica) disconnect() {
	if r.node != nil {
		r.node.Close()
		r.node = nil
	}
}

func (r *replica) healthy() bool { return r.fault == nil }

// next stays with the writer while it works and no healthy replica ranks
// higher. When none is healthy it keeps to the best, so that a read replica is
// never the first to be tried after an outage. The caller holds the lock.
func (l *lane) next() *replica {
	best := l.replicas[max(slices.IndexFunc(l.replicas, (*replica).healthy), 0)]
	if l.writer.healthy() && l.writer.Rank(l.Datacenter) == best.Rank(l.Datacenter) {
		return l.writer
	}
	return best
}

// choose makes the next replica the writer.
func (l *lane) choose() *replica {
	l.mu.Lock()
	defer l.mu.Unlock()
	best := l.next()
	if best == l.writer {
		return best
	}
	l.Log.Info("changing the write replica", "from", l.writer.Address, "to", best.Address, "role", best.Role)
	l.writer.disconnect() // its buffers are as large as a block
	l.writer = best
	return best
}

// peerOf returns the best replica other than writer, and its fault.
func (l *lane) peerOf(writer *replica) (*replica, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(l.replicas), func(r *replica) bool { return r == writer })
	peer := others[max(slices.IndexFunc(others, (*replica).healthy), 0)]
	if time.Now().Before(peer.benchedUntil) {
		return peer, nil // one that cannot insert may well fetch
	}
	return peer, peer.fault
}

func (l *lane) succeeded(r *replica) {
	l.waiter.Succeeded()
	l.mu.Lock()
	defer l.mu.Unlock()
	r.fault, r.strikes, r.benchedUntil = nil, 0, time.Time{}
}

// callFailed counts an error, and reports whether it shows a fault whose end the
// probes will see. A cut connection alone is none: the replica is asked first.
func (l *lane) callFailed(ctx context.Context, r *replica, err error) (probed bool) {
	class := classify(err)
	var fault error
	switch {
	case probeDetects(err):
		fault, probed = err, true
	case class == tryAnother:
		fault = err
	case class == outcomeUnknown:
		fault = l.probe(ctx, r)
		probed = fault != nil
	}
	if ctx.Err() != nil {
		return true
	}
	l.metrics.failed(r.Address, class)
	if fault != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		r.fault = fault
	}
	return probed
}

// attemptFailed also benches a writer that keeps failing in ways that probes miss.
func (l *lane) attemptFailed(ctx context.Context, r *replica, err error) {
	if l.callFailed(ctx, r, err) || !blamesReplica(err) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.strikes++; r.strikes >= maxStrikes && len(l.replicas) > 1 {
		r.fault, r.benchedUntil = err, time.Now().Add(benchTime)
	}
}
