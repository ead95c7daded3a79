package fill

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/ingest/deadletter"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/ingest/stage"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/retry"
)

// Options say what a Filler reads, and what it makes of that.
type Options struct {
	Recipe
	From   map[kafka.Partition]kafka.Position
	Topics map[string]kafka.Topic
	Follow func(from map[kafka.Partition]kafka.Position, budget int) (kafka.Reader, error)
	// Shards returns the shards as a new batch records them.
	Shards func() []ledger.Shard
	// Workers is how many goroutines decode at once.
	Workers      int
	SchemaWaiter *retry.Waiter
	// Fetched is told whenever a range of the open batch has grown, with the time of its first record.
	Fetched func(p kafka.Partition, r ledger.Range, first time.Time)
}

// Filler turns the records of some partitions into batches. Two sets of
// blocks go round between it and the writer, which bounds the memory.
type Filler struct {
	options Options
	// working ends when all must; filling may end earlier, to let the open batch be handed over.
	working, filling context.Context

	sealed chan *Batch
	spare  chan *batcher.Batch

	positions map[kafka.Partition]kafka.Position
	// firstTimes has the timestamp at which each partition's latest range begins.
	firstTimes map[kafka.Partition]time.Time
	layout     layout
	decoders   *decoders
	started    time.Time

	// open is the batch being filled, if any. due fires when it has waited long
	// enough, and from then on writer is sealed.
	open   *Batch
	due    <-chan time.Time
	writer chan<- *Batch
}

// New returns a filler that does nothing until Run.
func New(o Options) (*Filler, error) {
	f := &Filler{
		options: o, sealed: make(chan *Batch), spare: make(chan *batcher.Batch, 2),
		positions: maps.Clone(o.From), firstTimes: map[kafka.Partition]time.Time{}, started: time.Now(),
	}
	for range cap(f.spare) {
		b := &Batch{}
		b.Shards = o.Shards()
		if err := o.LayOut(b); err != nil {
			return nil, err
		}
		f.layout = b.layout
		f.spare <- b.Blocks
	}
	return f, nil
}

// Sealed gives the batches in order, and is closed when Run returns.
func (f *Filler) Sealed() <-chan *Batch { return f.sealed }

// Recycle takes back the blocks of a batch that has been delivered.
func (f *Filler) Recycle(b *Batch) { f.spare <- b.TakeBlocks() }

// Run hands over batches until filling ends or the reader fails, and then, unless working has ended, what it still holds.
func (f *Filler) Run(working, filling context.Context) (err error) {
	f.working, f.filling = working, filling
	defer close(f.sealed)
	if len(f.positions) == 0 {
		<-f.filling.Done()
		return nil
	}
	if f.decoders, err = startDecoders(filling, f.options, f.layout); err != nil {
		return err
	}
	err = f.fill()
	f.decoders.stop()
	f.handOver()
	return cmp.Or(err, f.decoders.close())
}

// fill takes the decoders' chunks in order. While the writer is busy, a batch that
// is due goes on growing: that means fewer parts.
func (f *Filler) fill() error {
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
func (f *Filler) accept(j *job) (err error) {
	// The last records of a backlog have done their waiting in the log.
	if j.endsBacklog && f.open != nil && time.Since(f.started) >= f.options.Limits.MaxWait {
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
		f.due = time.After(f.options.Limits.MaxWait)
	}
	f.take(f.open, j)
	switch used, held := f.open.Blocks.Footprint(); {
	case f.isFull(f.open, used, held):
		f.handOver()
	case used >= f.options.Limits.MaxBytes/16:
		f.open.Blocks.Reserve(f.expectedGrowth(f.open, used))
	}
	return nil
}

// expectedGrowth is by how much b will have grown when it meets its first limit, and a little more.
func (f *Filler) expectedGrowth(b *Batch, used int) float64 {
	l := f.options.Limits
	return 1.1 * min(float64(l.MaxBytes)/float64(used), float64(l.MaxRows)/float64(b.Blocks.Rows()), float64(l.MaxWait)/float64(max(time.Since(b.Time), 1)))
}

func (f *Filler) newBatch() (*Batch, error) {
	b := &Batch{layout: f.layout}
	select {
	case b.Blocks = <-f.spare:
	case <-f.working.Done():
		return nil, context.Cause(f.working)
	}
	b.Time, b.Shards, b.Extents = time.Now().Truncate(time.Millisecond), f.options.Shards(), map[kafka.Partition]*ledger.Extent{}
	b.Blocks.Reset()
	if _, held := b.Blocks.Footprint(); f.isBloated(held) {
		if err := f.options.LayOut(b); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func (f *Filler) handOver() {
	if f.open == nil {
		return
	}
	if len(f.open.Extents) == 0 { // its first chunk was never taken
		f.Recycle(f.open)
	} else {
		select {
		case f.sealed <- f.open:
		case <-f.working.Done():
		}
	}
	f.open, f.due, f.writer = nil, nil, nil
}

func (f *Filler) isFull(b *Batch, used, held int) bool {
	used += b.letterBytes
	return b.refusalsFull || b.Blocks.Rows() >= f.options.Limits.MaxRows || used >= f.options.Limits.MaxBytes ||
		used >= f.options.Limits.MaxBytes/8 && f.isBloated(held)
}

// isBloated is for blocks that hold more spare room than growing by halves
// explains. Each column keeps its largest size, which adds up when the records
// change shape or the skew shifts.
func (f *Filler) isBloated(held int) bool { return held > f.options.Limits.MaxBytes*13/8 }

// take moves as many of the job's staged records into b as it has room for.
func (f *Filler) take(b *Batch, j *job) {
	records := j.waiting
	taken := j.addTo(b, f.options.Limits.MaxRows-b.Blocks.Rows(), func(r *kgo.Record, refusal *decode.Refusal) bool {
		offsets := b.Extents[kafka.PartitionOf(r)]
		if offsets == nil {
			offsets = f.beginRange(b, records[slices.IndexFunc(records, func(first *kgo.Record) bool { return stage.SamePartition(first, r) })])
		}
		if b.refusalsFull = !offsets.Refused.Add(r.Offset); b.refusalsFull {
			return false
		}
		b.Counts.Refused++
		b.addLetter(f.options.Letter(deadletter.Letter{Origin: r, TopicID: offsets.TopicID, Refusal: refusal}))
		return true
	})
	j.waiting = records[taken:]
	for _, stretch := range j.Stretches() {
		if stretch.From >= taken {
			break
		}
		first, last := records[stretch.From], records[min(stretch.To, taken)-1]
		partition, position := kafka.PartitionOf(last), kafka.Position{Offset: last.Offset + 1, LeaderEpoch: last.LeaderEpoch}
		offsets := b.Extents[partition]
		if offsets == nil {
			offsets = f.beginRange(b, first)
		}
		offsets.End, offsets.LeaderEpoch = position.Offset, position.LeaderEpoch
		f.positions[partition] = position
		f.options.Fetched(partition, offsets.Range, f.firstTimes[partition])
	}
}

func (f *Filler) beginRange(b *Batch, first *kgo.Record) *ledger.Extent {
	p := kafka.PartitionOf(first)
	b.Extents[p] = &ledger.Extent{Range: ledger.Range{Start: f.positions[p].Offset}, TopicID: f.options.Topics[p.Topic].ID}
	f.firstTimes[p] = first.Timestamp
	return b.Extents[p]
}
