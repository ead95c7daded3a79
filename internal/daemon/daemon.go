// Package daemon is `chute run`: it turns the configuration into pipelines, keeps
// them in step with the file and the cluster, and drains them at the end.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"

	"github.com/chute-ingest/chute/internal/admin"
	"github.com/chute-ingest/chute/internal/config"
)

// Options come from the command line.
type Options struct {
	ConfigPath string
	Resend     bool
	// Reload delivers SIGHUP.
	Reload  <-chan os.Signal
	Version string
	Log     *slog.Logger
}

// Status is the document at /status.
type Status struct {
	Version string `json:"version"`
	// ReloadError says why the file, as it is now, is not in force.
	ReloadError string           `json:"reload_error,omitempty"`
	Pipelines   []PipelineStatus `json:"pipelines"`
}

type daemon struct {
	Options
	registry *prometheus.Registry
	reloads  *reloadMetrics
	// ended wakes the main loop when a runner returns.
	ended chan struct{}

	// Only the main loop changes these.
	mu          sync.Mutex
	cfg         *config.Config
	runners     []*runner
	reloadError string
}

// Run moves records until ctx ends and then drains, or until every pipeline has
// stopped. It returns the faults that stopped pipelines; the others go on meanwhile.
func Run(ctx context.Context, o Options) error {
	cfg, err := config.Load(o.ConfigPath)
	if err != nil {
		return err
	}
	applyMemoryLimit(cfg)
	d := &daemon{Options: o, cfg: cfg, registry: prometheus.NewRegistry(), ended: make(chan struct{}, 1)}
	d.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	d.reloads = newReloadMetrics(d.registry)
	for i := range cfg.Pipelines {
		d.runners = append(d.runners, d.newRunner(Pipeline{cfg, &cfg.Pipelines[i]}))
	}
	stopAdmin, err := admin.Serve(cfg.Admin.Listen, prometheus.GathererFunc(d.gather), func() any { return d.status() })
	if err != nil {
		return err
	}
	defer stopAdmin()
	o.Log.Info("started", "version", o.Version, "admin", cfg.Admin.Listen)

	for _, r := range d.runners {
		r.start(ctx, nil)
	}
	d.supervise(ctx)
	if ctx.Err() != nil {
		o.Log.Info("draining", "timeout", d.cfg.DrainTimeout)
	}
	drain(d.runners, d.cfg.DrainTimeout)
	var faults []error
	for _, r := range d.runners {
		faults = append(faults, r.result())
	}
	return errors.Join(faults...)
}

// supervise reloads until ctx ends or no pipeline is left.
func (d *daemon) supervise(ctx context.Context) {
	poll := time.NewTicker(filePollInterval)
	defer poll.Stop()
	file := fileWatch{path: d.ConfigPath}
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.ended:
			if allEnded(d.runners) {
				return
			}
		case <-d.Reload:
			file.load()
			d.reload(ctx, &file)
		case <-poll.C:
			if file.due(d.cfg) {
				d.reload(ctx, &file)
			} else if file.matches(d.cfg) {
				d.setReloadError("")
			}
		}
	}
}

func (d *daemon) snapshot() ([]*runner, string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.runners, d.reloadError
}

func (d *daemon) status() Status {
	runners, reloadError := d.snapshot()
	status := Status{Version: d.Version, ReloadError: reloadError}
	for _, r := range runners {
		status.Pipelines = append(status.Pipelines, r.status())
	}
	return status
}

// gather includes each runner's own registry, so that a pipeline's metrics end with it.
func (d *daemon) gather() ([]*dto.MetricFamily, error) {
	runners, _ := d.snapshot()
	all := prometheus.Gatherers{d.registry}
	for _, r := range runners {
		all = append(all, r.gatherer())
	}
	return all.Gather()
}
