package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/chute-ingest/chute/integration/internal/process"
	"github.com/chute-ingest/chute/integration/testcluster"
)

const (
	chuteName     = "chute"
	forwarderName = "forwarder"
	fetchName     = "fetch-only"
)

// contender is one way to get through a stage's topic, in a process of its own.
type contender struct {
	name  string
	start func(context.Context, *stage) (program, error)
	// stores is false for a contender that only reads, and then prints its tally.
	stores bool
}

// program is a contender's process. It stays alive after its work is done, so
// that it can be measured.
type program interface {
	Await(ctx context.Context, done func(context.Context) error) error
	Usage() (testcluster.Usage, error)
	Log() string
	Terminate(ctx context.Context) (int, error)
	Close()
}

func chute() contender { return contender{name: chuteName, start: startChute, stores: true} }

func contenders() []contender {
	return []contender{
		chute(),
		{name: forwarderName, start: startRival(forwarderName), stores: true},
		{name: fetchName, start: startRival(fetchName)},
	}
}

// Everything is at its default but max_wait, which would add idle time before
// the last, partial batch.
const chuteConfig = `kafka:
  brokers: [%[1]q]
clickhouse:
  addresses: [%[2]q]
pipelines:
  - name: %[3]s
    group: run-%[4]d
    topics: [%[6]s]
    format: %[7]s
    table: default.%[3]s
    batch: {max_wait: 300ms}
    columns: %[5]s
`

func startChute(ctx context.Context, s *stage) (program, error) {
	config := fmt.Sprintf(chuteConfig, s.cluster.Broker.Address(), s.cluster.Nodes[0].Address(),
		s.data.Name, s.runs, s.data.Mapping(), s.topic(), s.format)
	if s.schemaFile != "" {
		config += fmt.Sprintf("    schema: {file: %q}\n", s.schemaFile)
	}
	return testcluster.StartChute(ctx, testcluster.ChuteOptions{Binary: s.chute, Config: config})
}

type rivalProcess struct{ *process.Process }

func (p rivalProcess) Close() { p.Kill() }

func startRival(name string) func(context.Context, *stage) (program, error) {
	return func(_ context.Context, s *stage) (program, error) {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		args := []string{
			"rival", name, "--broker", s.cluster.Broker.Address(), "--topic", s.topic(), "--rows", strconv.Itoa(s.data.Rows),
			"--table", s.data.Name, "--format", s.format, "--schema", s.schemaFile, "--post-rows", strconv.Itoa(s.postRows),
		}
		for _, node := range s.cluster.Nodes {
			args = append(args, "--node", node.HTTPAddress())
		}
		p, err := process.Start(name, filepath.Join(s.dir, fmt.Sprintf("run-%d.log", s.runs)), exec.Command(self, args...))
		return rivalProcess{p}, err
	}
}

func (c contender) await(ctx context.Context, s *stage, p program, progress func(rows int)) error {
	if c.stores {
		return s.awaitRows(ctx, p, progress)
	}
	return p.Await(ctx, func(context.Context) error {
		if !strings.HasSuffix(p.Log(), "\n") {
			return errors.New("no tally yet")
		}
		return nil
	})
}

func (c contender) verify(ctx context.Context, s *stage, p program) error {
	if c.stores {
		return s.verify(ctx)
	}
	if got := strings.TrimSpace(p.Log()); got != s.produced.String() {
		return fmt.Errorf("it reports %q, want %s", got, s.produced)
	}
	return nil
}
