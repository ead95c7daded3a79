package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/chute-ingest/chute/integration/dataset"
)

// workloads returns each workload with so many rows or, for 0, with its own number.
func workloads(rows int) []workload {
	const key = "intHash64(user_id)"
	return []workload{
		{data: dataset.Events(1, cmp.Or(rows, 4_000_000)), key: key, shards: 2, partitions: 8, postRows: 262_144},
		{data: dataset.Wide(1, cmp.Or(rows, 400_000)), key: key, shards: 2, partitions: 8, postRows: 32_768},
	}
}

// benchmark runs every contender on every workload in every format.
type benchmark struct {
	workloads     []workload
	formats       []string
	entrants      []contender
	rounds        int
	out, progress io.Writer
}

// run goes on after a contender's failure, and stops at any other.
func (b benchmark) run(ctx context.Context) error {
	var all []heat
	for _, w := range b.workloads {
		heats, err := b.runWorkload(ctx, w)
		if err != nil {
			return err
		}
		all = append(all, heats...)
	}
	var faults []error
	if len(all) > 1 {
		faults = append(faults, reportRatios(b.out, all))
	}
	for _, h := range all {
		for _, r := range h.results {
			faults = append(faults, r.err)
		}
	}
	return errors.Join(faults...)
}

func (b benchmark) runWorkload(ctx context.Context, w workload) ([]heat, error) {
	s, err := newStage(ctx, w, b.progress)
	if err != nil {
		return nil, err
	}
	defer s.close()
	version, err := s.cluster.Nodes[0].Query(ctx, "SELECT version()")
	if err != nil {
		return nil, err
	}
	var heats []heat
	for _, format := range b.formats {
		if err := s.produce(ctx, format, b.progress); err != nil {
			return nil, err
		}
		results, err := b.runRounds(ctx, s)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(b.out, "\n%s as %s: %s records of %d bytes, %d partitions, %d shards, key %s\n",
			w.data.Name, format, count(w.data.Rows), s.produced.Bytes/w.data.Rows, w.partitions, w.shards, w.key)
		fmt.Fprintf(b.out, "ClickHouse %s, kfake, %d cores for everything; rounds: %d\n\n", version, runtime.GOMAXPROCS(0), b.rounds)
		if err := report(b.out, w.data.Rows, results); err != nil {
			return nil, err
		}
		heats = append(heats, heat{workload: w.data.Name, format: format, rows: w.data.Rows, results: results})
	}
	return heats, nil
}

// runRounds runs the contenders in turn, round after round, so that a machine's
// changing speed falls on all of them alike.
func (b benchmark) runRounds(ctx context.Context, s *stage) ([]result, error) {
	results := make([]result, len(b.entrants))
	for round := range b.rounds {
		for i, c := range b.entrants {
			r := &results[i]
			if r.err != nil {
				continue
			}
			m, err := s.measure(ctx, c)
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			r.name = c.name
			if err != nil {
				r.err = fmt.Errorf("%s on %s as %s, round %d: %w", c.name, s.data.Name, s.format, round+1, err)
				continue
			}
			r.runs = append(r.runs, m)
			fmt.Fprintf(b.progress, "round %d of %d: %-10s %s\n", round+1, b.rounds, c.name, m.elapsed.Round(time.Millisecond))
		}
	}
	return results, nil
}
