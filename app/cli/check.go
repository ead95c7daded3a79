package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/chute-ingest/chute/app/check"
	"github.com/chute-ingest/chute/app/config"
	"github.com/chute-ingest/chute/app/setup"
	"github.com/chute-ingest/chute/ingest"
	"github.com/chute-ingest/chute/topology/catalog"
)

const largestSample = 200_000

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Find what would stop run, and advise on the sharding keys",
		Long: `Find what would stop run, and advise on the sharding keys.

It asks the brokers and every replica, takes a sample of each topic through its
pipeline, and says which tables join locally. It writes nothing and joins no group.

The exit status is 1 if anything would stop or stall run. Advice leaves it at 0.`,
		Example: `  chute check --config chute.yaml
  chute check --config chute.yaml --sample 100000 --json > report.json`,
		Args: cobra.NoArgs,
	}
	path := configFlag(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print the report as JSON")
	size := cmd.Flags().Int("sample", 20_000, "about how many `records` to sample for each pipeline")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *size < 0 || *size > largestSample {
			return fmt.Errorf("--sample must be from 0 to %d", largestSample)
		}
		return nil
	}
	cmd.RunE = action(func(cmd *cobra.Command) error {
		pipelines, err := loadPipelines(*path)
		if err != nil {
			return err
		}
		checked := make([]check.Pipeline, len(pipelines))
		for i, p := range pipelines {
			checked[i] = toCheck(p)
		}
		report := check.Run(cmd.Context(), checked, *size)
		if err = printReport(cmd, report, *asJSON); err == nil && !report.OK {
			return errors.New("the check has found faults")
		}
		return err
	})
	return cmd
}

func toCheck(p setup.Pipeline) check.Pipeline {
	return check.Pipeline{
		Discovery: p.Discovery(), Kafka: p.Kafka(), Ingest: p.Ingest(), Settings: p.Own.Settings, NeededWindow: p.NeededWindow(),
		Topics: func(ctx context.Context) ([]string, error) {
			matched, err := p.WithTopics(ctx)
			return matched.Own.Topics, err
		},
		Resolve: func(ctx context.Context, lenient bool) (*catalog.Target, *ingest.Destination, error) {
			asked := withoutPattern(p)
			if lenient {
				asked = withoutGuarantees(p)
			}
			resolved, err := asked.Resolve(ctx)
			if err != nil {
				return nil, nil, err
			}
			return resolved.Target, resolved.Destination, nil
		},
	}
}

// withoutGuarantees returns a pipeline that decodes and places records as p does,
// and that resolves also where the tables are not fit for p's deliveries.
func withoutGuarantees(p setup.Pipeline) setup.Pipeline {
	p = withoutPattern(p)
	p.Own.Delivery, p.Own.MinCopies, p.Own.Batch.MaxBytes = config.AtLeastOnce, 0, 0
	p.ReadsOnly = true
	return p
}

// withoutPattern returns a copy of the pipeline that resolves without Kafka.
func withoutPattern(p setup.Pipeline) setup.Pipeline {
	p.Own = new(*p.Own)
	p.Own.TopicsPattern = ""
	return p
}

// loadPipelines returns the pipelines of a configuration file, at least one.
func loadPipelines(path string) ([]setup.Pipeline, error) {
	cfg, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	pipelines := make([]setup.Pipeline, len(cfg.Pipelines))
	for i := range pipelines {
		pipelines[i] = setup.Pipeline{Config: cfg, Own: &cfg.Pipelines[i]}
	}
	return pipelines, nil
}
