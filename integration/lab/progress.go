package lab

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/chute-ingest/chute/internal/terminal"
)

// newBar shows a share between 0 and 1, and only on a terminal.
func newBar(out io.Writer, label string) (set func(done float64), remove func()) {
	const steps = 1000
	if !terminal.Is(out) {
		return func(float64) {}, func() {}
	}
	bar := progressbar.NewOptions(steps,
		progressbar.OptionSetWriter(out),
		progressbar.OptionSetDescription(label),
		progressbar.OptionSetPredictTime(false),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(),
	)
	// A terminal that cannot be written to is no reason to end a run.
	return func(done float64) { _ = bar.Set(min(int(done*steps), steps-1)) }, func() { _ = bar.Finish() }
}
