package testcluster

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/chute-ingest/chute/integration/internal/process"
)

// startTimeout is generous because a loaded machine starts a JVM slowly. A
// server that dies is noticed at once.
const startTimeout = 3 * time.Minute

// Usage is the CPU time and peak memory of a process since its last start.
type Usage = process.Usage

// server is a program that keeps its folder and ports from one run to the next.
type server struct {
	*site
	name    string
	program program
	ready   func(context.Context) error
	current atomic.Pointer[run]
}

func newServer(name string) (*server, error) {
	site, err := newSite(name)
	if err != nil {
		return nil, err
	}
	return &server{site: site, name: name}, nil
}

func (s *server) run() run { return *s.current.Load() }

// Name tells this server from the others, as in "s1r2" or "zookeeper1".
func (s *server) Name() string { return s.name }

// Kill ends the server with SIGKILL and returns when it is gone.
func (s *server) Kill() {
	if r := s.current.Load(); r != nil {
		(*r).Kill()
	}
}

// Freeze stops the server with SIGSTOP, or pauses its container. Its sockets stay open and silent.
func (s *server) Freeze() { s.run().Freeze() }

// Thaw lets a frozen server go on.
func (s *server) Thaw() { s.run().Thaw() }

// Restart kills the server if it runs, starts it on the same data and ports,
// and returns when it answers.
func (s *server) Restart(ctx context.Context) error {
	s.Kill()
	r, err := s.program.start(ctx, s.name, s.path("output.log"))
	if err != nil {
		return err
	}
	s.current.Store(&r)
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return r.Await(ctx, s.ready)
}

// Log returns the output of all the server's runs.
func (s *server) Log() string { return s.run().Log() }

// Usage measures the current run; it needs Linux.
func (s *server) Usage() (Usage, error) { return s.run().Usage() }

func (s *server) tail() string { return s.run().Tail() }

func (s *server) close() {
	s.Kill()
	s.release()
}
