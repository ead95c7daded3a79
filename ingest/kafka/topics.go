package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Topic describes a topic.
type Topic struct {
	ID         [16]byte
	Partitions int32
}

// Each lists the partitions of the topic, which has the given name.
func (t Topic) Each(name string) []Partition {
	partitions := make([]Partition, t.Partitions)
	for i := range partitions {
		partitions[i] = Partition{name, int32(i)}
	}
	return partitions
}

// Topics describes those of the named topics that exist, from no cache.
func (c *Client) Topics(ctx context.Context, names []string) (map[string]Topic, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := metadataRequest(names).RequestWith(ctx, c.requests)
	if err != nil {
		return nil, fmt.Errorf("reach Kafka at %v: %w", c.options.Brokers, err)
	}
	topics := map[string]Topic{}
	for _, topic := range response.Topics {
		err := kerr.ErrorForCode(topic.ErrorCode)
		switch {
		case topic.Topic == nil, errors.Is(err, kerr.UnknownTopicOrPartition):
		case err != nil:
			return nil, fmt.Errorf("describe topic %s: %w", *topic.Topic, err)
		default:
			topics[*topic.Topic] = Topic{ID: topic.TopicID, Partitions: int32(len(topic.Partitions))}
		}
	}
	return topics, nil
}

func metadataRequest(topics []string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return request
}

// Bounds are the offsets of a partition's log.
type Bounds struct {
	// Start is the earliest offset that retention has left.
	Start int64
	// Stable is where a reader of committed records stops; End is the high watermark.
	Stable, End int64
}

// Bounds returns the bounds of every given partition.
func (c *Client) Bounds(ctx context.Context, partitions []Partition) (map[Partition]Bounds, error) {
	bounds := make(map[Partition]Bounds, len(partitions))
	if len(partitions) == 0 {
		return bounds, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var lists [3]kadm.ListedOffsets
	for i, list := range []func(context.Context, ...string) (kadm.ListedOffsets, error){
		c.admin.ListStartOffsets, c.admin.ListCommittedOffsets, c.admin.ListEndOffsets,
	} {
		// A broker that leads none of the given partitions may fail without harm.
		listed, listErr := list(ctx, TopicNames(partitions)...)
		for _, p := range partitions {
			if offset, found := listed.Lookup(p.Topic, p.Number); !found || offset.Err != nil {
				return nil, fmt.Errorf("list the offsets of %s: %w", p, cmp.Or(offset.Err, listErr, errNoAnswer))
			}
		}
		lists[i] = listed
	}
	for _, p := range partitions {
		at := func(list int) int64 { return lists[list][p.Topic][p.Number].Offset }
		bounds[p] = Bounds{Start: at(0), Stable: at(1), End: at(2)}
	}
	return bounds, nil
}

// Surviving returns each position's offset or, if an unclean leader election has
// cut the log below it, the offset of the cut.
func (c *Client) Surviving(ctx context.Context, positions map[Partition]Position) (map[Partition]int64, error) {
	surviving := make(map[Partition]int64, len(positions))
	var request kadm.OffsetForLeaderEpochRequest
	for p, position := range positions {
		surviving[p] = position.Offset
		if position.LeaderEpoch >= 0 {
			request.Add(p.Topic, p.Number, position.LeaderEpoch)
		}
	}
	if len(request) == 0 {
		return surviving, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ends, err := c.admin.OffsetForLeaderEpoch(ctx, request)
	for topic, partitions := range request {
		for number := range partitions {
			p := Partition{topic, number}
			end, found := ends[topic][number]
			if !found || end.Err != nil {
				return nil, fmt.Errorf("find the end of a leader epoch of %s: %w", p, cmp.Or(end.Err, err, errNoAnswer))
			}
			if end.EndOffset >= 0 {
				surviving[p] = min(surviving[p], end.EndOffset)
			}
		}
	}
	return surviving, nil
}
