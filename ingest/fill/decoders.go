package fill

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/chute-ingest/chute/internal/kafka"
)

// unpackBytes is how much of a run a job holds at once, beside a last record batch.
// Smaller buffers would not keep the memory for a producer's usual batch.
const unpackBytes = 1 << 20

// decoders turn a reader's runs into chunks of rows, many runs at once, and queue
// them in the order in which they were read.
type decoders struct {
	options Options
	layout  layout
	// reading ends when no more chunks are wanted.
	reading context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	idle chan *job
	// room is for the runs that jobs hold. One that needs more than all of it goes alone.
	room      *semaphore.Weighted
	roomBytes int
	// queue is closed when the reader has failed, with readErr, or reading has ended.
	queue   chan *job
	readErr error

	// now is the time of the batch being filled, in Unix milliseconds.
	now atomic.Int64
	// schemaTurn is held by the one job that waits for the registry.
	schemaTurn chan struct{}
}

// job takes one run at a time from compressed bytes to routed rows. One goroutine
// does all of that for a chunk, so the bytes stay in its core's cache.
type job struct {
	*Stager
	buffers *kafka.Buffers
	// run is nil once it has been unpacked to its end.
	run kafka.Run
	// share is what the run has taken of the room.
	share int64
	// waiting are unpacked records that are in no batch yet. The first are staged, unless err is set.
	waiting []*kgo.Record
	err     error
	// staged gets a value when the job's goroutine has ended.
	staged chan struct{}
	// endsBacklog marks the last run of what the logs held at first.
	endsBacklog bool
}

// startDecoders reads in half of Limits.FetchBytes, and decodes in the other half.
func startDecoders(ctx context.Context, o Options, layout layout) (*decoders, error) {
	half := o.Limits.FetchBytes / 2
	// More jobs than cores, since finished ones wait for their turn.
	jobs := min(max(half/(unpackBytes+o.Limits.chunkBytes()), 1), 2*max(o.Workers, 1))
	d := &decoders{options: o, layout: layout, idle: make(chan *job, jobs), queue: make(chan *job, jobs), schemaTurn: make(chan struct{}, 1)}
	d.room, d.roomBytes = semaphore.NewWeighted(int64(half)), half
	for range jobs {
		s, err := o.NewStager()
		if err != nil {
			return nil, err
		}
		d.idle <- &job{Stager: s, buffers: kafka.NewBuffers(unpackBytes), staged: make(chan struct{}, 1)}
	}
	reader, err := o.Follow(o.From, half)
	if err != nil {
		return nil, err
	}
	d.reading, d.stop = context.WithCancel(ctx)
	d.running.Go(func() {
		defer close(d.queue)
		defer reader.Close()
		if err := d.dispatch(reader); d.reading.Err() == nil {
			d.readErr = err
		}
	})
	return d, nil
}

// close returns the reader's fault, if it had one.
func (d *decoders) close() error {
	d.stop()
	d.running.Wait()
	return d.readErr
}

func (d *decoders) dispatch(reader kafka.Reader) error {
	for {
		polled, err := reader.Poll(d.reading)
		if err != nil {
			return err
		}
		runs := polled.Runs
		if polled.EndsBacklog {
			runs = append(runs, nil)
		}
		for _, run := range runs {
			var share int64
			if run != nil {
				share = int64(min(run.Size(), d.roomBytes))
			}
			if err := d.room.Acquire(d.reading, share); err != nil {
				return err
			}
			select {
			case j := <-d.idle:
				j.run, j.share, j.endsBacklog = run, share, run == nil
				d.resume(j)
				d.queue <- j
			case <-d.reading.Done():
				return nil
			}
		}
	}
}

// resume stages the job's next chunk in the background.
func (d *decoders) resume(j *job) {
	d.running.Go(func() {
		if len(j.waiting) == 0 && j.run != nil {
			j.err = d.unpack(j)
		}
		if len(j.waiting) > 0 && j.err == nil {
			j.stage(j.waiting[:min(len(j.waiting), d.options.Limits.MaxRows)], time.UnixMilli(d.now.Load()), d.layout, nil)
		}
		j.staged <- struct{}{}
	})
}

func (d *decoders) unpack(j *job) (err error) {
	var more bool
	if j.waiting, more, err = j.run.Unpack(j.buffers); !more {
		j.run = nil
	}
	if err != nil || d.options.Plan.Decode.Prepare(d.reading, j.waiting) == nil {
		return err
	}
	select {
	case d.schemaTurn <- struct{}{}:
		defer func() { <-d.schemaTurn }()
		return d.options.Prepare(d.reading, d.options.SchemaWaiter, j.waiting)
	case <-d.reading.Done():
		return context.Cause(d.reading)
	}
}

// release passes a job on whose chunk has been taken, and reports whether that was its last.
func (d *decoders) release(j *job) (last bool) {
	if len(j.waiting) > 0 || j.run != nil {
		d.resume(j)
		return false
	}
	j.buffers.Shrink()
	d.room.Release(j.share)
	d.idle <- j
	return true
}
