package ingest

import (
	"cmp"
	"context"
	"slices"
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
	sealed chan *batch
	spare  chan *batcher.Batch

	positions map[kafka.Partition]kafka.Position
	layout    layout
	decoders  *decoders
	started   time.Time

	// open is the batch being filled, if any. due fires when it has waited long
	// enough, and from then on writer is sealed.
	open   *batch
	due    <-chan time.Time
	writer chan<- *batch
}

func newFiller(t *term) (*filler, error) {
	f := &filler{term: t, sealed: make(chan *batch), spare: make(chan *batcher.Batch, 2), positions: t.ledger.positions(), started: time.Now()}
	for range cap(f.spare) {
		b := &batch{Batch: intent.Batch{Shards: t.currentShards()}}
		if err := t.layOut(b); err != nil {
			return nil, err
		}
		f.layout = b.layout
		f.spare <- b.blocks
	}
	return f, nil
}

// run hands over batches until filling ends or the reader fails, and then what it still holds.
func (f *filler) run() (err error) {
	defer close(f.sealed)
	if len(f.positions) == 0 {
		<-f.filling.Done()
		return nil
	}
	if f.decoders, err = f.startDecoders(f.positions, f.layout); err != nil {
		return err
	}
	err = f.fill()
	f.decoders.stop()
	f.handOver()
	return cmp.Or(err, f.decoders.close())
}

// fill takes the decoders' chunks in order. While the writer is busy, a batch that
// is due goes on growing: that means fewer parts.
func (f *filler) fill() error {
	var next *job
	for f.filling.Err() == nil {
		queue, staged := f.decoders.queue, (chan struct{})(nil)
		if next != nil {
			queue, staged = nil, next.staged
		}
		select {
		case <-f.filling.Done():
		case <-f.due:
			f.writer = f.sealed
		case f.writer <- f.open:
			f.open, f.due, f.writer = nil, nil, nil
		case next = <-queue:
			if next == nil {
				return nil
			}
		case <-staged:
			if err := f.accept(next); err != nil && f.filling.Err() == nil {
				return err
			} else if err == nil && f.decoders.release(next) {
				next = nil
			}
		}
	}
	return nil
}

// accept moves a job's chunk, or its first part, into the open batch.
func (f *filler) accept(j *job) (err error) {
	// The last records of a backlog have done their waiting in the log.
	if j.endsBacklog && f.open != nil && time.Since(f.started) >= f.Limits.MaxWait {
		f.writer = f.sealed
	}
	if j.err != nil || len(j.waiting) == 0 {
		return j.err
	}
	if f.open == nil {
		if f.open, err = f.newBatch(); err != nil {
			return err
		}
		f.decoders.now.Store(f.open.Time.UnixMilli())
	}
	if j.UsesClock() && !j.now.Equal(f.open.Time) {
		return nil // to be routed again, by this batch's time
	}
	// Not before: a batch that fell due while empty would have the chunk routed again for the next, for ever.
	if f.due == nil {
		f.due = time.After(f.Limits.MaxWait)
	}
	f.take(f.open, j)
	switch used, held := f.open.blocks.Footprint(); {
	case f.isFull(f.open, used, held):
		f.handOver()
	case used >= f.Limits.MaxBytes/16:
		f.open.blocks.Reserve(f.expectedGrowth(f.open, used))
	}
	return nil
}

// expectedGrowth is by how much b will have grown when it meets its first limit, and a little more.
func (f *filler) expectedGrowth(b *batch, used int) float64 {
	l := f.Limits
	return 1.1 * min(float64(l.MaxBytes)/float64(used), float64(l.MaxRows)/float64(b.blocks.Rows()), float64(l.MaxWait)/float64(max(time.Since(b.Time), 1)))
}

func (f *filler) newBatch() (*batch, error) {
	b := &batch{ranges: map[kafka.Partition]*offsetRange{}, layout: f.layout}
	select {
	case b.blocks = <-f.spare:
	case <-f.working.Done():
		return nil, context.Cause(f.working)
	}
	b.Batch = intent.Batch{Time: time.Now().Truncate(time.Millisecond), Shards: f.currentShards()}
	b.blocks.Reset()
	if _, held := b.blocks.Footprint(); f.isBloated(held) {
		if err := f.layOut(b); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func (f *filler) handOver() {
	if f.open == nil {
		return
	}
	if len(f.open.ranges) == 0 { // its first chunk was never taken
		f.spare <- f.open.takeBlocks()
	} else {
		select {
		case f.sealed <- f.open:
		case <-f.working.Done():
		}
	}
	f.open, f.due, f.writer = nil, nil, nil
}

func (f *filler) isFull(b *batch, used, held int) bool {
	used += b.letterBytes
	return b.refusalsFull || b.blocks.Rows() >= f.Limits.MaxRows || used >= f.Limits.MaxBytes ||
		used >= f.Limits.MaxBytes/8 && f.isBloated(held)
}

// isBloated is for blocks that hold more spare room than growing by halves
// explains. Each column keeps its largest size, which adds up when the records
// change shape or the skew shifts.
func (f *filler) isBloated(held int) bool { return held > f.Limits.MaxBytes*13/8 }

// take moves as many of the job's staged records into b as it has room for.
func (f *filler) take(b *batch, j *job) {
	records := j.waiting
	taken := j.addTo(b, f.Limits.MaxRows-b.blocks.Rows(), func(r *kgo.Record, refusal *decode.Refusal) bool {
		offsets := b.ranges[kafka.PartitionOf(r)]
		if offsets == nil {
			offsets = f.beginRange(b, records[slices.IndexFunc(records, func(first *kgo.Record) bool { return stage.SamePartition(first, r) })])
		}
		if b.refusalsFull = !offsets.Refused.Add(r.Offset); b.refusalsFull {
			return false
		}
		b.records.refused++
		b.addLetter(f.letter(deadletter.Letter{Origin: r, TopicID: offsets.topicID, Refusal: refusal}))
		return true
	})
	j.waiting = records[taken:]
	for _, stretch := range j.Stretches() {
		if stretch.From >= taken {
			break
		}
		first, last := records[stretch.From], records[min(stretch.To, taken)-1]
		partition, position := kafka.PartitionOf(last), kafka.Position{Offset: last.Offset + 1, LeaderEpoch: last.LeaderEpoch}
		offsets := b.ranges[partition]
		if offsets == nil {
			offsets = f.beginRange(b, first)
		}
		offsets.End, offsets.LeaderEpoch = position.Offset, position.LeaderEpoch
		f.positions[partition] = position
		f.pipeline.progress.fetched(partition, offsets)
	}
}

func (f *filler) beginRange(b *batch, first *kgo.Record) *offsetRange {
	p := kafka.PartitionOf(first)
	b.ranges[p] = &offsetRange{Range: intent.Range{Start: f.positions[p].Offset}, topicID: f.ledger.topics[p.Topic].ID, firstTime: first.Timestamp}
	return b.ranges[p]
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
