package deliver

import (
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/chute-ingest/chute/topology"
)

// Metrics are those of one pipeline's shards. As a prometheus.Collector it
// leaves out the shards and replicas that the pipeline no longer has.
type Metrics struct {
	inserts, rows, errors               *prometheus.CounterVec
	blocks, duplicates, possibleDoubles *prometheus.CounterVec
	durations                           *prometheus.HistogramVec

	mu sync.Mutex
	// users counts the open Shards that write to each place; two overlap when the cluster changes.
	users map[place]int
	open  int
}

// place is a replica of a shard or, without a replica, the shard.
type place struct{ shard, replica string }

// NewMetrics registers the metrics. The registerer supplies the pipeline label.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{"shard"}, labels...))
	}
	m := &Metrics{
		inserts:         counter("chute_inserts_total", "INSERTs whose data was sent, retries included.", "replica"),
		rows:            counter("chute_rows_total", "Rows acknowledged, by the replica that took them.", "replica"),
		errors:          counter("chute_insert_errors_total", "Failed calls to a replica.", "replica", "class"),
		blocks:          counter("chute_blocks_total", "Blocks acknowledged, by the number of replicas known to hold them.", "copies"),
		duplicates:      counter("chute_duplicate_inserts_total", "INSERTs that the server recognised as a repeat."),
		possibleDoubles: counter("chute_possible_doubles_total", "Blocks sent again when the server might no longer recognise them."),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "chute_insert_duration_seconds", Help: "How long an INSERT that succeeded took, quorum included.", Buckets: DurationBuckets(),
		}, []string{"shard"}),
		users: map[place]int{},
	}
	registerer.MustRegister(m)
	return m
}

// DurationBuckets span the times that a write takes, in seconds.
func DurationBuckets() []float64 { return []float64{.025, .1, .25, .5, 1, 2.5, 5, 10, 30, 120} }

func (m *Metrics) vectors() []*prometheus.MetricVec {
	return []*prometheus.MetricVec{
		m.inserts.MetricVec, m.rows.MetricVec, m.errors.MetricVec, m.blocks.MetricVec,
		m.duplicates.MetricVec, m.possibleDoubles.MetricVec, m.durations.MetricVec,
	}
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(descriptions chan<- *prometheus.Desc) {
	for _, vector := range m.vectors() {
		vector.Describe(descriptions)
	}
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(values chan<- prometheus.Metric) {
	m.dropUnused()
	for _, vector := range m.vectors() {
		vector.Collect(values)
	}
}

func (m *Metrics) dropUnused() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.open == 0 { // a pipeline that has stopped keeps its last counts
		return
	}
	for at, users := range m.users {
		if users > 0 {
			continue
		}
		labels := prometheus.Labels{"shard": at.shard}
		if at.replica != "" {
			labels["replica"] = at.replica
		}
		for _, vector := range m.vectors() {
			vector.DeletePartialMatch(labels)
		}
		delete(m.users, at)
	}
}

// shardMetrics count for one Shard, until close.
type shardMetrics struct {
	all      *Metrics
	shard    string
	replicas []topology.Replica
}

func (m *Metrics) forShard(shard topology.Shard) shardMetrics {
	s := shardMetrics{m, strconv.Itoa(shard.Number), shard.Replicas}
	s.addUsers(1)
	// A rate can only see the first increase of a series that began at zero.
	m.possibleDoubles.WithLabelValues(s.shard)
	m.duplicates.WithLabelValues(s.shard)
	for _, replica := range shard.Replicas {
		m.inserts.WithLabelValues(s.shard, replica.Address)
		m.rows.WithLabelValues(s.shard, replica.Address)
	}
	return s
}

func (s shardMetrics) close() { s.addUsers(-1) }

func (s shardMetrics) addUsers(n int) {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	s.all.open += n
	s.all.users[place{shard: s.shard}] += n
	for _, replica := range s.replicas {
		s.all.users[place{s.shard, replica.Address}] += n
	}
}

func (s shardMetrics) sent(replica string) { s.all.inserts.WithLabelValues(s.shard, replica).Inc() }

func (s shardMetrics) inserted(took time.Duration) {
	s.all.durations.WithLabelValues(s.shard).Observe(took.Seconds())
}

func (s shardMetrics) stored(replica string, rows int) {
	s.all.rows.WithLabelValues(s.shard, replica).Add(float64(rows))
}

func (s shardMetrics) failed(replica string, c class) {
	s.all.errors.WithLabelValues(s.shard, replica, string(c)).Inc()
}

func (s shardMetrics) acknowledged(copies int) {
	s.all.blocks.WithLabelValues(s.shard, strconv.Itoa(copies)).Inc()
}

func (s shardMetrics) duplicate() { s.all.duplicates.WithLabelValues(s.shard).Inc() }

func (s shardMetrics) possibleDouble() { s.all.possibleDoubles.WithLabelValues(s.shard).Inc() }
