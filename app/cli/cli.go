// Package cli is chute's command line: arguments in, an exit status out.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"
)

// The exit statuses.
const (
	exitSuccess = 0
	exitFailure = 1
	exitUsage   = 2
)

// failure is an error of a command that was used rightly.
type failure struct{ error }

// stampedVersion is set by the linker; see the Makefile.
var stampedVersion string

// Run runs the command that args name, and returns its exit status.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := rootCommand(stdout)
	root.SetArgs(append([]string{}, args...)) // given nil, cobra would read os.Args
	root.SetIn(stdin)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitSuccess
	}
	root.PrintErrln("chute:", err)
	if _, failed := errors.AsType[failure](err); failed {
		return exitFailure
	}
	root.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
	return exitUsage
}

func rootCommand(stdout io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:   "chute",
		Short: "chute moves Kafka records into a sharded ClickHouse cluster, exactly once",
		Example: `  chute check --config chute.yaml   # find what would stop it
  chute run --config chute.yaml     # move records
  chute status                      # see how that goes`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE:          func(*cobra.Command, []string) error { return errors.New("name a command") },
	}
	root.SetOut(stdout) // cobra's completion commands keep the writer that they are made with
	root.AddCommand(runCommand(), checkCommand(), explainCommand(), renderCommand(), statusCommand(), auditCommand(), deadLettersCommand(), versionCommand())
	addCompletion(root)
	root.InitDefaultHelpCmd()
	subcommand(root, "help").Example = "  chute help dead-letters replay"
	return root
}

func subcommand(parent *cobra.Command, name string) *cobra.Command {
	commands := parent.Commands()
	return commands[slices.IndexFunc(commands, func(cmd *cobra.Command) bool { return cmd.Name() == name })]
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  chute version",
		Args:    cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "chute", version())
			return err
		}),
	}
}

// action tells a command's own errors from cobra's, which are all about usage.
func action(run func(*cobra.Command) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		if err := run(cmd); err != nil {
			return failure{err}
		}
		return nil
	}
}

// configFlag adds the flag that names the configuration file.
func configFlag(cmd *cobra.Command) *string {
	path := cmd.Flags().StringP("config", "c", "", "the configuration `file`")
	_ = cmd.MarkFlagRequired("config") // fails only for a flag that does not exist
	return path
}

// version falls back on what Go records, as it does for go install.
func version() string {
	var recorded string
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = info.Main.Version
	}
	return cmp.Or(stampedVersion, recorded, "(devel)")
}
