package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/chute-ingest/chute/internal/retry"
)

const (
	// exitMargin is for leaving the groups after a drain has timed out.
	exitMargin = 15 * time.Second
	// pingsInTimeout lets a ping or two be late before the watchdog bites.
	pingsInTimeout = 4
)

// notifier speaks systemd's notify protocol, and does nothing outside a unit that asks for it.
type notifier struct {
	log *slog.Logger

	mu               sync.Mutex
	stopped, failing bool
}

// ready waits for neither Kafka nor ClickHouse: systemd would end a start that outlasts its timeout.
func (n *notifier) ready() { n.sendUnlessStopping(systemd.SdNotifyReady) }

// reloading asks for the time that the pipelines may take to drain, if the reload replaces them.
func (n *notifier) reloading(drainTimeout time.Duration) {
	n.sendUnlessStopping(systemd.SdNotifyReloading + "\n" + systemd.SdNotifyMonotonicUsec() + extension(drainTimeout))
}

func (n *notifier) stopping(drainTimeout time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stopped = true
	n.send(systemd.SdNotifyStopping + "\nSTATUS=Draining\n" + extension(drainTimeout))
}

func extension(drainTimeout time.Duration) string {
	return fmt.Sprint("EXTEND_TIMEOUT_USEC=", (drainTimeout + exitMargin).Microseconds())
}

// keepInformed sends the status line and, each time that look has returned, feeds the watchdog.
func (n *notifier) keepInformed(ctx context.Context, look func() []PipelineStatus) {
	interval := sampleInterval
	timeout, err := systemd.SdWatchdogEnabled(false)
	if err != nil {
		n.log.Warn("not feeding systemd's watchdog", "cause", err.Error())
	}
	if timeout > 0 {
		interval = min(interval, timeout/pingsInTimeout)
	}
	for shown := ""; ctx.Err() == nil; _ = retry.Sleep(ctx, interval) {
		if line := statusLine(look()); line != shown {
			shown = line
			n.sendUnlessStopping("STATUS=" + line)
		}
		if timeout > 0 {
			n.mu.Lock()
			n.send(systemd.SdNotifyWatchdog)
			n.mu.Unlock()
		}
	}
}

// statusLine holds no name or error, in which a newline would start another assignment.
func statusLine(pipelines []PipelineStatus) string {
	counts := map[string]int{}
	for _, p := range pipelines {
		counts[p.State]++
	}
	var parts []string
	for _, state := range states() {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprint(counts[state], " ", state))
		}
	}
	return "Pipelines: " + strings.Join(parts, ", ")
}

func (n *notifier) sendUnlessStopping(message string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.stopped {
		n.send(message)
	}
}

// send logs the first of a run of failures. The caller holds the lock.
func (n *notifier) send(message string) {
	_, err := systemd.SdNotify(false, message)
	if err != nil && !n.failing {
		n.log.Warn("cannot notify systemd", "cause", err.Error())
	}
	n.failing = err != nil
}
