package kafka

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// CheckArchive returns the error that EnsureArchive would, and creates nothing.
func (c *Client) CheckArchive(ctx context.Context, topic string) (exists bool, err error) {
	if exists, err := c.usableArchive(ctx, topic); exists || err != nil {
		return exists, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answers, err := c.admin.ValidateCreateTopics(ctx, 1, -1, nil, topic)
	if err = cmp.Or(err, answers.Error()); err != nil {
		return false, fmt.Errorf("topic %s does not exist, and creating it would fail: %w", topic, err)
	}
	return false, nil
}

// Arrival is a record's offset and timestamp.
type Arrival struct {
	Offset int64
	Time   time.Time
}

// FirstSince returns the first record at or after a time, for each partition that has one.
func (c *Client) FirstSince(ctx context.Context, topics []string, since time.Time) (map[Partition]Arrival, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	listed, err := c.admin.ListOffsetsAfterMilli(ctx, since.UnixMilli(), topics...)
	if err = cmp.Or(err, listed.Error()); err != nil {
		return nil, fmt.Errorf("list offsets by time: %w", err)
	}
	arrivals := map[Partition]Arrival{}
	for topic, partitions := range listed {
		for number, first := range partitions {
			if first.Timestamp >= since.UnixMilli() {
				arrivals[Partition{topic, number}] = Arrival{first.Offset, time.UnixMilli(first.Timestamp)}
			}
		}
	}
	return arrivals, nil
}
