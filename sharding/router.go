package sharding

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/sharding/expr"
)

// Failure is a row for which the key has no value, mostly because the server would throw.
type Failure struct {
	Row int
	// Cause holds no payload, so it may be logged.
	Cause string
}

// Router evaluates a key over blocks, and keeps its memory from one to the next. It is for one goroutine.
type Router struct {
	key       *expr.Evaluator
	mask      uint64
	fillers   []filler
	usesSeeds bool
	keyCauses causes
	// salt and verdicts are for a filter.
	salt     uint64
	verdicts Slots

	rowSeeds []uint64
	failures []Failure
}

// A filler computes the default of one column of the block.
type filler struct {
	place  int
	value  *expr.Evaluator
	values *column.Column
	causes causes
}

// NewRouter returns a router for blocks made from specs, which must include the key's Inputs.
func (k *Key) NewRouter(specs []column.Spec) (*Router, error) {
	key, err := k.program.NewEvaluator(specs)
	if err != nil {
		return nil, k.describe(err)
	}
	r := &Router{key: key, mask: k.mask(), usesSeeds: k.UsesSeeds(), keyCauses: causes{prefix: k.role + ": "}}
	if k.role == filterRole {
		r.salt, r.verdicts = filterSalt, Slots{[]uint16{0, 1}}
	}
	for _, in := range k.inputs {
		place := slices.IndexFunc(specs, func(spec column.Spec) bool { return spec.Name == in.Name })
		if place < 0 || !specs[place].HasDefault {
			continue // an evaluator reports a missing column, if it is read
		}
		f, err := newFiller(in, specs, place)
		if err != nil {
			return nil, k.describe(err)
		}
		r.fillers = append(r.fillers, f)
	}
	return r, nil
}

func newFiller(in input, specs []column.Spec, place int) (f filler, err error) {
	if in.value == nil {
		return f, fmt.Errorf("column %s may be absent, but the key's table gives it no default", in.Name)
	}
	f = filler{place: place, causes: causes{prefix: in.Kind + " of column " + in.Name + ": "}}
	if f.value, err = in.value.NewEvaluator(specs); err != nil {
		return f, err
	}
	spec := specs[place]
	spec.HasDefault = false
	f.values, err = column.New(spec)
	return f, err
}

// Route writes the shard of each row of b to shards, which must be as long.
//
// First it gives the absent rows of the key's inputs their defaults, in b, so that
// what is stored is what the key saw. Random numbers derive from seeds, which holds
// the seed of each row's record and may be nil unless the key UsesSeeds; all rows of
// a record must be in one block. The clock stands at now.
//
// It returns the rows that must not be written, once each and in order; their
// entries in shards mean nothing. The slice is valid until the next call.
func (r *Router) Route(b *column.Block, seeds []uint64, now time.Time, slots Slots, shards []uint16) []Failure {
	rows := b.Rows()
	r.failures = r.failures[:0]
	if r.usesSeeds {
		r.rowSeeds = appendRowSeeds(r.rowSeeds[:0], seeds[:rows])
		for i := 0; r.salt != 0 && i < rows; i++ {
			r.rowSeeds[i] ^= r.salt
		}
	}
	for i := range r.fillers {
		r.fill(&r.fillers[i], b, now)
	}
	keys := r.key.Evaluate(b, r.rowSeeds, now)
	slots.place(keys.Integers(), r.mask, shards)
	for row, cause := range keys.Failures {
		r.failures = append(r.failures, Failure{row, r.keyCauses.of(cause)})
	}
	slices.SortStableFunc(r.failures, func(a, b Failure) int { return cmp.Compare(a.Row, b.Row) })
	return slices.CompactFunc(r.failures, func(a, b Failure) bool { return a.Row == b.Row })
}

func (r *Router) fill(f *filler, b *column.Block, now time.Time) {
	target := b.Columns[f.place]
	if target.AbsentRows() == 0 {
		return
	}
	values := f.value.Evaluate(b, r.rowSeeds, now)
	for row, cause := range values.Failures {
		if target.Absent.Raw(row)[0] != 0 {
			r.failures = append(r.failures, Failure{row, f.causes.of(cause)})
		}
	}
	f.values.Reset()
	values.AppendTo(f.values)
	target.FillAbsent(f.values)
}

// causes says where a cause arose, without building the text again for each row.
type causes struct {
	prefix string
	texts  map[string]string
}

func (c *causes) of(cause string) string {
	if c.texts == nil {
		c.texts = map[string]string{}
	}
	if c.texts[cause] == "" {
		c.texts[cause] = c.prefix + cause
	}
	return c.texts[cause]
}
