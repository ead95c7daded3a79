package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/chute-ingest/chute/ingest"
	"github.com/chute-ingest/chute/ingest/kafka"
	"github.com/chute-ingest/chute/internal/config"
	"github.com/chute-ingest/chute/internal/retry"
	"github.com/chute-ingest/chute/internal/schema"
)

// PipelineStatus is one pipeline in /status.
type PipelineStatus struct {
	Name  string `json:"name"`
	Table string `json:"table"`
	// State is starting, running, waiting or stopped.
	State string `json:"state"`
	// Error says why the pipeline has stopped.
	Error string `json:"error,omitempty"`
	ingest.Status
}

// runner sees one pipeline through its life.
type runner struct {
	cfg        *config.Config
	own        *config.Pipeline
	resend     bool
	log        *slog.Logger
	registerer prometheus.Registerer
	starting   *retry.Waiter

	mu       sync.Mutex
	pipeline *ingest.Pipeline
	fault    error
}

func newRunner(o Options, cfg *config.Config, own *config.Pipeline, registerer prometheus.Registerer) *runner {
	log := o.Log.With("pipeline", own.Name)
	r := &runner{
		cfg: cfg, own: own, resend: o.Resend, log: log, starting: retry.New(log),
		registerer: prometheus.WrapRegistererWith(prometheus.Labels{"pipeline": own.Name}, registerer),
	}
	for _, state := range []string{"starting", "running", "waiting", "stopped"} {
		promauto.With(r.registerer).NewGaugeFunc(prometheus.GaugeOpts{
			Name: "chute_pipeline_state", Help: "1 for the state that the pipeline is in.", ConstLabels: prometheus.Labels{"state": state},
		}, func() float64 {
			if r.status().State == state {
				return 1
			}
			return 0
		})
	}
	return r
}

// run drains when wanted ends, and gives up on that when working does.
func (r *runner) run(wanted, working context.Context) error {
	err := r.move(wanted, working)
	switch {
	case errors.Is(err, errDrainTimeout):
		r.log.Warn("drain_timeout has passed; the next owner will finish the open batch")
		return nil
	case err == nil:
		return nil
	}
	r.log.Error("stopped", "cause", err.Error())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = err
	return fmt.Errorf("pipeline %s: %w", r.own.Name, err)
}

func (r *runner) move(wanted, working context.Context) error {
	target, destination, err := r.awaitDestination(wanted)
	if wanted.Err() != nil {
		return nil //nolint:nilerr // stopped before it began
	}
	if err != nil {
		return err
	}
	broker, err := kafka.New(kafka.Options{
		Brokers: r.cfg.Kafka.Brokers, Group: r.own.Group, Topics: r.own.Topics,
		InstanceID: r.cfg.Kafka.InstanceID, SessionTimeout: r.cfg.Kafka.SessionTimeout,
	})
	if err != nil {
		return err
	}
	defer broker.Close()
	pipeline := ingest.New(ingest.Options{
		Name: r.own.Name, Group: r.own.Group, Topics: r.own.Topics, DeadLetterTopic: r.own.DeadLetterTopic,
		InitialOffset: ingest.InitialOffset(r.own.InitialOffset), SessionTimeout: r.cfg.Kafka.SessionTimeout,
		Resend: r.resend || r.own.Delivery == config.AtLeastOnce, Workers: runtime.GOMAXPROCS(0),
		Broker: broker, Log: r.log, Registerer: r.registerer,
	}, destination)
	r.mu.Lock()
	r.pipeline = pipeline
	r.mu.Unlock()
	r.log.Info("found the table", "table", target.Table.String(), "local", target.Local.String(), "shards", len(target.Shards), "key", target.Key)

	defer context.AfterFunc(wanted, pipeline.Drain)()
	return pipeline.Run(working)
}

// awaitDestination waits for a node of every shard, and for the table.
func (r *runner) awaitDestination(ctx context.Context) (*schema.Target, *ingest.Destination, error) {
	defer r.starting.Abandon()
	for {
		target, err := discover(ctx, r.cfg, r.own)
		if err == nil {
			destination, err := newDestination(r.cfg, r.own, target)
			return target, destination, err
		}
		if isRefusal(err) {
			return nil, nil, err
		}
		if err := r.starting.Wait(ctx, err); err != nil {
			return nil, nil, err
		}
	}
}

func (r *runner) status() PipelineStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := PipelineStatus{Name: r.own.Name, Table: r.own.Table, State: "starting"}
	switch {
	case r.fault != nil:
		status.State, status.Error = "stopped", r.fault.Error()
	case r.pipeline != nil:
		if status.Status, status.State = r.pipeline.Status(), "running"; len(status.Waiting) > 0 {
			status.State = "waiting"
		}
	case r.starting.Problem() != "":
		status.Waiting = []string{r.starting.Problem()}
	}
	return status
}
