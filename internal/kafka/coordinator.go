package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/internal/retry"
)

// findOneCoordinator keeps to the versions that ask about one group.
type findOneCoordinator struct{ *kmsg.FindCoordinatorRequest }

func (findOneCoordinator) MaxVersion() int16 { return 3 }

// findCoordinator returns the broker that two name. franz-go would keep to one
// until it objects, and a deposed coordinator goes on serving the offsets that it had.
func (c *Client) findCoordinator(ctx context.Context, group string) (*kgo.Broker, error) {
	var named outcome[int32]
	err := canvass(ctx, c.requests, func() kmsg.Request {
		return findOneCoordinator{&kmsg.FindCoordinatorRequest{CoordinatorKey: group}}
	}, func(answers []*kmsg.FindCoordinatorResponse, enough int) (found bool) {
		named, found = agreed(answers, enough, func(answer *kmsg.FindCoordinatorResponse) outcome[int32] {
			return outcome[int32]{answer.NodeID, kerr.ErrorForCode(answer.ErrorCode)}
		})
		// Where three differ, none is stale: the service lets any broker coordinate.
		return found || len(answers) > 2 && named.err == nil
	})
	if err == nil {
		err = named.err
	}
	if err != nil {
		return nil, fmt.Errorf("find the coordinator: %w", err)
	}
	if group == c.options.Group {
		c.coordinator.Store(named.value)
	}
	return c.requests.Broker(int(named.value)), nil
}

// askCoordinator repeats a request, which must do no harm twice, while the group
// is on its way to another broker.
func (c *Client) askCoordinator(ctx context.Context, group string, ask func(context.Context, kmsg.Requestor) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for start, pause := time.Now(), firstLookUpPause; ; pause = min(2*pause, lastLookUpPause) {
		broker, err := c.findCoordinator(ctx, group)
		if err == nil {
			if err = ask(ctx, redialling{broker}); err != nil && !isFromBroker(err) {
				c.requests.ForceMetadataRefresh() // the broker may have moved
			}
		}
		moving := kerr.IsRetriable(err) || errors.Is(err, errDisagreement)
		if !moving || time.Since(start)+pause > requestTimeout/2 || retry.Sleep(ctx, pause) != nil {
			return err
		}
	}
}

func isFromBroker(err error) bool {
	_, refusal := errors.AsType[*kerr.Error](err)
	return refusal
}

// describeGroup shows a group that does not exist as Dead.
func (c *Client) describeGroup(ctx context.Context, name string) (group kmsg.DescribeGroupsResponseGroup, _ error) {
	err := c.askCoordinator(ctx, name, func(ctx context.Context, coordinator kmsg.Requestor) error {
		response, err := (&kmsg.DescribeGroupsRequest{Groups: []string{name}}).RequestWith(ctx, coordinator)
		if err != nil {
			return err
		}
		if len(response.Groups) != 1 {
			return errNoAnswer
		}
		group = response.Groups[0]
		return kerr.ErrorForCode(group.ErrorCode)
	})
	switch {
	case errors.Is(err, kerr.GroupIDNotFound):
		return kmsg.DescribeGroupsResponseGroup{State: "Dead"}, nil
	case err != nil:
		return kmsg.DescribeGroupsResponseGroup{}, fmt.Errorf("describe group %s: %w", name, err)
	}
	return group, nil
}

// subscriptionOf is empty during a rebalance, and for a member that is no consumer.
func subscriptionOf(member kmsg.DescribeGroupsResponseGroupMember) []string {
	var joined kmsg.ConsumerMemberMetadata
	_ = joined.ReadFrom(member.ProtocolMetadata) // some clients claim fields after the topics that they lack
	return joined.Topics
}
