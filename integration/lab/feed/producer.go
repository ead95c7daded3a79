package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Producer makes topics and groups and fills the topics. It remembers which are
// its own, and deletes no others. It is for one goroutine at a time.
type Producer struct {
	client *kgo.Client
	admin  *kadm.Client
	shelf  *Shelf
	buffer []byte

	topics, groups []string
}

// NewProducer takes the shelf that stands in front of the brokers, or nil.
func NewProducer(brokers []string, shelf *Shelf) (*Producer, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.MetadataMinAge(50*time.Millisecond))
	if err != nil {
		return nil, err
	}
	return &Producer{client: client, admin: kadm.NewClient(client), shelf: shelf}, nil
}

// Topic is one that a Producer has made.
type Topic struct {
	Name string

	id      [16]byte
	leaders []int32
	sent    int
}

// CreateTopic returns when every partition has a leader. With bounded set, the
// brokers keep only each partition's last 256 MiB.
func (p *Producer) CreateTopic(ctx context.Context, name string, partitions int, bounded bool) (*Topic, error) {
	var config map[string]*string
	if bounded {
		config = map[string]*string{"retention.bytes": new("268435456"), "segment.bytes": new("67108864")}
	}
	p.topics = append(p.topics, name) // An interrupted request may still take effect.
	if _, err := p.admin.CreateTopic(ctx, int32(partitions), -1, config, name); err != nil {
		if errors.Is(err, kerr.TopicAlreadyExists) {
			p.topics = p.topics[:len(p.topics)-1]
		}
		return nil, fmt.Errorf("create topic %s: %w", name, err)
	}
	t := &Topic{Name: name, leaders: make([]int32, partitions)}
	pause := backoff.WithMaxRetries(backoff.NewConstantBackOff(100*time.Millisecond), 300)
	if err := backoff.Retry(func() error { return p.findLeaders(ctx, t) }, backoff.WithContext(pause, ctx)); err != nil {
		return nil, fmt.Errorf("find the leaders of %s: %w", name, err)
	}
	if p.shelf != nil {
		p.shelf.addTopic(t)
	}
	return t, nil
}

func (p *Producer) findLeaders(ctx context.Context, t *Topic) error {
	// Only a leader that has taken up its work answers this.
	ends, err := p.admin.ListEndOffsets(ctx, t.Name)
	if err := cmp.Or(err, ends.Error()); err != nil {
		return err
	}
	topics, err := p.admin.ListTopics(ctx, t.Name)
	if err != nil {
		return err
	}
	detail := topics[t.Name]
	if len(detail.Partitions) != len(t.leaders) {
		return cmp.Or[error](detail.Err, kerr.LeaderNotAvailable)
	}
	t.id = detail.ID
	for i := range t.leaders {
		t.leaders[i] = detail.Partitions[int32(i)].Leader
	}
	return nil
}

// Send adds a batch to the topic's partitions in turn, and returns when it can be read.
func (p *Producer) Send(ctx context.Context, t *Topic, b Batch) error {
	partition := t.sent % len(t.leaders)
	t.sent++
	if p.shelf != nil {
		// kfake gets a batch without content, which keeps its offsets right.
		p.buffer = frame(p.buffer, b.Rows, kgo.CodecNone, nil)
	} else {
		p.buffer = slices.Grow(p.buffer[:0], b.size)[:b.size]
		if _, err := b.file.ReadAt(p.buffer, b.at); err != nil {
			return err
		}
	}
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis = -1, 30_000
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic: t.Name, TopicID: t.id,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: int32(partition), Records: p.buffer}},
	}}
	response, err := request.RequestWith(ctx, p.client.Broker(int(t.leaders[partition])))
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("produce to %s: %w", t.Name, err)
	}
	if p.shelf != nil {
		p.shelf.add(t, partition, b)
	}
	return nil
}

// OwnGroup makes a consumer group one of those that Close deletes.
func (p *Producer) OwnGroup(name string) { p.groups = append(p.groups, name) }

// DeleteTopics deletes every topic that the producer has made so far.
func (p *Producer) DeleteTopics(ctx context.Context) error {
	if len(p.topics) == 0 {
		return nil
	}
	answers, err := p.admin.DeleteTopics(ctx, p.topics...)
	for _, answer := range answers {
		if !errors.Is(answer.Err, kerr.UnknownTopicOrPartition) {
			err = cmp.Or(err, answer.Err)
		}
	}
	if err != nil {
		return fmt.Errorf("delete the topics %v: %w", p.topics, err)
	}
	if p.shelf != nil {
		p.shelf.clear()
	}
	p.topics = nil
	return nil
}

// Close deletes the producer's topics and groups.
func (p *Producer) Close(ctx context.Context) error {
	defer p.client.Close()
	return errors.Join(p.deleteGroups(ctx), p.DeleteTopics(ctx))
}

func (p *Producer) deleteGroups(ctx context.Context) error {
	if len(p.groups) == 0 {
		return nil
	}
	answers, err := p.admin.DeleteGroups(ctx, p.groups...)
	faults := []error{err}
	for _, answer := range answers {
		if answer.Err != nil && !errors.Is(answer.Err, kerr.GroupIDNotFound) {
			faults = append(faults, fmt.Errorf("delete group %s: %w", answer.Group, answer.Err))
		}
	}
	return errors.Join(faults...)
}
