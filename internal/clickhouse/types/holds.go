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
