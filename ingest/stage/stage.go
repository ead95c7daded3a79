// Package stage turns a run of records into rows and finds each row's shard. The
// pipeline, `chute explain` and `chute check` all go through it, so they agree.
// It does no I/O and knows nothing of batches.
package stage

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/sharding"
)

const (
	// maxBytes stops a run whose records turn out far larger than expected.
	maxBytes = 4 << 20
	// sizeCheckInterval is how many records are decoded between two looks at the size.
	sizeCheckInterval = 16
)

// Stage holds one run of records, and keeps its memory for the next. It is for
// one goroutine. What its methods return is valid until the next Decode.
type Stage struct {
	decoder *decode.Decoder
	// Each is nil unless the plan has a key, a filter, an envelope.
	router, filter *sharding.Router
	envelope       func(*kgo.Record) *kgo.Record
	usesSeeds      bool

	records []*kgo.Record
	// Record i gave the rows from firstRow[i] up to firstRow[i+1].
	firstRow []int32
	// refusals is parallel to records.
	refusals []*decode.Refusal
	refused  bool
	seeds    []uint64
	shards   []uint16
	verdicts []uint16
}

// New returns an empty stage.
func New(p *plan.Plan) (*Stage, error) {
	s := &Stage{decoder: p.Decode.NewDecoder(), envelope: p.Envelope}
	for router, key := range map[**sharding.Router]*sharding.Key{&s.router: p.Key, &s.filter: p.Filter} {
		if key == nil {
			continue
		}
		var err error
		if *router, err = p.NewRouter(key); err != nil {
			return nil, err
		}
		s.usesSeeds = s.usesSeeds || key.UsesSeeds()
	}
	return s, nil
}

// Decode starts a new run with at least one record from the front of records;
// Records says which. Until Route, every row is in the first shard.
func (s *Stage) Decode(records []*kgo.Record) {
	block := s.decoder.Block()
	block.Reset()
	s.firstRow, s.refusals, s.refused = append(s.firstRow[:0], 0), s.refusals[:0], false
	for i, r := range records {
		if i%sizeCheckInterval == 1 && block.Size() > maxBytes {
			break
		}
		var refusal *decode.Refusal
		if hasValue(r) {
			if s.envelope != nil {
				r = s.envelope(r)
			}
			refusal = s.decoder.Decode(r)
		}
		s.firstRow, s.refusals = append(s.firstRow, int32(block.Rows())), append(s.refusals, refusal)
		s.refused = s.refused || refusal != nil
	}
	s.records = records[:len(s.refusals)]
	s.shards = append(s.shards[:0], make([]uint16, block.Rows())...)
}

func hasValue(r *kgo.Record) bool { return r.Value != nil && !r.Attrs.IsControl() }

// Route drops the rows that the filter does not keep, and places the others by
// the key, unless slots is zero. It refuses the records for which either has no
// value, and fills in the defaults that they read.
func (s *Stage) Route(now time.Time, slots sharding.Slots) {
	if len(s.shards) == 0 {
		return
	}
	seeds := s.rowSeeds()
	var ofFilter, ofKey []sharding.Failure
	if s.filter != nil {
		s.verdicts = append(s.verdicts[:0], s.shards...)
		ofFilter = s.filter.Keep(s.Block(), seeds, now, s.verdicts)
	}
	if s.router != nil && !slots.IsZero() {
		ofKey = s.router.Route(s.Block(), seeds, now, slots, s.shards)
	}
	for row, keep := range s.verdicts {
		if keep == 0 {
			s.shards[row] = batcher.Dropped
		}
	}
	for _, failure := range ofFilter {
		s.refuseRow(failure.Row, "the filter cannot be computed: "+failure.Cause)
	}
	for _, failure := range ofKey {
		if s.filter == nil || s.verdicts[failure.Row] != 0 {
			s.refuseRow(failure.Row, "the sharding key cannot be computed: "+failure.Cause)
		}
	}
}

func (s *Stage) refuseRow(row int, cause string) {
	next, _ := slices.BinarySearch(s.firstRow, int32(row)+1)
	s.Refuse(next-1, &decode.Refusal{Cause: cause})
}

// Filtered counts, among the first n records, those that are sound and leave no row to store.
func (s *Stage) Filtered(n int) (filtered int) {
	for i, r := range s.records[:n] {
		kept := s.shards[s.firstRow[i]:s.firstRow[i+1]]
		if !slices.ContainsFunc(kept, func(shard uint16) bool { return shard != batcher.Dropped }) && s.refusals[i] == nil && hasValue(r) {
			filtered++
		}
	}
	return filtered
}

// Unmatched returns how many fields have matched no column since the last call.
func (s *Stage) Unmatched() int { return s.decoder.Unmatched() }

// Keys returns each row's value of the key, or nil without one. It follows a Route at the same now.
func (s *Stage) Keys(now time.Time) []uint64 {
	if s.router == nil || len(s.shards) == 0 {
		return nil
	}
	return s.router.Values(s.Block(), now)
}

// rowSeeds stand in for randomness, so that a replay routes alike.
func (s *Stage) rowSeeds() []uint64 {
	if !s.usesSeeds {
		return nil
	}
	s.seeds = s.seeds[:0]
	var seeder sharding.Seeder
	for i, r := range s.records {
		if i == 0 || !SamePartition(r, s.records[i-1]) {
			seeder = sharding.NewSeeder(r.Topic, r.Partition)
		}
		seed := seeder.Seed(r.Offset)
		for range s.firstRow[i+1] - s.firstRow[i] {
			s.seeds = append(s.seeds, seed)
		}
	}
	return s.seeds
}

// SamePartition reports whether two records come from one partition of one topic.
func SamePartition(a, b *kgo.Record) bool { return a.Partition == b.Partition && a.Topic == b.Topic }

// Refuse drops all rows of a record, unless refusal is nil. Its first refusal stands.
func (s *Stage) Refuse(record int, refusal *decode.Refusal) {
	if refusal == nil || s.refusals[record] != nil {
		return
	}
	s.refusals[record], s.refused = refusal, true
	for row := s.firstRow[record]; row < s.firstRow[record+1]; row++ {
		s.shards[row] = batcher.Dropped
	}
}

// Records returns the records of the run.
func (s *Stage) Records() []*kgo.Record { return s.records }

// Block returns the rows of the run, some of which may be dropped.
func (s *Stage) Block() *column.Block { return s.decoder.Block() }

// Rows returns which rows of the block a record gave.
func (s *Stage) Rows(record int) (from, to int) {
	return int(s.firstRow[record]), int(s.firstRow[record+1])
}

// Shards returns each row's place among the shards, or batcher.Dropped.
func (s *Stage) Shards() []uint16 { return s.shards }

// Refusals is parallel to Records, with nil for a record that is not refused.
func (s *Stage) Refusals() []*decode.Refusal { return s.refusals }

// AnyRefused reports whether Refusals holds anything but nil.
func (s *Stage) AnyRefused() bool { return s.refused }
