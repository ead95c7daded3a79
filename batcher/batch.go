// Package batcher gathers routed rows into a batch's blocks, one a shard. It
// does no I/O, and knows neither record formats nor sharding keys.
package batcher

import (
	"math"
	"runtime"

	"github.com/chute-ingest/chute/batcher/column"
)

// Dropped stands in place of a shard to leave a row out.
const Dropped = math.MaxUint16

// Chunk is some decoded rows, sorted by the block that they belong in.
type Chunk struct {
	source *column.Block
	// rows[bounds[i]:bounds[i+1]] belong in block i.
	rows   []uint32
	bounds []int
}

// Assign makes the chunk stand for source, whose row i belongs in block shards[i]
// of the given number of blocks. It keeps source and reuses its own memory.
func (c *Chunk) Assign(source *column.Block, shards []uint16, blocks int) {
	c.source = source
	// A counting sort: bounds[i+1] starts as the position of block i's next row.
	c.bounds = append(c.bounds[:0], make([]int, blocks+2)...)
	for _, shard := range shards {
		if shard != Dropped {
			c.bounds[int(shard)+2]++
		}
	}
	for i := 2; i < len(c.bounds); i++ {
		c.bounds[i] += c.bounds[i-1]
	}
	c.rows = append(c.rows[:0], make([]uint32, c.bounds[blocks+1])...)
	for row, shard := range shards {
		if shard != Dropped {
			next := &c.bounds[int(shard)+1]
			c.rows[*next] = uint32(row)
			*next++
		}
	}
}

// Batch holds one block a shard. It is for one goroutine while it fills; then
// any number may read it.
type Batch struct {
	Blocks []*column.Block
	rows   int
	// reserved outlasts Reset, as the memory does.
	reserved bool
}

// New returns an empty batch.
func New(specs []column.Spec, blocks int) (*Batch, error) {
	b := &Batch{Blocks: make([]*column.Block, blocks)}
	for i := range b.Blocks {
		var err error
		if b.Blocks[i], err = column.NewBlock(specs); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// gathersPerWorker is how many columns, of all blocks, are worth another goroutine.
const gathersPerWorker = 64

// Append copies the chunk's rows. Goroutines divide the columns, not the rows, so they
// need no lock and the rows keep their order, which ReplacingMergeTree without a version relies on.
func (b *Batch) Append(chunk *Chunk) {
	columns := chunk.source.Columns
	share(len(columns), min(runtime.GOMAXPROCS(0), 1+len(columns)*len(b.Blocks)/gathersPerWorker), func(_, i int) {
		for shard, block := range b.Blocks {
			block.Columns[i].AppendRows(columns[i], chunk.rows[chunk.bounds[shard]:chunk.bounds[shard+1]])
		}
	})
	b.rows += len(chunk.rows)
}

// Rows returns the rows in all blocks.
func (b *Batch) Rows() int { return b.rows }

// Footprint returns the bytes in use, and those held whether in use or not.
func (b *Batch) Footprint() (used, held int) {
	for _, block := range b.Blocks {
		u, h := block.Footprint()
		used, held = used+u, held+h
	}
	return used, held
}

// Reserve makes room for scale times what the batch holds, the first time that it is
// called. Growing by halves would copy every byte twice, into fresh pages.
func (b *Batch) Reserve(scale float64) {
	if !b.reserved {
		b.reserved = true
		for _, block := range b.Blocks {
			block.Reserve(scale)
		}
	}
}

// Reset drops every row and keeps the memory.
func (b *Batch) Reset() {
	for _, block := range b.Blocks {
		block.Reset()
	}
	b.rows = 0
}
