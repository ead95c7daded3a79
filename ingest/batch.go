package ingest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/intent"
	"github.com/chute-ingest/chute/ingest/kafka"
	"github.com/chute-ingest/chute/sharding"
)

// batch is at most one offset range a partition, and what those records became.
type batch struct {
	intent.Batch
	ranges map[kafka.Partition]*offsetRange
	layout

	blocks      *batcher.Batch
	letters     []*kgo.Record
	letterBytes int
	// refusedAnew means that letters has one for a record which the intent does not list as refused.
	refusedAnew bool
	// refusalsFull means that some range can record no further refused offset.
	refusalsFull bool
	records      recordCounts
	// unmatched counts the fields that no column reads.
	unmatched int

	// token is the stem of the deduplication token; empty when nothing is to be written.
	token    string
	sealedAt time.Time
	// replayed marks a batch that was rebuilt from its intent, and resent one that takes a new token.
	replayed, resent bool
}

type offsetRange struct {
	intent.Range
	topicID [16]byte
	// firstTime is the timestamp of the range's first record; zero in a replay.
	firstTime time.Time
	// unrecorded are dead-lettered offsets that Refused could not take, in order.
	unrecorded []int64
	// lettersStored says that the dead letters of Refused need not be written again.
	lettersStored bool
	gapReported   bool
}

func (r *offsetRange) isRefused(offset int64) bool {
	_, found := slices.BinarySearch(r.unrecorded, offset)
	return found || r.Refused.Contains(offset)
}

type recordCounts struct{ all, refused, filtered, tombstones int }

// layout is how rows are divided among a batch's blocks.
type layout struct {
	blockCount int
	// slots is zero with one block.
	slots sharding.Slots
}

// layOut gives a batch new blocks, for its own shards and weights.
func (d *Destination) layOut(b *batch) (err error) {
	if b.blocks, err = d.Plan.NewBatch(len(b.Shards)); err != nil {
		return stopError{err}
	}
	if b.layout = (layout{blockCount: len(b.blocks.Blocks)}); b.blockCount == 1 {
		return nil
	}
	weights := make([]uint32, len(b.Shards))
	for i, shard := range b.Shards {
		weights[i] = shard.Weight
	}
	if b.slots, err = sharding.NewSlots(weights); err != nil {
		return stopError{err}
	}
	return nil
}

// block returns a shard's rows. A broadcast has one block for all.
func (b *batch) block(shard int) *column.Block {
	return b.blocks.Blocks[min(shard, len(b.blocks.Blocks)-1)]
}

// takeBlocks frees a delivered batch's memory for another.
func (b *batch) takeBlocks() *batcher.Batch {
	blocks := b.blocks
	b.blocks, b.letters = nil, nil
	return blocks
}

func (b *batch) addLetter(letter *kgo.Record) {
	b.letters = append(b.letters, letter)
	b.letterBytes += kafka.RecordSize(letter)
}

func (b *batch) describeRanges() string {
	var ranges []string
	for _, p := range kafka.Sorted(b.ranges) {
		ranges = append(ranges, fmt.Sprintf("%s:%d-%d", p, b.ranges[p].Start, b.ranges[p].End-1))
	}
	return strings.Join(ranges, " ")
}

// currentShards returns the shards as a new batch records them.
func (t *target) currentShards() []intent.Shard {
	shards := make([]intent.Shard, len(t.shards))
	for i, shard := range t.shards {
		shards[i] = intent.Shard{Weight: t.Shards[i].Shard.Weight, Pending: true, Quorum: shard.UsesQuorum()}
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
	if t.CheckColumns == nil || b.blocks.Rows()+len(b.letters) == 0 {
		return nil
	}
	return t.CheckColumns(t.working, len(b.letters)+b.unmatched > 0)
}

// seal names a filled batch. One of tombstones and markers alone needs no intent.
func (t *term) seal(b *batch) {
	b.sealedAt = time.Now()
	if b.blocks.Rows() > 0 || len(b.letters) > 0 {
		b.ID, b.Fingerprint, b.LettersPending = intent.NewID(), t.fingerprint(len(b.Shards)), len(b.letters) > 0
		b.token = b.ID.String()
	}
}
