package jsonrow

import (
	"bytes"
	"slices"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// seen is a set of the sorts of value that were met at one place.
type seen uint16

const (
	seenNull seen = 1 << iota
	seenBool
	seenInt64
	seenNegative
	seenUInt64
	seenFloat
	seenDate
	seenDateTime
	seenDateTime64
	seenString
	seenArray
	seenObject
	seenDynamic // a mixture, which takes in any other

	seenNumber = seenInt64 | seenUInt64 | seenFloat
	seenText   = seenDate | seenDateTime | seenDateTime64 | seenString
)

func seenKind(kind chtype.Kind) seen {
	return [...]seen{
		chtype.Int64: seenInt64, chtype.UInt64: seenUInt64, chtype.Float64: seenFloat, chtype.String: seenString,
		chtype.Date: seenDate, chtype.DateTime: seenDateTime, chtype.DateTime64: seenDateTime64,
	}[kind]
}

// shape is what is known of the values at one place.
type shape struct {
	seen   seen
	item   *shape  // of arrays
	fields []field // of objects, by name
}

type field struct {
	from, to int // the name, in shapes.keys
	shape    *shape
}

func (s *shapes) fresh() *shape {
	if s.used == len(s.pool) {
		s.pool = append(s.pool, &shape{})
	}
	next := s.pool[s.used]
	s.used++
	*next = shape{fields: next.fields[:0]}
	return next
}

func (s *shapes) find(object *shape, f field) (place int, found bool) {
	return slices.BinarySearchFunc(object.fields, f, func(a, b field) int { return bytes.Compare(s.keys[a.from:a.to], s.keys[b.from:b.to]) })
}

// merge adds what other knows to into, and reports whether into has kept any part of other.
func (s *shapes) merge(into, other *shape) (kept bool) {
	into.seen |= other.seen
	switch {
	case other.item == nil:
	case into.item == nil:
		into.item, kept = other.item, true
	default:
		kept = s.merge(into.item, other.item)
	}
	for _, f := range other.fields {
		if place, found := s.find(into, f); found {
			kept = s.merge(into.fields[place].shape, f.shape) || kept
		} else if len(into.fields) <= maxTypeParts { // more would be refused all the same
			into.fields, kept = slices.Insert(into.fields, place, f), true
		}
	}
	return kept
}

// isMixed reports whether no one type holds all the values. A field, unlike an item, takes numbers as text.
func (s *shape) isMixed(isField bool) bool {
	switch sorts := s.seen &^ seenNull; {
	case sorts&seenDynamic != 0:
		return false
	case sorts == seenArray:
		return s.item.isMixed(false)
	case sorts == seenObject:
		return slices.ContainsFunc(s.fields, func(f field) bool { return f.shape.isMixed(true) })
	case sorts&(seenArray|seenObject) != 0:
		return true
	case sorts&seenText != 0:
		return sorts&seenNumber != 0 && !isField
	default:
		return sorts&(seenNegative|seenUInt64|seenFloat) == seenNegative|seenUInt64
	}
}

// spell appends the name of a shape's type to s.name.
func (s *shapes) spell(of *shape) {
	s.parts++
	switch {
	case of.seen&seenDynamic != 0:
		s.name = append(s.name, "Dynamic"...)
	case of.item != nil:
		s.name = append(s.name, "Array("...)
		s.spell(of.item)
		s.name = append(s.name, ')')
	case len(of.fields) > 0:
		s.name = append(s.name, "Tuple("...)
		for _, f := range of.fields {
			s.name = append(s.name, '`')
			for _, c := range s.keys[f.from:f.to] {
				if c == '`' || c == '\\' {
					s.name = append(s.name, '\\')
				}
				s.name = append(s.name, c)
			}
			s.name = append(s.name, '`')
			s.spell(f.shape)
			s.name = append(s.name, ',')
		}
		s.name[len(s.name)-1] = ')'
	case of.seen&seenNull != 0:
		s.parts++
		s.name = append(append(append(s.name, "Nullable("...), of.seen.plainType()...), ')')
	default:
		s.name = append(s.name, of.seen.plainType()...)
	}
}

func (s seen) plainType() string {
	switch {
	case s&seenString != 0, s&seenText != 0 && s&(seenBool|seenNumber) != 0:
		return "String"
	case s&seenDateTime64 != 0:
		return "DateTime64(9)"
	case s&seenDateTime != 0:
		return "DateTime"
	case s&seenDate != 0:
		return "Date"
	case s&seenFloat != 0:
		return "Float64"
	case s&seenUInt64 != 0:
		return "UInt64"
	case s&seenInt64 != 0:
		return "Int64"
	case s&seenBool != 0:
		return "Bool"
	}
	return "String"
}
