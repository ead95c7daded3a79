package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/chute-ingest/chute/integration/lab/report"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// benchmark runs every contender on every workload in every format.
type benchmark struct {
	house
	workloads                []workload
	formats, kinds, binaries []string
	mode                     string
	rounds                   int
	// Zero leaves each of these to the workload or the mode.
	rows, distinct, postRows, rate int
	duration                       time.Duration

	maxAllocations                   float64
	jsonFile, chartFile, profilesDir string
	out                              io.Writer

	heats []report.Heat
}

// run goes on after a contender's failure, and stops at any other. What was
// measured until then is still reported.
func (b *benchmark) run(ctx context.Context) (err error) {
	b.shielded = b.mode == report.Soak
	if err := b.open(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.close(ctx)) }()
	// A file that cannot be written should not come to light after the runs.
	if err := b.writeFiles(); err != nil {
		return err
	}
	if len(b.binaries) == 0 && slices.Contains(b.kinds, report.Chute) {
		binary, err := testcluster.BuildChute(ctx, b.dir)
		if err != nil {
			return err
		}
		b.binaries = []string{binary}
	}
	for _, w := range b.workloads {
		err = b.runWorkload(ctx, w)
		if errors.As(err, new(unfitError)) {
			fmt.Fprintf(b.progress, "Skipping %s: %v\n", w.name, err)
			err = nil
		}
		if err != nil {
			break
		}
	}
	if err == nil && len(b.heats) == 0 {
		return errors.New("nothing could be measured")
	}
	return errors.Join(err, report.WriteSummary(b.out, b.heats), b.writeFiles(), b.faults())
}

func (b *benchmark) writeFiles() error {
	write := func(path string, render func(io.Writer, []report.Heat) error) error {
		if path == "" {
			return nil
		}
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		return errors.Join(render(file, b.heats), file.Close())
	}
	return errors.Join(write(b.jsonFile, report.WriteJSON), write(b.chartFile, report.WriteChart))
}

// faults are wrong results, growth and allocations, and never times.
func (b *benchmark) faults() error {
	var all []error
	for _, h := range b.heats {
		for _, r := range h.Results {
			fault := func(format string, args ...any) {
				all = append(all, fmt.Errorf("%s on %s as %s: %s", r.Contender, h.Workload, h.Format, fmt.Sprintf(format, args...)))
			}
			if r.Error != "" {
				fault("%s", r.Error)
			}
			if b.maxAllocations > 0 && r.Summary.Allocations > b.maxAllocations {
				fault("%.3f allocations a row, and --max-allocations is %g", r.Summary.Allocations, b.maxAllocations)
			}
			// A metric that is missing reads as zero, which would pass any limit.
			if b.maxAllocations > 0 && r.Summary.Allocations == 0 && r.Kind == report.Chute && h.Mode == report.Drain && r.Error == "" {
				fault("its /metrics has no %s, so --max-allocations cannot be checked", allocationsMetric)
			}
			for _, t := range r.Summary.Trends {
				if t.Grows {
					fault("%s grew from %.0f to %.0f", t.Name, t.First, t.Last)
				}
			}
		}
	}
	return errors.Join(all...)
}

func (b *benchmark) runWorkload(ctx context.Context, w workload) error {
	w.postRows = cmp.Or(b.postRows, w.postRows)
	rows := cmp.Or(b.rows, w.rows)
	if b.rate > 0 {
		rows = min(rows, int(float64(b.rate)*b.duration.Seconds()))
	}
	data, laps, err := w.records(ctx, rows, cmp.Or(b.distinct, w.rows))
	if err != nil {
		return err
	}
	formats := slices.DeleteFunc(slices.Clone(b.formats), func(format string) bool { return !data.Has(format) })
	if len(formats) == 0 {
		return unfitError{errors.New("it can be written only as json")}
	}
	s, err := newTestbed(ctx, &b.house, w, data)
	if err != nil {
		return err
	}
	defer s.close()
	for _, format := range formats {
		if err := b.runFormat(ctx, s, format, laps); err != nil {
			return err
		}
	}
	return nil
}

func (b *benchmark) runFormat(ctx context.Context, s *testbed, format string, laps int) error {
	s.format = format
	entrants := slices.DeleteFunc(lineUp(b.kinds, b.binaries), func(c contender) bool { return !c.enters(s, b.mode) })
	if len(entrants) == 0 {
		fmt.Fprintf(b.progress, "Skipping %s as %s: none of the contenders takes part\n", s.workload.name, format)
		return nil
	}
	var top report.Heat
	if b.rate == 0 {
		if err := s.fill(ctx, format, laps); err != nil {
			return err
		}
		top = s.heat(report.Drain)
		err := b.runRounds(ctx, &top, entrants, func(c contender, label string) (report.Run, error) {
			return s.measure(ctx, c, report.Drain, label, drain)
		})
		if err != nil {
			return err
		}
		if err := b.profile(ctx, s, top, entrants); err != nil || b.mode == report.Drain {
			return err
		}
	}
	return b.runAtRate(ctx, s, top, entrants)
}

