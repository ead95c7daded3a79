package lab

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/chute-ingest/chute/integration/lab/report"
)

// Questions take CPU from what is being timed, so they are close only near the end.
const (
	closestPoll = 10 * time.Millisecond
	widestPoll  = 250 * time.Millisecond
	fastestRow  = 50 * time.Nanosecond
)

// drain times a run from the start of the contender until every row is there.
func drain(ctx context.Context, r *run) (err error) {
	var early struct{ allocations, rows float64 }
	switch r.contender.kind {
	case report.FetchOnly:
		r.figures.Resolution = closestPoll.Seconds()
		err = r.await(ctx, "the tally", time.Hour, func() (bool, error) { return strings.HasSuffix(r.program.Log(), "\n"), nil })
	case report.Chute:
		r.onRows = func(ctx context.Context) error {
			return r.readMetrics(ctx, map[string]*float64{allocationsMetric: &early.allocations, "chute_records_total": &early.rows})
		}
		fallthrough
	default:
		err = r.awaitRows(ctx)
	}
	f := &r.figures
	f.Seconds = time.Since(r.started).Seconds()
	f.Rate = float64(f.Rows) / f.Seconds
	if err != nil || r.contender.kind != report.Chute {
		return err
	}
	// Start-up is left out, unless too few rows came after it to tell anything.
	if early.rows > float64(f.Rows)/2 {
		early.allocations, early.rows = 0, 0
	}
	var allocations float64
	err = r.readMetrics(ctx, map[string]*float64{allocationsMetric: &allocations})
	f.Allocations = (allocations - early.allocations) / (float64(f.Rows) - early.rows)
	return err
}

const allocationsMetric = "go_memstats_mallocs_total"

// awaitRows returns when every place holds its rows. All fill at about the same
// pace, so it asks only the first that is not full.
func (r *run) awaitRows(ctx context.Context) error {
	pacer, asked := pollPacer{earliest: time.Duration(r.rows()) * fastestRow}, time.Now()
	for _, p := range r.places() {
		for due, rows, grew := r.due(p).rows, 0, time.Now(); ; {
			before, previous := rows, asked
			asked = time.Now()
			var err error
			if rows, err = r.store.count(ctx, p); err != nil {
				return err
			}
			if pacer.polls > 0 {
				r.figures.Resolution = asked.Sub(previous).Seconds()
			}
			if rows >= due {
				pacer.polls = 0
				break
			}
			if rows > before {
				grew = asked
				if err := r.noteRows(ctx, float64(rows)/float64(due)); err != nil {
					return err
				}
			}
			if time.Since(grew) > stallLimit {
				return errors.Join(fmt.Errorf("no new row for %s", stallLimit), r.verify(ctx))
			}
			if err := r.pause(ctx, pacer.next(time.Since(r.started), float64(rows)/float64(due))); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) noteRows(ctx context.Context, done float64) error {
	r.bar(done)
	if first := r.onRows; first != nil {
		r.onRows = nil
		return first(ctx)
	}
	return nil
}

// pollPacer spaces the polls of one place by how soon it could be full.
type pollPacer struct {
	earliest time.Duration // that a run can end
	polls    int
	done     float64
	step     float64 // the smallest share that came at once: about one insert's
}

func (p *pollPacer) next(elapsed time.Duration, done float64) time.Duration {
	if grown := done - p.done; p.polls > 0 && grown > 0 && (p.step == 0 || grown < p.step) {
		p.step = grown
	}
	p.polls, p.done = p.polls+1, done
	if p.step == 0 {
		// All rows may yet come at once, so the error is kept to a share of the time.
		return max(closestPoll, min(max(elapsed/25, p.earliest-elapsed), widestPoll))
	}
	// Two inserts may end together, and the pace may double.
	soonest := time.Duration(float64(elapsed) * (1 - done - 2*p.step) / done / 2)
	return max(closestPoll, min(soonest, widestPoll))
}
