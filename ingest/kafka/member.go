package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// leaveTimeout bounds the goodbye; without it the session expires by itself.
const leaveTimeout = 2 * time.Second

// ErrFenced means that another process has joined under this one's instance id.
var ErrFenced = errors.New("another process has joined the group with the same kafka.instance_id: give each instance its own")

// Generation is a member's standing between two rebalances. Brokers refuse a
// commit in the name of an earlier one.
type Generation struct {
	MemberID string
	Number   int32
}

// Listener follows a membership. Its methods must not block.
type Listener interface {
	// Assigned ends every rebalance, also one that adds no partition.
	Assigned(added []Partition, now Generation)
	// Revoked comes before any other member can be given the partitions, unless this one was expelled.
	Revoked(partitions []Partition)
	// Failed reports a fault in the membership, which is tried again.
	Failed(err error)
}

// Join enters the classic cooperative group in the background. Other members
// see label. The listener is not called after leave has returned.
func (c *Client) Join(label string, listener Listener) (leave func(), err error) {
	c.relabel(label)
	revoked := func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
		listener.Revoked(c.subscribed(partitions))
	}
	ctx, abandon := context.WithCancel(context.Background())
	options := []kgo.Opt{
		kgo.WithContext(ctx),
		kgo.ClientID(label),
		kgo.ConsumerGroup(c.options.Group),
		kgo.Balancers(c.balancer(ctx)),
		kgo.SessionTimeout(c.options.SessionTimeout),
		kgo.RebalanceTimeout(c.options.SessionTimeout),
		kgo.HeartbeatInterval(c.heartbeatInterval()),
		kgo.DisableAutoCommit(),
		kgo.ConsumeTopics(c.options.Topics...),
		// This client only holds the membership, so it is given nothing to read.
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return map[string]map[int32]kgo.Offset{}, nil
		}),
		kgo.OnPartitionsAssigned(func(_ context.Context, client *kgo.Client, added map[string][]int32) {
			member, generation := client.GroupMetadata()
			listener.Assigned(c.subscribed(added), Generation{member, generation})
		}),
		kgo.OnPartitionsRevoked(revoked),
		kgo.OnPartitionsLost(revoked),
	}
	if c.options.InstanceID != "" {
		options = append(options, kgo.InstanceID(c.options.InstanceID))
	}
	client, err := c.newClient(options...)
	if err != nil {
		abandon()
		return nil, err
	}
	var background sync.WaitGroup
	background.Go(func() { c.reportFaults(ctx, client, listener) })
	background.Go(func() { c.auditAssignment(ctx, client) })
	return func() {
		timer := time.AfterFunc(leaveTimeout, abandon)
		client.Close()
		timer.Stop()
		abandon()
		background.Wait()
	}, nil
}

func (c *Client) heartbeatInterval() time.Duration {
	return min(c.options.SessionTimeout/6, 3*time.Second)
}

// relabel makes a static member join as a new one when its label has changed:
// brokers go on showing the client id that it first came with.
func (c *Client) relabel(label string) {
	if earlier := c.label.Swap(&label); earlier == nil || *earlier == label || c.options.InstanceID == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	// If this fails, the worst is that a new instance takes this one for a rival.
	_, _ = c.admin.LeaveGroup(ctx, kadm.LeaveGroup(c.options.Group).InstanceIDs(c.options.InstanceID))
}

func (c *Client) reportFaults(ctx context.Context, client *kgo.Client, listener Listener) {
	for {
		fetches := client.PollFetches(ctx)
		if fetches.IsClientClosed() || ctx.Err() != nil {
			return
		}
		fetches.EachError(func(_ string, _ int32, err error) {
			if _, ofGroup := errors.AsType[*kgo.ErrGroupSession](err); !ofGroup {
				return
			}
			if errors.Is(err, kerr.FencedInstanceID) {
				err = ErrFenced
			}
			listener.Failed(fmt.Errorf("group %s: %w", c.options.Group, err))
		})
	}
}

// subscribed leaves out other topics, which a static member inherits from its earlier run.
func (c *Client) subscribed(partitions map[string][]int32) []Partition {
	var flat []Partition
	for topic, numbers := range partitions {
		if !slices.Contains(c.options.Topics, topic) {
			continue
		}
		for _, number := range numbers {
			flat = append(flat, Partition{topic, number})
		}
	}
	return flat
}

// Member is a member of the group.
type Member struct{ Label, Host string }

// Members lists the group. That includes a holder of this member's instance id,
// which may as well be a copy of this deployment as an earlier run.
func (c *Client) Members(ctx context.Context) ([]Member, error) {
	group, err := c.describeGroup(ctx)
	var members []Member
	for _, member := range group.Members {
		members = append(members, Member{Label: member.ClientID, Host: member.ClientHost})
	}
	return members, err
}

func (c *Client) describeGroup(ctx context.Context) (kadm.DescribedGroup, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	groups, err := c.admin.DescribeGroups(ctx, c.options.Group)
	group := groups[c.options.Group]
	if err == nil && !errors.Is(group.Err, kerr.GroupIDNotFound) {
		err = group.Err
	}
	if err != nil {
		return kadm.DescribedGroup{}, fmt.Errorf("describe group %s: %w", c.options.Group, err)
	}
	return group, nil
}
