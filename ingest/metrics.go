package ingest

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/chute-ingest/chute/ingest/deliver"
)

type metrics struct {
	records, gaps               *prometheus.CounterVec
	batches, replays, unmatched prometheus.Counter
	shards                      *deliver.Metrics
}

func newMetrics(registerer prometheus.Registerer, progress *progress) *metrics {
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
	}
	m.count(recordCounts{})
	registerer.MustRegister(progressCollector{
		progress: progress,
		lag:      prometheus.NewDesc("chute_lag_records", "Offsets between the committed one and the end of the log.", []string{"topic", "partition"}, nil),
		open:     prometheus.NewDesc("chute_open_batch_age_seconds", "Age of the batch that is recorded and not yet settled, or 0.", nil, nil),
	})
	return m
}

func (m *metrics) settled(b *batch) {
	m.batches.Inc()
	m.count(b.records)
	m.unmatched.Add(float64(b.unmatched))
}

func (m *metrics) count(c recordCounts) {
	m.records.WithLabelValues("stored").Add(float64(c.all - c.refused - c.filtered - c.tombstones))
	m.records.WithLabelValues("filtered").Add(float64(c.filtered))
	m.records.WithLabelValues("dead_letter").Add(float64(c.refused))
	m.records.WithLabelValues("tombstone").Add(float64(c.tombstones))
}

type progressCollector struct {
	progress  *progress
	lag, open *prometheus.Desc
}

func (c progressCollector) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- c.lag
	descriptions <- c.open
}

func (c progressCollector) Collect(values chan<- prometheus.Metric) {
	status := c.progress.snapshot()
	values <- prometheus.MustNewConstMetric(c.open, prometheus.GaugeValue, status.OpenSeconds)
	for _, p := range status.Partitions {
		values <- prometheus.MustNewConstMetric(c.lag, prometheus.GaugeValue, float64(p.Lag), p.Topic, strconv.Itoa(int(p.Partition)))
	}
}
