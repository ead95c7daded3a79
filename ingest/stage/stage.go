// Package stage turns a chunk of records into rows and finds each row's shard. The
// pipeline, `chute explain` and `chute check` all go through it, so they agree.
// It does no I/O and knows nothing of batches.
package stage

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sys/cpu"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/sharding"
)

// Stage holds one chunk of records, and keeps its memory for the next. It is for
// one goroutine. What its methods return is valid until the next Decode.
type Stage struct {
	// MaxBytes ends a chunk whose rows may have grown so large.
	MaxBytes int

	decoder *decode.Decoder
	// Each is nil unless the plan has a key, a filter, an envelope.
	router, filter       *sharding.Router
	envelope             func(*kgo.Record) *kgo.Record
	usesSeeds, usesClock bool

	records []*kgo.Record
	// Record i gave the rows from firstRow[i] up to firstRow[i+1].
	firstRow []int32
	// unmatched[n] counts the fields of the first n records that match no column.
	unmatched []int
	// refusals is parallel to records.
	refusals []*decode.Refusal
	refused  bool
	// rowless are the records that decode to no row and are not refused.
	rowless   []int
	stretches []Stretch
	seeds     []uint64
	shards    []uint16
	verdicts  []uint16

	_ cpu.CacheLinePad // from another core's, which is written for every row too
}

// New returns an empty stage.
func New(p *plan.Plan) (*Stage, error) {
	s := &Stage{MaxBytes: 4 << 20, decoder: p.Decode.NewDecoder(), envelope: p.Envelope}
	for router, key := range map[**sharding.Router]*sharding.Key{&s.router: p.Key, &s.filter: p.Filter} {
		if key == nil {
			continue
		}
		var err error
		if *router, err = p.NewRouter(key); err != nil {
			return nil, err
		}
		s.usesSeeds, s.usesClock = s.usesSeeds || key.UsesSeeds(), s.usesClock || key.UsesClock()
	}
	return s, nil
}

// Decode starts a new chunk with at least one record from the front of records;
// Records says which. Where it ends depends on what the decoder remembers, so the
// same records may give another chunk. Until Route, every row is in the first shard.
func (s *Stage) Decode(records []*kgo.Record) {
	s.decoder.Reset()
	s.firstRow, s.refusals, s.refused = append(s.firstRow[:0], 0), s.refusals[:0], false
	s.rowless, s.stretches, s.unmatched = s.rowless[:0], s.stretches[:0], append(s.unmatched[:0], 0)
	for i, r := range records {
		if s.decoder.Size() > s.MaxBytes {
			break
		}
		if i == 0 || !SamePartition(r, records[i-1]) {
			s.stretches = append(s.stretches, Stretch{From: i})
		}
		s.stretches[len(s.stretches)-1].To = i + 1
		before := s.decoder.Rows()
		var refusal *decode.Refusal
		if decode.HasValue(r) {
			if s.envelope != nil {
				r = s.envelope(r)
			}
			refusal = s.decoder.Decode(r)
		}
		rows := s.decoder.Rows()
		s.firstRow, s.refusals = append(s.firstRow, int32(rows)), append(s.refusals, refusal)
		s.unmatched = append(s.unmatched, s.unmatched[i]+s.decoder.Unmatched())
		if refusal != nil {
			s.refused = true
		} else if rows == before {
			s.rowless = append(s.rowless, i)
		}
	}
	s.records = records[:len(s.refusals)]
	s.shards = append(s.shards[:0], make([]uint16, s.Block().Rows())...)
}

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

// Counts sums up what leaves nothing to store, and is not refused.
type Counts struct {
	// Filtered records are sound, and hold no row or none that the filter keeps.
	Filtered, Tombstones, Markers int
	// Unmatched counts the fields that no column reads.
	Unmatched int
}

// Count covers the first n records.
func (s *Stage) Count(n int) (c Counts) {
	c.Unmatched = s.unmatched[n]
	for _, i := range s.rowless {
		switch r := s.records[i]; {
		case i >= n, s.refusals[i] != nil:
		case r.Attrs.IsControl():
			c.Markers++
		case r.Value == nil:
			c.Tombstones++
		default:
			c.Filtered++
		}
	}
	isKept := func(shard uint16) bool { return shard != batcher.Dropped }
	for i := 0; i < n && s.filter != nil; i++ {
		if rows := s.shards[s.firstRow[i]:s.firstRow[i+1]]; len(rows) > 0 && s.refusals[i] == nil && !slices.ContainsFunc(rows, isKept) {
			c.Filtered++
		}
	}
	return c
}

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
	for _, stretch := range s.stretches {
		seeder := sharding.NewSeeder(s.records[stretch.From].Topic, s.records[stretch.From].Partition)
		for i := stretch.From; i < stretch.To; i++ {
			seed := seeder.Seed(s.records[i].Offset)
			for range s.firstRow[i+1] - s.firstRow[i] {
				s.seeds = append(s.seeds, seed)
			}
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

// UsesClock reports whether Route depends on its time.
func (s *Stage) UsesClock() bool { return s.usesClock }

// Stretch is the records from From up to To, which are of one partition.
type Stretch struct{ From, To int }

// Stretches divides the records of the chunk.
func (s *Stage) Stretches() []Stretch { return s.stretches }

// Records returns the records of the chunk.
func (s *Stage) Records() []*kgo.Record { return s.records }

// Block returns the rows of the chunk, some of which may be dropped.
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
