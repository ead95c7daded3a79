package lab

import (
	"context"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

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
func needEngine(t *testing.T) {
	cluster, err := testcluster.Start(t.Context(), testcluster.Options{})
	testcluster.Check(t, err)
	cluster.Close()
}

func TestDemoMovesAndChecksFlights(t *testing.T) {
	needEngine(t)
	t.Setenv("CHUTE_BINARY", shared.Binary(t))
	command(t, "demo --rows 20000", 0, `100%`, `shard 2 +[\d,]{5,} rows`, `total +20,000 rows`, `Placement is right`)
}

func TestLoadComparesTheContenders(t *testing.T) {
	needEngine(t)
	t.Setenv("CHUTE_BINARY", shared.Binary(t))
	command(t, "load --rows 20000 --rounds 2", 0, `round 2 of 2: fetch-only`, `against the forwarder: \d+\.\d\dx`)
}

func TestEveryFormatGivesTheSameRowsInBothTables(t *testing.T) {
	needEngine(t)
	t.Setenv("CHUTE_BINARY", shared.Binary(t))
	output := command(t, "load --workload all --format all --contenders chute,forwarder --rows 500 --post-rows 300 --rounds 1", 0)
	if ratios := regexp.MustCompile(`(?m)^(events|wide) +\w+ +[\d,]+ +[\d,]+ +\d+\.\d\dx `).FindAllString(output, -1); len(ratios) != 10 {
		t.Errorf("%d ratios, want 10:\n%s", len(ratios), output)
	}
}

func TestBrokenChuteFailsAndGetsNoFigure(t *testing.T) {
	needEngine(t)
	t.Setenv("CHUTE_BINARY", "/usr/bin/false")
	command(t, "demo --rows 100", 1, `chute ended with exit status 1`)
	output := command(t, "load --rows 100 --rounds 1", 1, `chute +failed`, `forwarder +\d`, `fetch-only +\d`)
	if strings.Contains(output, "against") {
		t.Errorf("a ratio for a failed run:\n%s", output)
	}
}

func TestWrongUsageIsNamed(t *testing.T) {
	command(t, "demo --rows 0", 2, `--rows must be`)
	command(t, "load --rounds -1", 2, `--rounds must be`)
	command(t, "load --workload logs", 2, `unknown workload "logs"; choose from events`)
	command(t, "load --contenders chute,other", 2, `unknown contender "other"`)
	command(t, "load --format csv,xml", 2, `unknown format "xml"; choose from json, csv, tsv, avro, protobuf, all`)
	command(t, "lode", 2, `unknown command "lode"`)
}

func TestCheckNamesWhatIsWrong(t *testing.T) {
	t.Setenv("CHUTE_BINARY", "unused")
	s, err := newStage(t.Context(), workloads(1000)[0], io.Discard)
	testcluster.Check(t, err)
	defer s.close()
	s.cluster.MustExec(t, "CREATE TABLE source AS events_local")
	testcluster.Check(t, s.data.Insert(t.Context(), s.cluster.Nodes[0], "source"))

	for insert, want := range map[string]string{
		"events SELECT * FROM source ORDER BY url":                                    "",
		"events SELECT * FROM source WHERE event_id != 7":                             "wrong count: 999 rows for 1000 records",
		"events SELECT * FROM source UNION ALL SELECT * FROM source LIMIT 1":          "wrong count: 1001 rows for 1000 records",
		"events SELECT * REPLACE (if(event_id = 7, ['x'], tags) AS tags) FROM source": "wrong checksum",
		"events_local SELECT * FROM source":                                           "wrong placement",
	} {
		testcluster.Check(t, s.resetTables(t.Context()))
		s.cluster.Nodes[0].MustExec(t, "INSERT INTO "+insert)
		err := s.verify(t.Context())
		if (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", insert, err, want)
		}
	}
}

func TestReportQuotesMediansAndTheirRatios(t *testing.T) {
	run := func(seconds, cpu int, peak uint64) measurement {
		client := testcluster.Usage{CPU: time.Duration(cpu) * time.Second, PeakRSS: peak << 20}
		return measurement{elapsed: time.Duration(seconds) * time.Second, client: client, serverCPU: time.Second}
	}
	results := []result{
		{name: chuteName, runs: []measurement{run(10, 9, 100), run(1, 3, 300), run(2, 2, 200)}},
		{name: forwarderName, runs: []measurement{run(4, 1, 900), run(10, 1, 900)}},
		{name: fetchName, runs: []measurement{run(1, 2, 50)}},
	}
	var out strings.Builder
	testcluster.Check(t, report(&out, 1_000_000, results))
	testcluster.Check(t, reportRatios(&out, []heat{
		{workload: "wide", format: "csv", rows: 1_000_000, results: results},
		{workload: "wide", format: "tsv", rows: 1_000_000, results: []result{{name: chuteName, runs: results[0].runs, err: io.EOF}, results[1]}},
	}))
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"chute 500,000 100,000 to 1,000,000 3.00 + 1.00 µs 300 MiB",
		"forwarder 175,000",
		"against the forwarder: 2.86x",
		"against fetching alone: 1.50x",
		"wide csv 500,000 175,000 2.86x 2.00x 1.50x",
		"wide tsv - 175,000 - - -",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}
