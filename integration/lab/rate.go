package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chute-ingest/chute/integration/lab/report"
)

const (
	// At a fixed rate, each topic gets a batch this often or more.
	batchesASecond = 100
	latencyPoll    = 25 * time.Millisecond
	soakPoll       = 250 * time.Millisecond
	soakSamples    = 180
)

// mark says that there were so many rows at a time.
type mark struct {
	at   time.Time
	rows int
}

// steady follows a run whose records are produced meanwhile, at a fixed rate.
type steady struct {
	*run
	rate float64 // of each topic
	soak bool

	watched []place  // the first pipeline's shards
	sent    []mark   // when each batch left, with the rows before it
	seen    [][]mark // by watched place
	samples [3][]float64
}

// holdRate produces rate records a second in all.
func holdRate(rate float64, mode string) watcher {
	return func(ctx context.Context, r *run) error {
		s := &steady{run: r, rate: rate / float64(len(r.topics)), soak: mode == report.Soak}
		s.watched = slices.DeleteFunc(r.places(), func(p place) bool { return p.pipeline > 0 || p.replica > 0 })
		s.seen = make([][]mark, len(s.watched))
		group, groupCtx := errgroup.WithContext(ctx)
		group.Go(func() error { return r.produce(groupCtx, func(sent int) error { return s.pace(groupCtx, sent) }) })
		group.Go(func() error { return s.watch(groupCtx) })
		if err := group.Wait(); err != nil {
			return err
		}
		if err := r.awaitRows(ctx); err != nil {
			return err
		}
		return s.sumUp()
	}
}

// pace holds a batch back until it is due. The clock starts once the first batch
// has been stored, as start-up is no part of the latency.
func (s *steady) pace(ctx context.Context, sent int) (err error) {
	switch {
	case sent == 0:
		return nil
	case s.sent == nil:
		err = s.awaitFirstRow(ctx, s.watched)
	default:
		due := s.sent[0].at.Add(time.Duration(float64(sent-s.sent[0].rows) / s.rate * float64(time.Second)))
		err = s.pause(ctx, time.Until(due))
	}
	s.sent = append(s.sent, mark{time.Now(), sent})
	return err
}

func (s *steady) poll() time.Duration {
	if s.soak {
		return soakPoll
	}
	return latencyPoll
}

// watch notes when rows become visible, until all are.
func (s *steady) watch(ctx context.Context) error {
	sampleEvery := time.Duration(float64(s.data.Rows*s.laps) / s.rate / soakSamples * float64(time.Second))
	var sampled time.Time
	for grew, before := time.Now(), 0; ; {
		began := time.Now()
		rows, err := s.look(ctx)
		if err != nil || rows >= s.data.Rows*s.laps {
			return err
		}
		if rows > before {
			grew, before = began, rows
			s.bar(float64(rows) / float64(s.data.Rows*s.laps))
		}
		if time.Since(grew) > stallLimit {
			return fmt.Errorf("no new row for %s", stallLimit)
		}
		if s.soak && rows > 0 && time.Since(sampled) > sampleEvery {
			sampled = began
			if err := s.sample(ctx); err != nil {
				return err
			}
		}
		if err := s.pause(ctx, s.poll()-time.Since(began)); err != nil {
			return err
		}
	}
}

func (s *steady) look(ctx context.Context) (all int, err error) {
	for i, p := range s.watched {
		rows, err := s.store.count(ctx, p)
		if err != nil {
			return 0, err
		}
		if n := len(s.seen[i]); n == 0 || rows > s.seen[i][n-1].rows {
			s.seen[i] = append(s.seen[i], mark{time.Now(), rows})
		}
		all += rows
	}
	return all, nil
}

func (s *steady) sample(ctx context.Context) error {
	var resident, heap, goroutines float64
	err := s.readMetrics(ctx, map[string]*float64{
		"process_resident_memory_bytes": &resident, "go_memstats_heap_inuse_bytes": &heap, "go_goroutines": &goroutines,
	})
	for i, value := range []float64{resident / (1 << 20), heap / (1 << 20), goroutines} {
		s.samples[i] = append(s.samples[i], value)
	}
	return err
}

func (s *steady) sumUp() error {
	if len(s.sent) < 2 || s.soak && len(s.samples[0]) == 0 {
		return errors.New("too few records to measure a rate")
	}
	f, first, last := &s.figures, s.sent[0], s.sent[len(s.sent)-1]
	f.Seconds, f.Resolution = last.at.Sub(first.at).Seconds(), s.poll().Seconds()
	f.Rate = float64((last.rows-first.rows)*len(s.topics)) / f.Seconds
	delays := latencies(s.sent, s.seen, s.data.Rows*s.laps)
	f.P50, f.P99 = percentile(delays, 0.5).Seconds(), percentile(delays, 0.99).Seconds()
	if s.soak {
		f.Trends = []report.Trend{
			report.NewTrend("resident MiB", s.samples[0], 16),
			report.NewTrend("heap MiB", s.samples[1], 16),
			report.NewTrend("goroutines", s.samples[2], 5),
		}
	}
	return nil
}

// delay is the latency of some rows.
type delay struct {
	time time.Duration
	rows float64
}

// latencies takes it that a shard gets its share of every batch, and stores its
// rows in the order in which they were sent. A batch has then arrived on a shard
// when the shard holds its share of all rows up to the batch's middle.
func latencies(sent []mark, seen [][]mark, rows int) (all []delay) {
	for _, shard := range seen {
		share := float64(shard[len(shard)-1].rows) / float64(rows)
		for i, batch := range sent {
			end := rows
			if i+1 < len(sent) {
				end = sent[i+1].rows
			}
			middle := float64(batch.rows+end) / 2 * share
			visible := shard[sort.Search(len(shard)-1, func(j int) bool { return float64(shard[j].rows) >= middle })]
			all = append(all, delay{max(visible.at.Sub(batch.at), 0), float64(end-batch.rows) * share})
		}
	}
	slices.SortFunc(all, func(a, b delay) int { return cmp.Compare(a.time, b.time) })
	return all
}

func percentile(sorted []delay, share float64) time.Duration {
	var left float64
	for _, d := range sorted {
		left += d.rows * share
	}
	for _, d := range sorted {
		if left -= d.rows; left <= 0 {
			return d.time
		}
	}
	return sorted[len(sorted)-1].time
}
