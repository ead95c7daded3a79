package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// groupBytes keeps a request of many records below a topic's default size limit.
	groupBytes = 512 << 10
	// largestRecord lets the broker judge a large record, by its compressed size.
	largestRecord       = 96 << 20
	defaultMessageBytes = 1 << 20
)

func producerOptions() []kgo.Opt {
	return []kgo.Opt{
		kgo.ProducerBatchCompression(kgo.ZstdCompression(), kgo.GzipCompression()),
		kgo.ProducerBatchMaxBytes(largestRecord),
		kgo.ProducerLinger(0),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int {
			return func(r *kgo.Record, partitions int) int { return int(r.Partition) % partitions }
		})),
		// Dead letters may repeat, and an idempotent write cannot be given up.
		kgo.DisableIdempotentWrite(),
	}
}

// Produce returns once all in-sync replicas hold the records. After an error
// any of them may have been stored. It does not change the records, whose
// Partition it takes modulo the topic's partitions.
func (c *Client) Produce(ctx context.Context, records []*kgo.Record) error {
	for limit := groupBytes; len(records) > 0; {
		n, size := 1, RecordSize(records[0])
		for ; n < len(records) && size+RecordSize(records[n]) <= limit; n++ {
			size += RecordSize(records[n])
		}
		switch err := c.produceGroup(ctx, records[:n]); {
		case err == nil:
			records = records[n:]
		case errors.Is(err, kerr.MessageTooLarge) && n > 1:
			limit = size / 2 // the topic's limit is on a batch, and each record alone may fit it
		default:
			return fmt.Errorf("write to topic %s: %w", records[0].Topic, err)
		}
	}
	return nil
}

func (c *Client) produceGroup(ctx context.Context, group []*kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	results := make(chan error, len(group))
	for _, record := range group {
		own := *record
		c.requests.Produce(ctx, &own, func(_ *kgo.Record, err error) { results <- err })
	}
	for range group {
		select {
		case err := <-results:
			if errors.Is(err, kerr.UnknownTopicID) || errors.Is(err, kerr.UnknownTopicOrPartition) {
				c.requests.PurgeTopicsFromProducing(group[0].Topic) // it may come back with another id
			}
			if errors.Is(err, kerr.MessageTooLarge) {
				return fmt.Errorf("raise its max.message.bytes: %w", err)
			}
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// RecordSize is about what a record takes, in memory or uncompressed.
func RecordSize(r *kgo.Record) int {
	size := recordOverhead + len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		size += 48 + len(header.Key) + len(header.Value)
	}
	return size
}

// EnsureArchive makes sure that a topic can keep copies of the pipeline's
// records. One that it creates keeps them for ever.
func (c *Client) EnsureArchive(ctx context.Context, topic string) error {
	if exists, err := c.usableArchive(ctx, topic); exists || err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	limits, err := c.topicSetting(ctx, "max.message.bytes", c.options.Topics...)
	if err != nil {
		return err
	}
	limit := defaultMessageBytes
	for _, text := range limits {
		if n, err := strconv.Atoi(text); err == nil {
			limit = max(limit, n)
		}
	}
	_, err = c.admin.CreateTopic(ctx, 1, -1, map[string]*string{
		"cleanup.policy":    new("delete"),
		"retention.ms":      new("-1"),
		"retention.bytes":   new("-1"),
		"max.message.bytes": new(strconv.Itoa(min(2*limit, largestRecord))),
	}, topic)
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return fmt.Errorf("topic %s does not exist, and creating it failed: %w", topic, err)
	}
	return nil
}

// usableArchive fails for a topic that exists and would not keep its records.
func (c *Client) usableArchive(ctx context.Context, topic string) (exists bool, err error) {
	existing, err := c.Topics(ctx, []string{topic})
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, exists := existing[topic]; exists {
		policies, err := c.topicSetting(ctx, "cleanup.policy", topic)
		if slices.ContainsFunc(policies, func(policy string) bool { return strings.Contains(policy, "compact") }) {
			err = fmt.Errorf("topic %s is compacted, which would discard records: set its cleanup.policy to delete", topic)
		}
		return true, err
	}
	return false, nil
}

// topicSetting returns the values of those topics that exist, if this principal may read them.
func (c *Client) topicSetting(ctx context.Context, name string, topics ...string) ([]string, error) {
	described, err := c.admin.DescribeTopicConfigs(ctx, topics...)
	var values []string
	for _, topic := range described {
		if !errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
			err = cmp.Or(err, topic.Err)
		}
		for _, setting := range topic.Configs {
			if setting.Key == name {
				values = append(values, setting.MaybeValue())
			}
		}
	}
	if err != nil && !errors.Is(err, kerr.TopicAuthorizationFailed) {
		return nil, fmt.Errorf("read %s of %q: %w", name, topics, err)
	}
	return values, nil
}
