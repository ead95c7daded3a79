package testcluster

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/chute-ingest/chute/integration/internal/process"
)

// binaryVariable names a chute binary to run in place of a fresh build.
const binaryVariable = "CHUTE_BINARY"

// BuildChute returns the binary that CHUTE_BINARY names, or else builds one in
// dir. Building needs the working directory to be inside the module.
func BuildChute(ctx context.Context, dir string) (string, error) {
	if binary := os.Getenv(binaryVariable); binary != "" {
		return filepath.Abs(binary)
	}
	if err := process.Require("go", "install Go, or set "+binaryVariable+" to a chute binary"); err != nil {
		return "", err
	}
	binary := filepath.Join(dir, "chute")
	return binary, process.Run(ctx, "", "env", "CGO_ENABLED=0", "go", "build", "-o", binary, "github.com/chute-ingest/chute/cmd/chute")
}

// ChuteOptions describes one instance of chute.
type ChuteOptions struct {
	Binary string   // from BuildChute; Shared fills it in
	Config string   // YAML without an admin section, which is added with a free port
	Args   []string // after "run --config FILE"
	Env    []string // NAME=value, added to this process's environment
	Pprof  bool     // sets admin.pprof
}

// Chute is one instance of "chute run". Restart returns as soon as the new
// process exists, since a test may expect it to fail; AwaitHealthy waits.
type Chute struct {
	*server
	adminPort int
	pprof     bool
}

// StartChute starts an instance and does not wait for it.
func StartChute(ctx context.Context, o ChuteOptions) (*Chute, error) {
	server, err := newServer("chute")
	if err != nil {
		return nil, err
	}
	c := &Chute{server: server, pprof: o.Pprof}
	c.program = program{args: append([]string{o.Binary, "run", "--config", c.ConfigPath()}, o.Args...), env: o.Env}
	c.ready = func(context.Context) error { return nil }
	if err := c.start(ctx, o.Config); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Chute) start(ctx context.Context, config string) error {
	if err := c.reserve(&c.adminPort); err != nil {
		return err
	}
	if err := c.WriteConfig(config); err != nil {
		return err
	}
	return c.Restart(ctx)
}

// ConfigPath is the file that the instance was started with.
func (c *Chute) ConfigPath() string { return c.path("chute.yaml") }

// WriteConfig replaces the configuration file, for a reload or the next Restart.
func (c *Chute) WriteConfig(config string) error {
	config += "\nadmin:\n  listen: " + c.AdminAddress() + "\n"
	if c.pprof {
		config += "  pprof: true\n"
	}
	return c.write("chute.yaml", config)
}

// AdminAddress is the instance's admin.listen.
func (c *Chute) AdminAddress() string { return address(c.adminPort) }

// process is the current run: chute is a process on every backend.
func (c *Chute) process() *process.Process { return c.run().(*process.Process) }

// Signal sends sig and does not wait for its effect.
func (c *Chute) Signal(sig os.Signal) { c.process().Signal(sig) }

// Terminate sends SIGTERM and waits for the exit status.
func (c *Chute) Terminate(ctx context.Context) (int, error) { return c.process().Terminate(ctx) }

// Wait returns the exit status, which is -1 if a signal ended the process.
func (c *Chute) Wait(ctx context.Context) (int, error) { return c.process().Wait(ctx) }

// Running reports whether the process has yet to end.
func (c *Chute) Running() bool { return c.process().Running() }

// Await calls done until it returns nil. It gives up, quoting the log, as soon
// as chute exits or ctx ends.
func (c *Chute) Await(ctx context.Context, done func(context.Context) error) error {
	return c.process().Await(ctx, done)
}

// AwaitHealthy waits for /healthz to answer 200.
func (c *Chute) AwaitHealthy(ctx context.Context) error {
	return c.Await(ctx, func(ctx context.Context) error {
		_, err := c.Get(ctx, "/healthz")
		return err
	})
}

// Get returns the body of an admin page such as "/status". Any answer but 200
// is an error that holds the status and the body.
func (c *Chute) Get(ctx context.Context, path string) (string, error) {
	return readAll(request(ctx, http.MethodGet, "http://"+c.AdminAddress()+path, nil))
}

// Metric sums the samples of /metrics that have this name and all these labels,
// each written as it is there: `shard="1"`. No such sample gives 0.
func (c *Chute) Metric(ctx context.Context, name string, labels ...string) (float64, error) {
	page, err := c.Get(ctx, "/metrics")
	if err != nil {
		return 0, err
	}
	return SumSamples(page, name, labels)
}

// SumSamples is Metric for a page that was fetched before.
func SumSamples(page, name string, labels []string) (float64, error) {
	var sum float64
	for line := range strings.Lines(page) {
		if !hasSample(line, name, labels) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		if err != nil {
			return 0, fmt.Errorf("metric %s: %w", name, err)
		}
		sum += value
	}
	return sum, nil
}

func hasSample(line, name string, labels []string) bool {
	for _, label := range labels {
		if !strings.Contains(line, "{"+label) && !strings.Contains(line, ","+label) {
			return false
		}
	}
	return strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{")
}

// Close kills the instance and removes its files.
func (c *Chute) Close() { c.close() }
