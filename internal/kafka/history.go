package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const scanBudget = 1 << 20

// ReadersOf lists the members of any group that may read one of the topics.
// One group often serves many topics, and its other members do not matter.
func (c *Client) ReadersOf(ctx context.Context, group string, topics []string) ([]Member, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	classic, err := c.describeGroup(ctx, group)
	if err != nil {
		return nil, err
	}
	if classic.State == "Dead" {
		return c.readersOfConsumerGroup(ctx, group, topics)
	}
	var readers []Member
	for _, member := range classic.Members {
		if read := subscriptionOf(member); classic.ProtocolType != "consumer" || len(read) == 0 || sharesTopic(read, topics) {
			readers = append(readers, Member{Label: member.ClientID, Host: member.ClientHost})
		}
	}
	return readers, nil
}

// readersOfConsumerGroup is for the protocol of Kafka 4, whose groups DescribeGroups does not find.
func (c *Client) readersOfConsumerGroup(ctx context.Context, group string, topics []string) ([]Member, error) {
	if lacks(ctx, c.requests, kmsg.ConsumerGroupDescribe) {
		return nil, nil
	}
	response, err := (&kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}}).RequestWith(ctx, c.requests)
	if err != nil {
		return nil, fmt.Errorf("describe group %s: %w", group, err)
	}
	var readers []Member
	for _, described := range response.Groups {
		if err := kerr.ErrorForCode(described.ErrorCode); err != nil && !errors.Is(err, kerr.GroupIDNotFound) && !errors.Is(err, kerr.UnsupportedVersion) {
			return nil, fmt.Errorf("describe group %s: %w", group, err)
		}
		for _, member := range described.Members {
			read := slices.Clone(member.SubscribedTopics)
			for _, assigned := range slices.Concat(member.Assignment.TopicPartitions, member.TargetAssignment.TopicPartitions) {
				read = append(read, assigned.Topic)
			}
			if len(read) == 0 || sharesTopic(read, topics) {
				readers = append(readers, Member{Label: member.ClientID, Host: member.ClientHost})
			}
		}
	}
	return readers, nil
}

func sharesTopic(a, b []string) bool {
	return slices.ContainsFunc(a, func(topic string) bool { return slices.Contains(b, topic) })
}

// Scan passes every committed record of a topic to take. A topic that does not exist has none.
func (c *Client) Scan(ctx context.Context, topic string, take func(*kgo.Record)) error {
	topics, err := c.Topics(ctx, []string{topic})
	if err != nil {
		return err
	}
	bounds, err := c.Bounds(ctx, topics[topic].Each(topic))
	if err != nil {
		return err
	}
	reader := SpanReader{Fetcher: c, Budget: scanBudget}
	for _, p := range Sorted(bounds) {
		whole := Span{Partition: p, TopicID: topics[topic].ID, Start: bounds[p].Start, End: bounds[p].Stable}
		if err := reader.Each(ctx, whole, func(r *kgo.Record) bool { take(r); return true }); err != nil {
			return err
		}
	}
	return nil
}
