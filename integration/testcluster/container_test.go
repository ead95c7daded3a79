package testcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// fakeContainer prints a line, and ends with the first status that exit gets.
type fakeContainer struct {
	exit    chan int
	calls   []string
	refusal error
}

func (f *fakeContainer) follow(output io.Writer) (int, error) {
	fmt.Fprintln(output, "started")
	return <-f.exit, nil
}

func (f *fakeContainer) record(call string) error {
	f.calls = append(f.calls, call)
	return f.refusal
}

func (f *fakeContainer) pause() error                { return f.record("pause") }
func (f *fakeContainer) unpause() error              { return f.record("unpause") }
func (f *fakeContainer) remove() error               { return f.record("remove") }
func (f *fakeContainer) cpu() (time.Duration, error) { return time.Second, nil }

func (f *fakeContainer) kill() error {
	f.exit <- 137
	return f.record("kill")
}

func watchFake(t *testing.T, logPath string) (*fakeContainer, run) {
	t.Helper()
	fake := &fakeContainer{exit: make(chan int, 2)}
	r, err := watchContainer("s1r1", logPath, fake)
	Check(t, err)
	t.Cleanup(r.Kill)
	return fake, r
}

func TestContainerTakesFaultsLikeAProcess(t *testing.T) {
	logPath := filepath.Join(t.TempDir(), "log")
	fake, r := watchFake(t, logPath)
	usage, err := r.Usage()
	Check(t, err)
	equal(t, "CPU", usage.CPU, time.Second)
	for _, fault := range []func(){r.Thaw, r.Freeze, r.Freeze, r.Thaw, r.Freeze, r.Kill, r.Kill, r.Thaw} {
		fault()
	}
	equal(t, "calls", strings.Join(fake.calls, " "), "pause unpause pause kill remove")
	_, err = r.Usage()
	failsWith(t, err, "has ended")

	_, next := watchFake(t, logPath)
	next.Kill()
	equal(t, "log of both runs", next.Log(), strings.Repeat("started\nthe container ended with status 137\n", 2))
}

func TestContainerThatDiesIsNoticed(t *testing.T) {
	fake, r := watchFake(t, filepath.Join(t.TempDir(), "log"))
	fake.exit <- 70
	err := r.Await(t.Context(), func(context.Context) error { return errors.New("not yet") })
	failsWith(t, err, "started\nthe container ended with status 70")
	status, err := r.Wait(t.Context())
	Check(t, err)
	equal(t, "status", status, 70)
}

func TestRefusedFaultIsNotPassedOver(t *testing.T) {
	fake, r := watchFake(t, filepath.Join(t.TempDir(), "log"))
	fake.refusal = errors.New("no freezer")
	defer func() {
		fake.refusal = nil
		equal(t, "panic", fmt.Sprint(recover()), "freeze the container of s1r1: no freezer")
	}()
	r.Freeze()
}
