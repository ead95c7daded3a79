package cli

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/chute-ingest/chute/app/deadletters"
	"github.com/chute-ingest/chute/app/setup"
	"github.com/chute-ingest/chute/internal/terminal"
)

// replayWait ends a replay's last batch soon; nothing more will come for it.
const replayWait = 500 * time.Millisecond

func deadLettersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "dead-letters",
		Short:   "List the refused records that have yet to be replayed, by reason",
		Example: "  chute dead-letters --config chute.yaml\n  chute dead-letters replay --config chute.yaml",
		Args:    cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object")
	onPipeline(cmd, func(p setup.Pipeline) error {
		inventory, err := deadletters.Read(cmd.Context(), lettersOf(p))
		switch {
		case err != nil:
			return err
		case *asJSON:
			return json.NewEncoder(cmd.OutOrStdout()).Encode(inventory)
		default:
			return inventory.WriteText(cmd.OutOrStdout())
		}
	})
	cmd.AddCommand(replayCommand())
	return cmd
}

func lettersOf(p setup.Pipeline) deadletters.Source {
	return deadletters.Source{Kafka: p.Kafka(), Pipeline: p.Own.Name, Topic: p.Own.DeadLetterTopic}
}

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Store the dead letters, after the table or the mapping has been mended",
		Long: `Store the dead letters, after the table or the mapping has been mended.

Each is stored once, however often it was written and however often this runs.
One that is refused again becomes a new dead letter. It is safe to run this
beside chute run, and to interrupt it.`,
		Example: `  chute dead-letters replay --config chute.yaml
  chute dead-letters replay --config chute.yaml --pipeline events --possibly-stored`,
		Args: cobra.NoArgs,
	}
	possiblyStored := cmd.Flags().Bool("possibly-stored", false, "also replay letters whose rows may already be in the table")
	resend := resendFlag(cmd)
	onPipeline(cmd, func(p setup.Pipeline) error {
		classes := []deadletters.Class{deadletters.NotStored}
		if *possiblyStored {
			classes = append(classes, deadletters.PossiblyStored)
		}
		return replay(cmd, p, classes, *resend)
	})
	return cmd
}

func replay(cmd *cobra.Command, p setup.Pipeline, classes []deadletters.Class, resend bool) error {
	ctx, source := cmd.Context(), lettersOf(p)
	resolved, err := p.Resolve(ctx)
	if err != nil {
		return err
	}
	before, err := deadletters.Read(ctx, source)
	if err != nil {
		return err
	}
	options, destination := p.Ingest(), *resolved.Destination
	options.Resend = options.Resend || resend
	options.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	destination.Limits.MaxWait = min(destination.Limits.MaxWait, replayWait)
	replayed := 0
	for _, class := range classes {
		replayed += before.Waiting(class)
		if err := deadletters.Replay(ctx, source, before, class, options, destination); err != nil {
			return err
		}
	}
	after, err := deadletters.Read(ctx, source)
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Replayed %s. What is left:\n\n", terminal.Count(replayed, "dead letter"))
	if err := after.WriteText(cmd.OutOrStdout()); err != nil || len(classes) > 1 || after.Waiting(deadletters.PossiblyStored) == 0 {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "\nThose that are possibly stored were skipped; --possibly-stored replays them too.")
	return err
}
