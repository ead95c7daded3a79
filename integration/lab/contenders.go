package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chute-ingest/chute/integration/dataset"
	"github.com/chute-ingest/chute/integration/internal/process"
	"github.com/chute-ingest/chute/integration/lab/report"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// maxWait is how long any contender may hold rows back. A longer time would add
// idle time before the last, partial batch.
const maxWait = 300 * time.Millisecond

// The environment names the account on the user's servers, and passes it to contenders.
const (
	userVariable     = "CHUTE_LAB_CLICKHOUSE_USER"
	passwordVariable = "CHUTE_LAB_CLICKHOUSE_PASSWORD"
)

// contender is one way to get through a testbed's topics.
type contender struct {
	name, kind string

	// For chute.
	binary   string
	instance string // makes it a static member
	profiled bool
}

func chute(binary string) contender {
	return contender{name: report.Chute, kind: report.Chute, binary: binary}
}

// program is a contender at work. It stays after its work is done, so that it can
// be measured.
type program interface {
	Running() bool
	Usage() (testcluster.Usage, error)
	Log() string
	Terminate(ctx context.Context) (status int, err error)
	Close()
}

func contenderKinds() []string {
	return []string{report.Chute, report.Forwarder, report.KafkaEngine, report.FetchOnly}
}

// lineUp has a contender for each kind, and for chute one for each binary.
func lineUp(kinds, binaries []string) (all []contender) {
	for _, kind := range kinds {
		if kind != report.Chute {
			all = append(all, contender{name: kind, kind: kind})
			continue
		}
		for i, binary := range binaries {
			c := chute(binary)
			if len(binaries) > 1 {
				c.name = fmt.Sprintf("%d-%s", i+1, filepath.Base(binary))
			}
			all = append(all, c)
		}
	}
	return all
}

func (c contender) enters(s *testbed, mode string) bool {
	switch {
	case c.kind == report.Chute:
		return true
	case mode == report.Soak, s.sink != nil:
		return false
	case c.kind == report.FetchOnly:
		return mode == report.Drain
	case c.kind == report.KafkaEngine:
		return engineFormat(s.format) != ""
	default:
		return true
	}
}

func (c contender) start(ctx context.Context, s *testbed, mode string) (program, error) {
	switch c.kind {
	case report.Chute:
		return testcluster.StartChute(ctx, testcluster.ChuteOptions{
			Binary: c.binary, Config: s.chuteConfig(c.instance), Env: s.loginVariables(), Pprof: c.profiled,
		})
	case report.KafkaEngine:
		return startEngine(ctx, s, mode)
	default:
		return c.startRival(s, mode)
	}
}

func (s *testbed) newGroup() string {
	group := s.newName()
	s.servers.Producer.OwnGroup(group)
	return group
}

func (s *testbed) loginVariables() []string {
	return []string{userVariable + "=" + s.servers.Login.User, passwordVariable + "=" + s.servers.Login.Password}
}

// chuteConfig leaves everything at its default but max_wait, and what the command line names.
func (s *testbed) chuteConfig(instance string) string {
	var config strings.Builder
	fmt.Fprintf(&config, "kafka:\n  brokers: %q\n", strings.Join(s.servers.Brokers, ","))
	if instance != "" {
		fmt.Fprintf(&config, "  instance_id: %s\n", instance)
	}
	address := s.servers.Shards[0][0].Native
	if s.sink != nil {
		address = s.sink.Address()
	}
	fmt.Fprintf(&config, "clickhouse:\n  addresses: [%q]\n  user: ${%s}\n  password: ${%s}\n", address, userVariable, passwordVariable)
	if s.compression != "" {
		fmt.Fprintf(&config, "  compression: %q\n", s.compression)
	}
	if s.memoryMiB > 0 {
		fmt.Fprintf(&config, "memory_limit: %dMiB\n", s.memoryMiB)
	}
	config.WriteString("pipelines:\n")
	for i, topic := range s.topics {
		fmt.Fprintf(&config, "  - name: p%d\n    group: %s\n    topics: [%s]\n    dead_letter_topic: %s\n    table: %s\n",
			i, s.newGroup(), topic.Name, s.deadLetters(), s.table(i))
		fmt.Fprintf(&config, "    format: %s\n    batch: {max_wait: %s}\n    columns: %s\n", s.format, maxWait, s.data.Mapping())
		if s.schemaFile != "" {
			fmt.Fprintf(&config, "    schema: {file: %q}\n", s.schemaFile)
		}
	}
	return config.String()
}

type rivalProcess struct{ *process.Process }

func (p rivalProcess) Close() { p.Kill() }

func (c contender) startRival(s *testbed, mode string) (program, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	hasDefaults := slices.ContainsFunc(s.data.Columns, func(column dataset.Field) bool { return column.Default != "" })
	args := []string{
		"rival", c.kind, "--brokers", strings.Join(s.servers.Brokers, ","), "--rows", strconv.Itoa(s.data.Rows * s.laps),
		"--format", s.format, "--schema", s.schemaFile, "--post-rows", strconv.Itoa(s.workload.postRows), "--cores", strconv.Itoa(s.servers.Cores),
		"--defaults=" + strconv.FormatBool(hasDefaults), "--quorum=" + strconv.FormatBool(s.needsQuorum()),
	}
	if mode != report.Drain {
		args = append(args, "--max-wait", maxWait.String())
	}
	for i, topic := range s.topics {
		args = append(args, "--topic", topic.Name, "--table", s.table(i))
	}
	for _, replicas := range s.servers.Shards {
		args = append(args, "--node", replicas[0].URL)
	}
	command := exec.Command(self, args...)
	command.Env = append(os.Environ(), s.loginVariables()...)
	p, err := process.Start(c.name, filepath.Join(s.dir, s.newName()+".log"), command)
	return rivalProcess{p}, err
}

// needsQuorum is true where chute waits for a majority, so that the forwarder does too.
func (s *testbed) needsQuorum() bool { return s.servers.Replicas() >= 3 }
