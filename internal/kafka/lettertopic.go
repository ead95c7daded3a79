package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

const defaultMessageBytes = 1 << 20

// LetterTopic describes a topic that keeps copies of the pipeline's records.
type LetterTopic struct {
	Exists bool
	// Replicas is 0 unless it exists. SourceReplicas is the most that a topic of the pipeline has.
	Replicas, SourceReplicas int
}

// EnsureLetterTopic makes sure that a topic can keep copies of the pipeline's
// records. One that it creates keeps them for ever, as safely as their source.
func (c *Client) EnsureLetterTopic(ctx context.Context, topic string) error {
	letters, err := c.inspectLetterTopic(ctx, topic)
	if letters.Exists || err != nil {
		return err
	}
	if err := c.createLetterTopic(ctx, topic, letters.SourceReplicas, c.admin.CreateTopics); err != nil {
		return fmt.Errorf("topic %s does not exist, and creating it failed: %w", topic, err)
	}
	return nil
}

// CheckLetterTopic returns the error that EnsureLetterTopic would, and creates nothing.
func (c *Client) CheckLetterTopic(ctx context.Context, topic string) (LetterTopic, error) {
	letters, err := c.inspectLetterTopic(ctx, topic)
	if letters.Exists || err != nil {
		return letters, err
	}
	if err := c.createLetterTopic(ctx, topic, letters.SourceReplicas, c.admin.ValidateCreateTopics); err != nil {
		return letters, fmt.Errorf("topic %s does not exist, and creating it would fail: %w", topic, err)
	}
	return letters, nil
}

// inspectLetterTopic fails for a topic that exists and would not keep its records.
func (c *Client) inspectLetterTopic(ctx context.Context, topic string) (letters LetterTopic, _ error) {
	found, err := c.lookUp(ctx, append([]string{topic}, c.options.Topics...))
	if err != nil {
		return letters, err
	}
	for _, source := range c.options.Topics {
		letters.SourceReplicas = max(letters.SourceReplicas, found[source].replicas())
	}
	switch own, listed := found[topic]; {
	case !listed, errors.Is(own.err, kerr.UnknownTopicOrPartition):
		return letters, nil
	case own.err != nil:
		return letters, fmt.Errorf("describe topic %s: %w", topic, own.err)
	default:
		letters.Exists, letters.Replicas = true, own.replicas()
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	policies, err := c.topicSetting(ctx, "cleanup.policy", topic)
	if slices.ContainsFunc(policies, func(policy string) bool { return strings.Contains(policy, "compact") }) {
		err = fmt.Errorf("topic %s is compacted, which would discard records: set its cleanup.policy to delete", topic)
	}
	return letters, err
}

// replicas is the fewest of any partition, since one that is being moved lists more.
func (l layout) replicas() int {
	if len(l.leaders) == 0 {
		return 0
	}
	fewest := math.MaxInt
	for _, leader := range l.leaders {
		fewest = min(fewest, leader.replicas)
	}
	return fewest
}

type topicCreator func(ctx context.Context, partitions int32, replicas int16, settings map[string]*string, topics ...string) (kadm.CreateTopicResponses, error)

func (c *Client) createLetterTopic(ctx context.Context, topic string, sourceReplicas int, create topicCreator) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	limits, err := c.topicSetting(ctx, "max.message.bytes", c.options.Topics...)
	if err != nil {
		return err
	}
	sourceLimit := 0
	for _, text := range limits {
		if n, err := strconv.Atoi(text); err == nil {
			sourceLimit = max(sourceLimit, n)
		}
	}
	// No fewer than the brokers' default either, for which their min.insync.replicas is meant.
	replicas := int16(-1)
	if byDefault, _ := c.admin.ValidateCreateTopics(ctx, 1, -1, nil, topic); sourceReplicas > max(int(byDefault[topic].ReplicationFactor), 1) {
		replicas = int16(sourceReplicas)
	}
	// A letter is larger than its record, but a policy may allow no more than the source has, or no limit of the topic's own.
	for _, limit := range slices.Compact([]int{min(2*max(sourceLimit, defaultMessageBytes), largestRecord), sourceLimit, 0}) {
		settings := map[string]*string{"cleanup.policy": new("delete"), "retention.ms": new("-1"), "retention.bytes": new("-1")}
		if limit > 0 {
			settings["max.message.bytes"] = new(strconv.Itoa(limit))
		}
		answers, sendErr := create(ctx, 1, replicas, settings, topic)
		if err = cmp.Or(sendErr, answers[topic].Err); err == nil || errors.Is(err, kerr.TopicAlreadyExists) {
			return nil
		}
		if words := answers[topic].ErrMessage; words != "" && !strings.Contains(err.Error(), words) {
			err = fmt.Errorf("%w The broker says: %s", err, words)
		}
		if !errors.Is(err, kerr.PolicyViolation) && !errors.Is(err, kerr.InvalidConfig) {
			break
		}
	}
	return err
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
