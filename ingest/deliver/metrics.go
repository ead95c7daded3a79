package deliver

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics are those of one pipeline's shards.
type Metrics struct {
	inserts, rows, errors               *prometheus.CounterVec
	blocks, duplicates, possibleDoubles *prometheus.CounterVec
}

// NewMetrics registers the metrics. The registerer supplies the pipeline label.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registerer).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{"shard"}, labels...))
	}
	return &Metrics{
		inserts:         counter("chute_inserts_total", "INSERTs whose data was sent, retries included.", "replica"),
		rows:            counter("chute_rows_total", "Rows acknowledged, by the replica that took them.", "replica"),
		errors:          counter("chute_insert_errors_total", "Failed calls to a replica.", "replica", "class"),
		blocks:          counter("chute_blocks_total", "Blocks acknowledged, by the number of replicas known to hold them.", "copies"),
		duplicates:      counter("chute_duplicate_inserts_total", "INSERTs that the server recognised as a repeat."),
		possibleDoubles: counter("chute_possible_doubles_total", "Blocks sent again when the server might no longer recognise them."),
	}
}

func (m *Metrics) forShard(number int) *Metrics {
	shard := prometheus.Labels{"shard": strconv.Itoa(number)}
	curried := &Metrics{
		inserts:         m.inserts.MustCurryWith(shard),
		rows:            m.rows.MustCurryWith(shard),
		errors:          m.errors.MustCurryWith(shard),
		blocks:          m.blocks.MustCurryWith(shard),
		duplicates:      m.duplicates.MustCurryWith(shard),
		possibleDoubles: m.possibleDoubles.MustCurryWith(shard),
	}
	// An alert can only see the first increase of a series that began at zero.
	curried.possibleDoubles.WithLabelValues()
	curried.duplicates.WithLabelValues()
	return curried
}

func (m *Metrics) sent(replica string) { m.inserts.WithLabelValues(replica).Inc() }

func (m *Metrics) stored(replica string, rows int) {
	m.rows.WithLabelValues(replica).Add(float64(rows))
}

func (m *Metrics) failed(replica string, c class) { m.errors.WithLabelValues(replica, string(c)).Inc() }

func (m *Metrics) acknowledged(copies int) { m.blocks.WithLabelValues(strconv.Itoa(copies)).Inc() }
