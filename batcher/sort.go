package batcher

import (
	"runtime"
	"slices"

	"github.com/chute-ingest/chute/batcher/column"
)

// leastSorted is the size below which a block is in the server's cache, and cheap for it to sort.
const leastSorted = 1 << 20

// Sorter puts blocks in the order of the table, which the server then only has to
// confirm. It keeps its memory from batch to batch, and is for one goroutine.
type Sorter struct {
	// Keys are the places of the columns to sort by. Without any, nothing is sorted.
	Keys []int
	// Room is the memory that sorting may take.
	Room int

	workers []sortWorker
	// orders is divided among the blocks.
	orders []uint32
}

type sortWorker struct {
	column.Sorter
	column.Shuffler
}

// Sort keeps rows with equal keys in their order. It leaves a block as it is where
// that would cost more than it saves. Afterwards b may be read, or Reset.
func (s *Sorter) Sort(b *Batch) {
	var blocks []*column.Block
	need, rows := 1, 0
	for _, block := range b.Blocks {
		if s.suits(block) {
			blocks, rows = append(blocks, block), rows+block.Rows()
			for _, c := range block.Columns {
				need = max(need, c.ReorderSize()+16*block.Rows())
			}
		}
	}
	workers := min(runtime.GOMAXPROCS(0), (s.Room-4*rows)/need)
	if len(blocks) == 0 || workers < 1 {
		return
	}
	s.workers = slices.Clip(append(s.workers, make([]sortWorker, max(workers-len(s.workers), 0))...))
	clear(s.workers[workers:])
	defer s.keepWithinRoom()
	s.orders = slices.Grow(s.orders[:0], rows)[:rows]
	orders, rest := make([][]uint32, len(blocks)), s.orders
	for i, block := range blocks {
		orders[i], rest = rest[:block.Rows()], rest[block.Rows():]
	}

	share(len(blocks), workers, func(worker, i int) {
		keys := make([]*column.Column, len(s.Keys))
		for k, place := range s.Keys {
			keys[k] = blocks[i].Columns[place]
		}
		if orders[i] = s.workers[worker].Order(orders[i], keys); slices.IsSorted(orders[i]) {
			orders[i] = nil
		}
	})
	columns := len(blocks[0].Columns)
	share(len(blocks)*columns, workers, func(worker, i int) {
		s.workers[worker].Reorder(blocks[i/columns].Columns[i%columns], orders[i/columns])
	})
}

// keepWithinRoom is needed as each buffer keeps its largest size, which adds up when blocks change shape.
func (s *Sorter) keepWithinRoom() {
	held := 4 * cap(s.orders)
	for i := range s.workers {
		if own := s.workers[i].Sorter.Held() + s.workers[i].Shuffler.Held(); held+own > s.Room {
			s.workers[i] = sortWorker{}
		} else {
			held += own
		}
	}
}

func (s *Sorter) suits(block *column.Block) bool {
	// The server has yet to compute the key of a row that takes a default.
	takesDefault := func(place int) bool { return block.Columns[place].AbsentRows() > 0 }
	isFixed := func(c *column.Column) bool { return !c.CanReorder() }
	return len(s.Keys) > 0 && block.Size() >= leastSorted && !slices.ContainsFunc(s.Keys, takesDefault) && !slices.ContainsFunc(block.Columns, isFixed)
}
