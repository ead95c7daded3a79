// Package daemon is `chute run`: it turns the configuration into pipelines, keeps
// them in step with the cluster, and drains them at the end.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/chute-ingest/chute/internal/admin"
	"github.com/chute-ingest/chute/internal/config"
)

var errDrainTimeout = errors.New("drain_timeout has passed")

// Options come from the command line.
type Options struct {
	ConfigPath string
	Resend     bool
	Version    string
	Log        *slog.Logger
}

// Status is the document at /status.
type Status struct {
	Version   string           `json:"version"`
	Pipelines []PipelineStatus `json:"pipelines"`
}

// Run moves records until ctx ends and then drains, or until every pipeline has
// stopped. It returns the faults that stopped pipelines; the others go on meanwhile.
func Run(ctx context.Context, o Options) error {
	cfg, err := config.Load(o.ConfigPath)
	if err != nil {
		return err
	}
	debug.SetMemoryLimit(heapLimit(cfg))

	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	runners := make([]*runner, len(cfg.Pipelines))
	for i := range runners {
		runners[i] = newRunner(o, cfg, &cfg.Pipelines[i], registry)
	}
	stopAdmin, err := admin.Serve(cfg.Admin.Listen, registry, func() any {
		status := Status{Version: o.Version}
		for _, r := range runners {
			status.Pipelines = append(status.Pipelines, r.status())
		}
		return status
	})
	if err != nil {
		return err
	}
	defer stopAdmin()
	o.Log.Info("started", "version", o.Version, "admin", cfg.Admin.Listen)

	working, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	defer context.AfterFunc(ctx, func() {
		o.Log.Info("draining", "timeout", cfg.DrainTimeout)
		time.AfterFunc(cfg.DrainTimeout, func() { abort(errDrainTimeout) })
	})()

	faults := make([]error, len(runners))
	var running sync.WaitGroup
	for i, r := range runners {
		running.Go(func() { faults[i] = r.run(ctx, working) })
	}
	running.Wait()
	return errors.Join(faults...)
}
