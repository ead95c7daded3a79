package simulation

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"sync"
	"time"
)

// world is one run. All model code holds mu, and lets go of it only to wait.
type world struct {
	scenario

	mu    sync.Mutex
	tasks sync.WaitGroup
	start time.Time
	// Faults strike while stormy, and the last of them has run its course at faultsEnd.
	stormy    bool
	faultsEnd time.Time

	broker  *broker
	shards  []*shard
	layouts []layout
	// All shards have the agreed columns, or are on their way from those to the newest.
	agreed, newest         columns
	altering, everNarrowed bool
	// mapped says that the configuration has followed a rename.
	mapped bool
	// slots holds the latest process of each instance.
	slots   []*process
	closing bool

	findings []finding
	// counted sums chute_records_total over the processes that have ended.
	counted float64
	events  map[event]int
	history *history
}

// dice returns random numbers that depend on the seed, the time and the key
// alone, not on the order in which goroutines happen to run.
func (w *world) dice(key string) *rand.Rand {
	return rand.New(rand.NewPCG(w.seed<<32^uint64(crc32.ChecksumIEEE([]byte(key))), uint64(time.Since(w.start))))
}

// between has nanosecond resolution, so that no two events fall on one instant.
func between(dice *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(dice.Int64N(int64(most-least)))
}

func oneOf[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

// latency is the time that a message takes one way.
func (w *world) latency(dice *rand.Rand) time.Duration {
	if w.stormy && dice.Float64() < w.rates[slowMessage] {
		w.events[slowMessage]++
		return between(dice, 100*time.Millisecond, 3*time.Second)
	}
	return between(dice, 200*time.Microsecond, w.slowest)
}

func (w *world) sleep(d time.Duration) {
	w.mu.Unlock()
	defer w.mu.Lock()
	time.Sleep(d)
}

// after runs model code in the background. The run does not end before it has.
func (w *world) after(d time.Duration, task func()) {
	w.tasks.Add(1)
	time.AfterFunc(d, func() {
		defer w.tasks.Done()
		w.mu.Lock()
		defer w.mu.Unlock()
		task()
	})
}

// lasting notes that a fault will be felt for d.
func (w *world) lasting(d time.Duration) time.Duration {
	if end := time.Now().Add(d); end.After(w.faultsEnd) {
		w.faultsEnd = end
	}
	return d
}

// signal wakes those who wait for some state to change.
type signal struct{ raised chan struct{} }

func (s *signal) raise() {
	if s.raised != nil {
		close(s.raised)
		s.raised = nil
	}
}

// await reports whether a condition came to hold before ctx ended.
func (w *world) await(ctx context.Context, s *signal, holds func() bool) bool {
	for !holds() {
		if ctx.Err() != nil {
			return false
		}
		if s.raised == nil {
			s.raised = make(chan struct{})
		}
		raised := s.raised
		w.mu.Unlock()
		select {
		case <-raised:
		case <-ctx.Done():
		}
		w.mu.Lock()
	}
	return true
}

func (w *world) awaitFor(limit time.Duration, s *signal, holds func() bool) bool {
	if holds() {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return w.await(ctx, s, holds)
}

var (
	errCrashed = errors.New("the process has crashed")
	errCut     = errors.New("the connection was cut")
)

// request is a message from a process to a server, and the way back.
type request[T any] struct {
	what string
	// delay is added to the way there.
	delay time.Duration
	// serve runs on arrival, even if the caller has crashed or given up since.
	serve func() (T, error)
	// hazard multiplies the odds that the caller crashes or freezes before it sees the answer.
	hazard float64
}

type none = struct{}

// send is every call from the pipeline into the models. The caller holds no lock.
func (r request[T]) send(ctx context.Context, p *process) (value T, err error) {
	// Time moves on only when all else has blocked, so a cancellation that is on its way arrives first.
	time.Sleep(time.Nanosecond)
	w := p.world
	w.mu.Lock()
	defer w.mu.Unlock()
	key := p.name + " " + r.what
	if err := p.proceed(ctx, key); err != nil {
		return value, err
	}
	type answer struct {
		value T
		err   error
	}
	answers := make(chan answer, 1)
	dice := w.dice(key)
	w.after(r.delay+w.latency(dice), func() {
		a := answer{err: errCut}
		if !w.strikes(requestLost, dice, key) {
			a.value, a.err = r.serve()
		}
		if w.history != nil {
			w.history.add("%s: %s, error %v", key, brief(a.value), a.err)
		}
		if w.strikes(answerLost, dice, key) {
			a = answer{err: errCut}
		}
		p.imperil(dice, r.hazard)
		back := w.latency(dice)
		w.after(back, func() { answers <- a })
	})

	var a answer
	w.mu.Unlock()
	select {
	case a = <-answers:
	case <-ctx.Done():
	}
	w.mu.Lock()
	if err := p.proceed(ctx, key); err != nil {
		return value, err
	}
	return a.value, a.err
}

// brief leaves out answers that are long, or hold addresses in memory.
func brief(value any) string {
	switch value.(type) {
	case bool, fmt.Stringer:
		return fmt.Sprint(value)
	default:
		return "answered"
	}
}
