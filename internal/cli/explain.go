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

	"github.com/chute-ingest/chute/ingest/kafka"
	"github.com/chute-ingest/chute/ingest/sample"
	"github.com/chute-ingest/chute/internal/daemon"
	"github.com/chute-ingest/chute/internal/explain"
	"github.com/chute-ingest/chute/internal/terminal"
)

// mostNewest bounds the records that are held to be sorted by time.
const mostNewest = 10_000

type explainFlags struct {
	pipeline, topic string
	partition       int32
	offset          int64
	count           int
	asJSON          bool
	given           func(name string) bool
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
	path := configFlag(cmd)
	f := &explainFlags{given: cmd.Flags().Changed}
	cmd.Flags().StringVarP(&f.pipeline, "pipeline", "p", "", "the pipeline's `name`, if there are several")
	cmd.Flags().StringVar(&f.topic, "topic", "", "read only the topic of this `name`")
	cmd.Flags().Int32Var(&f.partition, "partition", 0, "read only the partition of this `number`")
	cmd.Flags().Int64Var(&f.offset, "offset", 0, "read from this `offset` of one partition")
	cmd.Flags().IntVarP(&f.count, "count", "n", 1, "how many `records` to read from Kafka")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print one JSON object for each record")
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
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		pipelines, err := loadPipelines(*path)
		if err != nil {
			return failure{err}
		}
		p, err := f.choose(pipelines)
		if err != nil {
			return err
		}
		return action(func(cmd *cobra.Command) error { return f.explain(cmd, p) })(cmd, args)
	}
	return cmd
}

// choose returns the pipeline that the flags name. Its error is one of usage.
func (f *explainFlags) choose(pipelines []daemon.Pipeline) (daemon.Pipeline, error) {
	var names []string
	for _, p := range pipelines {
		if p.Own.Name != f.pipeline && (f.pipeline != "" || len(pipelines) > 1) {
			names = append(names, p.Own.Name)
			continue
		}
		if f.topic != "" && !slices.Contains(p.Own.Topics, f.topic) {
			return p, fmt.Errorf("--topic must be one of %s", strings.Join(p.Own.Topics, ", "))
		}
		return p, nil
	}
	return daemon.Pipeline{}, fmt.Errorf("--pipeline must be one of %s", strings.Join(names, ", "))
}

func (f *explainFlags) explain(cmd *cobra.Command, p daemon.Pipeline) error {
	resolved, err := withoutGuarantees(p).Resolve(cmd.Context())
	if err != nil {
		return err
	}
	explainer, err := explain.New(resolved.Target, resolved.Destination.Plan, p.Config.Datacenter)
	if err != nil {
		return err
	}
	stream := explain.NewStream(explainer, cmd.OutOrStdout(), f.asJSON)
	nothing := "standard input holds no record: pipe some in, or read from Kafka with --count"
	if slices.ContainsFunc([]string{"topic", "partition", "offset", "count"}, f.given) {
		nothing = "there is no record to read"
		err = f.readKafka(cmd.Context(), p, func(r *kgo.Record) error { return stream.Add(explain.Record{Record: r}) })
	} else {
		if terminal.Is(cmd.InOrStdin()) {
			cmd.PrintErrln("Type or paste records. Ctrl-D ends.")
		}
		err = explain.ReadText(cmd.InOrStdin(), p.Own.Topics[0], stream.Add, stream.Flush)
	}
	records, closeErr := stream.Close()
	if err = cmp.Or(err, closeErr); err == nil && records == 0 {
		return errors.New(nothing)
	}
	return err
}

func (f *explainFlags) readKafka(ctx context.Context, p daemon.Pipeline, take func(*kgo.Record) error) error {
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
