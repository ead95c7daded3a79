// Package report holds a benchmark's figures, and writes them as tables, JSON and
// a chart. It knows nothing of how they were measured.
package report

import (
	"slices"
)

// The kinds of contender.
const (
	Chute       = "chute"
	Forwarder   = "forwarder"
	KafkaEngine = "kafka-engine"
	FetchOnly   = "fetch-only"
)

// The modes.
const (
	Drain = "drain"
	Rate  = "rate"
	Soak  = "soak"
)

// Heat is the contenders' results on one workload, in one format and mode.
type Heat struct {
	Workload    string   `json:"workload"`
	Format      string   `json:"format"`
	Mode        string   `json:"mode"`
	Records     int      `json:"records"` // the backlog, or else what is produced again and again
	Distinct    int      `json:"distinct_records"`
	RecordBytes int      `json:"record_bytes"`
	Pipelines   int      `json:"pipelines"`
	Partitions  int      `json:"partitions"` // of each topic
	Shards      int      `json:"shards"`
	Replicas    int      `json:"replicas"`
	Sink        bool     `json:"counting_sink"`
	Key         string   `json:"key"`
	Servers     string   `json:"servers"`
	MemoryMiB   int      `json:"memory_limit_mib,omitzero"`
	Compression string   `json:"compression,omitzero"`
	GivenRate   int      `json:"given_rate,omitzero"`
	Results     []Result `json:"results"`
}

// Result is all of one contender's runs. One wrong run voids the others.
type Result struct {
	Contender string `json:"contender"`
	Kind      string `json:"kind"`
	Error     string `json:"error,omitzero"`
	Summary   Run    `json:"summary,omitzero"`
	Runs      []Run  `json:"runs,omitzero"`
}

// Run is the cost of one correct run. What was not measured is zero.
type Run struct {
	Rows    int     `json:"rows"`
	Seconds float64 `json:"seconds"`
	// Resolution is the gap between the polls that timed the end, or the latency.
	Resolution  float64 `json:"resolution_seconds,omitzero"`
	Rate        float64 `json:"rows_per_second"`
	ClientCPU   float64 `json:"client_cpu_us_per_row,omitzero"`
	ServerCPU   float64 `json:"server_cpu_us_per_row,omitzero"`
	BrokerCPU   float64 `json:"broker_cpu_us_per_row,omitzero"`
	PeakMemory  uint64  `json:"peak_memory_bytes,omitzero"`
	Parts       float64 `json:"parts,omitzero"`
	Allocations float64 `json:"allocations_per_row,omitzero"`
	P50         float64 `json:"latency_p50_seconds,omitzero"`
	P99         float64 `json:"latency_p99_seconds,omitzero"`
	Trends      []Trend `json:"trends,omitzero"`
}

// Add records a run, and makes the summary the medians of all, but for the
// highest peak of memory, the coarsest resolution and the latest trends.
func (r *Result) Add(run Run) {
	r.Runs = append(r.Runs, run)
	s := &r.Summary
	s.Rows, s.Trends = run.Rows, run.Trends
	s.PeakMemory, s.Resolution = max(s.PeakMemory, run.PeakMemory), max(s.Resolution, run.Resolution)
	for i, figure := range s.medianFigures() {
		values := make([]float64, len(r.Runs))
		for j := range r.Runs {
			values[j] = *r.Runs[j].medianFigures()[i]
		}
		*figure = Median(values)
	}
}

func (r *Run) medianFigures() []*float64 {
	return []*float64{&r.Seconds, &r.Rate, &r.ClientCPU, &r.ServerCPU, &r.BrokerCPU, &r.Parts, &r.Allocations, &r.P50, &r.P99}
}

// Fail takes all figures away.
func (r *Result) Fail(err error) { r.Error, r.Summary, r.Runs = err.Error(), Run{}, nil }

// Median needs at least one value.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Of is the summary of a contender, which is zero if it failed or did not run.
func (h Heat) Of(contender string) Run {
	for _, r := range h.Results {
		if r.Contender == contender {
			return r.Summary
		}
	}
	return Run{}
}

// chutes are the correct results of chute's binaries.
func (h Heat) chutes() []Result {
	return slices.DeleteFunc(slices.Clone(h.Results), func(r Result) bool { return r.Kind != Chute || r.Error != "" })
}

// ratio is zero unless both figures were measured.
func ratio(a, b float64) float64 {
	if b == 0 {
		return 0
	}
	return a / b
}

// Trend compares the medians of a soak's first and last thirds.
type Trend struct {
	Name  string  `json:"name"`
	First float64 `json:"first_third"`
	Last  float64 `json:"last_third"`
	Grows bool    `json:"grows"`
}

// NewTrend needs at least one sample. Growth is more than a tenth, and more than slack.
func NewTrend(name string, samples []float64, slack float64) Trend {
	third := max(len(samples)/3, 1)
	t := Trend{Name: name, First: Median(samples[:third]), Last: Median(samples[len(samples)-third:])}
	t.Grows = t.Last-t.First > max(t.First/10, slack)
	return t
}
