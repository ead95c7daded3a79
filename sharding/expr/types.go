package expr

import (
	"math"
	"slices"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

func typeOf(kind chtype.Kind) *chtype.Type { return &chtype.Type{Kind: kind} }

func fixedString(length int) *chtype.Type {
	return &chtype.Type{Kind: chtype.FixedString, Length: length}
}

func integerType(signed bool, width int) *chtype.Type {
	kind := chtype.UInt8
	if signed {
		kind = chtype.Int8
	}
	for ; width > 1; width /= 2 {
		kind++
	}
	return typeOf(kind)
}

func nullableIf(nullable bool, t *chtype.Type) *chtype.Type {
	if nullable {
		return &chtype.Type{Kind: chtype.Nullable, Elems: []*chtype.Type{t}}
	}
	return t
}

// plain strips LowCardinality and SimpleAggregateFunction at every level: they change no value.
func plain(t *chtype.Type) *chtype.Type {
	value := *t.Unwrap()
	value.Elems = slices.Clone(value.Elems)
	for i, elem := range value.Elems {
		value.Elems[i] = plain(elem)
	}
	return nullableIf(t.IsNullable(), &value)
}

func isKind(t *chtype.Type, kinds ...chtype.Kind) bool { return slices.Contains(kinds, t.Kind) }

// holds reports whether t, or a type inside it, is of one of the kinds.
func holds(t *chtype.Type, kinds ...chtype.Kind) bool {
	return isKind(t, kinds...) || slices.ContainsFunc(t.Elems, func(elem *chtype.Type) bool { return holds(elem, kinds...) })
}

func sameType(a, b *chtype.Type) bool { return a.String() == b.String() }

// isInteger is true of Bool and of the integers of at most 64 bits.
func isInteger(t *chtype.Type) bool {
	return t.Kind == chtype.Bool || t.Kind.IsInteger() && t.Width() <= 8
}

func isWideInteger(t *chtype.Type) bool  { return t.Kind.IsInteger() && t.Width() > 8 }
func isFloat(t *chtype.Type) bool        { return isKind(t, chtype.Float32, chtype.Float64) }
func isNumber(t *chtype.Type) bool       { return isInteger(t) || isFloat(t) }
func isString(t *chtype.Type) bool       { return isKind(t, chtype.String, chtype.FixedString) }
func isEnum(t *chtype.Type) bool         { return isKind(t, chtype.Enum8, chtype.Enum16) }
func isDate(t *chtype.Type) bool         { return isKind(t, chtype.Date, chtype.Date32) }
func isInstant(t *chtype.Type) bool      { return isKind(t, chtype.DateTime, chtype.DateTime64) }
func isSmallDecimal(t *chtype.Type) bool { return t.Kind == chtype.Decimal && t.Width() <= 8 }

// isSigned reports whether t is held as a signed integer.
func isSigned(t *chtype.Type) bool {
	return t.Kind.IsSigned() || isEnum(t) || isKind(t, chtype.Date32, chtype.DateTime64, chtype.Decimal)
}

// A word is how a value of at most 64 bits is held: its bits, sign-extended if it is signed.
type word struct {
	spare  uint // bits above the value's own
	signed bool
}

func wordOf(t *chtype.Type) word { return word{spare: uint(64 - 8*t.Width()), signed: isSigned(t)} }

// wrap keeps the low bits of x, as a C cast does.
func (w word) wrap(x uint64) uint64 {
	if w.signed {
		return uint64(int64(x<<(w.spare&63)) >> (w.spare & 63))
	}
	return w.bits(x)
}

// bits returns the value's own bits, without the sign's extension.
func (w word) bits(x uint64) uint64 { return x & (math.MaxUint64 >> (w.spare & 63)) }

// fits reports whether the integer x, which is signed or not, is in w's range.
func (w word) fits(x uint64, signed bool) bool {
	return w.wrap(x) == x && (signed == w.signed || int64(x) >= 0)
}

func (w word) lowest() uint64 {
	if w.signed {
		return w.wrap(1 << (63 - w.spare))
	}
	return 0
}

func powerOfTen(exponent int) int64 { return int64(math.Pow10(exponent)) }

// commonType returns the type to which the server converts alternatives, or nil.
func commonType(types []*chtype.Type) *chtype.Type {
	types = slices.DeleteFunc(slices.Clone(types), func(t *chtype.Type) bool { return t.Kind == chtype.Nothing })
	switch {
	case len(types) == 0:
		return typeOf(chtype.Nothing)
	case every(types, func(t *chtype.Type) bool { return sameType(t, types[0]) }):
		return types[0]
	case every(types, isNumber):
		return commonNumber(types)
	}
	return nil
}

func commonNumber(types []*chtype.Type) *chtype.Type {
	var signed, unsigned, float int // the widest of each
	for _, t := range types {
		switch {
		case isFloat(t):
			float = max(float, t.Width())
		case isSigned(t):
			signed = max(signed, t.Width())
		default:
			unsigned = max(unsigned, t.Width())
		}
	}
	switch integer := max(signed, unsigned); {
	case float > 0 && integer == 8, signed > 0 && unsigned == 8:
		return nil
	case float == 8, float == 4 && integer == 4:
		return typeOf(chtype.Float64)
	case float == 4:
		return typeOf(chtype.Float32)
	case signed > 0:
		return integerType(true, max(signed, 2*unsigned))
	case unsigned == 1:
		return nil // Bool with UInt8: which of them wins differs from function to function
	}
	return integerType(false, unsigned)
}

func every[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}
