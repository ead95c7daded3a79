package daemon

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/internal/chconn"
	"github.com/chute-ingest/chute/internal/schema"
)

func trialOf(compiled *plan.Plan) (trial deliver.Trial, err error) {
	if trial.Forms, err = compiled.Forms(); err != nil {
		return trial, err
	}
	trial.Blank, err = compiled.BlankColumns()
	return trial, err
}

// tryInserts fails unless, in every shard, some replica of each version would take every
// kind of block. One that is set up wrongly beside a sound one is left to the fallback.
func tryInserts(ctx context.Context, target *schema.Target, shards []deliver.Options) error {
	errs := make([]error, len(target.Nodes))
	var trials sync.WaitGroup
	for i, n := range target.Nodes {
		trials.Go(func() { errs[i] = shards[n.Shard].Try(ctx, n.Replica) })
	}
	trials.Wait()

	type kind struct {
		shard   int
		version chconn.Version
	}
	passed := map[kind]bool{}
	for i, n := range target.Nodes {
		passed[kind{n.Shard, n.Version}] = passed[kind{n.Shard, n.Version}] || errs[i] == nil
	}
	var unanswered error
	for i, n := range target.Nodes {
		if passed[kind{n.Shard, n.Version}] {
			continue
		}
		if _, unfit := errors.AsType[deliver.UnfitError](errs[i]); unfit {
			return refusal{fmt.Errorf("%s, with ClickHouse %s, refuses %w", n.Replica.Address, n.Version, errs[i])}
		}
		unanswered = fmt.Errorf("trying an empty INSERT on %s: %w", n.Replica.Address, errs[i])
	}
	return unanswered
}
