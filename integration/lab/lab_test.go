package lab

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chute-ingest/chute/integration/dataset"
	"github.com/chute-ingest/chute/integration/lab/report"
	"github.com/chute-ingest/chute/integration/testcluster"
)

var shared testcluster.Shared

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "rival" {
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		status := Run(ctx, os.Args[1:], os.Stdout, os.Stderr)
		stop()
		os.Exit(status)
	}
	status := testcluster.Main(m)
	shared.Close()
	os.Exit(status)
}

// command runs a command line and asserts its exit status and its output.
func command(t *testing.T, line string, status int, patterns ...string) string {
	t.Helper()
	var out, errOut strings.Builder
	got := Run(t.Context(), strings.Fields(line), &out, &errOut)
	output := errOut.String() + out.String()
	if got != status {
		t.Fatalf("%s: exit status %d, want %d:\n%s", line, got, status, output)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("%s: no %q in:\n%s", line, pattern, output)
		}
	}
	return output
}

// needEngine skips the test where no node can start: Run gives only a status.
func needEngine(t *testing.T) { testcluster.Check(t, tryEngine()) }

var tryEngine = sync.OnceValue(func() error {
	cluster, err := testcluster.Start(context.Background(), testcluster.Options{})
	if err == nil {
		cluster.Close()
	}
	return err
})

// useChute also keeps the logs of failed runs out of the system's folder.
func useChute(t *testing.T, binary string) {
	needEngine(t)
	t.Setenv("CHUTE_BINARY", binary)
	t.Setenv("TMPDIR", t.TempDir())
}

func TestDemoMovesAndChecksFlights(t *testing.T) {
	useChute(t, shared.Binary(t))
	command(t, "demo --rows 20000", 0, `shard 2 +[\d,]{5,} rows`, `total +20,000 rows`, `Placement is right`)
}

func TestLoadComparesTheContenders(t *testing.T) {
	useChute(t, shared.Binary(t))
	dir := t.TempDir()
	command(t, fmt.Sprintf("load --rows 20000 --distinct-rows 5000 --rounds 1 --json %[1]s/out.json --chart %[1]s/out.svg --profile %[1]s", dir), 0,
		`20,000 records of 4\d\d bytes \(5,000 repeated\)`, `round 1 of 1: fetch-only`,
		`against the forwarder: \d+\.\d\dx`, `against the Kafka engine +events as json +\d+\.\d\dx +8.00x or more`)
	for name, want := range map[string]string{"out.json": `"parts": `, "out.svg": ">kafka-engine<", "events-json-chute.cpu.pprof": "\x1f\x8b"} {
		if text, err := os.ReadFile(filepath.Join(dir, name)); !strings.Contains(string(text), want) {
			t.Errorf("no %q in %s: %v", want, name, err)
		}
	}
}

func TestEveryWorkloadAndFormatGivesTheReferenceRows(t *testing.T) {
	useChute(t, shared.Binary(t))
	const rest = " --contenders chute,forwarder --rows 500 --post-rows 300 --rounds 1"
	output := command(t, "load --workload wide,escapes --format all"+rest, 0) +
		command(t, "load --workload pipelines,small,sparse,shuffled,collections,defaults,sink-2x8,sink-64x256"+rest, 0,
			`CPU a row against 2 shards and 8 partitions +sink-64x256 as json \(counting sink\)`)
	if ratios := strings.Count(output, "against the forwarder: "); ratios != 16 {
		t.Errorf("%d ratios, want 16:\n%s", ratios, output)
	}
}

func TestAFixedRateGivesLatencies(t *testing.T) {
	useChute(t, shared.Binary(t))
	command(t, "load --mode rate --rate 4000 --duration 1s --distinct-rows 2000 --rounds 1 --contenders chute,forwarder", 0,
		`rows/s sent .* p50 +p99`, `chute .* \d+ ms +\d+ ms +25 ms`, `forwarder .* \d+ ms +\d+ ms +25 ms`)
}

func TestCommandsAreTimed(t *testing.T) {
	if os.Getenv("CHUTE_FULL_SIZE") == "" {
		t.Skip("set CHUTE_FULL_SIZE to run it")
	}
	useChute(t, shared.Binary(t))
	command(t, "commands --rows 2000 --rounds 1", 0, `1 +2,000( +\d+ ms){4}`, `20 +100( +\d+ ms){4}`)
}

