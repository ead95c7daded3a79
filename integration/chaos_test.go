package integration

import (
	"io"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/integration/lab/chaos"
	"github.com/chute-ingest/chute/integration/testcluster"
)

func TestAShortChaosRunLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	var report strings.Builder
	defer func() { t.Log(report.String()) }()
	o := chaos.Options{
		Shards: 1, Replicas: 2, Instances: 2, Brokers: 1, Faults: 6, Rate: 300, Seed: 2,
		Only: []string{"kill", "freeze", "drain", "cut-off", "lose-answers", "delay"}, // the others take long, or more brokers
	}
	testcluster.Check(t, chaos.Run(t.Context(), o, &report, io.Discard))
	if !strings.Contains(report.String(), "accounted for") {
		t.Error("the report has no verdict")
	}
}