// runAtRate gives each contender a share of its own top rate, unless one is given.
func (b *benchmark) runAtRate(ctx context.Context, s *testbed, top report.Heat, entrants []contender) error {
	share := map[string]float64{report.Rate: 0.5, report.Soak: 0.1}[b.mode]
	rateOf := func(c contender) float64 { return cmp.Or(float64(b.rate), top.Of(c.name).Rate*share) }
	entrants = slices.DeleteFunc(entrants, func(c contender) bool { return rateOf(c) == 0 })
	if len(entrants) == 0 {
		return nil
	}
	slowest := rateOf(slices.MinFunc(entrants, func(a, b contender) int { return cmp.Compare(rateOf(a), rateOf(b)) }))
	if err := s.useFormat(ctx, s.format, int(slowest)/s.workload.pipelines/batchesASecond); err != nil {
		return err
	}
	s.laps = 1
	heat, lap := s.heat(b.mode), float64(s.rows())
	heat.GivenRate = b.rate
	return b.runRounds(ctx, &heat, entrants, func(c contender, label string) (report.Run, error) {
		laps := max(int(math.Round(rateOf(c)*b.duration.Seconds()/lap)), 1)
		if err := s.makeTopics(ctx, laps, true); err != nil {
			return report.Run{}, err
		}
		return s.measure(ctx, c, b.mode, label, holdRate(rateOf(c), b.mode))
	})
}

// runRounds runs the contenders in turn, round after round, so that a machine's
// changing speed falls on all of them alike.
func (b *benchmark) runRounds(ctx context.Context, heat *report.Heat, entrants []contender, measure func(contender, string) (report.Run, error)) error {
	for _, c := range entrants {
		heat.Results = append(heat.Results, report.Result{Contender: c.name, Kind: c.kind})
	}
	for round := range b.rounds {
		for i, c := range entrants {
			result := &heat.Results[i]
			if result.Error != "" {
				continue
			}
			label := fmt.Sprintf("round %d of %d: %-12s", round+1, b.rounds, c.name)
			switch figures, err := measure(c, label); {
			case ctx.Err() != nil:
				return context.Cause(ctx)
			case err != nil:
				result.Fail(fmt.Errorf("round %d: %w", round+1, err))
				fmt.Fprintln(b.progress, label, "failed")
			default:
				result.Add(figures)
				fmt.Fprintf(b.progress, "%s %.3f s\n", label, figures.Seconds)
			}
		}
	}
	b.heats = append(b.heats, *heat)
	return heat.Write(b.out)
}

// profile runs each chute once more, since profiling would disturb its figures.
func (b *benchmark) profile(ctx context.Context, s *testbed, heat report.Heat, entrants []contender) error {
	for _, c := range entrants {
		seconds := math.Ceil(heat.Of(c.name).Seconds)
		if b.profilesDir == "" || c.kind != report.Chute || seconds == 0 {
			continue
		}
		c.profiled = true
		prefix := filepath.Join(b.profilesDir, heat.Workload+"-"+heat.Format+"-"+c.name)
		_, err := s.measure(ctx, c, report.Drain, "profiling "+c.name, func(ctx context.Context, r *run) error {
			return errors.Join(saveProfiles(ctx, r.program.(*testcluster.Chute), prefix, seconds), r.awaitRows(ctx))
		})
		if err != nil {
			return fmt.Errorf("profile %s: %w", c.name, err)
		}
		fmt.Fprintf(b.progress, "Wrote %s.{cpu,allocs}.pprof\n", prefix)
	}
	return nil
}

func saveProfiles(ctx context.Context, chute *testcluster.Chute, prefix string, seconds float64) error {
	if err := errors.Join(chute.AwaitHealthy(ctx), os.MkdirAll(filepath.Dir(prefix), 0o750)); err != nil {
		return err
	}
	for _, p := range [][2]string{{"cpu", fmt.Sprintf("profile?seconds=%.0f", seconds)}, {"allocs", "allocs"}} {
		profile, err := chute.Get(ctx, "/debug/pprof/"+p[1])
		if err != nil {
			return err
		}
		if err := os.WriteFile(prefix+"."+p[0]+".pprof", []byte(profile), 0o600); err != nil {
			return err
		}
	}
	return nil
}
