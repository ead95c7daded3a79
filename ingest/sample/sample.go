// Package sample reads some records of a pipeline's topics without a group and
// without a commit. It knows nothing of what the records hold.
package sample

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/chute-ingest/chute/internal/kafka"
)

const (
	// StretchLength is the most records in one stretch of a Spread.
	StretchLength = 100
	// maxBytes bounds what a sample holds, but for one record a stretch or partition.
	maxBytes = 64 << 20
	// fetchBudget stops a fetch from decompressing much more than is wanted.
	fetchBudget = 256 << 10
	fetchers    = 8

	// The rate is that of the last ratePeriod, or of as much of it as has records.
	ratePeriod, shortestRatePeriod = 10 * time.Minute, time.Minute
)

// Source is the committed records that some topics held when it was opened.
type Source struct {
	client *kafka.Client
	logs   []kafka.Span
}

// Open looks up the offsets of every partition of the topics.
func Open(ctx context.Context, client *kafka.Client, topics map[string]kafka.Topic) (*Source, error) {
	s := &Source{client: client}
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		for number := range topics[name].Partitions {
			s.logs = append(s.logs, kafka.Span{Partition: kafka.Partition{Topic: name, Number: number}, TopicID: topics[name].ID})
		}
	}
	bounds, err := client.Bounds(ctx, s.Partitions())
	if err != nil {
		return nil, err
	}
	for i := range s.logs {
		l := &s.logs[i]
		l.Start, l.End = bounds[l.Partition].Start, bounds[l.Partition].Stable
	}
	return s, nil
}

// Partitions lists the source's partitions, in order.
func (s *Source) Partitions() []kafka.Partition {
	partitions := make([]kafka.Partition, len(s.logs))
	for i, l := range s.logs {
		partitions[i] = l.Partition
	}
	return partitions
}

// Only returns the part of the source that is in the partitions of one number.
func (s *Source) Only(number int32) *Source {
	return &Source{client: s.client, logs: slices.DeleteFunc(slices.Clone(s.logs), func(l kafka.Span) bool { return l.Number != number })}
}

// Spread returns about n records, in stretches of neighbours. The stretches lie evenly over
// all offsets, so each partition and each period has its share, and the same
// offsets give the same sample. No stretch is empty.
func (s *Source) Spread(ctx context.Context, n int) ([][]*kgo.Record, error) {
	spans := spread(s.logs, (n+StretchLength-1)/StretchLength)
	stretches, err := s.readAll(ctx, spans, func(ctx context.Context, from *kafka.SpanReader, l kafka.Span) (stretch []*kgo.Record, err error) {
		room := maxBytes / len(spans)
		err = from.Each(ctx, l, func(r *kgo.Record) bool {
			stretch, room = append(stretch, detach(r)), room-kafka.RecordSize(r)
			return len(stretch) < StretchLength && room > 0
		})
		return stretch, err
	})
	return slices.DeleteFunc(stretches, func(stretch []*kgo.Record) bool { return len(stretch) == 0 }), err
}

// spread cuts the logs into blocks of StretchLength offsets, and draws one from each of
// n equal groups of blocks: a fixed step could fall in with a rhythm of the topic.
// A span goes on up to the next one, as compaction may have thinned its block.
func spread(logs []kafka.Span, n int) (spans []kafka.Span) {
	blocks := func(l kafka.Span) int64 { return (max(l.End-l.Start, 0) + StretchLength - 1) / StretchLength }
	var total, passed int64
	for _, l := range logs {
		total += blocks(l)
	}
	groups, random := min(int64(n), total), rand.New(rand.NewPCG(uint64(total), uint64(n)))
	for group := range groups {
		first, next := group*total/groups, (group+1)*total/groups
		block := first + random.Int64N(next-first)
		for ; block >= passed+blocks(logs[0]); logs = logs[1:] {
			passed += blocks(logs[0])
		}
		span := logs[0]
		span.Start += (block - passed) * StretchLength
		if last := len(spans) - 1; last >= 0 && spans[last].Partition == span.Partition {
			spans[last].End = span.Start
		}
		spans = append(spans, span)
	}
	return spans
}

