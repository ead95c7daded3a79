package column

import (
	"fmt"
	"slices"
	"time"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// unstated is the unit of epochs whose size must tell it.
const unstated = -1

// reading is how a column and those inside it take their values.
type reading struct {
	zone   *time.Location
	unit   int
	layout *timeLayout
	picky  bool
	// inJSON is set for typed paths, whose values reach the server as text.
	inJSON bool
}

func newReading(spec Spec) (r reading, err error) {
	r = reading{zone: spec.Zone, unit: unstated}
	if spec.TimeUnit != "" {
		if r.unit = 3 * slices.Index([]string{"s", "ms", "us", "ns"}, spec.TimeUnit); r.unit < 0 {
			return r, fmt.Errorf("the unit %q is not one of s, ms, us, ns", spec.TimeUnit)
		}
	}
	if spec.TimeLayout != "" {
		r.layout, err = newTimeLayout(spec.TimeLayout)
	}
	return r, err
}

// build makes a column without a name.
func build(t *chtype.Type, r reading) (*Column, error) {
	value := t.Unwrap()
	if err := r.check(value); err != nil {
		return nil, err
	}
	if r.inJSON && value.Kind == chtype.Dynamic {
		value = &chtype.Type{Kind: chtype.JSON}
	}
	c := newPlain(value)
	c.Type, c.nullable = t, t.IsNullable()
	elems := value.Elems
	switch value.Kind {
	case chtype.Nested:
		elems = []*chtype.Type{{Kind: chtype.Tuple, Elems: elems, Names: value.Names}}
	case chtype.DateTime, chtype.DateTime64:
		if value.Zone != "" {
			var err error
			if r.zone, err = time.LoadLocation(value.Zone); err != nil {
				return nil, err
			}
		}
	case chtype.JSON:
		r.inJSON = true
	case chtype.Variant:
		r.picky, c.order = true, memberOrder(elems)
	case chtype.Dynamic:
		r, elems = reading{zone: r.zone, unit: unstated}, dynamicMembers()
	default:
	}
	c.conversion = newConversion(value, r)
	for _, elem := range elems {
		inner, err := build(elem, r)
		if err != nil {
			return nil, err
		}
		c.elems = append(c.elems, inner)
	}
	switch {
	case c.kind == chtype.JSON:
		if c.paths, c.elems = c.elems, nil; t.Unwrap().Kind == chtype.Dynamic {
			c.zero = []byte("null")
		}
	case c.layout == variantLayout:
		c.counts = make([]int, len(c.elems))
	}
	if t.IsLowCardinality() {
		if c.layout != fixedLayout && c.kind != chtype.String {
			return nil, fmt.Errorf("LowCardinality cannot hold %s", value)
		}
		c.useDictionary()
	}
	return c, nil
}

// check refuses a type for itself, whatever is inside it.
func (r reading) check(t *chtype.Type) error {
	switch t.Kind {
	case chtype.Other, chtype.Nothing:
		return fmt.Errorf("%s is not supported", t)
	case chtype.Variant:
		if len(t.Elems) > noMember {
			return fmt.Errorf("a Variant has at most %d members", noMember)
		}
		// The server chooses the member again, and would take 200 for true and "1.5" for a day.
		if r.inJSON && len(t.Elems) > 1 && slices.ContainsFunc(t.Elems, takesOthersValues) {
			return fmt.Errorf("%s is not supported inside JSON", t)
		}
	case chtype.Tuple:
		if r.inJSON && len(t.Elems) == 0 {
			return fmt.Errorf("%s is not supported inside JSON", t)
		}
	case chtype.BFloat16, chtype.QBit, chtype.Interval, chtype.Map:
		if r.inJSON && (t.Kind != chtype.Map || t.Elems[0].Unwrap().Kind != chtype.String) {
			return fmt.Errorf("%s is not supported inside JSON", t)
		}
	case chtype.Date, chtype.Date32, chtype.DateTime, chtype.DateTime64:
		if r.layout != nil && !r.layout.hasDate {
			return fmt.Errorf("the layout %q lacks the year, the month or the day", r.layout.text)
		}
	default:
	}
	return nil
}

func takesOthersValues(member *chtype.Type) bool {
	kind := member.Unwrap().Kind
	return kind == chtype.Bool || kind == chtype.DateTime || kind == chtype.DateTime64
}

func (c *Column) holdsTimes() bool {
	inside := slices.Concat(c.elems, c.paths)
	return c.isTime() || c.isClock() || c.kind != chtype.Dynamic && slices.ContainsFunc(inside, (*Column).holdsTimes)
}
