package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/chute-ingest/chute/ingest"
	"github.com/chute-ingest/chute/ingest/kafka"
	"github.com/chute-ingest/chute/internal/config"
	"github.com/chute-ingest/chute/internal/retry"
)

var errDrainTimeout = errors.New("drain_timeout has passed")

// runner sees one pipeline through its life, or until a reload replaces it.
type runner struct {
	name     string
	resend   bool
	log      *slog.Logger
	starting *retry.Waiter

	// Ending the first drains the pipeline; ending the second gives up on that.
	beginDrain context.CancelFunc
	abort      context.CancelCauseFunc
	done       chan struct{}
	ended      chan<- struct{}

	mu       sync.Mutex
	config   Pipeline
	metrics  *prometheus.Registry
	resolved *Resolved
	pipeline *ingest.Pipeline
	// notice says how the cluster differs from what the pipeline goes by.
	notice string
	fault  error
}

func (d *daemon) newRunner(p Pipeline) *runner {
	r := &runner{
		name: p.Own.Name, resend: d.Resend, log: d.Log.With("pipeline", p.Own.Name),
		done: make(chan struct{}), ended: d.ended, config: p,
	}
	r.starting = retry.New(r.log)
	r.resetMetrics()
	return r
}

// start runs the pipeline in the background, and drains it when ctx ends. resolved may be nil.
func (r *runner) start(ctx context.Context, resolved *Resolved) {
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
func (r *runner) run(wanted, working context.Context, resolved *Resolved) error {
	for ; wanted.Err() == nil; resolved = nil {
		var err error
		if resolved == nil {
			resolved, err = r.configured().Resolve(wanted)
		}
		switch {
		case IsRefusal(err):
			return err
		case err != nil:
			_ = r.starting.Wait(wanted, err)
		default:
			r.starting.Succeeded()
			if err := r.move(wanted, working, resolved); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *runner) move(wanted, working context.Context, resolved *Resolved) error {
	broker, err := kafka.New(resolved.Kafka())
	if err != nil {
		return err
	}
	defer broker.Close()
	options := r.options(resolved.Pipeline)
	options.Broker, options.Log, options.Registerer = broker, r.log, r.resetMetrics()
	pipeline := ingest.New(options, resolved.Destination)
	r.setPipeline(pipeline, resolved)
	r.logTarget("found the table", resolved)

	following, stopFollowing := context.WithCancel(wanted)
	var follower sync.WaitGroup
	follower.Go(func() {
		r.follow(following)
		pipeline.Drain()
	})
	err = pipeline.Run(working)
	stopFollowing()
	follower.Wait()
	r.setPipeline(nil, nil)
	return err
}

func (r *runner) setPipeline(pipeline *ingest.Pipeline, resolved *Resolved) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pipeline, r.resolved = pipeline, resolved
}

// options are the settings that a running pipeline cannot change.
func (r *runner) options(p Pipeline) ingest.Options {
	o := p.Ingest()
	o.Resend = o.Resend || r.resend
	return o
}

// Ingest is the part of a pipeline's options that the configuration decides.
func (p Pipeline) Ingest() ingest.Options {
	return ingest.Options{
		Name: p.Own.Name, Group: p.Own.Group, Topics: p.Own.Topics, DeadLetterTopic: p.Own.DeadLetterTopic,
		InitialOffset: ingest.InitialOffset(p.Own.InitialOffset), SessionTimeout: p.Config.Kafka.SessionTimeout,
		Resend: p.Own.Delivery == config.AtLeastOnce, NewTopicsFromStart: p.Own.TopicsPattern != "", Workers: runtime.GOMAXPROCS(0),
	}
}

func (r *runner) configured() Pipeline {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.config
}

func (r *runner) isMoving() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pipeline != nil && r.fault == nil
}

// redirect applies a reload, unless that takes a new runner.
func (r *runner) redirect(configured Pipeline, next *Resolved) (applied bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pipeline == nil || r.fault != nil ||
		!reflect.DeepEqual(r.options(r.resolved.Pipeline), r.options(next.Pipeline)) || !reflect.DeepEqual(r.resolved.Kafka(), next.Kafka()) {
		return false
	}
	r.config, r.notice = configured, ""
	r.adopt(next)
	return true
}

// adopt leaves the pipeline undisturbed if nothing that it uses has changed. The caller holds the lock.
func (r *runner) adopt(next *Resolved) {
	if !r.resolved.equivalent(next) {
		r.pipeline.Redirect(next.Destination)
		r.logTarget("the table, the cluster or the configuration has changed", next)
	}
	r.resolved = next
}

func (r *runner) logTarget(message string, resolved *Resolved) {
	target := resolved.Target
	r.log.Info(message, "table", target.Table.String(), "local", target.Local.String(), "key", target.Key,
		"weights", weights(target), "columns", len(target.Columns))
}
