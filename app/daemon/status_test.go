package daemon

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/chute-ingest/chute/ingest"
	"github.com/chute-ingest/chute/ingest/deliver"
)

func TestReadiness(t *testing.T) {
	starting, stopped := PipelineStatus{State: Starting}, PipelineStatus{State: Stopped}
	joined := PipelineStatus{State: Running, Status: ingest.Status{Joined: true}}
	heldUp := PipelineStatus{State: Starting, Status: ingest.Status{Holdups: []ingest.Holdup{{Cause: ingest.Start}}}}
	for name, c := range map[string]struct {
		pipelines []PipelineStatus
		ready     bool
	}{
		"one is still starting":     {[]PipelineStatus{joined, starting}, false},
		"none has been able to":     {[]PipelineStatus{heldUp, stopped}, false},
		"all have joined":           {[]PipelineStatus{joined, joined}, true},
		"the others have not coped": {[]PipelineStatus{heldUp, joined, stopped}, true},
	} {
		var d daemon
		if err := d.readiness(c.pipelines); (err == nil) != c.ready {
			t.Errorf("%s: %v", name, err)
		}
		if err := d.readiness([]PipelineStatus{heldUp}); (err == nil) != c.ready {
			t.Errorf("%s, and then an outage: %v", name, err)
		}
		if d.draining.Store(true); d.readiness(c.pipelines) == nil {
			t.Errorf("%s: ready in a drain", name)
		}
	}
}

func TestHistoryKeepsTheNewestSamplesAndItsRateThroughARestart(t *testing.T) {
	var h history
	now := time.Unix(1e9, 0)
	for i := range 2*historyLength + 7 {
		now = now.Add(sampleInterval)
		status := PipelineStatus{}
		status.Settled = int64(i%100+1) * 500 // a new pipeline counts from zero
		status.Lag, status.LagMeasuredAt = int64(i), now
		h.add(now, &status)
	}
	h.add(now.Add(sampleInterval), &PipelineStatus{})
	series := h.series()
	if len(series.Time) != historyLength || !slices.IsSorted(series.Time) || series.Lag[0] != int64(historyLength+8) || series.Lag[historyLength-1] != -1 {
		t.Errorf("%d samples, with the lags %v", len(series.Time), series.Lag)
	}
	if rates := slices.Compact(series.Rate[:historyLength-1]); !slices.Equal(rates, []float64{250}) {
		t.Errorf("the rates are %v", rates)
	}
}

func TestSkewIsRecentAndGoesByWeight(t *testing.T) {
	var h history
	status := PipelineStatus{Status: ingest.Status{Shards: []deliver.Status{{Weight: 1}, {Weight: 3}, {Weight: 0}}}}
	expectAfter := func(want float64, rows ...int64) {
		t.Helper()
		for range 10 * time.Minute / sampleInterval {
			for i, n := range rows {
				status.Shards[i].RowsAcknowledged += n
			}
			h.add(time.Now(), &status)
		}
		if got := h.trend(&status).Skew; !(math.Abs(got-want) < 0.01) {
			t.Errorf("rows %v give a skew of %v, not %v", rows, got, want)
		}
	}
	expectAfter(0)
	expectAfter(1, 100, 300)
	expectAfter(2, 200, 200)
	expectAfter(2)
	status.Broadcast = true
	expectAfter(1, 100, 100, 100)
}
