package daemon

import (
	"runtime"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/chute-ingest/chute/ingest"
	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/lag"
)

// statusCollector makes metrics of the status at each scrape, so that the two
// agree, and a series ends with its partition, replica or pipeline.
type statusCollector struct {
	status func() Status
	all    []*prometheus.Desc

	build, ready, memoryLimit, memoryUsed           *prometheus.Desc
	state, waiting, errors, notice                  *prometheus.Desc
	lagRecords, lagWatched, lagSeconds, skew        *prometheus.Desc
	shardWaiting, fallback, copies, degraded, share *prometheus.Desc
	healthy, writer                                 *prometheus.Desc
}

func newStatusCollector(status func() Status) *statusCollector {
	c := &statusCollector{status: status}
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		c.all = append(c.all, prometheus.NewDesc(name, help, labels, nil))
		return c.all[len(c.all)-1]
	}
	c.build = describe("chute_build_info", "Always 1.", "version", "goversion")
	c.ready = describe("chute_ready", "1 while /readyz answers 200.")
	c.memoryLimit = describe("chute_memory_limit_bytes", "The memory_limit in force.")
	c.memoryUsed = describe("chute_memory_used_bytes", "Resident memory, which is what memory_limit bounds.")

	c.state = describe("chute_pipeline_state", "1 for the state that the pipeline is in.", "pipeline", "state")
	c.waiting = describe("chute_pipeline_waiting", "1 for each cause that holds the pipeline up.", "pipeline", "cause")
	c.errors = describe("chute_errors_total", "Failed attempts, other than calls to a replica.", "pipeline", "class")
	c.notice = describe("chute_pipeline_notice", "1 while the cluster differs from what the pipeline goes by.", "pipeline")
	c.lagRecords = describe("chute_lag_records", "Offsets between the committed one and the end of the log.", "pipeline", "topic", "partition")
	c.lagWatched = describe("chute_watched_lag_records", "The lag of partitions that this instance does not read now. Others may report the same.", "pipeline", "topic", "partition")
	c.lagSeconds = describe("chute_lag_seconds", "Age of the oldest record that is not committed, or 0.", "pipeline")
	c.skew = describe("chute_skew_ratio", "Recent rows of the busiest shard, as a multiple of what its weight gives it.", "pipeline")

	c.shardWaiting = describe("chute_shard_waiting", "1 while the shard holds a batch up.", "pipeline", "shard")
	c.fallback = describe("chute_shard_fallback", "1 while the writer ranks below the shard's best replica.", "pipeline", "shard")
	c.copies = describe("chute_shard_copies", "Replicas known to hold the last acknowledged block.", "pipeline", "shard")
	c.degraded = describe("chute_shard_degraded", "1 if the last block was acknowledged with one copy of two.", "pipeline", "shard")
	c.share = describe("chute_shard_weight_ratio", "The share of the rows that the shard's weight gives it.", "pipeline", "shard")

	c.healthy = describe("chute_replica_healthy", "0 while the replica has a known fault.", "pipeline", "shard", "replica", "role", "datacenter")
	c.writer = describe("chute_replica_writer", "1 for the replica that takes the shard's inserts.", "pipeline", "shard", "replica", "role", "datacenter")
	return c
}

func (c *statusCollector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range c.all {
		descriptions <- description
	}
}

type metricSink chan<- prometheus.Metric

func (out metricSink) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (out metricSink) flag(desc *prometheus.Desc, set bool, labels ...string) {
	if set {
		out.gauge(desc, 1, labels...)
	} else {
		out.gauge(desc, 0, labels...)
	}
}

func (out metricSink) lags(desc *prometheus.Desc, pipeline string, partitions []lag.Partition) {
	for _, p := range partitions {
		out.gauge(desc, float64(p.Lag), pipeline, p.Topic, strconv.Itoa(int(p.Partition)))
	}
}

func (c *statusCollector) Collect(values chan<- prometheus.Metric) {
	out, status := metricSink(values), c.status()
	out.gauge(c.build, 1, status.Version, runtime.Version())
	out.flag(c.ready, status.Ready)
	out.gauge(c.memoryLimit, float64(status.MemoryLimit))
	if status.MemoryUsed > 0 {
		out.gauge(c.memoryUsed, float64(status.MemoryUsed))
	}
	for i := range status.Pipelines {
		c.collectPipeline(out, &status.Pipelines[i])
	}
}

func (c *statusCollector) collectPipeline(out metricSink, p *PipelineStatus) {
	for _, state := range states() {
		out.flag(c.state, p.State == state, p.Name, state)
	}
	for _, cause := range ingest.Causes() {
		out.flag(c.waiting, slices.ContainsFunc(p.Holdups, func(h ingest.Holdup) bool { return h.Cause == cause }), p.Name, string(cause))
	}
	for class, count := range p.Errors {
		out <- prometheus.MustNewConstMetric(c.errors, prometheus.CounterValue, float64(count), p.Name, string(class))
	}
	out.flag(c.notice, p.Notice != "", p.Name)
	// Kept apart, so that a sum of the first over all instances counts each partition once.
	out.lags(c.lagRecords, p.Name, p.Partitions)
	out.lags(c.lagWatched, p.Name, p.Watched)
	if !p.LagMeasuredAt.IsZero() {
		out.gauge(c.lagSeconds, p.LagSeconds, p.Name)
	}
	if p.Skew > 0 {
		out.gauge(c.skew, p.Skew, p.Name)
	}
	for i, shard := range p.Shards {
		c.collectShard(out, p.Name, shard, p.Spread[i])
	}
}

func (c *statusCollector) collectShard(out metricSink, pipeline string, s deliver.Status, share Share) {
	shard := strconv.Itoa(s.Shard)
	out.flag(c.shardWaiting, s.Waiting != "", pipeline, shard)
	out.flag(c.fallback, s.Fallback, pipeline, shard)
	out.flag(c.degraded, s.Degraded != "", pipeline, shard)
	out.gauge(c.share, share.Due, pipeline, shard)
	if s.Copies > 0 {
		out.gauge(c.copies, float64(s.Copies), pipeline, shard)
	}
	for _, r := range s.Replicas {
		out.flag(c.healthy, r.Healthy, pipeline, shard, r.Address, string(r.Role), r.Datacenter)
		out.flag(c.writer, r.Writer, pipeline, shard, r.Address, string(r.Role), r.Datacenter)
	}
}
