package ingest

import (
	"time"

	"github.com/chute-ingest/chute/ingest/fill"
	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/internal/kafka"
)

// batch is one on its way to the shards.
type batch struct {
	*fill.Batch
	// token is the stem of the deduplication token; empty when nothing is to be written.
	token    string
	sealedAt time.Time
	// replayed marks a batch that was rebuilt from its intent, and resent one that takes a new token.
	replayed, resent bool
	gapsReported     map[kafka.Partition]bool
}

func newBatch(filled *fill.Batch) *batch {
	return &batch{Batch: filled, gapsReported: map[kafka.Partition]bool{}}
}

func (t *term) recipe() fill.Recipe {
	o := &t.pipeline.options
	return fill.Recipe{Plan: t.Plan, Limits: t.Limits, Pipeline: o.Name, DeadLetterTopic: o.DeadLetterTopic}
}

// currentShards returns the shards as a new batch records them.
func (t *target) currentShards() []ledger.Shard {
	shards := make([]ledger.Shard, len(t.shards))
	for i, shard := range t.shards {
		shards[i] = ledger.Shard{Weight: t.Shards[i].Shard.Weight, Pending: true, Quorum: shard.UsesQuorum()}
	}
	return shards
}

// confirmColumns fails if the batch was decoded for a table that has changed
// since: the server would cast its values in silence, and a new column might
// have given its refused records or unmatched fields a place.
func (t *term) confirmColumns(b *batch) error {
	if err := t.Plan.CheckRenames(); err != nil {
		return err
	}
	if t.CheckColumns == nil || b.Blocks.Rows()+len(b.Letters) == 0 {
		return nil
	}
	return t.CheckColumns(t.working, len(b.Letters)+b.Counts.Unmatched > 0)
}

// seal names a filled batch. One of tombstones and markers alone needs no intent.
func (t *term) seal(b *batch) {
	b.sealedAt = time.Now()
	if b.Blocks.Rows() > 0 || len(b.Letters) > 0 {
		b.ID, b.Fingerprint, b.LettersPending = ledger.NewID(), t.fingerprint(len(b.Shards)), len(b.Letters) > 0
		b.token = b.ID.String()
	}
}
