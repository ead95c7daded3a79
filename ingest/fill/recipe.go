package fill

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/deadletter"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/internal/retry"
	"github.com/chute-ingest/chute/sharding"
)

// Limits end a batch, and bound the memory.
type Limits struct {
	// MaxWait counts from a batch's first record.
	MaxWait           time.Duration
	MaxRows, MaxBytes int
	// FetchBytes bounds the records that are read and not yet decoded.
	FetchBytes int
}

// Recipe says what records become. The same one gives the same rows in a replay.
type Recipe struct {
	Plan   *plan.Plan
	Limits Limits
	// Pipeline is the name on the dead letters.
	Pipeline, DeadLetterTopic string
}

// LayOut gives a batch new blocks, for its own shards and weights.
func (r Recipe) LayOut(b *Batch) (err error) {
	if b.Blocks, err = r.Plan.NewBatch(len(b.Shards)); err != nil {
		return retry.Final(err)
	}
	if b.layout = (layout{blockCount: len(b.Blocks.Blocks)}); b.blockCount == 1 {
		return nil
	}
	weights := make([]uint32, len(b.Shards))
	for i, shard := range b.Shards {
		weights[i] = shard.Weight
	}
	if b.slots, err = sharding.NewSlots(weights); err != nil {
		return retry.Final(err)
	}
	return nil
}

// Prepare waits for the records' schemas. An outage of the registry says nothing about the records.
func (r Recipe) Prepare(ctx context.Context, waiter *retry.Waiter, records []*kgo.Record) error {
	return waiter.Do(ctx, func() error { return r.Plan.Decode.Prepare(ctx, records) })
}

// Letter returns the record to write for a refused one.
func (r Recipe) Letter(l deadletter.Letter) *kgo.Record {
	if r.Plan.Envelope != nil {
		l = l.Again()
	}
	l.Pipeline = r.Pipeline
	return l.Record(r.DeadLetterTopic)
}
