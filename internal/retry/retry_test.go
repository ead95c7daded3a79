package retry

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func inVirtualTime(t *testing.T, test func(t *testing.T, w *Waiter, log *strings.Builder)) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		test(t, New(slog.New(slog.NewTextHandler(&log, nil))), &log)
	})
}

func expectLines(t *testing.T, log *strings.Builder, text string, want int) {
	t.Helper()
	if got := strings.Count(log.String(), text); got != want {
		t.Errorf("%q is logged %d times, not %d:\n%s", text, got, want, log)
	}
}

func TestALastingFaultIsLoggedOnceAndThenCounted(t *testing.T) {
	for _, format := range []string{
		"read tcp 10.0.0.9:%d->10.0.0.1:9000: connection reset by peer",
		"Too many parts (%d with average size of 1.%[1]d MiB) in table 'db.t'",
	} {
		inVirtualTime(t, func(t *testing.T, w *Waiter, log *strings.Builder) {
			failFor := func(d time.Duration) {
				for began := time.Now(); time.Since(began) < d; {
					_ = w.Wait(t.Context(), fmt.Errorf(format, 40000+w.Failures()))
				}
			}
			failFor(4 * time.Minute)
			expectLines(t, log, "msg=waiting", 1)
			failFor(2 * time.Minute)
			expectLines(t, log, "msg=waiting", 2)
			expectLines(t, log, "count=1 ", 1)
			w.Succeeded()
			expectLines(t, log, fmt.Sprintf("msg=resumed attempts=%d ", w.Failures()), 1)
		})
	}
}

func TestEachReplicasFaultIsLogged(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, w *Waiter, log *strings.Builder) {
		for i := range 20 {
			_ = w.Wait(t.Context(), fmt.Errorf("replica 10.0.0.%d:9000: connection refused", i%2))
		}
		expectLines(t, log, "10.0.0.0:9000", 1)
		expectLines(t, log, "10.0.0.1:9000", 1)
	})
}

func TestAFaultThatComesAndGoesIsCounted(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, w *Waiter, log *strings.Builder) {
		cut := errors.New("EOF")
		for range 61 {
			_ = w.Wait(t.Context(), cut)
			w.Succeeded()
			time.Sleep(5*time.Second - firstPause/2)
		}
		expectLines(t, log, "msg=waiting", 2)
		expectLines(t, log, "count=61 ", 1)
		expectLines(t, log, "msg=resumed", 2)

		for began := time.Now(); time.Since(began) < 2*longWait; {
			_ = w.Wait(t.Context(), cut)
		}
		expectLines(t, log, "msg=waiting", 3)
	})
}
