// Package fill turns fetched records into batches: a block of rows for each shard, and
// dead letters. It commits nothing and sends nothing.
package fill

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/sharding"
)

// Batch is at most one offset range a partition, and what those records became.
type Batch struct {
	ledger.Manifest
	Blocks  *batcher.Batch
	Letters []*kgo.Record
	Counts  Counts
	// RefusedAnew means that Letters has one for a record which the intent does not list as refused.
	RefusedAnew bool

	layout
	letterBytes int
	// refusalsFull means that some range can record no further refused offset.
	refusalsFull bool
}

// Counts sum up a batch's records. Markers are none.
type Counts struct {
	All, Refused, Filtered, Tombstones int
	// Unmatched counts the fields that no column reads.
	Unmatched int
}

// layout is how rows are divided among a batch's blocks.
type layout struct {
	blockCount int
	// slots is zero with one block.
	slots sharding.Slots
}

// Block returns a shard's rows. A broadcast has one block for all.
func (b *Batch) Block(shard int) *column.Block {
	return b.Blocks.Blocks[min(shard, len(b.Blocks.Blocks)-1)]
}

// Empty keeps the manifest, and the memory of the blocks.
func (b *Batch) Empty() {
	b.Blocks.Reset()
	b.Letters, b.letterBytes, b.RefusedAnew, b.Counts = nil, 0, false, Counts{}
}

// TakeBlocks frees a delivered batch's memory for another.
func (b *Batch) TakeBlocks() *batcher.Batch {
	blocks := b.Blocks
	b.Blocks, b.Letters = nil, nil
	return blocks
}

func (b *Batch) addLetter(letter *kgo.Record) {
	b.Letters = append(b.Letters, letter)
	b.letterBytes += kafka.RecordSize(letter)
}
