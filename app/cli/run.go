package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/chute-ingest/chute/app/daemon"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Move records until stopped",
		Long: `Move records until stopped.

SIGTERM or Ctrl-C stores what has been read, commits it and exits. A second
signal exits at once, which loses and doubles nothing either.

SIGHUP, or a change of the file, reloads the configuration.`,
		Example: "  chute run --config chute.yaml",
		Args:    cobra.NoArgs,
	}
	path := configFlag(cmd)
	resend := resendFlag(cmd)
	cmd.RunE = action(func(cmd *cobra.Command) error {
		ctx, restoreSignals := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
		defer restoreSignals()
		context.AfterFunc(ctx, restoreSignals)
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		defer signal.Stop(hangups)
		return daemon.Run(ctx, daemon.Options{
			ConfigPath: *path,
			Resend:     *resend,
			Reload:     hangups,
			Version:    version(),
			Log:        slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)),
		})
	})
	return cmd
}

func resendFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("resend", false, "send a batch that was left open under another routing anew; its rows may be stored twice")
}
