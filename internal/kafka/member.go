package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/internal/retry"
)

// leaveTimeout bounds the goodbye; without it the session expires by itself.
const leaveTimeout = 2 * time.Second

// ErrFenced means that another process has joined under this one's instance id.
var ErrFenced = errors.New("another process has joined the group with the same kafka.instance_id: give each instance its own")

// ErrAstray means that a member has to join anew, to find the group's coordinator.
var ErrAstray = errors.New("the membership is with a broker that is no longer the coordinator")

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
// see label, with any other than the default client id after it. The listener is not called after leave has returned.
func (c *Client) Join(label string, listener Listener) (leave func(), err error) {
	if c.options.ClientID != DefaultClientID {
		// Labels are read up to a dash, and services that route by the id read it from a comma.
		label += "-," + c.options.ClientID
	}
	c.relabel(label)
	revoked := func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
		listener.Revoked(c.subscribed(partitions))
	}
	ctx, abandon := context.WithCancel(context.Background())
	contact := new(contact)
	contact.broker.Store(noBroker)
	options := []kgo.Opt{
		kgo.WithHooks(contact),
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
	background.Go(func() { c.watchContact(ctx, client, contact, listener) })
	return func() {
		id, _ := client.GroupMetadata()
		timer := time.AfterFunc(leaveTimeout, abandon)
		client.Close()
		timer.Stop()
		abandon()
		background.Wait()
		if id != "" && c.options.InstanceID == "" {
			go c.dismiss(id)
		}
	}, nil
}

// dismiss repeats a goodbye until a coordinator has heard it, or the client is closed.
// If the old one has died, the group would otherwise wait out that member's session.
func (c *Client) dismiss(member string) {
	ctx, cancel := context.WithTimeout(c.requests.Context(), 2*c.options.SessionTimeout)
	defer cancel()
	for {
		err := c.askCoordinator(ctx, c.options.Group, func(ctx context.Context, coordinator kmsg.Requestor) error {
			request := &kmsg.LeaveGroupRequest{Group: c.options.Group, MemberID: member, Members: []kmsg.LeaveGroupRequestMember{{MemberID: member}}}
			response, err := request.RequestWith(ctx, coordinator)
			if err != nil {
				return err
			}
			return kerr.ErrorForCode(response.ErrorCode)
		})
		if err == nil || !isPassing(err) || retry.Sleep(ctx, lastLookUpPause/4) != nil {
			return
		}
	}
}

// contact is the broker that a member last took for its coordinator.
type contact struct{ broker atomic.Int32 }

func (c *contact) OnBrokerWrite(to kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.JoinGroup.Int16() || key == kmsg.Heartbeat.Int16() {
		c.broker.Store(to.NodeID)
	}
}

// watchContact tells a member that the group does not list, and that keeps to
// another broker than the coordinator. A deposed one would never tell it.
func (c *Client) watchContact(ctx context.Context, member *kgo.Client, contact *contact, listener Listener) {
	for retry.Sleep(ctx, c.heartbeatInterval()) == nil {
		before := contact.broker.Load()
		if before == noBroker || before == c.coordinator.Load() {
			continue
		}
		group, err := c.describeGroup(ctx, c.options.Group)
		id, _ := member.GroupMetadata()
		listed := slices.ContainsFunc(group.Members, func(m kmsg.DescribeGroupsResponseGroupMember) bool { return m.MemberID == id })
		if err == nil && !listed && before == contact.broker.Load() && before != c.coordinator.Load() {
			listener.Failed(fmt.Errorf("group %s: %w", c.options.Group, ErrAstray))
		}
	}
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
	group, err := c.describeGroup(ctx, c.options.Group)
	var members []Member
	for _, member := range group.Members {
		members = append(members, Member{Label: member.ClientID, Host: member.ClientHost})
	}
	return members, err
}
