package daemon

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/chute-ingest/chute/ingest"
)

// The states of a pipeline.
const (
	Starting = "starting"
	Running  = "running"
	Waiting  = "waiting"
	Stopped  = "stopped"
)

// PipelineStatus is one pipeline in /status.
type PipelineStatus struct {
	Name  string `json:"name"`
	Table string `json:"table"`
	State string `json:"state"`
	// Error says why the pipeline has stopped.
	Error string `json:"error,omitempty"`
	// Notice says how the cluster differs from what the pipeline goes by.
	Notice string `json:"notice,omitempty"`
	ingest.Status
}

func (r *runner) status() PipelineStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := PipelineStatus{Name: r.name, Table: r.config.Own.Table, State: Starting, Notice: r.notice}
	switch {
	case r.fault != nil:
		status.State, status.Error = Stopped, r.fault.Error()
	case r.pipeline != nil:
		if status.Status, status.State = r.pipeline.Status(), Running; len(status.Waiting) > 0 {
			status.State = Waiting
		}
	case r.starting.Problem() != "":
		status.Waiting = []string{r.starting.Problem()}
	}
	return status
}

// resetMetrics gives the runner an empty registry, and returns the way to add to it.
func (r *runner) resetMetrics() prometheus.Registerer {
	metrics := prometheus.NewRegistry()
	registerer := prometheus.WrapRegistererWith(prometheus.Labels{"pipeline": r.name}, metrics)
	for _, state := range []string{Starting, Running, Waiting, Stopped} {
		promauto.With(registerer).NewGaugeFunc(prometheus.GaugeOpts{
			Name: "chute_pipeline_state", Help: "1 for the state that the pipeline is in.", ConstLabels: prometheus.Labels{"state": state},
		}, func() float64 {
			if r.status().State == state {
				return 1
			}
			return 0
		})
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.metrics = metrics
	return registerer
}

func (r *runner) gatherer() prometheus.Gatherer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.metrics
}
