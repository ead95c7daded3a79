// Package lab is the chute-lab command: a demo, a benchmark and a chaos run that run the
// chute binary against real servers, and believe nothing that ClickHouse has
// not checked; and a playground of such servers.
package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chute-ingest/chute/integration/lab/chaos"
	"github.com/chute-ingest/chute/integration/lab/playground"
	"github.com/chute-ingest/chute/integration/lab/report"
	"github.com/chute-ingest/chute/integration/lab/rival"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// workError is an error from the work itself, as opposed to wrong usage.
type workError struct{ error }

func failed(err error) error {
	if err == nil {
		return nil
	}
	return workError{err}
}

// Run carries out a command line and returns the exit status: 1 for a failure
// or a wrong result, 2 for wrong usage. Results go to out, progress to errOut.
// The running binary must pass its arguments here, as rivals run in copies of it.
func Run(ctx context.Context, args []string, out, errOut io.Writer) int {
	root := &cobra.Command{
		Use:               "chute-lab",
		Short:             "Run chute against real servers on this machine",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(demoCommand(), playgroundCommand(), loadCommand(), commandsCommand(), chaosCommand(), rivalCommand())
	root.SetArgs(args)
	root.SetOut(out)
	root.SetErr(errOut)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(errOut, "chute-lab:", err)
	if errors.As(err, new(workError)) {
		return 1
	}
	fmt.Fprintf(errOut, "See '%s --help'.\n", command.CommandPath())
	return 2
}

func demoCommand() *cobra.Command {
	var rows int
	command := &cobra.Command{
		Use:   "demo",
		Short: "Move real flights from Kafka to two shards, and check where they land",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if rows < 1 {
				return errors.New("--rows must be 1 or more")
			}
			return failed(demo(c.Context(), rows, c.OutOrStdout(), c.ErrOrStderr()))
		},
	}
	command.Flags().IntVar(&rows, "rows", 3_000_000, "move at most this many flights")
	return command
}

func playgroundCommand() *cobra.Command {
	var port uint16
	command := &cobra.Command{
		Use:   "playground",
		Short: "Start a broker and two shards for tables and records of your own, until Ctrl-C",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return failed(playground.Run(c.Context(), port, c.OutOrStdout(), c.ErrOrStderr()))
		},
	}
	command.Flags().Uint16Var(&port, "port", 8120, "the loopback port that takes SQL and records; 0 picks a free one")
	return command
}

func commandsCommand() *cobra.Command {
	var rows, rounds int
	command := &cobra.Command{
		Use:   "commands",
		Short: "Time check, explain, start-up and recovery, on small and large inputs",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if rows < smallInput || rounds < 1 {
				return fmt.Errorf("--rows must be %d or more, and --rounds 1 or more", smallInput)
			}
			return failed(timeCommands(c.Context(), rows, rounds, c.OutOrStdout(), c.ErrOrStderr()))
		},
	}
	command.Flags().IntVar(&rows, "rows", mostSample, "records in the large input")
	command.Flags().IntVar(&rounds, "rounds", 3, "runs of each command")
	return command
}

func chaosCommand() *cobra.Command {
	var o chaos.Options
	command := &cobra.Command{
		Use:   "chaos",
		Short: "Kill, freeze and cut off every part under load, and then account for each record",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if min(o.Shards, o.Replicas, o.Instances, o.Brokers, o.Faults, o.Rate) < 1 {
				return errors.New("--shards, --replicas, --instances, --brokers, --faults and --rate must be 1 or more")
			}
			only, err := choose("fault for a cluster of this size", o.Only, o.FaultNames(), func(name string) string { return name })
			if err != nil {
				return err
			}
			o.Only = slices.Compact(slices.Sorted(slices.Values(only)))
			if !c.Flags().Changed("seed") {
				o.Seed = rand.Uint64N(1e9)
			}
			return failed(chaos.Run(c.Context(), o, c.OutOrStdout(), c.ErrOrStderr()))
		},
	}
	command.Flags().IntVar(&o.Shards, "shards", 2, "shards, each with a ZooKeeper of its own")
	command.Flags().IntVar(&o.Replicas, "replicas", 3, "replicas a shard")
	command.Flags().IntVar(&o.Instances, "instances", 3, "instances of chute")
	command.Flags().IntVar(&o.Brokers, "brokers", 3, "Kafka brokers, each with a replica of every partition")
	command.Flags().StringVar(&o.ClickHouse, "clickhouse", testcluster.DefaultVersion(),
		fmt.Sprintf("the version of ClickHouse: %s, %s, or %s with CHUTE_CLICKHOUSE_SERVER", testcluster.Oldest, testcluster.LongTerm, testcluster.Newest))
	command.Flags().StringVar(&o.Kafka, "kafka", testcluster.DefaultKafkaVersion(), "the version of Apache Kafka: "+strings.Join(testcluster.KafkaVersions(), ", "))
	command.Flags().IntVar(&o.Faults, "faults", 200, "faults to inject; each kind comes once before any comes twice")
	command.Flags().StringSliceVar(&o.Only, "only", []string{"all"}, "the kinds of fault: "+strings.Join(o.FaultNames(), ", "))
	command.Flags().IntVar(&o.Rate, "rate", 1000, "records a second")
	command.Flags().Uint64Var(&o.Seed, "seed", 0, "fixes the order of the faults (default: drawn)")
	return command
}

