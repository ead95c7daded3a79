// Package lab is the chute-lab command: a demo, a benchmark and a chaos run that run the
// chute binary against real servers, and believe nothing that ClickHouse has
// not checked.
package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chute-ingest/chute/integration/lab/chaos"
	"github.com/chute-ingest/chute/integration/lab/rival"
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
	root.AddCommand(demoCommand(), loadCommand(), chaosCommand(), rivalCommand())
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

func loadCommand() *cobra.Command {
	var (
		name         string
		rows, rounds int
		chosen       []string
	)
	for _, c := range contenders() {
		chosen = append(chosen, c.name)
	}
	known := strings.Join(slices.Sorted(maps.Keys(workloads())), ", ")
	command := &cobra.Command{
		Use:   "load",
		Short: "Measure chute against the alternatives, on the same records and servers",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			build, ok := workloads()[name]
			if !ok {
				return fmt.Errorf("unknown workload %q; choose from %s", name, known)
			}
			if rows < 1 || rounds < 1 {
				return errors.New("--rows and --rounds must be 1 or more")
			}
			entrants, err := choose(chosen)
			if err != nil {
				return err
			}
			return failed(load(c.Context(), build(rows), entrants, rounds, c.OutOrStdout(), c.ErrOrStderr()))
		},
	}
	command.Flags().StringVar(&name, "workload", "events", "one of: "+known)
	command.Flags().IntVar(&rows, "rows", 4_000_000, "records in the topic")
	command.Flags().IntVar(&rounds, "rounds", 5, "runs of each contender")
	command.Flags().StringSliceVar(&chosen, "contenders", chosen, "who runs, in this order")
	return command
}

func chaosCommand() *cobra.Command {
	var o chaos.Options
	command := &cobra.Command{
		Use:   "chaos",
		Short: "Kill, freeze and cut off every part under load, and then account for each record",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if min(o.Shards, o.Replicas, o.Instances, o.Faults, o.Rate) < 1 {
				return errors.New("--shards, --replicas, --instances, --faults and --rate must be 1 or more")
			}
			if !c.Flags().Changed("seed") {
				o.Seed = rand.Uint64N(1e9)
			}
			return failed(chaos.Run(c.Context(), o, c.OutOrStdout(), c.ErrOrStderr()))
		},
	}
	command.Flags().IntVar(&o.Shards, "shards", 2, "shards, each with a ZooKeeper of its own")
	command.Flags().IntVar(&o.Replicas, "replicas", 3, "replicas a shard")
	command.Flags().IntVar(&o.Instances, "instances", 3, "instances of chute")
	command.Flags().IntVar(&o.Faults, "faults", 200, "faults to inject")
	command.Flags().IntVar(&o.Rate, "rate", 1000, "records a second")
	command.Flags().Uint64Var(&o.Seed, "seed", 0, "fixes the order of the faults (default: drawn)")
	return command
}

func choose(names []string) ([]contender, error) {
	if len(names) == 0 {
		return nil, errors.New("--contenders is empty")
	}
	all := contenders()
	var chosen []contender
	for _, name := range names {
		i := slices.IndexFunc(all, func(c contender) bool { return c.name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown contender %q", name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// rivalCommand is how load gives a rival a process of its own.
func rivalCommand() *cobra.Command {
	var (
		source rival.Source
		nodes  []string
	)
	command := &cobra.Command{
		Use:       "rival NAME",
		Hidden:    true,
		ValidArgs: []string{forwarderName, fetchName},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(c *cobra.Command, args []string) (err error) {
			if source.Broker == "" || len(nodes) == 0 {
				return errors.New("--broker and --node are required")
			}
			if args[0] == forwarderName {
				err = rival.Forward(c.Context(), source, nodes, source.Topic)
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
	command.Flags().StringVar(&source.Broker, "broker", "", "the broker's address")
	command.Flags().StringVar(&source.Topic, "topic", "", "the topic, and the table of the same name")
	command.Flags().IntVar(&source.Rows, "rows", 0, "records in the topic")
	command.Flags().StringArrayVar(&nodes, "node", nil, "a node's HTTP address")
	return command
}
