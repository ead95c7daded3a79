package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/chute-ingest/chute/app/setup"
	"github.com/chute-ingest/chute/ingest"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/retry"
	"github.com/chute-ingest/chute/topology/catalog"
)

var errDrainTimeout = errors.New("drain_timeout has passed")

// runner sees one pipeline through its life, or until a reload replaces it.
type runner struct {
	name     string
	resend   bool
	log      *slog.Logger
	starting *retry.Waiter
	turns    turns

	// Ending the first drains the pipeline; ending the second gives up on that.
	beginDrain context.CancelFunc
	abort      context.CancelCauseFunc
	done       chan struct{}
	ended      chan<- struct{}

	mu       sync.Mutex
	config   setup.Pipeline
	metrics  *prometheus.Registry
	resolved *setup.Resolved
	pipeline *ingest.Pipeline
	broker   *kafka.Client
	// notice says how the cluster differs from what the pipeline goes by.
	notice string
	fault  error
}

func (d *daemon) newRunner(p setup.Pipeline) *runner {
	r := &runner{
		name: p.Own.Name, resend: d.Resend, log: d.Log.With("pipeline", p.Own.Name),
		done: make(chan struct{}), ended: d.ended, config: p, turns: d.turns,
	}
	r.starting = retry.New(r.log)
	r.resetMetrics()
	return r
}

// start runs the pipeline in the background, and drains it when ctx ends. resolved may be nil.
func (r *runner) start(ctx context.Context, resolved *setup.Resolved) {
	var wanted, working context.Context
	wanted, r.beginDrain = context.WithCancel(ctx)
	working, r.abort = context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		switch err := r.run(wanted, working, resolved); {
		case errors.Is(err, errDrainTimeout):
			r.log.Warn("drain_timeout has passed; the next owner will finish the open batch")
		case err != nil:
			r.log.Error("stopped", "cause", err.Error())
			r.mu.Lock()
			r.fault = err
			r.mu.Unlock()
		}
		close(r.done)
		select {
		case r.ended <- struct{}{}:
		default:
		}
	}()
}

// drain returns when all the runners have ended.
func drain(runners []*runner, timeout time.Duration) {
	for _, r := range runners {
		r.beginDrain()
		defer time.AfterFunc(timeout, func() { r.abort(errDrainTimeout) }).Stop()
	}
	for _, r := range runners {
		<-r.done
	}
}

func allEnded(runners []*runner) bool {
	return !slices.ContainsFunc(runners, func(r *runner) bool { return r.result() == nil })
}

// result returns the fault that has stopped the pipeline, if one has.
func (r *runner) result() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fault != nil {
		return fmt.Errorf("pipeline %s: %w", r.name, r.fault)
	}
	return nil
}

// run joins the group anew whenever the pipeline's pattern matches other topics.
func (r *runner) run(wanted, working context.Context, resolved *setup.Resolved) (err error) {
	for resolved == nil && wanted.Err() == nil {
		if resolved, err = r.turns.resolve(wanted, r.configured()); setup.IsRefusal(err) {
			return err
		} else if err != nil {
			_ = r.starting.Wait(wanted, err)
		}
	}
	for wanted.Err() == nil {
		r.starting.Succeeded()
		if resolved, err = r.move(wanted, working, resolved); err != nil {
			return err
		}
	}
	return nil
}

// move runs one membership, and returns what the next one starts from.
func (r *runner) move(wanted, working context.Context, resolved *setup.Resolved) (*setup.Resolved, error) {
	broker, err := kafka.New(resolved.Kafka())
	if err != nil {
		return nil, err
	}
	defer broker.Close()
	options := r.options(resolved.Pipeline)
	options.Broker, options.Log, options.Registerer = broker, r.log, r.resetMetrics()
	pipeline := ingest.New(options, resolved.Destination)
	r.swap(pipeline, broker, resolved)
	r.logTarget("found the table", resolved)
	defer context.AfterFunc(wanted, pipeline.Drain)()

	following, stopFollowing := context.WithCancel(working)
	var follower sync.WaitGroup
	topics := resolved.Own.Topics
	follower.Go(func() {
		r.follow(following, broker, func(matched []string) {
			if !slices.Equal(matched, topics) {
				r.log.Info("topics_pattern matches other topics", "topics", matched)
				topics = matched
				pipeline.Drain()
			}
		})
	})
	err = pipeline.Run(working)
	stopFollowing()
	follower.Wait()

	// Only the topics change: shards and weights wait for a reload.
	next := *r.swap(nil, nil, nil)
	next.Own = new(*next.Own)
	next.Own.Topics = topics
	return &next, err
}

// swap returns what the runner went by until now.
func (r *runner) swap(pipeline *ingest.Pipeline, broker *kafka.Client, resolved *setup.Resolved) (previous *setup.Resolved) {
	r.mu.Lock()
	defer r.mu.Unlock()
	previous, r.pipeline, r.broker, r.resolved = r.resolved, pipeline, broker, resolved
	return previous
}

// options are the settings that a running pipeline cannot change.
func (r *runner) options(p setup.Pipeline) ingest.Options {
	o := p.Ingest()
	o.Resend = o.Resend || r.resend
	return o
}

func (r *runner) configured() setup.Pipeline {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.config
}

// target is nil until the table has been found.
func (r *runner) target() *catalog.Target {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.resolved == nil {
		return nil
	}
	return r.resolved.Target
}

func (r *runner) isMoving() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pipeline != nil && r.fault == nil
}

// redirect applies a reload, unless that takes a new runner.
func (r *runner) redirect(configured setup.Pipeline, next *setup.Resolved) (applied bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pipeline == nil || r.fault != nil ||
		!reflect.DeepEqual(r.options(r.resolved.Pipeline), r.options(next.Pipeline)) || !r.resolved.Kafka().CanRotateTo(next.Kafka()) {
		return false
	}
	if security := next.Config.Kafka.Security; !reflect.DeepEqual(r.resolved.Config.Kafka.Security, security) {
		if r.broker.Rotate(security) != nil {
			return false // the new runner meets the same error, and reports it
		}
		r.log.Info("new connections to Kafka use the new credentials")
	}
	r.config, r.notice = configured, ""
	r.adopt(next)
	return true
}

// adopt leaves the pipeline undisturbed if nothing that it uses has changed. The caller holds the lock.
func (r *runner) adopt(next *setup.Resolved) {
	if !r.resolved.Equivalent(next) {
		r.pipeline.Redirect(next.Destination)
		r.logTarget("the table, the cluster or the configuration has changed", next)
	}
	r.resolved = next
}

func (r *runner) logTarget(message string, resolved *setup.Resolved) {
	target := resolved.Target
	r.log.Info(message, "table", target.Table.String(), "local", target.Local.String(), "key", target.Key,
		"weights", target.Cluster.Weights(), "columns", len(target.Columns))
}
