package ingest

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/ingest/deadletter"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/intent"
	"github.com/chute-ingest/chute/ingest/kafka"
	"github.com/chute-ingest/chute/ingest/stage"
	"github.com/chute-ingest/chute/internal/retry"
)

// filler turns the records of the term's partitions into batches. Two sets of
// blocks go round between it and the writer, which bounds the memory.
type filler struct {
	*term
	// stager is its own, as the writer may rebuild a batch meanwhile.
	stager *stager
	sealed chan *batch
	spare  chan *batcher.Batch

	positions map[kafka.Partition]kafka.Position
	polled    chan []*kgo.Record
	// waiting are records that were read and are in no batch yet.
	waiting []*kgo.Record
}

func newFiller(t *term) (*filler, error) {
	f := &filler{
		term:      t,
		sealed:    make(chan *batch),
		spare:     make(chan *batcher.Batch, 2),
		positions: t.ledger.positions(),
		polled:    make(chan []*kgo.Record),
	}
	var err error
	if f.stager, err = newStager(t.Plan, t.pipeline.options.Workers); err != nil {
		return nil, stopError{err}
	}
	for range cap(f.spare) {
		blocks, err := t.Plan.NewBatch(len(t.shards))
		if err != nil {
			return nil, stopError{err}
		}
		f.spare <- blocks
	}
	return f, nil
}

// run hands over batches until filling ends or the reader fails, and then what it still holds.
func (f *filler) run() error {
	defer close(f.sealed)
	if len(f.positions) == 0 {
		<-f.filling.Done()
		return nil
	}
	reader, err := f.pipeline.options.Broker.Follow(f.positions, f.Limits.FetchBytes)
	if err != nil {
		return err
	}
	defer reader.Close()

	reading, stopReading := context.WithCancel(f.filling)
	var pump sync.WaitGroup
	var readErr error
	pump.Go(func() { readErr = f.pump(reading, reader) })
	err = f.fillBatches()
	stopReading()
	pump.Wait()
	if err != nil {
		return err
	}
	return readErr
}

func (f *filler) pump(ctx context.Context, reader kafka.Reader) error {
	defer close(f.polled)
	for {
		records, err := reader.Poll(ctx)
		if ctx.Err() != nil || f.prepare(ctx, f.pipeline.schemaWaiter, records) != nil {
			return nil // cancelled on purpose
		}
		if len(records) > 0 {
			select {
			case f.polled <- records:
			case <-ctx.Done():
				return nil
			}
		}
		if err != nil {
			return err
		}
	}
}

func (f *filler) fillBatches() error {
	for f.filling.Err() == nil {
		if len(f.waiting) == 0 {
			if f.waiting = <-f.polled; f.waiting == nil {
				return nil
			}
		}
		b, err := f.newBatch()
		if err != nil {
			return err
		}
		f.fill(b)
	}
	return nil
}

func (f *filler) newBatch() (*batch, error) {
	var blocks *batcher.Batch
	select {
	case blocks = <-f.spare:
	case <-f.working.Done():
		return nil, context.Cause(f.working)
	}
	blocks.Reset()
	if f.isBloated(blocks) {
		var err error
		if blocks, err = f.Plan.NewBatch(len(f.shards)); err != nil {
			return nil, err
		}
	}
	b := &batch{
		Batch:  intent.Batch{Time: time.Now().Truncate(time.Millisecond), Shards: f.currentShards()},
		ranges: map[kafka.Partition]*offsetRange{},
	}
	return b, b.layOut(blocks)
}

// fill adds records to b, of which some are waiting, and hands it over. While
// the writer is busy, a batch that is due goes on growing: that means fewer parts.
func (f *filler) fill(b *batch) {
	due := time.NewTimer(f.Limits.MaxWait)
	defer due.Stop()
	var writer chan<- *batch // nil until b is due
	for f.take(b); !f.isFull(b) && f.filling.Err() == nil; f.take(b) {
		if len(f.waiting) > 0 {
			continue
		}
		select {
		case writer <- b:
			return
		default:
		}
		select {
		case writer <- b:
			return
		case <-due.C:
			writer = f.sealed
		case f.waiting = <-f.polled:
			if f.waiting == nil {
				f.handOver(b)
				return
			}
		}
	}
	f.handOver(b)
}

func (f *filler) handOver(b *batch) {
	select {
	case f.sealed <- b:
	case <-f.working.Done():
	}
}

func (f *filler) isFull(b *batch) bool {
	size := b.blocks.Size() + b.letterBytes
	return b.refusalsFull || b.blocks.Rows() >= f.Limits.MaxRows || size >= f.Limits.MaxBytes ||
		size >= f.Limits.MaxBytes/8 && f.isBloated(b.blocks)
}

// isBloated is for blocks that hold more spare room than growing by halves
// explains. Each column keeps its largest size, which adds up when the records
// change shape or the skew shifts.
func (f *filler) isBloated(blocks *batcher.Batch) bool {
	return blocks.Capacity() > f.Limits.MaxBytes*13/8
}

// take moves some of the waiting records into b.
func (f *filler) take(b *batch) {
	if len(f.waiting) == 0 {
		return
	}
	offered := f.waiting[:min(len(f.waiting), f.Limits.MaxRows-b.blocks.Rows())]
	taken := f.stager.add(b, offered, func(r *kgo.Record, refusal *decode.Refusal) bool {
		offsets := f.rangeOf(b, offered, kafka.PartitionOf(r))
		if b.refusalsFull = !offsets.Refused.Add(r.Offset); b.refusalsFull {
			return false
		}
		b.records.refused++
		b.addLetter(f.letter(deadletter.Letter{Origin: r, TopicID: offsets.topicID, Refusal: refusal}))
		return true
	}, nil)

	for i, r := range offered[:taken] {
		b.count(r)
		if i+1 == taken || !stage.SamePartition(r, offered[i+1]) {
			partition, position := kafka.PartitionOf(r), kafka.Position{Offset: r.Offset + 1, LeaderEpoch: r.LeaderEpoch}
			offsets := f.rangeOf(b, offered, partition)
			offsets.End, offsets.LeaderEpoch = position.Offset, position.LeaderEpoch
			f.positions[partition] = position
			f.pipeline.progress.fetched(partition, offsets)
		}
	}
	for _, r := range offered[:taken] {
		r.Recycle()
	}
	f.waiting = f.waiting[taken:]
}

func (f *filler) rangeOf(b *batch, offered []*kgo.Record, p kafka.Partition) *offsetRange {
	offsets := b.ranges[p]
	if offsets == nil {
		offsets = &offsetRange{Range: intent.Range{Start: f.positions[p].Offset}, topicID: f.ledger.topics[p.Topic].ID}
		offsets.firstTime = offered[slices.IndexFunc(offered, func(r *kgo.Record) bool { return kafka.PartitionOf(r) == p })].Timestamp
		b.ranges[p] = offsets
	}
	return offsets
}

// prepare waits for the records' schemas. An outage of the registry says nothing about the records.
func (t *term) prepare(ctx context.Context, waiter *retry.Waiter, records []*kgo.Record) error {
	return waiter.Do(ctx, func() error { return t.Plan.Decode.Prepare(ctx, records) })
}

func (t *term) letter(l deadletter.Letter) *kgo.Record {
	if t.Plan.Envelope != nil {
		l = l.Again()
	}
	l.Pipeline = t.pipeline.options.Name
	return l.Record(t.pipeline.options.DeadLetterTopic)
}
