package chaos

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/internal/retry"
)

const (
	// staleRestarts gives an instance that asks any one broker several chances to meet the stale one.
	staleRestarts = 5
	// staleLife bounds each of those runs, since the stale broker may hold up commits.
	staleLife = 10 * time.Second
	// electionLimit is how long a successor gets to take over from a stale broker, and the producer to find it.
	electionLimit = 20 * time.Second
)

func allTopics() []string { return []string{topic, deadLetters, testcluster.OffsetsTopic} }

func brokerName(n *testcluster.BrokerNode) string { return fmt.Sprint("broker ", n.ID) }

// leadership has the faults that give a broker the lead and take it away again.
// An election needs its winner alive, so they occupy all brokers.
func (r *rig) leadership(from *testcluster.BrokerNode) victim {
	brokers := r.cluster.Broker.Nodes
	to, restarted := brokers[(int(from.ID)+1)%len(brokers)], r.instances[int(from.ID)%len(r.instances)]
	v := victim{kind: "a broker", name: brokerName(from), parts: []string{restarted.name}}
	for _, broker := range brokers {
		v.parts = append(v.parts, brokerName(broker))
	}
	records, all := []string{topic, deadLetters}, allTopics()
	move := func(ctx context.Context, length time.Duration) error {
		if err := r.elect(ctx, from, all); err != nil {
			return err
		}
		if err := retry.Sleep(ctx, length); err != nil {
			return err
		}
		return r.elect(ctx, to, all)
	}
	v.faults = []fault{
		{moveLeaders, "move all leaders to and from", move},
		{staleBroker, "hide the new leaders from", func(ctx context.Context, length time.Duration) error {
			return r.leaveBehind(ctx, from, to, records, restarted, length)
		}},
		{staleBroker, "hide the new leaders and coordinator from", func(ctx context.Context, length time.Duration) error {
			return r.leaveBehind(ctx, from, to, all, restarted, length)
		}},
	}
	return v
}

func (r *rig) elect(ctx context.Context, leader *testcluster.BrokerNode, topics []string) error {
	return poll(ctx, patience, func(ctx context.Context) error { return r.cluster.Broker.MoveLeaders(ctx, leader, topics...) })
}

// depose takes the lead of the topics from a broker without its knowledge. It gives up
// on a successor that has fallen out of sync, since a stale leader cannot let it back in,
// and on a producer that keeps to the stale one.
func (r *rig) depose(ctx context.Context, stale, successor *testcluster.BrokerNode, topics []string) error {
	stale.ReleaseMetadata()
	if err := errors.Join(r.elect(ctx, successor, allTopics()), r.elect(ctx, stale, topics)); err != nil {
		return err
	}
	stale.HoldMetadata()
	electing, cancel := context.WithTimeout(ctx, electionLimit)
	defer cancel()
	if err := r.elect(electing, successor, topics); err != nil {
		return err
	}
	// The stale broker misleads only once the logs have grown past its own.
	return poll(ctx, electionLimit, r.load.grown())
}

// leaveBehind restarts an instance while a broker believes that it still leads the topics.
func (r *rig) leaveBehind(ctx context.Context, stale, successor *testcluster.BrokerNode, topics []string, restarted instance, length time.Duration) error {
	defer stale.ReleaseMetadata()
	if err := poll(ctx, patience, func(ctx context.Context) error { return r.depose(ctx, stale, successor, topics) }); err != nil {
		return err
	}
	for range staleRestarts {
		if !restarted.static {
			_, _ = restarted.Terminate(ctx) // or its next run would only wait for the old session to expire
		}
		if err := restarted.Restart(ctx); err != nil {
			return err
		}
		_ = poll(ctx, staleLife, r.commitsMoved())
	}
	return retry.Sleep(ctx, length)
}
