package testcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/chute-ingest/chute/integration/internal/process"
)

// The images are of the same releases as the embedded engine and the broker from Maven.
const (
	clickHouseImage = "clickhouse/clickhouse-server" // the version is its tag
	keeperImage     = "clickhouse/clickhouse-keeper:26.7.5.10"
	kafkaImage      = "apache/kafka:"
)

// container is a started container. To pause or kill one that has just ended is no error.
type container interface {
	// follow copies the output until the container ends, and returns its exit status.
	follow(output io.Writer) (int, error)
	pause() error
	unpause() error
	kill() error
	remove() error
	cpu() (time.Duration, error)
}

// containerRun lets a container be treated as a process. Its output goes through
// a cat that ends when it does, and which keeps, quotes and waits on the log.
type containerRun struct {
	*process.Process
	name      string
	container container

	ended  chan struct{} // closed once status and err are set
	status int
	err    error

	mu              sync.Mutex
	frozen, removed bool
}

func watchContainer(name, logPath string, c container) (run, error) {
	input, output, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, c.remove())
	}
	defer input.Close()
	cat := exec.Command("cat")
	cat.Stdin = input
	copier, err := process.Start("the output of "+name, logPath, cat)
	if err != nil {
		return nil, errors.Join(err, output.Close(), c.remove())
	}
	r := &containerRun{Process: copier, name: name, container: c, ended: make(chan struct{})}
	go func() {
		defer output.Close()
		defer close(r.ended)
		if r.status, r.err = c.follow(output); r.err != nil {
			fmt.Fprintf(output, "the container is lost: %v\n", r.err)
			return
		}
		fmt.Fprintf(output, "the container ended with status %d\n", r.status)
	}()
	return r, nil
}

// Wait returns the container's exit status, when all its output is in the log.
func (r *containerRun) Wait(ctx context.Context) (int, error) {
	if _, err := r.Process.Wait(ctx); err != nil {
		return 0, err
	}
	<-r.ended
	return r.status, r.err
}

// Kill returns when the container is gone. The next run gets a new one.
func (r *containerRun) Kill() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.removed {
		return
	}
	r.removed = true
	r.must("kill", r.container.kill())
	_, _ = r.Wait(context.Background()) // The outcome is in the log.
	r.must("remove", r.container.remove())
}

func (r *containerRun) Freeze() { r.setFrozen(true, "freeze", r.container.pause) }

func (r *containerRun) Thaw() { r.setFrozen(false, "thaw", r.container.unpause) }

// setFrozen may be repeated like a signal, although Docker refuses a second pause.
func (r *containerRun) setFrozen(frozen bool, verb string, change func() error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.frozen != frozen && r.Running() {
		r.must(verb, change())
		r.frozen = frozen
	}
}

// must panics, since a test would otherwise pass without the fault it asked for.
func (r *containerRun) must(verb string, err error) {
	if err != nil {
		panic(fmt.Sprintf("%s the container of %s: %v", verb, r.name, err))
	}
}

// Usage has no peak memory, which Docker does not report under cgroup v2.
func (r *containerRun) Usage() (Usage, error) {
	if !r.Running() {
		return Usage{}, fmt.Errorf("measure %s: it has ended", r.name)
	}
	cpu, err := r.container.cpu()
	return Usage{CPU: cpu}, err
}