// Newest returns up to n records from the ends of the partitions, oldest first.
func (s *Source) Newest(ctx context.Context, n int) ([]*kgo.Record, error) {
	// Markers and compaction leave offsets without records, so the reach may have to grow.
	for reach := int64(n/max(len(s.logs), 1) + 1); ; reach *= 4 {
		tails, whole := slices.Clone(s.logs), true
		for i := range tails {
			tails[i].Start = max(tails[i].Start, tails[i].End-reach)
			whole = whole && tails[i].Start == s.logs[i].Start
		}
		cut := make([]bool, len(tails))
		stretches, err := s.readAll(ctx, tails, func(ctx context.Context, from *kafka.SpanReader, l kafka.Span) (stretch []*kgo.Record, err error) {
			stretch, cut[slices.Index(tails, l)], err = readLast(ctx, from, l, maxBytes/len(tails))
			return stretch, err
		})
		records := slices.Concat(stretches...)
		if err != nil || whole || len(records) >= n || slices.Contains(cut, true) {
			slices.SortStableFunc(records, func(a, b *kgo.Record) int {
				return cmp.Or(a.Timestamp.Compare(b.Timestamp), cmp.Compare(a.Offset, b.Offset))
			})
			return records[max(len(records)-n, 0):], err
		}
	}
}

// readLast keeps as many of the last records as there is room for.
func readLast(ctx context.Context, from *kafka.SpanReader, l kafka.Span, room int) (stretch []*kgo.Record, cut bool, err error) {
	err = from.Each(ctx, l, func(r *kgo.Record) bool {
		for stretch, room = append(stretch, detach(r)), room-kafka.RecordSize(r); room < 0 && len(stretch) > 1; stretch = stretch[1:] {
			room, stretch[0], cut = room+kafka.RecordSize(stretch[0]), nil, true
		}
		return true
	})
	return stretch, cut, err
}

// From passes each partition's records from an offset on to take, until that returns false.
func (s *Source) From(ctx context.Context, offset int64, take func(*kgo.Record) bool) error {
	wanted := true
	for _, l := range s.logs {
		if offset < l.Start || offset >= l.End {
			if l.Start >= l.End {
				return fmt.Errorf("%s holds no records", l.Partition)
			}
			return fmt.Errorf("%s holds the offsets from %d to %d, not %d", l.Partition, l.Start, l.End-1, offset)
		}
		l.Start = offset
		if err := s.newReader().Each(ctx, l, func(r *kgo.Record) bool { wanted = take(r); return wanted }); err != nil || !wanted {
			return err
		}
	}
	return nil
}

// Rate returns how many records a second have lately arrived, going by their timestamps.
func (s *Source) Rate(ctx context.Context, now time.Time) (float64, error) {
	firsts, err := s.client.FirstSince(ctx, kafka.TopicNames(s.Partitions()), now.Add(-ratePeriod))
	records, period := int64(0), shortestRatePeriod
	for _, l := range s.logs {
		if first, found := firsts[l.Partition]; found {
			records, period = records+max(l.End-first.Offset, 0), max(period, now.Sub(first.Time))
		}
	}
	return float64(records) / period.Seconds(), err
}

// readAll gives each fetcher a row of neighbouring logs, which may share a fetch.
func (s *Source) readAll(ctx context.Context, logs []kafka.Span, read func(context.Context, *kafka.SpanReader, kafka.Span) ([]*kgo.Record, error)) ([][]*kgo.Record, error) {
	stretches := make([][]*kgo.Record, len(logs))
	group, ctx := errgroup.WithContext(ctx)
	for fetcher := range fetchers {
		group.Go(func() (err error) {
			from := s.newReader()
			for i := fetcher * len(logs) / fetchers; i < (fetcher+1)*len(logs)/fetchers; i++ {
				// An offset is out of range if retention has passed by since Open.
				if stretches[i], err = read(ctx, from, logs[i]); err != nil && !errors.Is(err, kerr.OffsetOutOfRange) {
					return err
				}
			}
			return nil
		})
	}
	return stretches, group.Wait()
}

func (s *Source) newReader() *kafka.SpanReader {
	return &kafka.SpanReader{Fetcher: s.client, Budget: fetchBudget}
}

// detach copies a record, which would otherwise keep its whole fetch in memory.
func detach(r *kgo.Record) *kgo.Record {
	own := *r
	own.Key, own.Value, own.Headers, own.Context = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers), nil
	for i := range own.Headers {
		own.Headers[i].Value = bytes.Clone(own.Headers[i].Value)
	}
	return &own
}
