package types

import "slices"

// Holds reports whether the server's cast to t keeps every value of other as it was meant.
func (t *Type) Holds(other *Type) bool {
	wide, narrow := t.Unwrap(), other.Unwrap()
	switch {
	case other.IsNullable() && !t.IsNullable():
		return false
	case wide.String() == narrow.String():
		return true
	case wide.Kind.IsInteger() && narrow.Kind.IsInteger():
		return wide.Width() > narrow.Width() && (wide.Kind.IsSigned() || !narrow.Kind.IsSigned())
	case wide.isEnum() && narrow.isEnum():
		return !slices.ContainsFunc(narrow.Members, func(m Member) bool { return !slices.Contains(wide.Members, m) })
	case narrow.isEnum():
		return wide.Kind == String
	case narrow.Kind == Float32:
		return wide.Kind == Float64
	case narrow.Kind == Date:
		return wide.Kind == Date32
	case narrow.Kind == DateTime:
		return wide.Kind == DateTime64 && wide.Zone == narrow.Zone
	case narrow.Kind == DateTime64: // nanoseconds end in 2262
		return wide.Kind == DateTime64 && wide.Zone == narrow.Zone && wide.Scale > narrow.Scale && wide.Scale < maxTimeScale
	case narrow.Kind == Decimal:
		return wide.Kind == Decimal && wide.Scale >= narrow.Scale && wide.Precision-wide.Scale >= narrow.Precision-narrow.Scale
	case wide.Kind == narrow.Kind && (wide.Kind == Array || wide.Kind == Map || wide.Kind == Tuple):
		return slices.Equal(wide.Names, narrow.Names) && slices.EqualFunc(wide.Elems, narrow.Elems, (*Type).Holds)
	default:
		return false
	}
}

// Contains reports whether t, or any type inside it, is of one of the kinds.
func (t *Type) Contains(kinds ...Kind) bool {
	return slices.Contains(kinds, t.Kind) || slices.ContainsFunc(t.Elems, func(elem *Type) bool { return elem.Contains(kinds...) })
}

func (t *Type) isEnum() bool { return t.Kind == Enum8 || t.Kind == Enum16 }
