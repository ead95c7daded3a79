package daemon

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chute-ingest/chute/app/setup"
	"github.com/chute-ingest/chute/ingest"
	"github.com/chute-ingest/chute/ingest/lag"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/retry"
)

// backlogInterval is how often Kafka is asked about a pipeline that does not run.
const backlogInterval = 5 * time.Second

// observer keeps what is known of a pipeline from outside it, through reloads and restarts.
type observer struct {
	measuring atomic.Bool
	// failures counts the measurements that Kafka did not answer.
	failures atomic.Int64
	// backlog stands in for a pipeline that has yet to measure its own lag.
	backlog atomic.Pointer[lag.Tracker]

	mu      sync.Mutex
	history history
}

// observers are by the pipelines' names.
type observers struct {
	mu     sync.Mutex
	byName map[string]*observer
}

func (all *observers) of(name string) *observer {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byName == nil {
		all.byName = map[string]*observer{}
	}
	if all.byName[name] == nil {
		all.byName[name] = &observer{}
	}
	return all.byName[name]
}

func (all *observers) keepOnly(runners []*runner) {
	all.mu.Lock()
	defer all.mu.Unlock()
	maps.DeleteFunc(all.byName, func(name string, _ *observer) bool {
		return !slices.ContainsFunc(runners, func(r *runner) bool { return r.name == name })
	})
}

// history is the document at /history.
func (all *observers) history() map[string]Series {
	all.mu.Lock()
	defer all.mu.Unlock()
	series := make(map[string]Series, len(all.byName))
	for name, o := range all.byName {
		o.mu.Lock()
		series[name] = o.history.series()
		o.mu.Unlock()
	}
	return series
}

// observe samples the pipelines and measures their lag until ctx ends.
func (d *daemon) observe(ctx context.Context) {
	var measurements sync.WaitGroup
	defer measurements.Wait()
	for retry.Sleep(ctx, sampleInterval) == nil {
		statuses := d.pipelineStatuses()
		_ = d.readiness(statuses) // so that it does not depend on when a probe comes
		for i := range statuses {
			d.observers.of(statuses[i].Name).sample(&statuses[i])
		}
		runners, _ := d.snapshot()
		d.observers.keepOnly(runners)
		for _, r := range runners {
			if o := d.observers.of(r.name); !d.draining.Load() && o.measuring.CompareAndSwap(false, true) {
				measurements.Go(func() {
					defer o.measuring.Store(false)
					o.measure(ctx, r, func() bool { return retry.Sleep(ctx, backlogInterval) == nil && d.isIdle(r) })
				})
			}
		}
	}
}

// isIdle reports whether a runner is still in use, and has no pipeline.
func (d *daemon) isIdle(r *runner) bool {
	runners, _ := d.snapshot()
	return slices.Contains(runners, r) && r.current() == nil && !d.draining.Load()
}

func (o *observer) sample(status *PipelineStatus) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.history.add(time.Now(), status)
}

// measure asks a pipeline once. In place of one that does not run, it asks Kafka for as
// long as again says so, through one client: each new one would cost a login and a token.
func (o *observer) measure(ctx context.Context, r *runner, again func() bool) {
	if pipeline := r.current(); pipeline != nil {
		if o.backlog.Load() != nil && !pipeline.Status().LagMeasuredAt.IsZero() {
			o.backlog.Store(nil)
		}
		o.count(pipeline.MeasureLag(ctx))
		return
	}
	configured := r.configured()
	broker, err := kafka.New(configured.Kafka())
	if o.count(err); err != nil {
		return
	}
	defer broker.Close()
	for more := true; more; more = again() {
		o.count(o.measureBacklog(ctx, configured, broker))
	}
}

func (o *observer) measureBacklog(ctx context.Context, configured setup.Pipeline, broker *kafka.Client) error {
	configured, err := configured.WithTopicsOf(ctx, broker)
	if err != nil {
		return err
	}
	options := configured.Ingest()
	options.Broker = broker
	o.backlog.CompareAndSwap(nil, &lag.Tracker{})
	return o.backlog.Load().Measure(ctx, options.LagSource(), false)
}

// count logs nothing, as the pipeline logs the faults that hold it up.
func (o *observer) count(err error) {
	if err != nil {
		o.failures.Add(1)
	}
}

// complete adds what the runner does not know.
func (o *observer) complete(status *PipelineStatus) {
	if backlog := o.backlog.Load(); backlog != nil && status.LagMeasuredAt.IsZero() && len(status.Partitions) == 0 {
		status.Report = backlog.Report()
	}
	status.Errors[ingest.Kafka] += o.failures.Load()
	o.mu.Lock()
	defer o.mu.Unlock()
	status.Trend = o.history.trend(status)
}
