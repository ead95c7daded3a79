package daemon

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/chute-ingest/chute/app/config"
	"github.com/chute-ingest/chute/app/setup"
	"github.com/chute-ingest/chute/ingest"
	"github.com/chute-ingest/chute/internal/kafka"
)

const (
	filePollInterval = time.Second
	// A reload that failed is tried again this often: the cluster may have caught up with it.
	reloadRetryInterval = 15 * time.Second
)

// fileWatch loads the configuration again and again. Unlike file system events,
// that sees through a ConfigMap's symlink swap and into the files of secrets and certificates.
type fileWatch struct {
	path string
	cfg  *config.Config
	err  error
	// retryAt is zero until the file's present content has been tried.
	retryAt time.Time
}

// load reports whether the file reads as it did before.
func (f *fileWatch) load() (steady bool) {
	cfg, err := config.Load(f.path)
	if steady = reflect.DeepEqual(cfg, f.cfg) && fmt.Sprint(err) == fmt.Sprint(f.err); !steady {
		f.cfg, f.err, f.retryAt = cfg, err, time.Time{}
	}
	return steady
}

func (f *fileWatch) matches(inForce *config.Config) bool {
	return f.retryAt.IsZero() && reflect.DeepEqual(f.cfg, inForce)
}

// due waits for two equal readings, since a file that is half written may well be valid.
func (f *fileWatch) due(inForce *config.Config) bool {
	return f.load() && !f.matches(inForce) && time.Now().After(f.retryAt)
}

type reloadMetrics struct {
	attempts *prometheus.CounterVec
	inForce  prometheus.Gauge
}

func newReloadMetrics(registerer prometheus.Registerer) *reloadMetrics {
	m := &reloadMetrics{
		attempts: promauto.With(registerer).NewCounterVec(prometheus.CounterOpts{
			Name: "chute_config_reloads_total", Help: "Reloads of the configuration, by result: applied or rejected.",
		}, []string{"result"}),
		inForce: promauto.With(registerer).NewGauge(prometheus.GaugeOpts{
			Name: "chute_config_in_force", Help: "1 if the configuration file is in force, 0 if its last reload was rejected.",
		}),
	}
	m.attempts.WithLabelValues("applied")
	m.attempts.WithLabelValues("rejected")
	m.inForce.Set(1)
	return m
}

// reload applies the file whole, or not at all.
func (d *daemon) reload(ctx context.Context, file *fileWatch) {
	var changes []change
	err := file.err
	if err == nil {
		changes, err = d.validate(ctx, file.cfg)
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		if err.Error() != d.reloadError || file.retryAt.IsZero() {
			d.Log.Error("reload rejected; the old configuration stays in force", "cause", err.Error())
		}
		file.retryAt = time.Now().Add(reloadRetryInterval)
		d.setReloadError(err.Error())
		d.reloads.attempts.WithLabelValues("rejected").Inc()
	default:
		d.apply(ctx, file.cfg, changes)
		file.retryAt = time.Time{}
		d.setReloadError("")
		d.reloads.attempts.WithLabelValues("applied").Inc()
		d.Log.Info("reloaded", "pipelines", len(changes))
	}
}

func (d *daemon) setReloadError(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.reloadError = text; text == "" {
		d.reloads.inForce.Set(1)
	} else {
		d.reloads.inForce.Set(0)
	}
}

// change is what a reload does for one pipeline of the new configuration.
type change struct {
	setup.Pipeline
	// running is the runner of the same name, if any.
	running *runner
	// resolved is nil for a pipeline that could not start before the reload either.
	resolved *setup.Resolved
}

func (c *change) keepsGroup() bool {
	if c.running == nil {
		return false
	}
	before := c.running.configured()
	return before.Own.Group == c.Own.Group && slices.Equal(before.Config.Kafka.Brokers, c.Config.Kafka.Brokers)
}

// preflight fails if the pipeline could not start in its group.
func preflight(ctx context.Context, r *setup.Resolved, resend bool) error {
	broker, err := kafka.New(r.Kafka())
	if err != nil {
		return err
	}
	defer broker.Close()
	options := r.Ingest()
	options.Broker, options.Resend = broker, options.Resend || resend
	return errors.Join(ingest.Preflight(ctx, options, r.Destination, nil)...)
}

// tryNewLogins keeps a wrong secret from replacing one that works. Without it the fault
// would show only at some later connection. Resolve has logged in to ClickHouse.
func tryNewLogins(ctx context.Context, r *setup.Resolved, inForce *config.Config) error {
	if schemas := r.Destination.Registry; schemas != nil && !reflect.DeepEqual(r.Config.SchemaRegistry, inForce.SchemaRegistry) {
		if err := schemas.Probe(ctx); err != nil {
			return err
		}
	}
	if reflect.DeepEqual(r.Config.Kafka.Security, inForce.Kafka.Security) {
		return nil
	}
	broker, err := kafka.New(r.Kafka())
	if err != nil {
		return err
	}
	defer broker.Close()
	_, err = broker.Topics(ctx, r.Own.Topics)
	return err
}

// validate asks the servers about every pipeline, and changes nothing.
func (d *daemon) validate(ctx context.Context, cfg *config.Config) ([]change, error) {
	if cfg.Admin.Listen != d.cfg.Admin.Listen {
		return nil, errors.New("admin.listen has changed, which takes a restart")
	}
	if cfg.Admin.Pprof != d.cfg.Admin.Pprof {
		return nil, errors.New("admin.pprof has changed, which takes a restart")
	}
	changes, faults := make([]change, len(cfg.Pipelines)), make([]error, len(cfg.Pipelines))
	var resolving sync.WaitGroup
	for i := range changes {
		c := &changes[i]
		c.Pipeline = setup.Pipeline{Config: cfg, Own: &cfg.Pipelines[i]}
		if at := slices.IndexFunc(d.runners, func(r *runner) bool { return r.name == c.Own.Name }); at >= 0 {
			c.running = d.runners[at]
			c.Earlier = c.running.target()
		}
		resolving.Go(func() {
			var err error
			if c.resolved, err = d.turns.resolve(ctx, c.Pipeline); err == nil && !c.keepsGroup() {
				err = preflight(ctx, c.resolved, d.Resend)
			}
			if err == nil {
				err = tryNewLogins(ctx, c.resolved, d.cfg)
			}
			// One broken pipeline must not freeze the configuration of all the others.
			wasBroken := c.running != nil && !c.running.isMoving() && reflect.DeepEqual(c.running.configured().Own, c.Own)
			if err != nil && !wasBroken {
				faults[i] = fmt.Errorf("pipeline %s: %w", c.Own.Name, err)
			}
		})
	}
	resolving.Wait()
	return changes, errors.Join(faults...)
}

// apply redirects the pipelines that can keep their group membership, and replaces the others.
func (d *daemon) apply(ctx context.Context, cfg *config.Config, changes []change) {
	setup.ApplyMemoryLimit(cfg)
	runners := make([]*runner, len(changes))
	for i, c := range changes {
		if c.running != nil && c.resolved != nil && c.running.redirect(c.Pipeline, c.resolved) {
			runners[i] = c.running
		} else {
			runners[i] = d.newRunner(c.Pipeline)
		}
	}
	drain(slices.DeleteFunc(slices.Clone(d.runners), func(r *runner) bool { return slices.Contains(runners, r) }), cfg.DrainTimeout)
	d.mu.Lock()
	d.cfg, d.runners = cfg, runners
	d.mu.Unlock()
	for i, r := range runners {
		if r != changes[i].running {
			r.start(ctx, changes[i].resolved)
		}
	}
}
