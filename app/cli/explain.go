package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/app/config"
	"github.com/chute-ingest/chute/app/explain"
	"github.com/chute-ingest/chute/app/setup"
	"github.com/chute-ingest/chute/ingest/sample"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/terminal"
)

// mostNewest bounds the records that are held to be sorted by time.
const mostNewest = 10_000

type explainFlags struct {
	topic         string
	partition     int32
	offset        int64
	count         int
	asJSON, whole bool
	given         func(name string) bool
}

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain",
		Short: "Show the row, key and shard of records, or why they are refused",
		Long: `Show the row, key and shard of records, or why they are refused.

Records come from standard input, one a line or pretty-printed. With --topic,
--partition, --offset or --count they come from Kafka: the newest, or those from
--offset on. It writes nothing and joins no group.`,
		Example: `  echo '{"user_id": 7}' | chute explain --config chute.yaml
  chute explain --config chute.yaml --count 5
  chute explain --config chute.yaml --partition 2 --offset 1041`,
		Args: cobra.NoArgs,
	}
	f := &explainFlags{given: cmd.Flags().Changed}
	cmd.Flags().StringVar(&f.topic, "topic", "", "read only the topic of this `name`")
	cmd.Flags().Int32Var(&f.partition, "partition", 0, "read only the partition of this `number`")
	cmd.Flags().Int64Var(&f.offset, "offset", 0, "read from this `offset` of one partition")
	cmd.Flags().IntVarP(&f.count, "count", "n", 1, "how many `records` to read from Kafka")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print one JSON object for each record")
	cmd.Flags().BoolVar(&f.whole, "whole", false, "take all of standard input as one record, as is done for Avro and Protobuf")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case f.count < 1:
			return errors.New("--count must be at least 1")
		case f.partition < 0 || f.offset < 0:
			return errors.New("--partition and --offset cannot be negative")
		case f.count > mostNewest && !f.given("offset"):
			return fmt.Errorf("--count above %d needs --offset", mostNewest)
		default:
			return nil
		}
	}
	onPipeline(cmd, func(p setup.Pipeline) error { return f.explain(cmd, p) })
	return cmd
}

func (f *explainFlags) explain(cmd *cobra.Command, p setup.Pipeline) error {
	ctx := cmd.Context()
	resolved, err := withoutGuarantees(p).Resolve(ctx)
	if err != nil {
		return err
	}
	explainer, err := explain.New(resolved.Target, resolved.Destination.Plan, p.Config.Datacenter)
	if err != nil {
		return err
	}
	stream := explain.NewStream(explainer, cmd.OutOrStdout(), f.asJSON)
	add := func(r explain.Record) error { return stream.Add(ctx, r) }
	nothing := "standard input holds no record: pipe some in, or read from Kafka with --count"
	if slices.ContainsFunc([]string{"topic", "partition", "offset", "count"}, f.given) {
		nothing = "there is no record to read"
		err = f.readKafka(ctx, p, func(r *kgo.Record) error { return add(explain.Record{Record: r}) })
	} else {
		if terminal.Is(cmd.InOrStdin()) {
			cmd.PrintErrln("Type or paste records. Ctrl-D ends.")
		}
		err = explain.Read(cmd.InOrStdin(), f.framing(p.Own.Format), cmp.Or(p.Own.Topics...), add, func() error { return stream.Flush(ctx) })
	}
	records, closeErr := stream.Close(ctx)
	if err = cmp.Or(err, closeErr); err == nil && records == 0 {
		return errors.New(nothing)
	}
	return err
}

func (f *explainFlags) framing(format string) explain.Framing {
	switch {
	case f.whole || format == config.FormatAvro || format == config.FormatProtobuf:
		return explain.Whole
	case format == config.FormatJSON:
		return explain.JSONLines
	default:
		return explain.Lines
	}
}

func (f *explainFlags) readKafka(ctx context.Context, p setup.Pipeline, take func(*kgo.Record) error) error {
	p, err := p.WithTopics(ctx)
	if err != nil {
		return err
	}
	client, err := kafka.New(p.Kafka())
	if err != nil {
		return err
	}
	defer client.Close()
	source, err := f.open(ctx, client, p.Own.Topics)
	if err != nil {
		return err
	}
	if !f.given("offset") {
		records, err := source.Newest(ctx, f.count)
		for i := 0; i < len(records) && err == nil; i++ {
			err = take(records[i])
		}
		return err
	}
	if n := len(source.Partitions()); n > 1 {
		return fmt.Errorf("--offset could be in any of %d partitions: name one with --partition, and with --topic if there are several", n)
	}
	var takeErr error
	left := f.count
	err = source.From(ctx, f.offset, func(r *kgo.Record) bool {
		takeErr, left = take(r), left-1
		return takeErr == nil && left > 0
	})
	return cmp.Or(err, takeErr)
}

func (f *explainFlags) open(ctx context.Context, client *kafka.Client, names []string) (*sample.Source, error) {
	if f.topic != "" {
		if !slices.Contains(names, f.topic) {
			return nil, fmt.Errorf("the pipeline reads %s, not %s", strings.Join(names, ", "), f.topic)
		}
		names = []string{f.topic}
	}
	topics, err := client.Topics(ctx, names)
	if err != nil {
		return nil, err
	}
	if len(topics) == 0 {
		return nil, fmt.Errorf("topic %s does not exist", strings.Join(names, ", "))
	}
	source, err := sample.Open(ctx, client, topics)
	if err != nil || !f.given("partition") {
		return source, err
	}
	if source = source.Only(f.partition); len(source.Partitions()) == 0 {
		return nil, fmt.Errorf("topic %s has no partition %d", strings.Join(names, ", "), f.partition)
	}
	return source, nil
}
