package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/chute-ingest/chute/integration/dataset"
	"github.com/chute-ingest/chute/integration/lab/report"
	"github.com/chute-ingest/chute/integration/lab/servers"
	"github.com/chute-ingest/chute/integration/testcluster"
)

const (
	smallInput = 1000
	mostSample = 200_000 // the most that check accepts
)

// timeCommands times what a user waits for, on a small input, a large one, and
// many pipelines.
func timeCommands(ctx context.Context, rows, rounds int, out, progress io.Writer) (err error) {
	h := &house{forFaults: true, progress: progress}
	if err := h.open(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.close(ctx)) }()
	binary, err := testcluster.BuildChute(ctx, h.dir)
	if err != nil {
		return err
	}
	var table [][]string
	for _, w := range []workload{{rows: min(smallInput, rows)}, {rows: rows}, {rows: rows, pipelines: 20}} {
		row, err := timeInput(ctx, h, w.filled(), chute(binary), rounds)
		if err != nil {
			return err
		}
		table = append(table, row)
	}
	fmt.Fprintf(out, "\nevents as json; %s; medians of %d\n\n", h.servers.Description, rounds)
	return report.Table(out, []string{"pipelines", "records in each", "check", "explain", "start-up", "recovery"}, table)
}

func timeInput(ctx context.Context, h *house, w workload, c contender, rounds int) ([]string, error) {
	data, laps, err := w.records(ctx, w.rows, w.rows)
	if err != nil {
		return nil, err
	}
	s, err := newTestbed(ctx, h, w, data)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if err := s.fill(ctx, dataset.JSON, laps); err != nil {
		return nil, err
	}
	row := []string{strconv.Itoa(w.pipelines), report.Count(data.Rows)}
	for _, timed := range []func(context.Context, contender) (float64, error){s.timeCheck, s.timeExplain, s.timeStart, s.timeRecovery} {
		seconds := make([]float64, rounds)
		for i := range seconds {
			if seconds[i], err = timed(ctx, c); err != nil {
				return nil, err
			}
		}
		row = append(row, fmt.Sprintf("%.0f ms", report.Median(seconds)*1e3))
	}
	return row, nil
}

func (s *testbed) timeCheck(ctx context.Context, c contender) (float64, error) {
	return s.timeCommand(ctx, c, nil, "Ready to run", "check", "--sample", strconv.Itoa(min(s.data.Rows, mostSample)))
}

func (s *testbed) timeExplain(ctx context.Context, c contender) (float64, error) {
	var lines bytes.Buffer
	if err := s.data.WriteLines(&lines, 0, s.data.Rows); err != nil {
		return 0, err
	}
	return s.timeCommand(ctx, c, &lines, " 0 refused", "explain", "--pipeline", "p0")
}

// timeCommand runs chute to its end, where it must have written success.
func (s *testbed) timeCommand(ctx context.Context, c contender, input io.Reader, success string, args ...string) (float64, error) {
	config := filepath.Join(s.dir, "chute.yaml")
	if err := errors.Join(s.store.reset(ctx, false), os.WriteFile(config, []byte(s.chuteConfig("")), 0o600), s.servers.Settle(ctx)); err != nil {
		return 0, err
	}
	command := exec.CommandContext(ctx, c.binary, append(args, "--config", config)...)
	command.Env, command.Stdin = append(os.Environ(), s.loginVariables()...), input
	var output tail
	command.Stdout, command.Stderr = &output, &output
	started := time.Now()
	err := command.Run()
	seconds := time.Since(started).Seconds()
	if err == nil && !bytes.Contains(output, []byte(success)) {
		err = fmt.Errorf("it does not say %q", success)
	}
	if err != nil {
		return 0, fmt.Errorf("chute %s: %w\n%s", args[0], err, output)
	}
	return seconds, nil
}

// tail keeps the end of an output. Keeping all of explain's would cost as much as writing it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const kept = 2000
	*t = append(*t, p[max(len(p)-kept, 0):]...)
	*t = (*t)[max(len(*t)-kept, 0):]
	return len(p), nil
}

// timeStart goes from the start of the process until a row can be seen.
func (s *testbed) timeStart(ctx context.Context, c contender) (float64, error) {
	figures, err := s.try(ctx, c, report.Drain, "start-up", func(ctx context.Context, r *run) error {
		if err := r.awaitFirstRow(ctx, r.places()); err != nil {
			return err
		}
		r.figures.Seconds = time.Since(r.started).Seconds()
		return r.awaitRows(ctx)
	})
	return figures.Seconds, err
}

// timeRecovery kills a static member in the middle of an insert, and goes from its
// restart until that batch is settled.
func (s *testbed) timeRecovery(ctx context.Context, c contender) (float64, error) {
	c.instance = "one"
	if err := s.store.reset(ctx, false); err != nil {
		return 0, err
	}
	// A slow view holds the first pipeline's batch open.
	view := s.servers.Scratch + ".slow"
	onEveryNode := func(sql string) error {
		return s.servers.Each(func(_, _ int, n *servers.Node) error { return n.Exec(ctx, sql) })
	}
	err := onEveryNode("CREATE MATERIALIZED VIEW " + view + " ENGINE = Null AS SELECT sleep(1) + count() AS n FROM " + s.localTable(0))
	if err != nil {
		return 0, err
	}
	figures, err := s.follow(ctx, c, report.Drain, "recovery", func(ctx context.Context, r *run) error {
		if err := r.awaitOpenBatch(ctx); err != nil {
			return err
		}
		process := r.program.(*testcluster.Chute)
		process.Kill()
		if err := errors.Join(onEveryNode("DROP TABLE "+view+" SYNC"), r.servers.Settle(ctx)); err != nil {
			return err
		}
		restarted := time.Now()
		if err := errors.Join(process.Restart(ctx), process.AwaitHealthy(ctx)); err != nil {
			return err
		}
		err := r.await(ctx, "the replay", stallLimit, func() (bool, error) {
			var replays, settled float64
			err := r.readMetrics(ctx, map[string]*float64{"chute_replays_total": &replays, "chute_batches_total": &settled}, `pipeline="p0"`)
			return replays > 0 && settled > 0, err
		})
		if r.figures.Seconds = time.Since(restarted).Seconds(); err != nil {
			return err
		}
		return r.awaitRows(ctx)
	})
	return figures.Seconds, err
}

// awaitOpenBatch returns when a server has rows from the first pipeline, which
// chute sends only after it has committed their intent.
func (r *run) awaitOpenBatch(ctx context.Context) error {
	return r.await(ctx, "an insert", stallLimit, func() (bool, error) {
		var inserts int
		err := r.servers.Shards[0][0].Scan(ctx,
			"SELECT count() FROM system.processes WHERE query_kind = 'Insert' AND query LIKE '%local_0%' AND written_rows > 0", &inserts)
		return inserts > 0, err
	})
}
