package fill

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/ingest/deadletter"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/ingest/stage"
	"github.com/chute-ingest/chute/internal/retry"
)

// A chunk of rows takes an eighth of a batch, within these bounds.
const smallestChunk, largestChunk = 256 << 10, 4 << 20

// Stager decodes and routes a chunk of records, and then adds their rows to a
// batch. It is for one goroutine at a time.
type Stager struct {
	*stage.Stage
	recipe Recipe
	chunk  batcher.Chunk
	// now is the clock that the chunk was routed by.
	now time.Time
}

func (l Limits) chunkBytes() int { return min(max(l.MaxBytes/8, smallestChunk), largestChunk) }

// NewStager fails only for a plan that cannot be used.
func (r Recipe) NewStager() (*Stager, error) {
	s, err := stage.New(r.Plan)
	if err != nil {
		return nil, retry.Final(err)
	}
	s.MaxBytes = r.Limits.chunkBytes()
	return &Stager{Stage: s, recipe: r}, nil
}

// stage takes records from the front; Records says which. If given, veto may refuse one that decodes.
func (s *Stager) stage(records []*kgo.Record, now time.Time, layout layout, veto func(*kgo.Record) *decode.Refusal) {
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
func (s *Stager) addTo(b *Batch, limit int, refuse func(*kgo.Record, *decode.Refusal) bool) (taken int) {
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
	b.Counts.All += taken - counts.Markers
	b.Counts.Filtered += counts.Filtered
	b.Counts.Tombstones += counts.Tombstones
	b.Counts.Unmatched += counts.Unmatched
	b.Blocks.Append(&s.chunk)
	return taken
}

// addAll stages and adds records, with a refuse that accepts every refusal.
func (s *Stager) addAll(b *Batch, records []*kgo.Record, refuse func(*kgo.Record, *decode.Refusal) bool, veto func(*kgo.Record) *decode.Refusal) {
	for len(records) > 0 {
		s.stage(records, b.Time, b.layout, veto)
		records = records[s.addTo(b, len(records), refuse):]
	}
}

// Replace makes b hold the rows of the records and nothing else, and no letters.
func (s *Stager) Replace(b *Batch, records []*kgo.Record) {
	b.Empty()
	s.addAll(b, records, func(*kgo.Record, *decode.Refusal) bool { return true }, nil)
}

// Restage adds one range's records. Those refused at first stay refused, even if they would pass now.
func (s *Stager) Restage(b *Batch, offsets *ledger.Extent, records []*kgo.Record) {
	veto := func(r *kgo.Record) *decode.Refusal {
		if offsets.IsRefused(r.Offset) {
			return &decode.Refusal{Cause: "refused when its batch was first built, under an earlier schema or mapping"}
		}
		return nil
	}
	refuse := func(r *kgo.Record, refusal *decode.Refusal) bool {
		b.Counts.Refused++
		if atFirst := offsets.IsRefused(r.Offset); !atFirst || b.LettersPending && !offsets.LettersStored {
			b.addLetter(s.recipe.Letter(deadletter.Letter{Origin: r, TopicID: offsets.TopicID, Refusal: refusal, PossiblyStored: !atFirst}))
			b.RefusedAnew = b.RefusedAnew || !atFirst
		}
		return true
	}
	s.addAll(b, records, refuse, veto)
}
