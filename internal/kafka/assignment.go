package kafka

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/internal/retry"
)

// auditAssignment starts a rebalance when the group's assignment no longer fits
// the topics and nobody else would. A static member that returns gets its old
// partitions, whatever has become of them or of its subscription; and franz-go
// goes on assigning a deleted topic.
func (c *Client) auditAssignment(ctx context.Context, member *kgo.Client) {
	suspected := false
	for retry.Sleep(ctx, 2*c.heartbeatInterval()) == nil {
		_, unowned, gone := c.inspectAssignment(ctx)
		switch {
		case !unowned && len(gone) == 0:
			suspected = false
		case !suspected:
			// A partition also lacks an owner between the two rounds of a cooperative rebalance.
			suspected = true
			member.ForceMetadataRefresh()
		default:
			suspected = false
			member.PurgeTopicsFromClient(gone...)
			member.AddConsumeTopics(gone...)
			member.ForceRebalance()
		}
	}
}

// inspectAssignment reports whether the group is known to be between rebalances
// and, if so, whether some partition has no owner, and the topics with assigned
// partitions that do not exist. The pipeline reports a broker's faults when its
// own requests meet them.
func (c *Client) inspectAssignment(ctx context.Context) (stable, unowned bool, gone []string) {
	group, err := c.describeGroup(ctx, c.options.Group)
	if err != nil || group.State != "Stable" {
		return false, false, nil
	}
	topics, err := c.Topics(ctx, c.options.Topics)
	if err != nil {
		return false, false, nil
	}
	owned := map[string]int{}
	for _, member := range group.Members {
		var assignment kmsg.ConsumerMemberAssignment
		subscription := subscriptionOf(member)
		if len(member.MemberAssignment) > 0 && assignment.ReadFrom(member.MemberAssignment) != nil {
			return false, false, nil
		}
		for _, topic := range assignment.Topics {
			if slices.Contains(subscription, topic.Topic) {
				owned[topic.Topic] += len(topic.Partitions)
			}
		}
	}
	for _, name := range c.options.Topics {
		existing := int(topics[name].Partitions)
		unowned = unowned || owned[name] < existing
		if owned[name] > existing {
			gone = append(gone, name)
		}
	}
	return true, unowned, gone
}

// staticBalancer keeps the restart of a static leader from causing a rebalance.
// Brokers ask such a leader for no plan. franz-go makes one all the same, from
// members that may not claim their partitions, and rejoins when it differs.
type staticBalancer struct {
	kgo.GroupBalancer
	// assignmentStands is false in a real rebalance, which waits for this leader's plan.
	assignmentStands func() bool
}

func (c *Client) balancer(ctx context.Context) kgo.GroupBalancer {
	if c.options.InstanceID == "" {
		return kgo.CooperativeStickyBalancer()
	}
	return staticBalancer{kgo.CooperativeStickyBalancer(), func() bool {
		ctx, cancel := context.WithTimeout(ctx, c.options.SessionTimeout/3)
		defer cancel()
		stable, unowned, gone := c.inspectAssignment(ctx)
		return stable && !unowned && len(gone) == 0
	}}
}

func (b staticBalancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	balancer, topics, err := b.GroupBalancer.MemberBalancer(members)
	if err == nil && b.assignmentStands() {
		balancer = noPlan{}
	}
	return balancer, topics, err
}

type noPlan struct{}

func (noPlan) Balance(map[string]int32) kgo.IntoSyncAssignment { return noPlan{} }

func (noPlan) IntoSyncAssignment() []kmsg.SyncGroupRequestGroupAssignment { return nil }
