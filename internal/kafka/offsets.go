package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/internal/retry"
)

// firstStablePause is about what a commit takes to be replicated.
const firstStablePause = 2 * time.Millisecond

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
//
// It waits for the commits that were being replicated when it was called. Each
// partition need be without one only once: in a busy group all never are together.
func (c *Client) OffsetsOf(ctx context.Context, group string) (offsets map[Partition]Committed, _ error) {
	err := c.askCoordinator(ctx, group, func(ctx context.Context, coordinator kmsg.Requestor) (err error) {
		var awaited, unstable []Partition
		if offsets, awaited, err = fetchOffsets(ctx, coordinator, group, true); err != nil || len(awaited) == 0 {
			return err
		}
		for pause := firstStablePause; len(awaited) > 0; pause = min(2*pause, lastLookUpPause) {
			if retry.Sleep(ctx, pause) != nil {
				return fmt.Errorf("%s: %w", awaited[0], kerr.UnstableOffsetCommit)
			}
			if _, unstable, err = fetchOffsets(ctx, coordinator, group, true); err != nil {
				return err
			}
			awaited = slices.DeleteFunc(awaited, func(p Partition) bool { return !slices.Contains(unstable, p) })
		}
		if offsets, unstable, err = fetchOffsets(ctx, coordinator, group, false); err == nil && len(unstable) > 0 {
			return kerr.UnstableOffsetCommit
		}
		return err
	})
	switch {
	case errors.Is(err, kerr.GroupIDNotFound):
		return map[Partition]Committed{}, nil
	case err != nil:
		return nil, fmt.Errorf("fetch the offsets of group %s: %w", group, err)
	}
	return offsets, nil
}

// fetchOneGroup keeps to the versions that ask about one group, and answer with the names of topics.
type fetchOneGroup struct{ *kmsg.OffsetFetchRequest }

func (fetchOneGroup) MaxVersion() int16 { return 7 }

func fetchOffsets(ctx context.Context, coordinator kmsg.Requestor, group string, stable bool) (offsets map[Partition]Committed, unstable []Partition, _ error) {
	answer, err := coordinator.Request(ctx, fetchOneGroup{&kmsg.OffsetFetchRequest{Group: group, RequireStable: stable}})
	if err != nil {
		return nil, nil, err
	}
	response := answer.(*kmsg.OffsetFetchResponse)
	offsets = map[Partition]Committed{}
	for _, topic := range response.Topics {
		for _, stored := range topic.Partitions {
			switch p, err := (Partition{topic.Topic, stored.Partition}), kerr.ErrorForCode(stored.ErrorCode); {
			case errors.Is(err, kerr.UnstableOffsetCommit):
				unstable = append(unstable, p)
			case err != nil:
				return nil, nil, err
			case stored.Offset >= 0:
				offsets[p] = Committed{Position: Position{stored.Offset, stored.LeaderEpoch}, Metadata: *cmp.Or(stored.Metadata, new(""))}
			}
		}
	}
	return offsets, unstable, kerr.ErrorForCode(response.ErrorCode)
}

// Commit sends one OffsetCommit in the name of the given generation. It does so
// once, since the first of two copies could arrive late and overwrite a newer intent.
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

	// After a fault the next term begins by fetching the offsets, which finds the coordinator anew.
	if c.coordinator.Load() == noBroker {
		if err := c.askCoordinator(context.Background(), c.options.Group, func(context.Context, kmsg.Requestor) error { return nil }); err != nil {
			return fmt.Errorf("commit offsets of group %s: %w", c.options.Group, err)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	response, err := request.RequestWith(ctx, c.requests.Broker(int(c.coordinator.Load())))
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

// At is the position of an offset whose record has not been read, so that its epoch is unknown.
func At(offset int64) Position { return Position{Offset: offset, LeaderEpoch: -1} }
