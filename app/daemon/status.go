package daemon

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/procfs"

	"github.com/chute-ingest/chute/ingest"
)

// The states of a pipeline.
const (
	Starting = "starting"
	Running  = "running"
	Waiting  = "waiting"
	Stopped  = "stopped"
)

func states() []string { return []string{Starting, Running, Waiting, Stopped} }

// Status is the document at /status.
type Status struct {
	Version    string    `json:"version"`
	Datacenter string    `json:"datacenter,omitempty"`
	StartedAt  time.Time `json:"started_at"`
	// Ready is what /readyz says.
	Ready    bool `json:"ready"`
	Draining bool `json:"draining"`
	// MemoryUsed is the resident size, where the system tells it.
	MemoryUsed  int64 `json:"memory_used_bytes,omitempty"`
	MemoryLimit int64 `json:"memory_limit_bytes"`
	// ReloadError says why the file, as it is now, is not in force.
	ReloadError string           `json:"reload_error,omitempty"`
	Pipelines   []PipelineStatus `json:"pipelines"`
}

// PipelineStatus is one pipeline in /status.
type PipelineStatus struct {
	Name      string `json:"name"`
	Table     string `json:"table"`
	Broadcast bool   `json:"broadcast,omitempty"`
	State     string `json:"state"`
	// Error says why the pipeline has stopped.
	Error string `json:"error,omitempty"`
	// Notice says how the cluster differs from what the pipeline goes by.
	Notice string `json:"notice,omitempty"`
	Trend
	ingest.Status
}

// Stalled reports whether the pipeline has stopped, or waits for something.
func (p *PipelineStatus) Stalled() bool { return p.State == Stopped || len(p.Holdups) > 0 }

func (d *daemon) status() Status {
	cfg := d.inForce()
	status := Status{
		Version: d.Version, Datacenter: cfg.Datacenter, StartedAt: d.startedAt, Draining: d.draining.Load(),
		MemoryLimit: cfg.MemoryLimit, Pipelines: d.pipelineStatuses(),
	}
	_, status.ReloadError = d.snapshot()
	status.Ready = d.readiness(status.Pipelines) == nil
	if self, err := procfs.Self(); err == nil {
		if stat, err := self.Stat(); err == nil {
			status.MemoryUsed = int64(stat.ResidentMemory())
		}
	}
	return status
}

// pipelineStatuses does no I/O, and takes the locks that every pipeline works
// under: it returns in any outage, and not in a deadlock.
func (d *daemon) pipelineStatuses() []PipelineStatus {
	runners, _ := d.snapshot()
	statuses := make([]PipelineStatus, len(runners))
	for i, r := range runners {
		statuses[i] = r.status()
		d.observers.of(r.name).complete(&statuses[i])
	}
	return statuses
}

// readiness holds a rollout until the new instance has shown that it can work.
// It then stays ready: an outage hits all instances alike, and would otherwise
// use up the disruption budget and block the draining of nodes.
func (d *daemon) readiness(pipelines []PipelineStatus) error {
	if d.draining.Load() {
		return errors.New("draining")
	}
	if d.wasReady.Load() {
		return nil
	}
	for _, p := range pipelines {
		if !p.Joined && !p.Stalled() {
			return fmt.Errorf("pipeline %s is starting", p.Name)
		}
	}
	if !slices.ContainsFunc(pipelines, func(p PipelineStatus) bool { return p.Joined }) {
		return errors.New("no pipeline has found its table and joined its group; /status says why")
	}
	d.wasReady.Store(true)
	return nil
}

func (r *runner) status() PipelineStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := PipelineStatus{Name: r.name, Table: r.config.Own.Table, Broadcast: r.config.Own.Broadcast != "", State: Starting, Notice: r.notice}
	status.Errors = map[ingest.Cause]int64{}
	switch problem := r.starting.Problem(); {
	case r.fault != nil:
		status.State, status.Error = Stopped, r.fault.Error()
	case r.pipeline != nil:
		if status.Status, status.State = r.pipeline.Status(), Running; len(status.Waiting) > 0 {
			status.State = Waiting
		}
	case problem != "":
		status.HeldUp(ingest.Holdup{Cause: ingest.Start, Summary: "The pipeline cannot start before it has looked up its table and topics.", Detail: problem})
	}
	status.Errors[ingest.Start] = r.starting.Failures()
	return status
}

// current returns nil before the pipeline has started and after it has ended.
func (r *runner) current() *ingest.Pipeline {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pipeline
}

// resetMetrics gives the runner an empty registry, and returns the way to add to it.
func (r *runner) resetMetrics() prometheus.Registerer {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.metrics = prometheus.NewRegistry()
	return prometheus.WrapRegistererWith(prometheus.Labels{"pipeline": r.name}, r.metrics)
}

func (r *runner) gatherer() prometheus.Gatherer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.metrics
}
