package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/chute-ingest/chute/integration/lab/report"
	"github.com/chute-ingest/chute/integration/lab/rival"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// stallLimit is how long a run may store no row before it counts as failed.
const stallLimit = time.Minute

// run is one contender's way through the testbed's topics, into empty tables.
type run struct {
	*testbed
	contender contender
	program   program
	started   time.Time
	bar       func(done float64)
	figures   report.Run
	// onRows, if set, is called once, when the first rows are stored.
	onRows func(context.Context) error
}

// watcher returns when a run's work is done.
type watcher func(context.Context, *run) error

// try runs a contender into empty tables, on a machine that has come to rest.
func (s *testbed) try(ctx context.Context, c contender, mode, label string, watch watcher) (report.Run, error) {
	if err := s.prepare(ctx, mode); err != nil {
		return report.Run{}, err
	}
	return s.follow(ctx, c, mode, label, watch)
}

func (s *testbed) prepare(ctx context.Context, mode string) error {
	// Fewer rows leave too little behind to wait for.
	const worthSettling = 50_000
	if err := s.store.reset(ctx, mode == report.Soak); err != nil || s.rows() < worthSettling {
		return err
	}
	return s.servers.Settle(ctx)
}

// follow starts a contender, and returns its figures only if the result is right.
func (s *testbed) follow(ctx context.Context, c contender, mode, label string, watch watcher) (_ report.Run, err error) {
	bar, removeBar := newBar(s.progress, label)
	defer removeBar()
	r := &run{testbed: s, contender: c, bar: bar, started: time.Now(), figures: report.Run{Rows: s.rows()}}
	if r.program, err = c.start(ctx, s, mode); err != nil {
		return report.Run{}, err
	}
	defer r.program.Close()
	if err = watch(ctx, r); err == nil {
		err = r.stop(ctx)
	}
	if err != nil {
		return report.Run{}, r.explain(ctx, err)
	}
	return r.figures, nil
}

// measure is try with the run's costs, and needs Linux.
func (s *testbed) measure(ctx context.Context, c contender, mode, label string, watch watcher) (report.Run, error) {
	if err := s.prepare(ctx, mode); err != nil {
		return report.Run{}, err
	}
	before, err := s.servers.CPU()
	if err != nil {
		return report.Run{}, err
	}
	return s.follow(ctx, c, mode, label, func(ctx context.Context, r *run) error {
		if err := watch(ctx, r); err != nil {
			return err
		}
		usage, usageErr := r.program.Usage()
		after, err := r.servers.CPU()
		if err := errors.Join(usageErr, err); err != nil {
			return err
		}
		f := &r.figures
		perRow := func(cpu time.Duration) float64 { return float64(cpu.Microseconds()) / float64(f.Rows) }
		f.ClientCPU, f.ServerCPU, f.BrokerCPU = perRow(usage.CPU), perRow(after.Servers-before.Servers), perRow(after.Broker-before.Broker)
		if f.PeakMemory = usage.PeakRSS; mode == report.Soak {
			return nil // After merges, the parts no longer show how many were made.
		}
		parts, err := r.store.parts(ctx)
		f.Parts = float64(parts)
		return err
	})
}

// stop checks the result after the exit, so that a late double is seen too.
func (r *run) stop(ctx context.Context) error {
	exitCtx, cancel := context.WithTimeout(ctx, stallLimit)
	defer cancel()
	switch status, err := r.program.Terminate(exitCtx); {
	case err != nil:
		return err
	case status != 0:
		return fmt.Errorf("exit status %d after SIGTERM", status)
	case r.contender.kind != report.FetchOnly:
		return r.verify(ctx)
	}
	want := rival.Tally{Records: r.rows(), Bytes: r.spool.Bytes * r.laps * len(r.topics)}
	if got := strings.TrimSpace(r.program.Log()); got != want.String() {
		return fmt.Errorf("it reports %q, want %s", got, want)
	}
	return nil
}

// explain adds the end of the contender's log to a failure, and keeps all of it in a file.
func (r *run) explain(ctx context.Context, failure error) error {
	if ctx.Err() != nil {
		// A member that is killed stays in its group, which then cannot be deleted.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		_, err := r.program.Terminate(ctx)
		return errors.Join(failure, err)
	}
	log := strings.TrimSpace(r.program.Log())
	if log == "" {
		return failure
	}
	file, err := os.CreateTemp("", "chute-lab-failed-*.log")
	if err != nil {
		return errors.Join(failure, err)
	}
	_, err = fmt.Fprintln(file, log)
	lines := strings.Split(log, "\n")
	failure = fmt.Errorf("%w\n%s\nThe whole log is kept in %s", failure, strings.Join(lines[max(0, len(lines)-10):], "\n"), file.Name())
	return errors.Join(failure, err, file.Close())
}

// pause waits, and fails if the contender has ended.
func (r *run) pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
	}
	if r.program.Running() {
		return nil
	}
	status, err := r.program.Terminate(ctx)
	return errors.Join(fmt.Errorf("%s ended with exit status %d", r.contender.name, status), err)
}

// await polls closely until done is true.
func (r *run) await(ctx context.Context, what string, limit time.Duration, done func() (bool, error)) error {
	for began := time.Now(); time.Since(began) < limit; {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := r.pause(ctx, closestPoll); err != nil {
			return err
		}
	}
	return fmt.Errorf("waited %s for %s", limit, what)
}

// awaitFirstRow returns when any place holds a row.
func (r *run) awaitFirstRow(ctx context.Context, places []place) error {
	next := 0
	return r.await(ctx, "the first row", stallLimit, func() (bool, error) {
		next++
		rows, err := r.store.count(ctx, places[next%len(places)])
		return rows > 0, err
	})
}

// readMetrics sums chute's samples of each name, from one reading of /metrics.
func (r *run) readMetrics(ctx context.Context, into map[string]*float64, labels ...string) error {
	page, err := r.program.(*testcluster.Chute).Get(ctx, "/metrics")
	if err != nil {
		return err
	}
	for name, value := range into {
		if *value, err = testcluster.SumSamples(page, name, labels); err != nil {
			return err
		}
	}
	return nil
}
