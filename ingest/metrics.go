package ingest

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/fill"
	"github.com/chute-ingest/chute/ingest/lag"
	"github.com/chute-ingest/chute/internal/kafka"
)

type metrics struct {
	records, gaps               *prometheus.CounterVec
	batches, replays, unmatched prometheus.Counter
	shards                      *deliver.Metrics
	durations                   prometheus.Histogram

	mu     sync.Mutex
	totals Totals
}

func newMetrics(registerer prometheus.Registerer, tracker *lag.Tracker) *metrics {
	factory := promauto.With(registerer)
	m := &metrics{
		records: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "chute_records_total", Help: "Records of settled batches, by outcome: stored, dead_letter, filtered or tombstone.",
		}, []string{"outcome"}),
		gaps: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "chute_retention_gap_offsets_total", Help: "Offsets that retention deleted before they were stored.",
		}, []string{"topic"}),
		batches:   factory.NewCounter(prometheus.CounterOpts{Name: "chute_batches_total", Help: "Batches settled."}),
		replays:   factory.NewCounter(prometheus.CounterOpts{Name: "chute_replays_total", Help: "Open batches built again from their intents."}),
		unmatched: factory.NewCounter(prometheus.CounterOpts{Name: "chute_unmatched_fields_total", Help: "Fields of records that no column reads."}),
		shards:    deliver.NewMetrics(registerer),
		durations: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "chute_batch_duration_seconds", Help: "Time from sealing a batch to settling it. Replays are left out.", Buckets: deliver.DurationBuckets(),
		}),
	}
	m.count(fill.Counts{})
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "chute_open_batch_age_seconds", Help: "Age of the batch that is recorded and not yet settled, or 0.",
	}, tracker.OpenSeconds)
	return m
}

func (m *metrics) settled(b *batch) {
	m.batches.Inc()
	m.count(b.Counts)
	m.unmatched.Add(float64(b.Counts.Unmatched))
	m.mu.Lock()
	defer m.mu.Unlock()
	m.totals.Settled += int64(b.Counts.All)
	m.totals.DeadLetters += int64(b.Counts.Refused)
	if !b.replayed {
		took := time.Since(b.sealedAt).Seconds()
		m.durations.Observe(took)
		m.totals.WriteSeconds += took
	}
}

func (m *metrics) sums() Totals {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.totals
}

// expectGaps starts the topics' series at zero, so that an alert sees their first increase.
func (m *metrics) expectGaps(topics map[string]kafka.Topic) {
	for name := range topics {
		m.gaps.WithLabelValues(name)
	}
}

func (m *metrics) count(c fill.Counts) {
	m.records.WithLabelValues("stored").Add(float64(c.All - c.Refused - c.Filtered - c.Tombstones))
	m.records.WithLabelValues("filtered").Add(float64(c.Filtered))
	m.records.WithLabelValues("dead_letter").Add(float64(c.Refused))
	m.records.WithLabelValues("tombstone").Add(float64(c.Tombstones))
}
