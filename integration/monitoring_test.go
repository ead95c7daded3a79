package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chute-ingest/chute/app/daemon"
	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/proxy"
)

func TestMonitoring(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, withKfake(testcluster.Options{Shards: 2, Proxied: true}))
	// The steps cut nodes off, so they take turns.
	for _, step := range []struct {
		name string
		run  func(*scenario)
	}{
		{"a shard is cut off", watchACutShard},
		{"ClickHouse is down from the start", watchAStartInAnOutage},
		{"every term fails", watchFailingTerms},
		{"the page", watchThePage},
		{"systemd", watchAsSystemd},
	} {
		t.Run(step.name, func(t *testing.T) {
			s := newScenario(t, cluster, 2)
			s.createNumberedTables()
			t.Cleanup(s.reconnectNodes)
			step.run(s)
		})
	}
}

func (s *scenario) reconnectNodes() {
	for _, node := range s.cluster.Nodes {
		node.Proxy.Heal()
	}
}

const recordAge = time.Hour

// produceAged sends records whose timestamp is recordAge ago.
func (s *scenario) produceAged(n int) {
	s.Helper()
	records := s.numbered(n)
	for _, record := range records {
		record.Timestamp = time.Now().Add(-recordAge)
	}
	s.must(s.broker.Produce(s.Context(), records...))
}

// awaitGrowingLag waits for the given lag, and sees its age grow.
func (s *scenario) awaitGrowingLag(chute *testcluster.Chute, records int64) {
	s.Helper()
	seen := s.awaitStatus(chute, func(p daemon.PipelineStatus) bool { return p.Lag == records && p.LagSeconds >= recordAge.Seconds() })
	if later := s.metric(chute, "chute_lag_seconds"); later <= seen.LagSeconds || later > 2*recordAge.Seconds() {
		s.Errorf("the lag went from %v s to %v s", seen.LagSeconds, later)
	}
	// A partition passes from one series to the other with each term.
	s.await("the lag in the metrics", func() bool {
		return s.metric(chute, "chute_lag_records")+s.metric(chute, "chute_watched_lag_records") == float64(records)
	})
}

func (s *scenario) expectMetric(chute *testcluster.Chute, want float64, name string, labels ...string) {
	s.Helper()
	if got := s.metric(chute, name, labels...); got != want {
		s.Errorf("%s%s is %v, not %v", name, labels, got, want)
	}
}

func (s *scenario) awaitReadiness(chute *testcluster.Chute, text string) {
	s.Helper()
	s.eventually(func() error {
		if body, err := chute.Get(s.Context(), "/readyz"); !strings.Contains(fmt.Sprint(body, err), text) {
			return fmt.Errorf("/readyz says %q, %w", body, err)
		}
		return nil
	})
}

func (s *scenario) awaitInstance(chute *testcluster.Chute, done func(daemon.Status) bool) {
	s.Helper()
	s.eventually(func() error {
		body, err := chute.Get(s.Context(), "/status")
		if err != nil {
			return err
		}
		var status daemon.Status
		if s.must(json.Unmarshal([]byte(body), &status)); !done(status) {
			return errors.New("the status is still " + body)
		}
		return nil
	})
}

func (s *scenario) statusOf(chute *testcluster.Chute) (text string, exitStatus int) {
	cmd := exec.CommandContext(s.Context(), shared.Binary(s), "status", "--config", chute.ConfigPath())
	output, _ := cmd.CombinedOutput()
	return string(output), cmd.ProcessState.ExitCode()
}

func watchACutShard(s *scenario) {
	chute := s.start()
	s.produce(1000)
	s.awaitCommitted()
	s.awaitStatus(chute, func(p daemon.PipelineStatus) bool { return p.Skew >= 1 && p.Settled == 1000 })
	s.expectMetric(chute, 0, "chute_lag_seconds")
	s.expectMetric(chute, 2, "chute_replica_healthy")

	s.cluster.Nodes[1].Proxy.Inject(proxy.Refuse)
	s.produceAged(100)
	s.awaitWaiting(chute, "cannot connect")
	s.awaitGrowingLag(chute, 100)
	s.expectMetric(chute, 1, "chute_pipeline_waiting", `cause="clickhouse"`)
	s.expectMetric(chute, 1, "chute_shard_waiting", `shard="2"`)
	s.expectMetric(chute, 0, "chute_replica_healthy", `shard="2"`)
	s.expectMetric(chute, 1, "chute_ready")
	if text, status := s.statusOf(chute); status != 1 || !strings.Contains(text, "Shard 2 needs every replica") {
		s.Errorf("chute status exits with %d after:\n%s", status, text)
	}
	// A second instance cannot start, and must not add to a sum of the lag.
	second := s.start()
	s.awaitGrowingLag(second, 100)
	s.expectMetric(chute, 100, "chute_lag_records")
	s.expectMetric(second, 0, "chute_lag_records")
	page, err := chute.Get(s.Context(), "/metrics")
	s.must(err)
	secondPage, err := second.Get(s.Context(), "/metrics")
	s.must(err)
	second.Kill()
	checkMonitoringFiles(s.T, page+strings.Join(captures(`(?m)^(.*chute_watched_lag_records.*\n)`, secondPage), ""))

	s.reconnectNodes()
	s.verify()
	s.awaitStatus(chute, func(p daemon.PipelineStatus) bool { return p.Lag == 0 && p.LagSeconds == 0 && !p.Stalled() })
}

// An open batch that was sealed under another key ends each term before it has read anything.
func watchFailingTerms(s *scenario) {
	chute := s.start(restartable())
	s.awaitReadiness(chute, "ok\n")
	s.cluster.Nodes[1].Proxy.Inject(proxy.Refuse)
	s.produceAged(100)
	s.awaitWaiting(chute, "cannot connect")
	chute.Kill()
	s.reconnectNodes()
	s.exec("CREATE TABLE @.rekeyed AS @.local ENGINE = Distributed(main, @, local, id)")
	chute = s.start(restartable(), keys{"pipeline.table": s.name + ".rekeyed"})
	s.awaitWaiting(chute, "sealed under another")
	s.awaitGrowingLag(chute, 100)
	s.produce(50)
	s.awaitGrowingLag(chute, 150)
	s.expectMetric(chute, 1, "chute_pipeline_waiting", `cause="recovery"`)
	if s.metric(chute, "chute_open_batch_age_seconds") == 0 || s.metric(chute, "chute_errors_total", `class="recovery"`) == 0 {
		s.Error("the open batch has no age, or the failures are not counted")
	}
}

func watchAStartInAnOutage(s *scenario) {
	for _, node := range s.cluster.Nodes {
		node.Proxy.Inject(proxy.Refuse)
	}
	s.produceAged(100)
	chute := s.start()
	s.awaitGrowingLag(chute, 100)
	s.must(chute.AwaitHealthy(s.Context()))
	s.awaitReadiness(chute, "no pipeline has")
	s.await("repeated errors", func() bool { return s.metric(chute, "chute_errors_total", `class="start"`) >= 6 })
	// A refused connection ends in a reset or in EOF, for each of the two nodes.
	if lines := strings.Count(chute.Log(), "msg=waiting"); lines > 4 {
		s.Errorf("one outage is logged %d times:\n%s", lines, chute.Log())
	}

	s.reconnectNodes()
	s.awaitReadiness(chute, "ok\n")
	s.verify()
	s.awaitStatus(chute, func(p daemon.PipelineStatus) bool { return p.Lag == 0 && len(p.Watched) == 0 })
}
