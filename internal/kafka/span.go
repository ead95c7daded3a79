package kafka

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Span is a partition's offsets from Start up to End.
type Span struct {
	Partition
	TopicID    [16]byte
	Start, End int64
}

// Fetcher is the part of a Client that a SpanReader uses.
type Fetcher interface {
	Fetch(ctx context.Context, p Partition, topicID [16]byte, offset int64, budget int) (records []*kgo.Record, next int64, err error)
}

// SpanReader keeps its last fetch, as one record batch may hold many spans. It is for one goroutine.
type SpanReader struct {
	Fetcher Fetcher
	// Budget is about the most bytes of one fetch.
	Budget int

	fetched Span
	records []*kgo.Record
}

// Read passes a span's committed records to take, some at a time, until take fails or wants no more.
// It goes by position, as the last offset may be compacted, aborted or a marker.
func (r *SpanReader) Read(ctx context.Context, s Span, take func([]*kgo.Record) (more bool, err error)) error {
	for ; s.Start < s.End; s.Start = r.fetched.End {
		if last := r.fetched; s.Partition != last.Partition || s.Start < last.Start || s.Start >= last.End {
			records, next, err := r.Fetcher.Fetch(ctx, s.Partition, s.TopicID, s.Start, r.Budget)
			if err != nil {
				return err
			}
			r.fetched, r.records = Span{Partition: s.Partition, Start: s.Start, End: next}, records
		}
		if more, err := take(slices.Clone(r.records[r.place(s.Start):r.place(s.End)])); !more || err != nil {
			return err
		}
	}
	return nil
}

// Each is Read, one record at a time.
func (r *SpanReader) Each(ctx context.Context, s Span, take func(*kgo.Record) (more bool)) error {
	return r.Read(ctx, s, func(records []*kgo.Record) (bool, error) {
		return !slices.ContainsFunc(records, func(record *kgo.Record) bool { return !take(record) }), nil
	})
}

// place is that of the first record from offset on.
func (r *SpanReader) place(offset int64) int {
	at, _ := slices.BinarySearchFunc(r.records, offset, func(record *kgo.Record, offset int64) int { return cmp.Compare(record.Offset, offset) })
	return at
}
