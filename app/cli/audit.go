package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chute-ingest/chute/app/audit"
	"github.com/chute-ingest/chute/app/config"
	"github.com/chute-ingest/chute/app/setup"
)

const mostExamples = 1000

type auditFlags struct {
	audit.Scope
	columns      audit.Columns
	group, since string
	asJSON       bool
}

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Find rows on the wrong shard, and records that are missing or doubled",
		Long: `Find rows on the wrong shard, and records that are missing or doubled.

One replica of each shard evaluates the sharding key for its rows. Where the table
stores each record's partition and offset, those are compared with Kafka. It only
reads, works on rows that other tools wrote, and may run beside ingestion.

The exit status is 1 if it finds a fault, is inconclusive, or cannot finish.`,
		Example: `  chute audit --config chute.yaml
  chute audit --config chute.yaml --since 24h --where "day >= yesterday()"
  chute audit --config chute.yaml --group old --partition-column part --offset-column off --json`,
		Args: cobra.NoArgs,
	}
	var f auditFlags
	flags := cmd.Flags()
	flags.BoolVar(&f.asJSON, "json", false, "print the report as JSON")
	flags.BoolVar(&f.PlacementOnly, "placement-only", false, "do not look for missing and doubled records")
	flags.StringVar(&f.Where, "where", "", "audit only the rows that satisfy this SQL `condition`")
	flags.StringVar(&f.Table, "table", "", "read this `table`, a view's target, in place of the local table")
	flags.StringVar(&f.group, "group", "", "the consumer `group` that writes the table, if not the pipeline's")
	flags.StringVar(&f.Topic, "topic", "", "compare only this `topic`")
	flags.Int32SliceVar(&f.Partitions, "partition", nil, "compare only these partition `numbers`")
	flags.Int64Var(&f.FromOffset, "from-offset", 0, "compare from this `offset` on, in place of the table's first")
	flags.Int64Var(&f.ToOffset, "to-offset", 0, "compare up to and with this `offset`")
	flags.StringVar(&f.since, "since", "", "compare the records from this `time` on: 2026-03-02T08:00:00Z, or 24h for a day ago")
	flags.StringVar(&f.columns.Topic, "topic-column", "", "the `column` that stores a record's topic")
	flags.StringVar(&f.columns.Partition, "partition-column", "", "the `column` that stores a record's partition")
	flags.StringVar(&f.columns.Offset, "offset-column", "", "the `column` that stores a record's offset")
	flags.IntVar(&f.Examples, "examples", 5, "the `number` of examples of a fault, for each shard and partition")
	flags.Int64Var(&f.MaxLookups, "max-lookups", 100_000_000, "the `number` of offsets to look up one by one; each million is a pass over the table")
	cmd.PreRunE = func(*cobra.Command, []string) error { return f.complete(flags.Changed) }
	onPipeline(cmd, func(p setup.Pipeline) error {
		report, err := f.run(cmd.Context(), p)
		if err != nil {
			return err
		}
		switch err := printReport(cmd, report, f.asJSON); {
		case err != nil, report.OK:
			return err
		case report.Inconclusive != "":
			return errors.New("the audit is inconclusive, since " + report.Inconclusive)
		default:
			return errors.New("the audit has not passed")
		}
	})
	return cmd
}

func (f *auditFlags) complete(given func(flag string) bool) error {
	switch {
	case f.Examples < 0 || f.Examples > mostExamples:
		return fmt.Errorf("--examples must be from 0 to %d", mostExamples)
	case f.FromOffset < 0 || f.ToOffset < 0 || f.MaxLookups < 0 || slices.ContainsFunc(f.Partitions, func(p int32) bool { return p < 0 }):
		return errors.New("--from-offset, --to-offset, --partition and --max-lookups must not be negative")
	case given("to-offset") && f.ToOffset < f.FromOffset:
		return errors.New("--to-offset must not be below --from-offset")
	}
	if !given("from-offset") {
		f.FromOffset = -1
	}
	if !given("to-offset") {
		f.ToOffset = -1
	}
	f.Where = strings.TrimRight(strings.TrimSpace(f.Where), ";")
	if !given("since") {
		return nil
	}
	var err error
	if ago, notDuration := time.ParseDuration(f.since); notDuration == nil && ago > 0 {
		f.Since = time.Now().Add(-ago)
	} else if f.Since, err = config.ParseInstant(f.since); err != nil {
		return fmt.Errorf("--since %w, or a duration such as 24h", err)
	}
	if f.Since.Unix() < 0 || f.Since.After(time.Now()) {
		return errors.New("--since must lie between 1970 and now")
	}
	return nil
}

func (f *auditFlags) run(ctx context.Context, p setup.Pipeline) (*audit.Report, error) {
	if !f.PlacementOnly {
		var err error
		if p, err = p.WithTopics(ctx); err != nil {
			return nil, err
		}
		if f.Topic != "" && !slices.Contains(p.Own.Topics, f.Topic) {
			return nil, fmt.Errorf("--topic must be one of %s", strings.Join(p.Own.Topics, ", "))
		}
	}
	audited, err := p.Audit(ctx)
	if err != nil {
		return nil, err
	}
	if f.group != "" {
		audited.Groups = []string{f.group}
	}
	mapped := audited.Columns
	audited.Columns = audit.Columns{
		Topic: cmp.Or(f.columns.Topic, mapped.Topic), Partition: cmp.Or(f.columns.Partition, mapped.Partition), Offset: cmp.Or(f.columns.Offset, mapped.Offset),
	}
	return audit.Run(ctx, audited, f.Scope)
}
