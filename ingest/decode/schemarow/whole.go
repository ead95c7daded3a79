package schemarow

import (
	"fmt"
	"slices"

	"github.com/chute-ingest/chute/batcher/column"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// whole binds a value that is not null to one column.
func (b *binder) whole(t *Type, u use, at place) *Step {
	c := u.column
	kind, elems := c.Kind(), c.Elems()
	item := func(t *Type, c *column.Column) *Step { return b.value(t, []use{u.inside(c)}, at) }
	ends := []*column.Column{c}
	switch {
	case t.Kind.isScalar() && holdsScalars(c):
		return scalar(t, u)
	case kind == chtype.Variant && memberFor(t, elems) != missing:
		member := memberFor(t, elems)
		s := newStep(OpEach, t, item(t, elems[member]))
		s.variant, s.member = c, member
		return s
	case t.Kind == Array && (kind == chtype.Array || kind == chtype.Nested):
		return list(t, ends, item(t.Elems[0], elems[0]))
	case t.Kind == Map && kind == chtype.Map:
		return list(t, ends, item(t.Elems[0], elems[0]), item(t.Elems[1], elems[1]))
	case isPairs(t) && kind == chtype.Map:
		pair := t.Elems[0]
		names := fieldNames(pair)
		if names[0] == "value" {
			slices.Reverse(names)
		}
		return list(t, ends, b.record(pair, []use{u.inside(elems[0], names[0]), u.inside(elems[1], names[1])}, at))
	case t.Kind != Record:
	case kind == chtype.Tuple:
		return b.tuple(t, u, at)
	case len(t.Fields) == 1 && wraps(t.Fields[0].Type, kind):
		return b.record(t, []use{u.inside(c, t.Fields[0].Name)}, at)
	}
	return b.wholeByText(t, u)
}

func holdsScalars(c *column.Column) bool {
	return c.Kind() == chtype.String || c.Type.Unwrap().Width() > 0
}

// memberFor returns the one member of a Variant that is of the writer's own sort, if any.
// By its text alone, the string "12" would go to a member that takes numbers.
func memberFor(t *Type, members []*column.Column) int {
	kinds := map[Kind][]chtype.Kind{
		String: {chtype.String}, Bytes: {chtype.String}, Float32: {chtype.Float32}, Float64: {chtype.Float64},
		Enum: {chtype.Enum8, chtype.Enum16}, Decimal: {chtype.Decimal}, Date: {chtype.Date, chtype.Date32},
		Timestamp: {chtype.DateTime64}, Array: {chtype.Array}, Map: {chtype.Map}, Record: {chtype.Tuple},
	}[t.Kind]
	sized := t.Size > 0 && (t.Kind == String || t.Kind == Bytes)
	found := missing
	for i, member := range members {
		if sized && member.Type.Unwrap().Width() == t.Size || !sized && slices.Contains(kinds, member.Kind()) {
			if found != missing {
				return missing
			}
			found = i
		}
	}
	return found
}

// isPairs knows the array of records that stands for a map whose keys are not strings.
func isPairs(t *Type) bool {
	return t.Kind == Array && t.Elems[0].Kind == Record && len(t.Elems[0].Fields) == 2
}

// wraps reports whether a record of one field of type t stands for a container, as it
// must in Protobuf to be inside another.
func wraps(t *Type, kind chtype.Kind) bool {
	if kind == chtype.Map {
		return t.Kind == Map || isPairs(t)
	}
	return t.Kind == Array && (kind == chtype.Array || kind == chtype.Nested)
}

func fieldNames(t *Type) (names []string) {
	for _, f := range t.Fields {
		names = append(names, f.Name)
	}
	return names
}

func list(t *Type, ends []*column.Column, steps ...*Step) *Step {
	s := newStep(OpList, t, steps...)
	s.ends = ends
	for _, c := range ends {
		for _, elem := range c.Elems() {
			s.Size += elem.ZeroSize()
		}
	}
	return s
}

// tuple reads a record by the names of the tuple's elements or, without names, in order.
func (b *binder) tuple(t *Type, u use, at place) *Step {
	names, elems := u.column.Type.Unwrap().Names, u.column.Elems()
	if names == nil {
		if names = fieldNames(t); len(names) != len(elems) {
			s := refusal(t, u.column.Refusal(fmt.Errorf("the record does not have %d fields", len(elems))))
			s.name = u.name
			return s
		}
	}
	var uses []use
	for i, elem := range elems {
		uses = append(uses, u.inside(elem, names[i]))
	}
	s := b.record(t, uses, at)
	s.ends = []*column.Column{u.column}
	return s
}