// wrapper returns a chute whose configuration is first changed by a sed script.
func wrapper(t *testing.T, script string) string {
	path := filepath.Join(t.TempDir(), "wrapped")
	text := fmt.Sprintf("#!/bin/sh\nsed -i.old '%s' \"$3\"\nexec '%s' \"$@\"\n", script, shared.Binary(t))
	testcluster.Check(t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

func TestAWrongRunGetsNoFigure(t *testing.T) {
	useChute(t, shared.Binary(t))
	wrong, broken := wrapper(t, "s/columns: {}/columns: {tenant_id: duration_ms}/"), wrapper(t, "s/format:/formal:/")
	output := command(t, "load --rows 100 --rounds 2 --contenders chute,forwarder --chute "+wrong+" --chute "+broken, 1,
		`1-wrapped +failed`, `1-wrapped on events as json: round 1: wrong checksum`,
		`2-wrapped +failed`, `ended with exit status 1\n.*formal: unknown key.*\nThe whole log is kept in /`, `forwarder +\d`)
	if strings.Contains(output, "against") {
		t.Errorf("a ratio for a failed run:\n%s", output)
	}
	command(t, "load --workload sink-2x8 --rows 100 --rounds 1 --chute "+wrapper(t, "s/columns: {}/columns: {event_id: tenant_id}/"), 1, `wrong checksum`)
}

func TestTooManyAllocationsOrGrowthFail(t *testing.T) {
	b := benchmark{maxAllocations: 0.5, heats: []report.Heat{{Workload: "events", Format: "json", Mode: report.Drain, Results: []report.Result{
		{Contender: "lean", Summary: report.Run{Allocations: 0.5, Seconds: 1e6, Trends: []report.Trend{{Name: "heap"}}}},
		{Contender: "wasteful", Summary: report.Run{Allocations: 1}},
		{Contender: "leaky", Summary: report.Run{Trends: []report.Trend{{Name: "heap", First: 1, Last: 9, Grows: true}}}},
		{Contender: "silent", Kind: report.Chute},
	}}}}
	const want = "wasteful on events as json: 1.000 allocations a row, and --max-allocations is 0.5\nleaky on events as json: heap grew from 1 to 9\n" +
		"silent on events as json: its /metrics has no go_memstats_mallocs_total, so --max-allocations cannot be checked"
	if err := b.faults(); err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestWrongUsageIsNamed(t *testing.T) {
	command(t, "demo --rows 0", 2, `--rows must be`)
	command(t, "load --rounds -1", 2, `--rounds must be`)
	command(t, "load --workload logs", 2, `unknown workload "logs"; choose from events`)
	command(t, "load --contenders chute,other", 2, `unknown contender "other"`)
	command(t, "load --format csv,xml", 2, `unknown format "xml"; choose from json, csv, tsv, avro, protobuf, all`)
	command(t, "load --rate 5", 2, `need --mode rate`)
	command(t, "load --mode sprint", 2, `unknown mode "sprint"`)
	command(t, "load --cluster main", 2, `missing \[brokers clickhouse\]`)
	command(t, "lode", 2, `unknown command "lode"`)
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	ctx, h, data := t.Context(), &house{progress: io.Discard}, dataset.Events(1, 1000)
	testcluster.Check(t, h.open())
	defer func() { testcluster.Check(t, h.close(ctx)) }()
	s, err := newTestbed(ctx, h, reference(), data)
	testcluster.Check(t, err)
	s.laps = 1
	node, all := s.servers.Shards[0][0], s.table(0)
	testcluster.Check(t, node.Exec(ctx, "CREATE TABLE source AS "+s.localTable(0)))
	testcluster.Check(t, data.Insert(ctx, node, "source"))

	for insert, want := range map[string]string{
		all + " SELECT * FROM source ORDER BY url":                                    "",
		all + " SELECT * FROM source WHERE event_id != 7":                             "wrong count: 999 rows where 1000 are due",
		all + " SELECT * FROM source UNION ALL SELECT * FROM source LIMIT 1":          "wrong count: 1001 rows where 1000 are due",
		all + " SELECT * REPLACE (if(event_id = 7, ['x'], tags) AS tags) FROM source": "wrong checksum",
		s.localTable(0) + " SELECT * FROM source":                                     "wrong placement",
	} {
		testcluster.Check(t, s.store.reset(ctx, false))
		testcluster.Check(t, node.Exec(ctx, "INSERT INTO "+insert))
		err := s.verify(ctx)
		if (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", insert, err, want)
		}
	}
}

func TestLatencyGoesByEachShardsShare(t *testing.T) {
	at := func(ms, rows int) mark { return mark{time.UnixMilli(int64(ms)), rows} }
	sent := []mark{at(0, 0), at(100, 100), at(200, 200), at(300, 300)}
	// Three quarters of the rows wait 150 and 50 ms, and the others 1,000 to 700.
	delays := latencies(sent, [][]mark{{at(0, 0), at(150, 150), at(350, 300)}, {at(1000, 100)}}, 400)
	for share, want := range map[float64]int64{0.3: 50, 0.5: 150, 0.8: 700, 0.99: 1000} {
		if got := percentile(delays, share).Milliseconds(); got != want {
			t.Errorf("percentile %v: %d ms, want %d", share, got, want)
		}
	}
}

func TestPollsAreFewAndStillCatchTheEnd(t *testing.T) {
	const length = 8 * time.Second
	for _, inserts := range []int{4, 16, 40, 1000} {
		var pacer pollPacer
		var now time.Duration
		for now < length {
			now += pacer.next(now, float64(int(now)*inserts/int(length))/float64(inserts))
		}
		if late := now - length; late > closestPoll || inserts >= 16 && pacer.polls > 250 {
			t.Errorf("%d inserts: %s late after %d polls", inserts, late, pacer.polls)
		}
	}
}
