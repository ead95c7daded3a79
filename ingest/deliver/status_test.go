package deliver

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/chute-ingest/chute/topology"
)

func TestAFallbackEndsOnAnIdleTopicToo(t *testing.T) {
	inWorld(t, 3, nil, func(w *world) {
		w.change("a", func(r *fakeReplica) { r.down = true })
		w.finishes(w.begin(w.newBlock()), time.Minute)
		if s := w.shard.Status(); !s.Fallback || !s.Replicas[1].Writer {
			w.Errorf("no fallback to b: %+v", s)
		}
		w.change("a", func(r *fakeReplica) { r.down = false })
		time.Sleep(time.Minute)
		if s := w.shard.Status(); s.Fallback || !s.Replicas[0].Writer {
			w.Errorf("no return to a: %+v", s)
		}
	})
}

func TestAnOutageIsPutInPlainWordsAndLoggedOnce(t *testing.T) {
	inWorld(t, 2, nil, func(w *world) {
		for name := range w.replicas {
			w.change(name, func(r *fakeReplica) { r.down = true })
		}
		w.waitsFor(4*time.Minute, w.begin(w.newBlock()), "connection refused")
		if reason := w.shard.Status().Reason; !strings.Contains(reason, "no replica") {
			w.Errorf("the reason is %q", reason)
		}
		if lines := w.logged("msg=waiting"); lines != len(w.replicas) {
			w.Errorf("%d lines for two replicas", lines)
		}
	})
}

func TestSeriesEndWithTheirReplicaOrShard(t *testing.T) {
	registry := prometheus.NewRegistry()
	metrics := NewMetrics(registry)
	open := func(number int, addresses ...string) shardMetrics {
		shard := topology.Shard{Number: number}
		for _, address := range addresses {
			shard.Replicas = append(shard.Replicas, topology.Replica{Address: address})
		}
		return metrics.forShard(shard)
	}
	first, second := open(1, "kept", "removed"), open(2, "other")
	first.stored("kept", 7)
	first.failed("removed", wait)
	second.acknowledged(1)
	second.inserted(time.Second)
	open(1, "kept", "added")
	first.close()
	second.close()

	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var values []string
	var sum float64
	for _, family := range families {
		for _, series := range family.GetMetric() {
			sum += series.GetCounter().GetValue()
			for _, label := range series.GetLabel() {
				values = append(values, label.GetValue())
			}
		}
	}
	slices.Sort(values)
	if values = slices.Compact(values); !slices.Equal(values, []string{"1", "added", "kept"}) || sum != 7 {
		t.Errorf("the labels are %q, and the counters add up to %v", values, sum)
	}
}
