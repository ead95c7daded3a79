package ingest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/chute-ingest/chute/ingest/start"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/retry"
)

// rebalancePause is the time between commits that a rebalance has refused.
const rebalancePause = 100 * time.Millisecond

var errReassigned = errors.New("the assignment has changed")

// membership follows the group's rebalances and turns them into leases.
type membership struct {
	broker Broker
	label  start.Label
	leave  func()

	mu         sync.Mutex
	owned      map[kafka.Partition]struct{}
	generation kafka.Generation
	// settled is false from a revocation until the rebalance has ended.
	settled  bool
	fault    error
	endLease context.CancelCauseFunc
	changed  chan struct{}
}

func (p *Pipeline) join(ctx context.Context, label start.Label) (*membership, error) {
	o := &p.options
	topics, err := o.Broker.Topics(ctx, o.Topics)
	if err != nil {
		return nil, err
	}
	p.starter.NoteAbsent(topics)
	if len(topics) == 0 {
		return nil, kafka.MissingTopics(o.Topics, topics)
	}
	if err := p.starter.CheckMembers(ctx, label); err != nil {
		return nil, err
	}
	// While too few brokers are up for its replicas, the topic is left to the first letter.
	if err := o.Broker.EnsureLetterTopic(ctx, o.DeadLetterTopic); err != nil && !errors.Is(err, kerr.InvalidReplicationFactor) {
		return nil, fmt.Errorf("dead letters: %w", err)
	}
	m := &membership{
		broker:   o.Broker,
		label:    label,
		owned:    map[kafka.Partition]struct{}{},
		endLease: func(error) {},
		changed:  make(chan struct{}, 1),
	}
	if m.leave, err = o.Broker.Join(label.String(), m); err != nil {
		return nil, retry.Final(err)
	}
	return m, nil
}

// Assigned implements kafka.Listener. A rebalance that moves none of this
// member's partitions leaves its lease standing.
func (m *membership) Assigned(added []kafka.Partition, now kafka.Generation) {
	m.update(func() {
		if len(added) > 0 || now.MemberID != m.generation.MemberID {
			m.endLease(errReassigned)
		}
		for _, partition := range added {
			m.owned[partition] = struct{}{}
		}
		m.generation, m.settled, m.fault = now, true, nil
	})
}

// Revoked implements kafka.Listener.
func (m *membership) Revoked(partitions []kafka.Partition) {
	if len(partitions) == 0 {
		return
	}
	m.update(func() {
		m.endLease(errReassigned)
		for _, partition := range partitions {
			delete(m.owned, partition)
		}
		m.settled = false
	})
}

// Failed implements kafka.Listener.
func (m *membership) Failed(err error) {
	m.update(func() {
		if errors.Is(err, kafka.ErrFenced) || errors.Is(err, kafka.ErrAstray) {
			m.endLease(err)
			m.settled = false
		}
		m.fault = err
	})
}

func (m *membership) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// lease is the right to commit for some partitions. Brokers check only a
// commit's generation, not who owns its partitions.
type lease struct {
	// held ends with any change of the assignment.
	held       context.Context
	partitions []kafka.Partition
	member     *membership
}

// acquire waits for an assignment, which may be empty, or for a fault to report.
func (m *membership) acquire(ctx context.Context) (*lease, error) {
	for {
		if l, err := m.tryAcquire(); l != nil || err != nil {
			return l, err
		}
		select {
		case <-m.changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (m *membership) tryAcquire() (*lease, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.settled {
		fault := m.fault
		m.fault = nil
		return nil, fault
	}
	m.endLease(errReassigned)
	l := &lease{partitions: kafka.Sorted(m.owned), member: m}
	l.held, m.endLease = context.WithCancelCause(context.Background())
	return l, nil
}

// commit names a generation in which the lease was held, so the broker refuses
// it once the partitions may have another owner.
func (l *lease) commit(ctx context.Context, offsets map[kafka.Partition]kafka.Committed) error {
	for {
		l.member.mu.Lock()
		generation, ended := l.member.generation, context.Cause(l.held)
		l.member.mu.Unlock()
		if ended != nil {
			return ended
		}
		err := l.member.broker.Commit(generation, offsets)
		if !errors.Is(err, kafka.ErrRebalancing) {
			return err
		}
		if err := retry.Sleep(ctx, rebalancePause); err != nil {
			return err
		}
	}
}
