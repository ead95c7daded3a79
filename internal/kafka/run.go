package kafka

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Run is some record batches as a broker sent them. Runs may be unpacked at the
// same time, each by one goroutine.
type Run interface {
	// Size is about how many bytes the run takes unpacked. A producer's batch is never divided, so it can be many.
	Size() int
	// Unpack returns the next records, which are valid until into is used again,
	// and whether there are more.
	Unpack(into *Buffers) (records []*kgo.Record, more bool, err error)
}

type run struct {
	segments []segment
	size     int
	ratio    *atomic.Int64
}

// segment is batches that follow each other in a partition. Records below from are not wanted.
type segment struct {
	Partition
	from    int64
	batches []byte
}

func (r *run) Size() int { return r.size }

func (r *run) Unpack(into *Buffers) ([]*kgo.Record, bool, error) {
	records, err := r.unpack(into)
	if into.compressed > 0 {
		r.ratio.Store(int64(16 * into.bytes.used / into.compressed))
	}
	return records, len(r.segments) > 0, err
}

// unpack takes from the front of the segments until the buffers are full.
func (r *run) unpack(into *Buffers) ([]*kgo.Record, error) {
	defer into.forgetUpTo(into.records.used, len(into.listed))
	into.reset()
	for len(r.segments) > 0 && !into.isFull() {
		s := &r.segments[0]
		read, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
			Offset: s.from, Topic: s.Topic, Partition: s.Number, Pools: into.pools,
			KeepControlRecords: true, // so that the committed offset passes them and the lag reaches zero
		}, &kmsg.FetchResponseTopicPartition{Partition: s.Number, RecordBatches: s.batches}, into, nil)
		if read.Err == nil && next == s.from && !into.isFull() {
			read.Err = errDamagedBatch
		}
		if read.Err != nil && !errors.Is(read.Err, errFull) {
			return nil, fmt.Errorf("read %s at offset %d: %w", s.Partition, next, read.Err)
		}
		into.listed = append(into.listed, read.Records...)
		if s.skipTo(next); len(s.batches) == 0 {
			r.segments = r.segments[1:]
		}
	}
	return into.listed, nil
}

func (s *segment) skipTo(offset int64) {
	for s.from = offset; len(s.batches) > 0; {
		batch, _ := firstBatch(s.batches) // pack has seen it whole
		if batch.end() > offset {
			return
		}
		s.batches = s.batches[len(batch):]
	}
}
