package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

func start(t *testing.T, program string, args ...string) *Process {
	t.Helper()
	p, err := Start(program, filepath.Join(t.TempDir(), "log"), exec.Command(program, args...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

func firstLine(t *testing.T, p *Process) string {
	t.Helper()
	err := p.Await(t.Context(), func(context.Context) error {
		if !strings.Contains(p.Log(), "\n") {
			return errors.New("no line yet")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	line, _, _ := strings.Cut(p.Log(), "\n")
	return line
}

// state returns the kernel's letter for a process, and Z for one that is gone.
func state(pid int) string {
	if proc, err := procfs.NewProc(pid); err == nil {
		if stat, err := proc.Stat(); err == nil {
			return stat.State
		}
	}
	return "Z"
}

func TestChildDiesWhenItsParentIsKilled(t *testing.T) {
	const role = "CHUTE_TEST_PARENT_LOG"
	if log := os.Getenv(role); log != "" {
		child, err := Start("sleep", log, exec.Command("sleep", "120"))
		if err != nil {
			t.Fatal(err)
		}
		fmt.Println(child.cmd.Process.Pid)
		_, _ = child.Wait(t.Context())
		return
	}
	t.Setenv(role, filepath.Join(t.TempDir(), "log"))
	parent := start(t, os.Args[0], "-test.run=^"+t.Name()+"$")
	child, err := strconv.Atoi(firstLine(t, parent))
	if err != nil {
		t.Fatal(err)
	}
	parent.Kill()
	for deadline := time.Now().Add(30 * time.Second); state(child) != "Z"; time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatal("the child outlived its parent")
		}
	}
}

func TestChildOutlivesTheThreadThatAskedForIt(t *testing.T) {
	// Several, because the runtime never ends the main thread.
	var children []*Process
	for range 3 {
		started := make(chan error)
		go func() {
			runtime.LockOSThread() // The thread ends with this goroutine.
			p, err := Start("sleep", filepath.Join(t.TempDir(), "log"), exec.Command("sleep", "0.5"))
			children = append(children, p)
			started <- err
		}()
		if err := <-started; err != nil {
			t.Fatal(err)
		}
	}
	for _, p := range children {
		if status, err := p.Wait(t.Context()); status != 0 || err != nil {
			t.Errorf("got status %d, %v; want 0", status, err)
		}
	}
}

func TestFreezeThawAndTerminate(t *testing.T) {
	p := start(t, "sh", "-c", `trap "exit 3" TERM; echo ready; while :; do sleep 0.01; done`)
	firstLine(t, p)
	p.Freeze()
	if got := state(p.cmd.Process.Pid); got != "T" {
		t.Errorf("state %s after Freeze, want T", got)
	}
	p.Thaw()
	if status, err := p.Terminate(t.Context()); status != 3 || err != nil || p.Running() {
		t.Errorf("got status %d, %v; want 3", status, err)
	}
}

func TestPeakMemoryIsTheChildsOwn(t *testing.T) {
	const size = 64 << 20
	ballast := strings.Repeat("x", size)
	p := start(t, "sh", "-c", "echo ready; exec sleep 120")
	firstLine(t, p)
	if usage, err := p.Usage(); err != nil || usage.PeakRSS == 0 || usage.PeakRSS >= size {
		t.Errorf("got %+v, %v; want a peak below the parent's %d bytes", usage, err, size)
	}
	runtime.KeepAlive(ballast)
}

func TestFailureQuotesTheOutput(t *testing.T) {
	err := Run(t.Context(), "", "sh", "-c", "echo no luck >&2; exit 4")
	if err == nil || err.Error() != "sh ended with exit status 4:\nno luck\n" {
		t.Errorf("got %v", err)
	}
}
