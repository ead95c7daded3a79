// Package process runs child processes that can be killed, frozen and measured,
// and that die with their parent. It knows nothing of what they are.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const (
	pollInterval = 20 * time.Millisecond
	tailLines    = 40
)

// Process is one run of a program. Its methods may be called concurrently, and
// those that send a signal do nothing once it has ended.
type Process struct {
	name    string
	logPath string
	cmd     *exec.Cmd
	done    chan struct{}
}

// Start runs cmd with its output appended to the file at logPath.
func Start(name, logPath string, cmd *exec.Cmd) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = dieWithParent()

	p := &Process{name: name, logPath: logPath, cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The parent-death signal fires when the thread that forked ends, not the
		// process. Holding the thread keeps the runtime from ending it early.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // The outcome is read from cmd.ProcessState.
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	return p, nil
}

// Run runs a program in dir to its end. A failure quotes the end of its output.
func Run(ctx context.Context, dir, program string, args ...string) error {
	log, err := os.CreateTemp("", "chute-output-")
	if err != nil {
		return err
	}
	defer os.Remove(log.Name())
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	p, err := Start(program, log.Name(), cmd)
	if err != nil {
		return err
	}
	defer p.Kill()
	status, err := p.Wait(ctx)
	if err == nil && status != 0 {
		return p.endedError()
	}
	return err
}

// Signal sends sig and does not wait for its effect.
func (p *Process) Signal(sig os.Signal) {
	_ = p.cmd.Process.Signal(sig) // It fails only when the process has ended.
}

// Kill sends SIGKILL and returns when the process is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Freeze stops the process with SIGSTOP. Its sockets stay open and silent.
func (p *Process) Freeze() {
	if p.Running() {
		p.Signal(syscall.SIGSTOP)
		awaitStop(p.cmd.Process.Pid)
	}
}

// Thaw lets a frozen process go on.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Terminate sends SIGTERM and waits for the exit status.
func (p *Process) Terminate(ctx context.Context) (int, error) {
	p.Signal(syscall.SIGTERM)
	return p.Wait(ctx)
}

// Wait returns the exit status, which is -1 if a signal ended the process.
func (p *Process) Wait(ctx context.Context) (int, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("wait for %s to exit: %w", p.name, context.Cause(ctx))
	}
}

// Running reports whether the process has yet to end. A frozen one is running.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Await calls ready until it returns nil. It gives up, quoting the log, as soon
// as the process or ctx ends.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return p.endedError()
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w\n%s", p.name, errors.Join(context.Cause(ctx), err), p.Tail())
		case <-time.After(pollInterval):
		}
	}
}

func (p *Process) endedError() error {
	return fmt.Errorf("%s ended with %s:\n%s", p.name, p.cmd.ProcessState, p.Tail())
}

// Log returns everything written to the log file so far.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Tail returns the last lines of the log, without ClickHouse's stack frames,
// which have no symbols and would crowd out the messages.
func (p *Process) Tail() string {
	var lines []string
	for line := range strings.Lines(p.Log()) {
		if line != "\n" && !strings.Contains(line, " @ 0x") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines[max(0, len(lines)-tailLines):], "")
}

// Usage is what a process has consumed since it started.
type Usage struct {
	CPU     time.Duration // user and system, all threads
	PeakRSS uint64        // bytes
}

// Usage measures a running process; it needs Linux. The rusage of one that has
// ended would not do: its peak includes the parent's memory at the fork.
func (p *Process) Usage() (Usage, error) {
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return Usage{}, fmt.Errorf("measure %s: %w", p.name, err)
	}
	stat, statErr := proc.Stat()
	status, statusErr := proc.NewStatus()
	if err := errors.Join(statErr, statusErr); err != nil {
		return Usage{}, fmt.Errorf("measure %s: %w", p.name, err)
	}
	return Usage{CPU: time.Duration(stat.CPUTime() * float64(time.Second)), PeakRSS: status.VmHWM}, nil
}
