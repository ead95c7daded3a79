// Package lab is the chute-lab command: a demo, a benchmark and a chaos run that run the
// chute binary against real servers, and believe nothing that ClickHouse has
// not checked.
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chute-ingest/chute/integration/dataset"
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
		b                        benchmark
		rows, postRows           int
		loads, formats, entrants []string
	)
	workloadName := func(w workload) string { return w.data.Name }
	formatName := func(format string) string { return format }
	contenderName := func(c contender) string { return c.name }
	command := &cobra.Command{
		Use:   "load",
		Short: "Measure chute against the alternatives, on the same records and servers",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) (err error) {
			for flag, n := range map[string]int{"rows": rows, "post-rows": postRows, "rounds": b.rounds} {
				if n < 1 && c.Flags().Changed(flag) {
					return fmt.Errorf("--%s must be 1 or more", flag)
				}
			}
			if b.workloads, err = choose("workload", loads, workloads(rows), workloadName); err != nil {
				return err
			}
			if b.formats, err = choose("format", formats, dataset.Formats(), formatName); err != nil {
				return err
			}
			if b.entrants, err = choose("contender", entrants, contenders(), contenderName); err != nil {
				return err
			}
			for i, w := range b.workloads {
				b.workloads[i].postRows = cmp.Or(postRows, w.postRows)
			}
			b.out, b.progress = c.OutOrStdout(), c.ErrOrStderr()
			return failed(b.run(c.Context()))
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&loads, "workload", []string{"events"}, "any of: "+choices(workloads(0), workloadName))
	flags.StringSliceVar(&formats, "format", []string{dataset.JSON}, "any of: "+choices(dataset.Formats(), formatName))
	flags.StringSliceVar(&entrants, "contenders", []string{"all"}, "who runs, in this order; any of: "+choices(contenders(), contenderName))
	flags.IntVar(&rows, "rows", 0, "records in the topic (default: the workload's)")
	flags.IntVar(&postRows, "post-rows", 0, "records in each of the forwarder's posts (default: the workload's)")
	flags.IntVar(&b.rounds, "rounds", 5, "runs of each contender")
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
		ValidArgs: []string{forwarderName, fetchName},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(c *cobra.Command, args []string) (err error) {
			if source.Broker == "" || len(target.Nodes) == 0 || target.PostRows < 1 {
				return errors.New("--broker, --node and --post-rows are required")
			}
			if schemaFile != "" {
				schema, err := os.ReadFile(schemaFile)
				if err != nil {
					return failed(err)
				}
				target.Schema = string(schema)
			}
			if args[0] == forwarderName {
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
	command.Flags().StringVar(&source.Broker, "broker", "", "the broker's address")
	command.Flags().StringVar(&source.Topic, "topic", "", "the topic")
	command.Flags().IntVar(&source.Rows, "rows", 0, "records in the topic")
	command.Flags().StringArrayVar(&target.Nodes, "node", nil, "a node's HTTP address")
	command.Flags().StringVar(&target.Table, "table", "", "the Distributed table")
	command.Flags().StringVar(&target.Format, "format", "", "the records' format")
	command.Flags().StringVar(&schemaFile, "schema", "", "the file of the records' schema")
	command.Flags().IntVar(&target.PostRows, "post-rows", 0, "records in each post")
	return command
}
