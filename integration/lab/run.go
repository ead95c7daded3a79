package lab

import (
	"context"
	"fmt"
	"time"

	"github.com/chute-ingest/chute/integration/testcluster"
)

// watcher follows a run. Any of its functions may be nil.
type watcher struct {
	starting func() error
	progress func(rows int)
	finished func(program) error // the work is done and the program is still alive
}

// run takes a contender through the whole topic, into empty tables. It returns
// the time from the start of the process until every row was there, and only if
// the result is right.
func (s *stage) run(ctx context.Context, c contender, w watcher) (time.Duration, error) {
	if err := s.resetTables(ctx); err != nil {
		return 0, err
	}
	if w.starting != nil {
		if err := w.starting(); err != nil {
			return 0, err
		}
	}
	s.runs++
	started := time.Now()
	p, err := c.start(ctx, s)
	if err != nil {
		return 0, err
	}
	defer p.Close()
	if err := c.await(ctx, s, p, w.progress); err != nil {
		return 0, err
	}
	elapsed := time.Since(started)
	if w.finished != nil {
		if err := w.finished(p); err != nil {
			return 0, err
		}
	}

	// The check comes after the exit, so that a late double is seen too.
	exitCtx, cancel := context.WithTimeout(ctx, stallLimit)
	defer cancel()
	status, err := p.Terminate(exitCtx)
	if err != nil {
		return 0, err
	}
	if status != 0 {
		return 0, fmt.Errorf("exit status %d after SIGTERM:\n%s", status, p.Log())
	}
	return elapsed, c.verify(ctx, s, p)
}

// measurement is the cost of one correct run.
type measurement struct {
	elapsed   time.Duration
	client    testcluster.Usage
	serverCPU time.Duration // of all ClickHouse nodes
}

func (s *stage) measure(ctx context.Context, c contender) (m measurement, err error) {
	var before time.Duration
	m.elapsed, err = s.run(ctx, c, watcher{
		starting: func() (err error) {
			before, err = s.serverCPU()
			return err
		},
		finished: func(p program) (err error) {
			if m.client, err = p.Usage(); err != nil {
				return err
			}
			after, err := s.serverCPU()
			m.serverCPU = after - before
			return err
		},
	})
	return m, err
}

func (s *stage) serverCPU() (time.Duration, error) {
	var sum time.Duration
	for _, node := range s.cluster.Nodes {
		usage, err := node.Usage()
		if err != nil {
			return 0, err
		}
		sum += usage.CPU
	}
	return sum, nil
}
