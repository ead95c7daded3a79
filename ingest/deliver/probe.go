package deliver

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/chute-ingest/chute/internal/retry"
)

// Healthy replicas are probed only while a call to them is slow, so that many
// instances with many pipelines put no idle load on a large cluster.
const (
	probeInterval = time.Second
	probeTimeout  = 4 * time.Second
	// queryTimeout ends a short call on a connection that has gone silent while new ones work.
	queryTimeout = 10 * time.Second
	// slowCall is when a call is reported although its replica passes the probes.
	slowCall = 30 * time.Second
)

// use runs one call on a replica's connection. A large insert may rightly take
// minutes, so a frozen replica is told by probes, long before the limit.
func (l *lane) use(ctx context.Context, r *replica, limit time.Duration, call func(context.Context, Node) error) error {
	if r.node == nil {
		node, err := l.connect(ctx, r)
		if err != nil {
			return err
		}
		r.node = node
	}
	ctx, cancel := withTimeout(ctx, limit)
	defer cancel()
	ctx, abandon := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { l.watch(ctx, r, abandon) })
	err := call(ctx, r.node)
	abandon(nil)
	watcher.Wait()
	if err != nil {
		r.disconnect()
	}
	return err
}

// watch abandons a slow call once the replica fails a probe and another could
// take over. Without one, a replica that is merely overloaded may as well finish.
func (l *lane) watch(ctx context.Context, r *replica, abandon context.CancelCauseFunc) {
	defer l.setStalled(nil)
	for began := time.Now(); retry.Sleep(ctx, probeInterval) == nil; {
		fault := l.probe(ctx, r)
		switch {
		case ctx.Err() != nil:
			return
		case fault == nil && time.Since(began) < slowCall:
			l.setStalled(nil)
		case fault == nil:
			l.setStalled(fmt.Errorf("replica %s has been working on one call for over %v", r.Address, slowCall))
		case l.hasStandIn(r):
			abandon(fmt.Errorf("%w: %w", errUnresponsive, fault))
		default:
			l.setStalled(fmt.Errorf("replica %s: %w: %w", r.Address, errUnresponsive, fault))
		}
	}
}

func (l *lane) hasStandIn(r *replica) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.replicas, func(other *replica) bool { return other != r && other.healthy() })
}

func (l *lane) setStalled(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cause != nil && l.stalled == nil {
		l.Log.Warn("waiting", "cause", cause.Error())
	}
	l.stalled = cause
}

func (l *lane) connect(ctx context.Context, r *replica) (Node, error) {
	ctx, cancel := withTimeout(ctx, probeTimeout)
	defer cancel()
	node, err := l.Dial(ctx, r.Replica)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreachable, err)
	}
	return node, nil
}

// probe uses a connection of its own, and may run beside a call. A replica that
// turns it away as busy is alive, and to leave it would only load the read replicas.
func (l *lane) probe(ctx context.Context, r *replica) error {
	ctx, cancel := withTimeout(ctx, probeTimeout)
	defer cancel()
	node, err := l.connect(ctx, r)
	if err == nil {
		err = node.Probe(ctx)
		node.Close()
	}
	if isBusy(err) {
		return nil
	}
	return err
}

func withTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer within %v", limit))
}

// reviveReplicas probes the unhealthy replicas until ctx ends. A round's results
// count together, so that after an outage a read replica does not win by answering first.
func (l *lane) reviveReplicas(ctx context.Context) {
	for retry.Sleep(ctx, probeInterval) == nil {
		l.mu.Lock()
		ailing := slices.DeleteFunc(slices.Clone(l.replicas), func(r *replica) bool {
			return r.healthy() || time.Now().Before(r.benchedUntil)
		})
		l.mu.Unlock()

		faults := make([]error, len(ailing))
		var probes sync.WaitGroup
		for i, r := range ailing {
			probes.Go(func() { faults[i] = l.probe(ctx, r) })
		}
		probes.Wait()

		l.mu.Lock()
		for i, r := range ailing {
			if !r.healthy() && !time.Now().Before(r.benchedUntil) {
				r.fault = faults[i]
			}
		}
		l.mu.Unlock()
	}
}
