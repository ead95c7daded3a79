package simulation

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
)

// history is the trace of a run: every call, fault and log line. A nil one keeps nothing.
type history struct {
	start time.Time
	mu    sync.Mutex
	lines []string
}

func (h *history) add(format string, args ...any) {
	if h == nil {
		return
	}
	line := fmt.Sprintf("%014.9f ", time.Since(h.start).Seconds()) + fmt.Sprintf(format, args...)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lines = append(h.lines, line)
}

// Write takes a line of a pipeline's log.
func (h *history) Write(line []byte) (int, error) {
	h.add("log %s", strings.TrimSpace(string(line)))
	return len(line), nil
}

func (h *history) logger(process string) *slog.Logger {
	if h == nil {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(h, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.String("process", process)
		}
		return a
	}}))
}

// String lists the lines by time, and those of one instant by their text.
func (h *history) String() string {
	return strings.Join(slices.Sorted(slices.Values(h.lines)), "\n")
}
