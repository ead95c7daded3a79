// Package daemon is `chute run`: it turns the configuration into pipelines, keeps
// them in step with the file and the cluster, and drains them at the end.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"

	"github.com/chute-ingest/chute/app/admin"
	"github.com/chute-ingest/chute/app/config"
	"github.com/chute-ingest/chute/app/setup"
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

type daemon struct {
	Options
	registry *prometheus.Registry
	reloads  *reloadMetrics
	// ended wakes the main loop when a runner returns.
	ended chan struct{}
	turns turns

	startedAt time.Time
	observers observers
	systemd   *notifier
	// wasReady stays true through an outage.
	wasReady, draining atomic.Bool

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
	setup.ApplyMemoryLimit(cfg)
	d := &daemon{Options: o, cfg: cfg, registry: prometheus.NewRegistry(), ended: make(chan struct{}, 1), startedAt: time.Now(), systemd: &notifier{log: o.Log}}
	d.turns = make(turns, resolvingAtOnce)
	d.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), newStatusCollector(d.status))
	d.reloads = newReloadMetrics(d.registry)
	for i := range cfg.Pipelines {
		d.runners = append(d.runners, d.newRunner(setup.Pipeline{Config: cfg, Own: &cfg.Pipelines[i]}))
	}
	stopAdmin, err := admin.Serve(admin.Options{
		Listen: cfg.Admin.Listen, Pprof: cfg.Admin.Pprof, Metrics: prometheus.GathererFunc(d.gather),
		Status: func() any { return d.status() }, History: func() any { return d.observers.history() },
		Ready: func() error { return d.readiness(d.pipelineStatuses()) },
	})
	if err != nil {
		return err
	}
	defer stopAdmin()
	o.Log.Info("started", "version", o.Version, "admin", cfg.Admin.Listen)

	for _, r := range d.runners {
		r.start(ctx, nil)
	}
	d.systemd.ready()
	defer d.watchItself(ctx)()
	d.supervise(ctx)
	if ctx.Err() != nil {
		o.Log.Info("draining", "timeout", d.cfg.DrainTimeout)
	}
	d.announceDrain()
	drain(d.runners, d.cfg.DrainTimeout)
	var faults []error
	for _, r := range d.runners {
		faults = append(faults, r.result())
	}
	return errors.Join(faults...)
}

// watchItself runs beside the main loop, which a reload or a drain may keep busy, until stop is called.
func (d *daemon) watchItself(ctx context.Context) (stop func()) {
	stopAnnouncing := context.AfterFunc(ctx, d.announceDrain)
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var watchers sync.WaitGroup
	watchers.Go(func() { d.observe(ctx) })
	watchers.Go(func() { d.systemd.keepInformed(ctx, d.pipelineStatuses) })
	return func() {
		stopAnnouncing()
		cancel()
		watchers.Wait()
	}
}

func (d *daemon) announceDrain() {
	d.draining.Store(true)
	d.systemd.stopping(d.inForce().DrainTimeout)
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
			d.systemd.reloading(d.cfg.DrainTimeout)
			file.load()
			d.reload(ctx, &file)
			d.systemd.ready()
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

func (d *daemon) inForce() *config.Config {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.cfg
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
