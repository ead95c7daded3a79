package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest"
	"github.com/chute-ingest/chute/ingest/sample"
	"github.com/chute-ingest/chute/internal/kafka"
)

const (
	sampleTimeout = time.Minute
	// newestRecords stand for a batch.
	newestRecords = 4000
)

// topicSample is what the topics that exist have shown.
type topicSample struct {
	client     *kafka.Client
	partitions []kafka.Partition
	runs       [][]*kgo.Record
	// newest is in order of time.
	newest []*kgo.Record
	// rate is in records a second.
	rate float64
}

// checkKafka returns nil if no topic can be looked at. Else the caller closes the client.
func (c *checker) checkKafka(ctx context.Context, sampleSize int) *topicSample {
	names, err := c.Topics(ctx)
	if err != nil {
		c.note(Fault, kafkaSubject, "%v", err)
		return nil
	}
	c.Kafka.Topics, c.Ingest.Topics, c.report.Topics = names, names, names
	client, err := kafka.New(c.Kafka)
	if err != nil {
		c.note(Fault, kafkaSubject, "%v", err)
		return nil
	}
	source, err := c.openTopics(ctx, client)
	if err != nil {
		c.note(Fault, kafkaSubject, "%v", err)
	}
	if err == nil || errors.Is(err, kerr.TopicAuthorizationFailed) {
		c.checkACLs(ctx, client)
	}
	if source == nil {
		client.Close()
		return nil
	}
	s := &topicSample{client: client, partitions: source.Partitions()}
	if err := s.read(ctx, source, sampleSize); err != nil {
		c.note(Fault, kafkaSubject, "%v", err)
		s.runs, s.newest = nil, nil
	} else {
		c.note(OK, kafkaSubject, "the brokers serve %s of %s", count(len(s.partitions), "partition"), strings.Join(kafka.TopicNames(s.partitions), ", "))
	}
	return s
}

func (c *checker) openTopics(ctx context.Context, client *kafka.Client) (*sample.Source, error) {
	topics, err := client.Topics(ctx, c.Kafka.Topics)
	if err != nil {
		return nil, err
	}
	switch letters, err := client.CheckLetterTopic(ctx, c.Ingest.DeadLetterTopic); {
	case err != nil:
		c.note(Fault, deadLettersSubject, "%v", err)
	case letters.Exists && letters.Replicas < letters.SourceReplicas:
		c.note(Advice, deadLettersSubject, "topic %s has %s and its source has %d, so losing fewer brokers would lose letters and halt the pipeline: add replicas with kafka-reassign-partitions",
			c.Ingest.DeadLetterTopic, count(letters.Replicas, "replica"), letters.SourceReplicas)
	case letters.Exists:
		c.note(OK, deadLettersSubject, "topic %s exists", c.Ingest.DeadLetterTopic)
	default:
		c.note(OK, deadLettersSubject, "topic %s will be created", c.Ingest.DeadLetterTopic)
	}
	for _, name := range c.Kafka.Topics {
		switch _, exists := topics[name]; {
		case exists:
		case len(topics) == 0:
			c.note(Fault, kafkaSubject, "topic %s does not exist, and the pipeline would wait for it", name)
		default:
			c.note(Advice, kafkaSubject, "topic %s does not exist; the pipeline would read only %s until it does", name, strings.Join(slices.Sorted(maps.Keys(topics)), ", "))
		}
	}
	if len(topics) == 0 {
		return nil, nil
	}
	return sample.Open(ctx, client, topics)
}

func (s *topicSample) read(ctx context.Context, source *sample.Source, size int) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, sampleTimeout, fmt.Errorf("no sample within %v: lower --sample", sampleTimeout))
	defer cancel()
	if s.rate, err = source.Rate(ctx, time.Now()); err == nil && size > 0 {
		if s.runs, err = source.Spread(ctx, size); err == nil {
			s.newest, err = source.Newest(ctx, min(size, newestRecords))
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (c *checker) checkGroup(ctx context.Context, topics *topicSample) {
	if c.destination == nil {
		c.note(Skipped, groupSubject, "the offsets of group %s cannot be judged until the table is usable", c.Ingest.Group)
		return
	}
	options := c.Ingest
	options.Broker = topics.client
	faults := ingest.Preflight(ctx, options, c.destination, topics.partitions)
	for _, fault := range faults {
		c.note(Fault, groupSubject, "%v", fault)
	}
	if len(faults) == 0 {
		c.note(OK, groupSubject, "group %s has a place to start, and no member that writes elsewhere", options.Group)
	}
}
