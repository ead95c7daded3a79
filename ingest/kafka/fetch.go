package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Fetch reads some committed records of a partition from offset on, and returns
// the position after them. Unlike a Reader it shows progress over stretches
// without a record: compacted, aborted, or only markers.
func (c *Client) Fetch(ctx context.Context, p Partition, topicID [16]byte, offset int64, budget int) (records []*kgo.Record, next int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := c.fetchFromLeader(ctx, p, topicID, offset)
	if err != nil {
		return nil, offset, fmt.Errorf("read %s at offset %d: %w", p, offset, err)
	}
	buffers := newBuffers(budget)
	read, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Offset: offset, IsolationLevel: kgo.ReadCommitted(), Topic: p.Topic, Partition: p.Number, Pools: []kgo.Pool{buffers},
	}, answer, buffers, nil)
	if read.Err != nil && !errors.Is(read.Err, errOverBudget) {
		return nil, offset, fmt.Errorf("read %s at offset %d: %w", p, offset, read.Err)
	}
	return read.Records, next, nil
}

func (c *Client) fetchFromLeader(ctx context.Context, p Partition, topicID [16]byte, offset int64) (*kmsg.FetchResponseTopicPartition, error) {
	leader, err := c.leader(ctx, p)
	if err != nil {
		return nil, err
	}
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = p.Number, offset, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = 500, 1, partition.PartitionMaxBytes
	request.IsolationLevel, request.SessionEpoch = 1, -1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, TopicID: topicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := request.RequestWith(ctx, c.requests.Broker(leader))
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return nil, err
	}
	if len(response.Topics) == 0 && response.ThrottleMillis > 0 {
		return &kmsg.FetchResponseTopicPartition{}, nil // over a quota; franz-go delays the next request
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, errNoAnswer
	}
	return &response.Topics[0].Partitions[0], nil
}

func (c *Client) leader(ctx context.Context, p Partition) (int, error) {
	metadata, err := c.requests.RequestCachedMetadata(ctx, metadataRequest([]string{p.Topic}), 0)
	if err != nil {
		return 0, err
	}
	for _, topic := range metadata.Topics {
		for _, partition := range topic.Partitions {
			if partition.Partition == p.Number && partition.Leader >= 0 {
				return int(partition.Leader), nil
			}
		}
	}
	return 0, kerr.LeaderNotAvailable
}
