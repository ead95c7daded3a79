package lab

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chute-ingest/chute/integration/dataset"
	"github.com/chute-ingest/chute/integration/lab/report"
	"github.com/chute-ingest/chute/integration/lab/servers"
)

// loadFlags are those that need checking or looking up before they go into a benchmark.
type loadFlags struct {
	benchmark
	workloadNames, formatNames, kindNames []string
	brokerKind, passwordFile              string
	servers                               servers.Named
}

func workloadName(w workload) string { return w.name }

func itself(name string) string { return name }

func loadCommand() *cobra.Command {
	f := new(loadFlags)
	command := &cobra.Command{
		Use:   "load",
		Short: "Measure chute against the alternatives, on the same records and servers",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			given := c.Flags().Changed
			if err := cmp.Or(f.resolveNames(), f.resolveNumbers(given), f.resolveServers(given)); err != nil {
				return err
			}
			f.out, f.progress = c.OutOrStdout(), c.ErrOrStderr()
			return failed(f.run(c.Context()))
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&f.workloadNames, "workload", []string{report.Reference}, "any of: "+choices(workloads(), workloadName))
	flags.StringSliceVar(&f.formatNames, "format", []string{dataset.JSON}, "any of: "+choices(dataset.Formats(), itself))
	flags.StringSliceVar(&f.kindNames, "contenders", []string{"all"}, "who runs, in this order; any of: "+choices(contenderKinds(), itself))
	flags.StringArrayVar(&f.binaries, "chute", nil, "a chute `binary`; repeat it to compare several (default: CHUTE_BINARY, or a fresh build)")
	flags.StringVar(&f.mode, "mode", report.Drain, "drain a backlog, hold a fixed rate, or soak")
	flags.IntVar(&f.rounds, "rounds", 0, "runs of each contender (default 5, and 1 in a soak)")
	flags.IntVar(&f.rows, "rows", 0, "records in the backlog (default: the workload's)")
	flags.IntVar(&f.distinct, "distinct-rows", 0, "records that are drawn, and then repeated (default: the workload's rows)")
	flags.IntVar(&f.postRows, "post-rows", 0, "records in each of the forwarder's posts (default: the workload's)")
	flags.IntVar(&f.rate, "rate", 0, "records a second (default: half of the contender's top rate, and a tenth in a soak)")
	flags.DurationVar(&f.duration, "duration", 0, "about how long the rate is held (default 10s, and 30m in a soak)")
	flags.IntVar(&f.memoryMiB, "memory-mib", 0, "chute's memory_limit (default: chute's)")
	flags.StringVar(&f.compression, "compression", "", "chute's clickhouse.compression; lz4 is what it uses over a network")
	flags.Float64Var(&f.maxAllocations, "max-allocations", 0, "fail if chute allocates more often than this for a row")
	flags.StringVar(&f.jsonFile, "json", "", "write every figure to this `file`")
	flags.StringVar(&f.chartFile, "chart", "", "draw an SVG chart in this `file`")
	flags.StringVar(&f.profilesDir, "profile", "", "write chute's profiles of one more drain to this `folder`")
	flags.StringVar(&f.brokerKind, "broker-kind", "kfake", "the broker to start: kfake, or kafka, which needs Java and Maven")
	flags.StringSliceVar(&f.servers.Brokers, "brokers", nil, "use these brokers, and start no servers")
	flags.StringSliceVar(&f.servers.Nodes, "clickhouse", nil, "the HTTP address of every node of --cluster; the account is in "+userVariable+" and "+passwordVariable)
	flags.StringVar(&f.servers.Cluster, "cluster", "", "the cluster's name in system.clusters")
	flags.StringVar(&f.passwordFile, "password-file", "", "read ClickHouse's password from this `file`")
	command.MarkFlagsRequiredTogether("brokers", "clickhouse", "cluster")
	command.MarkFlagsMutuallyExclusive("brokers", "broker-kind")
	return command
}

func (f *loadFlags) resolveNames() (err error) {
	if f.workloads, err = choose("workload", f.workloadNames, workloads(), workloadName); err != nil {
		return err
	}
	if f.formats, err = choose("format", f.formatNames, dataset.Formats(), itself); err != nil {
		return err
	}
	if f.kinds, err = choose("contender", f.kindNames, contenderKinds(), itself); err != nil {
		return err
	}
	for i, binary := range f.binaries {
		if f.binaries[i], err = filepath.Abs(binary); err != nil {
			return err
		}
		if _, err := exec.LookPath(f.binaries[i]); err != nil {
			return fmt.Errorf("--chute: %w", err)
		}
	}
	return nil
}

func (f *loadFlags) resolveNumbers(given func(flag string) bool) error {
	for flag, n := range map[string]int{"rows": f.rows, "distinct-rows": f.distinct, "post-rows": f.postRows, "memory-mib": f.memoryMiB, "rounds": f.rounds, "rate": f.rate} {
		if n < 1 && given(flag) {
			return fmt.Errorf("--%s must be 1 or more", flag)
		}
	}
	if given("duration") && f.duration < time.Second {
		return errors.New("--duration must be 1s or more")
	}
	if given("max-allocations") && f.maxAllocations <= 0 {
		return errors.New("--max-allocations must be above 0")
	}
	switch f.mode = strings.ToLower(f.mode); f.mode {
	case report.Drain:
		if given("rate") || given("duration") {
			return errors.New("--rate and --duration need --mode rate or --mode soak")
		}
	case report.Rate:
		f.duration = cmp.Or(f.duration, 10*time.Second)
	case report.Soak:
		f.duration, f.rounds = cmp.Or(f.duration, 30*time.Minute), cmp.Or(f.rounds, 1)
	default:
		return fmt.Errorf("unknown mode %q; choose from drain, rate, soak", f.mode)
	}
	if given("rate") && (given("profile") || given("max-allocations")) {
		return errors.New("--profile and --max-allocations need a drain, and with --rate there is none")
	}
	f.rounds = cmp.Or(f.rounds, 5)
	return nil
}

func (f *loadFlags) resolveServers(given func(flag string) bool) error {
	f.apacheKafka = strings.EqualFold(f.brokerKind, "kafka")
	switch {
	case !f.apacheKafka && !strings.EqualFold(f.brokerKind, "kfake"):
		return fmt.Errorf("unknown broker kind %q; choose from kfake, kafka", f.brokerKind)
	case !given("brokers") && given("password-file"):
		return errors.New("--password-file needs --brokers, --clickhouse and --cluster")
	case !given("brokers"):
		return nil
	case len(f.servers.Brokers) == 0 || len(f.servers.Nodes) == 0:
		return errors.New("--brokers and --clickhouse may not be empty")
	}
	for i, broker := range f.servers.Brokers {
		f.servers.Brokers[i] = strings.TrimSpace(broker)
	}
	f.named, f.servers.Login = &f.servers, loginFromEnvironment()
	if f.passwordFile == "" {
		return nil
	}
	password, err := os.ReadFile(f.passwordFile)
	f.servers.Login.Password = string(bytes.TrimRight(bytes.TrimPrefix(password, []byte("\uFEFF")), "\r\n"))
	return err
}

func loginFromEnvironment() servers.Login {
	return servers.Login{User: cmp.Or(os.Getenv(userVariable), "default"), Password: os.Getenv(passwordVariable)}
}
