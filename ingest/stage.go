package ingest

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/stage"
)

// A chunk of rows takes an eighth of a batch, within these bounds.
const smallestChunk, largestChunk = 256 << 10, 4 << 20

// stager decodes and routes a chunk of records, and then adds their rows to a
// batch. It is for one goroutine at a time.
type stager struct {
	*stage.Stage
	chunk batcher.Chunk
	// now is the clock that the chunk was routed by.
	now time.Time
}

func (l Limits) chunkBytes() int { return min(max(l.MaxBytes/8, smallestChunk), largestChunk) }

func (d *Destination) newStager() (*stager, error) {
	s, err := stage.New(d.Plan)
	if err != nil {
		return nil, stopError{err}
	}
	s.MaxBytes = d.Limits.chunkBytes()
	return &stager{Stage: s}, nil
}

// stage takes records from the front; Records says which. If given, veto may refuse one that decodes.
func (s *stager) stage(records []*kgo.Record, now time.Time, layout layout, veto func(*kgo.Record) *decode.Refusal) {
	s.now = now
	s.Decode(records)
	s.Route(now, layout.slots)
	if veto != nil {
		for i, r := range s.Records() {
			s.Refuse(i, veto(r))
		}
	}
	s.chunk.Assign(s.Block(), s.Shards(), layout.blockCount)
}

// addTo adds at most limit of the staged records, and returns how many. It calls
// refuse for each that gives no rows for a reason, in order; false ends the take
// before that record. What is not taken must be staged again.
func (s *stager) addTo(b *batch, limit int, refuse func(*kgo.Record, *decode.Refusal) bool) (taken int) {
	records := s.Records()
	taken = min(limit, len(records))
	for i := 0; i < taken && s.AnyRefused(); i++ {
		if refusal := s.Refusals()[i]; refusal != nil && !refuse(records[i], refusal) {
			taken = i
		}
	}
	if taken < len(records) {
		end, _ := s.Rows(taken)
		s.chunk.Assign(s.Block(), s.Shards()[:end], b.blockCount)
	}
	counts := s.Count(taken)
	b.records.all += taken - counts.Markers
	b.records.filtered += counts.Filtered
	b.records.tombstones += counts.Tombstones
	b.unmatched += counts.Unmatched
	b.blocks.Append(&s.chunk)
	return taken
}

// addAll stages and adds records, with a refuse that accepts every refusal.
func (s *stager) addAll(b *batch, records []*kgo.Record, refuse func(*kgo.Record, *decode.Refusal) bool, veto func(*kgo.Record) *decode.Refusal) {
	for len(records) > 0 {
		s.stage(records, b.Time, b.layout, veto)
		records = records[s.addTo(b, len(records), refuse):]
	}
}
