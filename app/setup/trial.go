package setup

import (
	"context"
	"fmt"
	"sync"

	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/plan"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	"github.com/chute-ingest/chute/sharding"
	"github.com/chute-ingest/chute/topology/catalog"
)

func trialOf(compiled *plan.Plan) (trial deliver.Trial, err error) {
	if trial.Forms, err = compiled.Forms(); err != nil {
		return trial, err
	}
	trial.Doubts = compiled.Doubts()
	trial.Blank, err = compiled.BlankColumns()
	return trial, err
}

// tryInserts fails unless, in every shard, some replica of each version would take every
// kind of block. One that is set up wrongly beside a sound one is left to the fallback.
func tryInserts(ctx context.Context, target *catalog.Target, shards []deliver.Options) error {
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
		if !deliver.IsUnfit(errs[i]) {
			unanswered = fmt.Errorf("trying an empty INSERT on %s: %w", n.Replica.Address, errs[i])
			continue
		}
		err := fmt.Errorf("%s, with ClickHouse %s, refuses %w", n.Replica.Address, n.Version, errs[i])
		if chconn.LacksGrant(err) {
			return err // to be waited for, as every grant is
		}
		return refusal{err}
	}
	return unanswered
}

// verify compares chute's evaluation of the key and the filter with one
// server's, and has it read the SQL mappings.
func (p Pipeline) verify(ctx context.Context, compiled *plan.Plan, target *catalog.Target, address string) error {
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	conn, err := chconn.Dial(ctx, address, p.connectionTo(target))
	if err != nil {
		return err
	}
	defer conn.Close()
	var unanswered error
	query := func(ctx context.Context, sql string) (rows [][]string, _ error) {
		rows, unanswered = conn.Select(ctx, sql)
		return rows, unanswered
	}
	for _, key := range []*sharding.Key{compiled.Key, compiled.Filter} {
		if key == nil {
			continue
		}
		if err := key.Verify(ctx, query); p.ReadsOnly && chconn.IsForbidden(unanswered) {
			return nil // the comparison needs a setting, which readonly = 1 forbids
		} else if unanswered != nil {
			return err
		} else if err != nil {
			return refusal{err}
		}
	}
	if sql := compiled.MappingQuery(); sql != "" {
		_, err = query(ctx, sql)
		if chconn.Code(err) != 0 && !deliver.IsPassing(err) {
			return refusal{fmt.Errorf("columns: the server refuses an sql mapping: %w", err)}
		}
	}
	return err
}
