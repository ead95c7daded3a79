package daemon

import (
	"math"
	"time"
)

const (
	sampleInterval = 2 * time.Second
	historyLength  = int(30 * time.Minute / sampleInterval)
	// Rates span several batches, as records count only when theirs is settled.
	rateSamples = int(30 * time.Second / sampleInterval)
	// spreadDecay halves the weight of earlier rows in each minute of writing.
	spreadDecay = 0.977
)

// Trend is what a pipeline has done lately.
type Trend struct {
	// Rate is in records settled a second.
	Rate float64 `json:"records_per_second"`
	// Writing is the share of the time in which a batch was on its way to the shards.
	Writing float64 `json:"writing_share"`
	// Skew is the most that a shard has got, as a multiple of its due; 0 before any rows.
	Skew   float64 `json:"skew"`
	Spread []Share `json:"spread"`
}

// Share is the part of the recent rows that a shard has got, and that its weight gives it.
type Share struct {
	Shard int     `json:"shard"`
	Got   float64 `json:"got"`
	Due   float64 `json:"due"`
}

// Series holds a pipeline's samples, oldest first. A lag of -1 is unknown.
type Series struct {
	// Time is in milliseconds since 1970.
	Time       []int64   `json:"time"`
	Lag        []int64   `json:"lag"`
	LagSeconds []float64 `json:"lag_seconds"`
	Rate       []float64 `json:"records_per_second"`
}

type sample struct {
	at, lag          int64
	lagSeconds, rate float64
	// These add up since the process began.
	records, writeSeconds float64
}

// history is a ring of a pipeline's samples.
type history struct {
	samples [historyLength]sample
	count   int

	records, writeSeconds counter
	shards                []shardHistory
}

type shardHistory struct {
	rows   counter
	recent float64
}

// counter follows a total that starts again from zero with each new pipeline or topology.
type counter struct{ last, sum float64 }

func (c *counter) advance(total float64) (increase float64) {
	if increase = total - c.last; increase < 0 {
		increase = total
	}
	c.last, c.sum = total, c.sum+increase
	return increase
}

// back returns the sample n before the newest, or the oldest. n is less than the ring's length.
func (h *history) back(n int) *sample { return &h.samples[max(h.count-1-n, 0)%historyLength] }

func (h *history) add(now time.Time, status *PipelineStatus) {
	h.records.advance(float64(status.Settled))
	h.writeSeconds.advance(status.WriteSeconds)
	h.count++
	newest := h.back(0)
	*newest = sample{at: now.UnixMilli(), lag: status.Lag, lagSeconds: status.LagSeconds, records: h.records.sum, writeSeconds: h.writeSeconds.sum}
	if status.LagMeasuredAt.IsZero() {
		newest.lag, newest.lagSeconds = -1, -1
	}
	newest.rate, _ = h.rates()

	if len(h.shards) != len(status.Shards) {
		h.shards = make([]shardHistory, len(status.Shards))
	}
	// While one shard holds a batch up, the others are a block ahead through no fault of the key.
	if len(status.Holdups) > 0 {
		return
	}
	increases, all := make([]float64, len(h.shards)), 0.0
	for i, shard := range status.Shards {
		increases[i] = h.shards[i].rows.advance(float64(shard.RowsAcknowledged))
		all += increases[i]
	}
	if all > 0 {
		for i := range h.shards {
			h.shards[i].recent = h.shards[i].recent*spreadDecay + increases[i]
		}
	}
}

func (h *history) rates() (records, writing float64) {
	from, to := h.back(rateSamples), h.back(0)
	seconds := float64(to.at-from.at) / 1000
	if seconds <= 0 {
		return 0, 0
	}
	return (to.records - from.records) / seconds, min((to.writeSeconds-from.writeSeconds)/seconds, 1)
}

func (h *history) trend(status *PipelineStatus) Trend {
	trend := Trend{Spread: make([]Share, len(status.Shards))}
	trend.Rate, trend.Writing = h.rates()
	// A batch counts only once it is settled.
	trend.Writing = min(max(trend.Writing, status.OpenSeconds/(float64(rateSamples)*sampleInterval.Seconds())), 1)
	var rows, weights float64
	for i, shard := range status.Shards {
		share := &trend.Spread[i]
		if share.Shard, share.Due = shard.Shard, float64(shard.Weight); status.Broadcast || len(status.Shards) == 1 {
			share.Due = 1
		}
		if len(h.shards) == len(status.Shards) {
			share.Got = h.shards[i].recent
		}
		rows, weights = rows+share.Got, weights+share.Due
	}
	for i := range trend.Spread {
		share := &trend.Spread[i]
		if rows > 0 {
			share.Got /= rows
		}
		if share.Due > 0 {
			share.Due /= weights
			trend.Skew = max(trend.Skew, share.Got/share.Due)
		}
	}
	return trend
}

func (h *history) series() Series {
	n := min(h.count, historyLength)
	series := Series{make([]int64, n), make([]int64, n), make([]float64, n), make([]float64, n)}
	tenths := func(x float64) float64 { return math.Round(x*10) / 10 }
	for i := range n {
		s := h.back(n - 1 - i)
		series.Time[i], series.Lag[i], series.LagSeconds[i], series.Rate[i] = s.at, s.lag, tenths(s.lagSeconds), tenths(s.rate)
	}
	return series
}
