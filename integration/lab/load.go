package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/chute-ingest/chute/integration/dataset"
)

// workloads makes each named workload at a given size.
func workloads() map[string]func(rows int) workload {
	return map[string]func(int) workload{
		"events": func(rows int) workload {
			return workload{data: dataset.Events(1, rows), key: "intHash64(user_id)", shards: 2, partitions: 8}
		},
	}
}

// load runs the contenders in turn, round after round, so that a machine's
// changing speed falls on all of them alike.
func load(ctx context.Context, w workload, entrants []contender, rounds int, out, progress io.Writer) error {
	s, err := newStage(ctx, w, progress)
	if err != nil {
		return err
	}
	defer s.close()
	version, err := s.cluster.Nodes[0].Query(ctx, "SELECT version()")
	if err != nil {
		return err
	}

	results := make([]result, len(entrants))
	for round := range rounds {
		for i, c := range entrants {
			r := &results[i]
			if r.err != nil {
				continue
			}
			m, err := s.measure(ctx, c)
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			r.name = c.name
			if err != nil {
				r.err = fmt.Errorf("%s, round %d: %w", c.name, round+1, err)
				continue
			}
			r.runs = append(r.runs, m)
			fmt.Fprintf(progress, "round %d of %d: %-10s %s\n", round+1, rounds, c.name, m.elapsed.Round(time.Millisecond))
		}
	}

	fmt.Fprintf(out, "\n%s: %s records of %d bytes, %d partitions, %d shards, key %s\n",
		w.data.Name, count(w.data.Rows), s.produced.Bytes/w.data.Rows, w.partitions, w.shards, w.key)
	fmt.Fprintf(out, "ClickHouse %s, kfake, %d cores for everything; rounds: %d\n\n", version, runtime.GOMAXPROCS(0), rounds)
	faults := []error{report(out, w.data.Rows, results)}
	for _, r := range results {
		faults = append(faults, r.err)
	}
	return errors.Join(faults...)
}