// choose returns the named ones of all, in the order of the names.
func choose[T any](what string, names []string, all []T, nameOf func(T) string) ([]T, error) {
	if len(names) == 0 {
		return nil, fmt.Errorf("no %s; choose from %s", what, choices(all, nameOf))
	}
	var chosen []T
	for _, name := range names {
		i := slices.IndexFunc(all, func(one T) bool { return strings.EqualFold(nameOf(one), name) })
		switch {
		case strings.EqualFold(name, "all"):
			chosen = append(chosen, all...)
		case i < 0:
			return nil, fmt.Errorf("unknown %s %q; choose from %s", what, name, choices(all, nameOf))
		default:
			chosen = append(chosen, all[i])
		}
	}
	return chosen, nil
}

func choices[T any](all []T, nameOf func(T) string) string {
	var names []string
	for _, one := range all {
		names = append(names, nameOf(one))
	}
	return strings.Join(append(names, "all"), ", ")
}

// rivalCommand is how load gives a rival a process of its own.
func rivalCommand() *cobra.Command {
	var (
		source     rival.Source
		target     rival.Target
		schemaFile string
	)
	command := &cobra.Command{
		Use:       "rival NAME",
		Hidden:    true,
		ValidArgs: []string{report.Forwarder, report.FetchOnly},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(c *cobra.Command, args []string) (err error) {
			if len(source.Brokers) == 0 || len(target.Tables) != len(source.Topics) || len(target.Nodes) == 0 || target.PostRows < 1 {
				return errors.New("--brokers, --node, --post-rows and a --table for each --topic are required")
			}
			if schemaFile != "" {
				schema, err := os.ReadFile(schemaFile)
				if err != nil {
					return failed(err)
				}
				target.Schema = string(schema)
			}
			if args[0] == report.Forwarder {
				login := loginFromEnvironment()
				target.User, target.Password = login.User, login.Password
				err = rival.Forward(c.Context(), source, target)
			} else {
				err = rival.Fetch(c.Context(), source, c.OutOrStdout())
			}
			// The last row can be visible, and SIGTERM sent, before its post is answered.
			if err == nil || c.Context().Err() != nil {
				<-c.Context().Done() // Stay, to be measured.
				err = nil
			}
			return failed(err)
		},
	}
	command.Flags().StringSliceVar(&source.Brokers, "brokers", nil, "the brokers' addresses")
	command.Flags().StringArrayVar(&source.Topics, "topic", nil, "a topic")
	command.Flags().IntVar(&source.Rows, "rows", 0, "records in each topic")
	command.Flags().StringArrayVar(&target.Nodes, "node", nil, "a node's URL")
	command.Flags().StringArrayVar(&target.Tables, "table", nil, "a topic's Distributed table")
	command.Flags().BoolVar(&target.Defaults, "defaults", false, "the tables have columns with defaults")
	command.Flags().BoolVar(&target.Quorum, "quorum", false, "wait for a majority of replicas")
	command.Flags().DurationVar(&target.MaxWait, "max-wait", 0, "the longest that a post fills")
	command.Flags().StringVar(&target.Format, "format", "", "the records' format")
	command.Flags().StringVar(&schemaFile, "schema", "", "the file of the records' schema")
	command.Flags().IntVar(&target.Cores, "cores", 0, "the cores of a node")
	command.Flags().IntVar(&target.PostRows, "post-rows", 0, "records in each post")
	return command
}
