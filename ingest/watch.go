package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chute-ingest/chute/ingest/lag"
	"github.com/chute-ingest/chute/ingest/start"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/retry"
)

// stallPeriod is how long a partition's fetches must fail to be reported. A change of leader takes less.
const stallPeriod = 5 * time.Second

// watch measures the lag, and notices what a reader would wait on in silence.
func (t *term) watch(ctx context.Context) {
	for {
		if err := t.pipeline.brokerWaiter.Do(ctx, func() error { return t.look(ctx) }); err != nil || retry.Sleep(ctx, lag.Interval) != nil {
			return
		}
	}
}

func (t *term) look(ctx context.Context) error {
	o := &t.pipeline.options
	topics, err := o.Broker.Topics(ctx, o.Topics)
	if mustStop(err) {
		t.abort(err)
	}
	if err != nil {
		return err
	}
	for name, topic := range topics {
		if known, ok := t.topics[name]; ok && known.ID != topic.ID {
			t.abort(fmt.Errorf("%w: topic %s has been recreated", start.ErrRejoin, name))
			return nil
		}
	}
	bounds, err := o.Broker.Bounds(ctx, t.lease.partitions)
	if err == nil || len(bounds) > 0 {
		t.pipeline.lag.Measured(bounds)
	}
	if slices.ContainsFunc(t.unplaced, func(p kafka.Partition) bool { _, answers := bounds[p]; return answers }) {
		t.stopFilling(errReassigned)
	}
	if reader := t.pipeline.reader.Load(); reader != nil && err == nil {
		err = (*reader).Stalled(stallPeriod)
	}
	return errors.Join(kafka.MissingTopics(o.Topics, topics), err)
}

// MeasureLag is lag.Tracker's Measure.
func (p *Pipeline) MeasureLag(ctx context.Context) error {
	return p.lag.Measure(ctx, p.options.LagSource(), p.termWaiter.Cause() != nil)
}

// LagSource says what to measure the pipeline's lag by.
func (o Options) LagSource() lag.Source {
	return lag.Source{Broker: o.Broker, Topics: o.Topics, FromStart: o.InitialOffset == start.InitialOffset{} || o.InitialOffset.Edge == start.Earliest}
}
