package ingest

import (
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/sharding"
)

const (
	// chunkBytes keeps a worker's rows in its cache between decoding and gathering.
	chunkBytes = 512 << 10
	// A worker stops early when its records turn out far larger than the last ones.
	maxChunkBytes = 8 * chunkBytes
	// minChunkRecords is the least work that is worth another goroutine.
	minChunkRecords = 256
	maxChunkRecords = 8192
	// sizeCheckInterval is how many records a worker decodes between two looks at its size.
	sizeCheckInterval = 16
)

// stager decodes and routes records on several cores, a chunk each, and adds
// their rows to a batch in the records' order.
type stager struct {
	workers      []*worker
	chunks       []*batcher.Chunk
	chunkRecords int
}

type worker struct {
	decoder *decode.Decoder
	// router is nil without a key.
	router    *sharding.Router
	usesSeeds bool
	chunk     batcher.Chunk

	records []*kgo.Record
	// Record i gave the rows from firstRow[i] up to firstRow[i+1].
	firstRow []int32
	// refusals is parallel to records.
	refusals []*decode.Refusal
	refused  bool
	seeds    []uint64
	shards   []uint16
}

func newStager(p *plan.Plan, workers int) (*stager, error) {
	s := &stager{chunkRecords: minChunkRecords}
	for range max(workers, 1) {
		w := &worker{decoder: p.Decode.NewDecoder()}
		if p.Key != nil {
			var err error
			if w.router, err = p.NewRouter(); err != nil {
				return nil, err
			}
			w.usesSeeds = p.Key.UsesSeeds()
		}
		s.workers = append(s.workers, w)
	}
	return s, nil
}

// add takes records from the front, and returns how many. It calls refuse for
// each that gives no rows for a reason, in order; false ends the take before
// that record. If given, veto may refuse a record that decodes.
func (s *stager) add(b *batch, records []*kgo.Record, refuse func(*kgo.Record, *decode.Refusal) bool, veto func(*kgo.Record) *decode.Refusal) (taken int) {
	records = records[:min(len(records), s.chunkRecords*len(s.workers))]
	busy := s.workers[:min(len(s.workers), (len(records)-1)/min(minChunkRecords, s.chunkRecords)+1)]
	share := func(i int) []*kgo.Record { return records[i*len(records)/len(busy) : (i+1)*len(records)/len(busy)] }
	var helpers sync.WaitGroup
	for i := 1; i < len(busy); i++ {
		helpers.Go(func() { busy[i].stage(b, share(i), veto) })
	}
	busy[0].stage(b, share(0), veto)
	helpers.Wait()

	first := busy[0]
	s.chunkRecords = min(max(chunkBytes*len(first.records)/(first.decoder.Block().Size()+1), 1), maxChunkRecords)

	s.chunks = s.chunks[:0]
	for i, w := range busy {
		w.report(b, refuse)
		s.chunks = append(s.chunks, &w.chunk)
		if taken += len(w.records); len(w.records) < len(share(i)) {
			break
		}
	}
	b.blocks.Append(s.chunks)
	return taken
}

func (w *worker) stage(b *batch, records []*kgo.Record, veto func(*kgo.Record) *decode.Refusal) {
	w.decode(records)
	block := w.decoder.Block()
	w.shards = append(w.shards[:0], make([]uint16, block.Rows())...)
	if len(b.blocks.Blocks) > 1 && len(w.shards) > 0 {
		for _, failure := range w.router.Route(block, w.rowSeeds(), b.Time, b.slots, w.shards) {
			next, _ := slices.BinarySearch(w.firstRow, int32(failure.Row)+1)
			w.refuse(next-1, &decode.Refusal{Cause: "the sharding key cannot be computed: " + failure.Cause})
		}
	}
	if veto != nil {
		for i, r := range w.records {
			w.refuse(i, veto(r))
		}
	}
	w.chunk.Assign(block, w.shards, len(b.blocks.Blocks))
}

func (w *worker) decode(records []*kgo.Record) {
	block := w.decoder.Block()
	block.Reset()
	w.firstRow, w.refusals, w.refused = append(w.firstRow[:0], 0), w.refusals[:0], false
	for i, r := range records {
		if i%sizeCheckInterval == 1 && block.Size() > maxChunkBytes {
			break
		}
		var refusal *decode.Refusal
		if r.Value != nil && !r.Attrs.IsControl() {
			refusal = w.decoder.Decode(r)
		}
		w.firstRow, w.refusals = append(w.firstRow, int32(block.Rows())), append(w.refusals, refusal)
		w.refused = w.refused || refusal != nil
	}
	w.records = records[:len(w.refusals)]
}

// rowSeeds stand in for randomness, so that a replay routes alike.
func (w *worker) rowSeeds() []uint64 {
	if !w.usesSeeds {
		return nil
	}
	w.seeds = w.seeds[:0]
	var seeder sharding.Seeder
	for i, r := range w.records {
		if i == 0 || !samePartition(r, w.records[i-1]) {
			seeder = sharding.NewSeeder(r.Topic, r.Partition)
		}
		seed := seeder.Seed(r.Offset)
		for range w.firstRow[i+1] - w.firstRow[i] {
			w.seeds = append(w.seeds, seed)
		}
	}
	return w.seeds
}

func samePartition(a, b *kgo.Record) bool { return a.Partition == b.Partition && a.Topic == b.Topic }

// refuse drops all rows of a record. Its first refusal stands.
func (w *worker) refuse(record int, refusal *decode.Refusal) {
	if refusal == nil || w.refusals[record] != nil {
		return
	}
	w.refusals[record], w.refused = refusal, true
	for row := w.firstRow[record]; row < w.firstRow[record+1]; row++ {
		w.shards[row] = batcher.Dropped
	}
}

// report passes the refusals on, and cuts the chunk short at one that is not accepted.
func (w *worker) report(b *batch, refuse func(*kgo.Record, *decode.Refusal) bool) {
	if !w.refused {
		return
	}
	for i, refusal := range w.refusals {
		if refusal != nil && !refuse(w.records[i], refusal) {
			w.records = w.records[:i]
			w.chunk.Assign(w.decoder.Block(), w.shards[:w.firstRow[i]], len(b.blocks.Blocks))
			return
		}
	}
}
