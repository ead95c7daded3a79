// Package retry waits out a fault for as long as it lasts, and keeps it visible meanwhile.
package retry

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 3 * time.Second
	// A wait this long is logged even if its cause has been logged a moment before.
	longWait = 10 * time.Second
)

// Waiter paces the attempts of one goroutine. Any goroutine may call Problem, Cause and Failures.
type Waiter struct {
	log    *slog.Logger
	pauses *backoff.ExponentialBackOff
	cause  atomic.Pointer[error]
	total  atomic.Int64

	repeats repeats
	// These describe the current wait.
	failures int
	since    time.Time
	logged   bool
}

// New returns a Waiter that reports to log.
func New(log *slog.Logger) *Waiter {
	return &Waiter{log: log, repeats: repeats{}, pauses: backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(firstPause),
		backoff.WithMaxInterval(longestPause),
		backoff.WithMaxElapsedTime(0),
		backoff.WithRandomizationFactor(0),
	)}
}

// Wait records a failed attempt and pauses, with jitter, before the next. It
// fails only when ctx ends.
func (w *Waiter) Wait(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	now := time.Now()
	if w.failures++; w.failures == 1 {
		w.since = now
	}
	w.cause.Store(&cause)
	w.total.Add(1)
	if count, due := w.repeats.note(cause.Error(), now); due || !w.logged && now.Sub(w.since) >= longWait {
		w.logged = true
		w.log.Warn("waiting", "cause", cause.Error(), "count", count, "attempts", w.failures, "for", now.Sub(w.since).Round(time.Second))
	}
	return Sleep(ctx, jitter(w.pauses.NextBackOff(), now))
}

// jitter moves a pause by up to half its length. It draws from the clock's
// nanoseconds, so that a run in virtual time can be repeated.
func jitter(pause time.Duration, now time.Time) time.Duration {
	return pause/2 + time.Duration(rand.NewPCG(uint64(now.UnixNano()), uint64(pause)).Uint64()%uint64(pause))
}

// Succeeded ends the current wait, if there is one.
func (w *Waiter) Succeeded() {
	if w.logged {
		w.log.Info("resumed", "attempts", w.failures, "after", time.Since(w.since).Round(time.Millisecond))
	}
	w.Abandon()
}

// Abandon forgets the current wait, whose goal is no longer wanted.
func (w *Waiter) Abandon() {
	w.failures, w.logged = 0, false
	w.cause.Store(nil)
	w.pauses.Reset()
}

// Do repeats attempt until it succeeds or ctx ends.
func (w *Waiter) Do(ctx context.Context, attempt func() error) error {
	defer w.Abandon()
	for {
		err := attempt()
		if err == nil {
			w.Succeeded()
			return nil
		}
		if err := w.Wait(ctx, err); err != nil {
			return err
		}
	}
}

// Cause is the last error of the current wait, or nil.
func (w *Waiter) Cause() error {
	if cause := w.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Problem says what is being waited for, or is empty.
func (w *Waiter) Problem() string {
	if cause := w.Cause(); cause != nil {
		return cause.Error()
	}
	return ""
}

// Failures counts the failed attempts of all waits.
func (w *Waiter) Failures() int64 { return w.total.Load() }

// Sleep pauses for d, and fails if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
