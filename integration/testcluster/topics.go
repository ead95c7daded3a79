package testcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// CreateTopic returns when every partition has a leader. config may be nil.
func (b *Broker) CreateTopic(ctx context.Context, topic string, partitions int32, config map[string]string) error {
	values := make(map[string]*string, len(config))
	for name, value := range config {
		values[name] = &value
	}
	return b.Admin(func(admin *kadm.Client) error {
		if _, err := admin.CreateTopic(ctx, partitions, int16(len(b.Nodes)), values, topic); err != nil {
			return fmt.Errorf("create topic %s: %w", topic, err)
		}
		return persist(ctx, func() error {
			_, err := checked(admin.ListEndOffsets(ctx, topic))
			return err
		})
	})
}

// Produce writes records, each to the topic and partition that it names, and
// sets their offsets.
func (b *Broker) Produce(ctx context.Context, records ...*kgo.Record) error {
	client, err := b.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return err
	}
	defer client.Close()
	return client.ProduceSync(ctx, records...).FirstErr()
}

// ProduceValues deals values to the topic's partitions in turn, in LZ4 batches,
// and returns when all are acknowledged. It keeps the slices until then.
func (b *Broker) ProduceValues(ctx context.Context, topic string, values iter.Seq[[]byte]) error {
	client, err := b.Client(
		kgo.RecordPartitioner(kgo.RoundRobinPartitioner()),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()),
		// Batches are then cut by size, not by how fast this machine happens to be.
		kgo.ProducerLinger(100*time.Millisecond),
		kgo.MaxBufferedRecords(100_000),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	promise := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(fmt.Errorf("produce to %s: %w", topic, err))
		}
	}
	for value := range values {
		if ctx.Err() != nil {
			break
		}
		client.Produce(ctx, &kgo.Record{Topic: topic, Value: value}, promise)
	}
	err = client.Flush(ctx)
	return cmp.Or(context.Cause(ctx), err)
}

// ReadTopic returns the committed records that a topic holds now, by partition
// and offset.
func (b *Broker) ReadTopic(ctx context.Context, topic string) ([]*kgo.Record, error) {
	client, err := b.Client(
		kgo.ConsumeTopics(topic),
		kgo.FetchMaxWait(100*time.Millisecond),
		// A partition may end in a transaction's marker.
		kgo.KeepControlRecords(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ends, err := unreadEnds(ctx, kadm.NewClient(client), topic)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", topic, err)
	}
	var records []*kgo.Record
	for len(ends) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("read %s: %w", topic, err)
		}
		for record := range fetches.RecordsAll() {
			end := ends[record.Partition]
			if record.Offset < end && !record.Attrs.IsControl() {
				records = append(records, record)
			}
			if record.Offset+1 >= end {
				delete(ends, record.Partition)
			}
		}
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	return records, nil
}

// unreadEnds returns the last stable offset of each partition that is not empty.
func unreadEnds(ctx context.Context, admin *kadm.Client, topic string) (map[int32]int64, error) {
	starts, startsErr := checked(admin.ListStartOffsets(ctx, topic))
	stable, stableErr := checked(admin.ListCommittedOffsets(ctx, topic))
	ends := map[int32]int64{}
	for partition, end := range stable[topic] {
		if end.Offset > starts[topic][partition].Offset {
			ends[partition] = end.Offset
		}
	}
	return ends, cmp.Or(startsErr, stableErr)
}

// GroupOffsets returns a group's committed offsets, with their metadata, by
// topic and partition. A group that does not exist has none.
func (b *Broker) GroupOffsets(ctx context.Context, group string) (kadm.Offsets, error) {
	var fetched kadm.OffsetResponses
	err := b.Admin(func(admin *kadm.Client) (err error) {
		fetched, err = checked(admin.FetchOffsets(ctx, group))
		return err
	})
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("fetch the offsets of group %s: %w", group, err)
	}
	return fetched.Offsets(), nil
}

// checked brings out the errors that kadm leaves inside a response.
func checked[Response interface{ Error() error }](response Response, err error) (Response, error) {
	if err != nil {
		return response, err
	}
	return response, response.Error()
}

// persist repeats an attempt while the brokers answer with an error that passes.
func persist(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		if !kerr.IsRetriable(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(context.Cause(ctx), err)
		case <-time.After(pollInterval):
		}
	}
}
