package ingest

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/ingest/stage"
)

const (
	// chunkBytes keeps a worker's rows in its cache between decoding and gathering.
	chunkBytes = 512 << 10
	// minChunkRecords is the least work that is worth another goroutine.
	minChunkRecords = 256
	maxChunkRecords = 8192
)

// stager decodes and routes records on several cores, a chunk each, and adds
// their rows to a batch in the records' order.
type stager struct {
	workers      []*worker
	chunks       []*batcher.Chunk
	chunkRecords int
}

type worker struct {
	*stage.Stage
	chunk batcher.Chunk
}

func newStager(p *plan.Plan, workers int) (*stager, error) {
	s := &stager{chunkRecords: minChunkRecords}
	for range max(workers, 1) {
		own, err := stage.New(p)
		if err != nil {
			return nil, err
		}
		s.workers = append(s.workers, &worker{Stage: own})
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
	s.chunkRecords = min(max(chunkBytes*len(first.Records())/(first.Block().Size()+1), 1), maxChunkRecords)

	s.chunks = s.chunks[:0]
	for i, w := range busy {
		accepted := w.report(b, refuse)
		b.records.filtered += w.Filtered(accepted)
		b.unmatched += w.Unmatched()
		s.chunks = append(s.chunks, &w.chunk)
		if taken += accepted; accepted < len(share(i)) {
			break
		}
	}
	b.blocks.Append(s.chunks)
	return taken
}

// addAll is add for a refuse that accepts every refusal.
func (s *stager) addAll(b *batch, records []*kgo.Record, refuse func(*kgo.Record, *decode.Refusal) bool, veto func(*kgo.Record) *decode.Refusal) {
	for len(records) > 0 {
		records = records[s.add(b, records, refuse, veto):]
	}
}

func (w *worker) stage(b *batch, records []*kgo.Record, veto func(*kgo.Record) *decode.Refusal) {
	w.Decode(records)
	w.Route(b.Time, b.slots)
	if veto != nil {
		for i, r := range w.Records() {
			w.Refuse(i, veto(r))
		}
	}
	w.chunk.Assign(w.Block(), w.Shards(), len(b.blocks.Blocks))
}

// report passes the refusals on, cuts the chunk short at one that is not
// accepted, and returns how many records the chunk stands for.
func (w *worker) report(b *batch, refuse func(*kgo.Record, *decode.Refusal) bool) int {
	records := w.Records()
	if !w.AnyRefused() {
		return len(records)
	}
	for i, refusal := range w.Refusals() {
		if refusal != nil && !refuse(records[i], refusal) {
			end, _ := w.Rows(i)
			w.chunk.Assign(w.Block(), w.Shards()[:end], len(b.blocks.Blocks))
			return i
		}
	}
	return len(records)
}
