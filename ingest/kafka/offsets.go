package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Committed is what the group stores for a partition.
type Committed struct {
	Position
	Metadata string
	// TopicID is needed to commit; brokers do not always report it.
	TopicID [16]byte
}

var (
	// ErrUnanswered means that a commit may still reach the broker at any time.
	ErrUnanswered = errors.New("the offset commit was not answered")
	// ErrRebalancing means that a commit was refused for its generation.
	ErrRebalancing = errors.New("the group is rebalancing")
)

// Offsets returns the whole group's offsets, as of one instant.
func (c *Client) Offsets(ctx context.Context) (map[Partition]Committed, error) {
	return c.OffsetsOf(ctx, c.options.Group)
}

// OffsetsOf is Offsets for any group. One that does not exist has none.
func (c *Client) OffsetsOf(ctx context.Context, group string) (map[Partition]Committed, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	fetched, err := c.admin.FetchOffsets(kadm.RequireStable(ctx), group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return map[Partition]Committed{}, nil
	}
	if err == nil {
		err = fetched.Error()
	}
	if err != nil {
		return nil, fmt.Errorf("fetch the offsets of group %s: %w", group, err)
	}
	offsets := map[Partition]Committed{}
	fetched.Each(func(o kadm.OffsetResponse) {
		if o.At >= 0 {
			offsets[Partition{o.Topic, o.Partition}] = Committed{Position: Position{o.At, o.LeaderEpoch}, Metadata: o.Metadata}
		}
	})
	return offsets, nil
}

// Commit sends one OffsetCommit, once, in the name of the given generation.
// After an error any subset of the offsets may have been stored.
//
// It takes no context, since giving up early would only turn an answer into ErrUnanswered.
func (c *Client) Commit(as Generation, offsets map[Partition]Committed) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.MemberID, request.Generation = c.options.Group, as.MemberID, as.Number
	if c.options.InstanceID != "" {
		request.InstanceID = &c.options.InstanceID
	}
	for _, p := range Sorted(offsets) {
		offset := offsets[p]
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != p.Topic {
			request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: p.Topic, TopicID: offset.TopicID})
		}
		partition := kmsg.NewOffsetCommitRequestTopicPartition()
		partition.Partition, partition.Offset, partition.LeaderEpoch = p.Number, offset.Offset, offset.LeaderEpoch
		partition.Metadata = &offset.Metadata
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, partition)
	}

	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	response, err := request.RequestWith(ctx, c.requests)
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" { // nothing was sent
		return fmt.Errorf("commit offsets of group %s: %w", c.options.Group, err)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnanswered, err)
	}
	stored := 0
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			switch err := kerr.ErrorForCode(partition.ErrorCode); {
			case errors.Is(err, kerr.RebalanceInProgress), errors.Is(err, kerr.IllegalGeneration):
				return ErrRebalancing
			case errors.Is(err, kerr.OffsetMetadataTooLarge):
				return fmt.Errorf("commit offsets of group %s: raise the brokers' offset.metadata.max.bytes to its default of 4096: %w", c.options.Group, err)
			case err != nil:
				return fmt.Errorf("commit offsets of group %s: %w", c.options.Group, err)
			}
			stored++
		}
	}
	if stored != len(offsets) {
		return fmt.Errorf("commit offsets of group %s: the broker answered for %d of %d partitions", c.options.Group, stored, len(offsets))
	}
	return nil
}
