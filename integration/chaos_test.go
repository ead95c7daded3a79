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
	testcluster.Check(t, chaos.Run(t.Context(), chaos.Options{Shards: 2, Replicas: 2, Instances: 3, Faults: 12, Rate: 500, Seed: 1}, &report, io.Discard))
	if !strings.Contains(report.String(), "accounted for") {
		t.Error("the report has no verdict")
	}
}
