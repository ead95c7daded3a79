package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Bounds are the offsets of a partition's log.
type Bounds struct {
	// Start is the earliest offset that retention has left.
	Start int64
	// Stable is where a reader of committed records stops; End is the high watermark.
	// Neither says whether the log has been cut: that is for Surviving.
	Stable, End int64
}

// mark is what ListOffsets looks for: a time in milliseconds, or an edge of the log.
type mark struct {
	time      int64
	isolation int8
}

func startMark() mark  { return mark{time: -2} }
func stableMark() mark { return mark{time: -1, isolation: 1} }
func endMark() mark    { return mark{time: -1} }

// Bounds fails unless it has the bounds of every given partition, and returns those that it has even so.
func (c *Client) Bounds(ctx context.Context, partitions []Partition) (map[Partition]Bounds, error) {
	bounds, err := askLeaders(ctx, c, unread(partitions), func(ctx context.Context, broker *kgo.Broker, led map[Partition]leader) (map[Partition]outcome[Bounds], error) {
		starts, err := startMark().find(ctx, broker, led)
		if err != nil {
			return nil, err
		}
		stables, err := stableMark().find(ctx, broker, led)
		if err != nil {
			return nil, err
		}
		ends, err := endMark().find(ctx, broker, led)
		outcomes := map[Partition]outcome[Bounds]{}
		for p, end := range ends {
			start, stable := starts[p], stables[p]
			outcomes[p] = outcome[Bounds]{Bounds{start.value.Offset, stable.value.Offset, end.value.Offset}, cmp.Or(start.err, stable.err, end.err)}
		}
		return outcomes, err
	})
	if err != nil {
		err = fmt.Errorf("list offsets: %w", err)
	}
	return bounds, err
}

// Arrival is a record's offset and timestamp.
type Arrival struct {
	Offset int64
	Time   time.Time
}

// FirstSince returns the first record at or after a time, for each partition that has one.
func (c *Client) FirstSince(ctx context.Context, names []string, since time.Time) (map[Partition]Arrival, error) {
	topics, err := c.Topics(ctx, names)
	if err != nil {
		return nil, err
	}
	var partitions []Partition
	for _, name := range names {
		if _, exists := topics[name]; !exists {
			return nil, fmt.Errorf("list offsets by time: topic %s: %w", name, kerr.UnknownTopicOrPartition)
		}
		partitions = append(partitions, topics[name].Each(name)...)
	}
	arrivals, err := askLeaders(ctx, c, unread(partitions), mark{time: since.UnixMilli()}.find)
	if err != nil {
		return nil, fmt.Errorf("list offsets by time: %w", err)
	}
	maps.DeleteFunc(arrivals, func(_ Partition, first Arrival) bool {
		return first.Offset < 0 || first.Time.UnixMilli() < since.UnixMilli()
	})
	return arrivals, nil
}

// find is a question. Unless it fails, it has an outcome for every partition.
func (m mark) find(ctx context.Context, broker *kgo.Broker, led map[Partition]leader) (map[Partition]outcome[Arrival], error) {
	request, outcomes := kmsg.NewPtrListOffsetsRequest(), map[Partition]outcome[Arrival]{}
	request.IsolationLevel = m.isolation
	for _, p := range Sorted(led) {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != p.Topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: p.Number, CurrentLeaderEpoch: led[p].epoch, Timestamp: m.time})
		outcomes[p] = outcome[Arrival]{err: errNoAnswer}
	}
	response, err := request.RequestWith(ctx, redialling{broker})
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Topics {
		for _, found := range topic.Partitions {
			outcomes[Partition{topic.Topic, found.Partition}] = outcome[Arrival]{Arrival{found.Offset, time.UnixMilli(found.Timestamp)}, kerr.ErrorForCode(found.ErrorCode)}
		}
	}
	return outcomes, nil
}

// Surviving returns each position's offset or, if the log has been cut below it,
// the offset of the cut. Only a leader whose epoch is at least the position's can
// tell. It fails like Bounds.
func (c *Client) Surviving(ctx context.Context, positions map[Partition]Position) (map[Partition]int64, error) {
	surviving, err := askLeaders(ctx, c, positions, func(ctx context.Context, broker *kgo.Broker, led map[Partition]leader) (map[Partition]outcome[int64], error) {
		ends, err := epochEnds(ctx, broker, led, positions)
		if err != nil {
			return nil, err
		}
		// The high watermark is the second choice: a deposed leader's stops short of records that it holds.
		unknown := maps.Clone(led)
		maps.DeleteFunc(unknown, func(p Partition, _ leader) bool { _, known := ends[p]; return known })
		if len(unknown) == 0 {
			return ends, nil
		}
		watermarks, err := endMark().find(ctx, broker, unknown)
		for p, watermark := range watermarks {
			ends[p] = outcome[int64]{watermark.value.Offset, watermark.err}
		}
		return ends, err
	})
	for p, end := range surviving {
		surviving[p] = min(end, positions[p].Offset)
	}
	if err != nil {
		err = fmt.Errorf("find the end of a leader epoch: %w", err)
	}
	return surviving, err
}

// epochEnds asks where the positions' epochs end in a leader's log. It leaves out
// the positions without an epoch, and those of which the broker keeps none.
func epochEnds(ctx context.Context, broker *kgo.Broker, led map[Partition]leader, positions map[Partition]Position) (map[Partition]outcome[int64], error) {
	request, ends := kmsg.NewPtrOffsetForLeaderEpochRequest(), map[Partition]outcome[int64]{}
	request.ReplicaID = -1
	for _, p := range Sorted(led) {
		if positions[p].LeaderEpoch < 0 {
			continue
		}
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != p.Topic {
			request.Topics = append(request.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: p.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{Partition: p.Number, CurrentLeaderEpoch: led[p].epoch, LeaderEpoch: positions[p].LeaderEpoch})
		ends[p] = outcome[int64]{err: errNoAnswer}
	}
	if len(ends) == 0 {
		return ends, nil
	}
	response, err := request.RequestWith(ctx, redialling{broker})
	if err != nil && lacks(ctx, broker, kmsg.OffsetForLeaderEpoch) {
		return map[Partition]outcome[int64]{}, nil
	}
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Topics {
		for _, end := range topic.Partitions {
			p, err := Partition{topic.Topic, end.Partition}, kerr.ErrorForCode(end.ErrorCode)
			if ends[p] = (outcome[int64]{end.EndOffset, err}); err == nil && end.EndOffset < 0 || errors.Is(err, kerr.UnsupportedVersion) {
				delete(ends, p)
			}
		}
	}
	return ends, nil
}
