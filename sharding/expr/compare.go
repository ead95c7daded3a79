package expr

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"time"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// An ordering is one outcome of a comparison, or a set of them.
type ordering uint8

const (
	below ordering = 1 << iota
	equal
	above
	unordered // NaN
)

func orderingOf(sign int) ordering { return 1 << (sign + 1) }

func compareIntegers(x uint64, xSigned bool, y uint64, ySigned bool) ordering {
	switch xNegative, yNegative := xSigned && int64(x) < 0, ySigned && int64(y) < 0; {
	case xNegative == yNegative:
		return orderingOf(cmp.Compare(x, y))
	case xNegative:
		return below
	}
	return above
}

// number splits a value into the nearest float and what is left over, so that a
// 64-bit integer compares exactly with a float.
func number(v *vector, row int) (nearest float64, rest int64) {
	x := v.words[row]
	if isFloat(v.typ) {
		return floatOf(v.typ, x), 0
	}
	size := magnitude(x, isSigned(v.typ))
	if nearest, rest = float64(size), int64(size); nearest < 1<<64 {
		rest = int64(size - uint64(nearest))
	}
	if isSigned(v.typ) && int64(x) < 0 {
		return -nearest, -rest
	}
	return nearest, rest
}

func compareNumbers(args []*vector, row int) ordering {
	x, xRest := number(args[0], row)
	y, yRest := number(args[1], row)
	if math.IsNaN(x) || math.IsNaN(y) {
		return unordered
	}
	return orderingOf(cmp.Or(cmp.Compare(x, y), cmp.Compare(xRest, yRest)))
}

// comparator returns how two types compare, or nil. Some can only be told apart, not put in order.
func comparator(a, b *chtype.Type, inOrder bool) func(args []*vector, row int) ordering {
	counts := func(t *chtype.Type) bool { return isInteger(t) || isEnum(t) || t.Kind == chtype.DateTime }
	switch alike := sameType(a, b); {
	case isFloat(a) || isFloat(b):
		if isNumber(a) && isNumber(b) {
			return compareNumbers
		}
	case isInteger(a) && counts(b), counts(a) && isInteger(b), alike && layoutOf(a) == wordLayout && a.Width() > 0,
		a.Kind == b.Kind && isInstant(a) && a.Scale == b.Scale:
		aSigned, bSigned := isSigned(a), isSigned(b)
		return func(args []*vector, row int) ordering {
			return compareIntegers(args[0].words[row], aSigned, args[1].words[row], bSigned)
		}
	case alike && (isString(a) || a.Kind == chtype.IPv6 || a.Kind == chtype.UUID && !inOrder):
		return func(args []*vector, row int) ordering {
			return orderingOf(bytes.Compare(args[0].texts[row], args[1].texts[row]))
		}
	}
	return nil
}

// adapt reads a constant as the type that it is compared with.
func (c *call) adapt(n *node, t *chtype.Type) *node {
	text, isText := n.text()
	_, isWhole := n.integer()
	if isText && isDate(t) && len(text) != len(time.DateOnly) {
		return nil
	}
	if isText && !isNumber(t) || isWhole && isSmallDecimal(t) {
		return c.convert(n, t)
	}
	return n
}

func buildComparison(wanted ordering) builder {
	return func(c *call) *node {
		a, b := c.adapt(c.args[0], c.args[1].typ), c.args[1]
		if a != nil {
			b = c.adapt(b, a.typ)
		}
		if a == nil || b == nil {
			return nil
		}
		compare := comparator(a.typ, b.typ, (wanted&below == 0) != (wanted&above == 0))
		if compare == nil {
			return nil
		}
		return c.apply(typeOf(chtype.UInt8), wordRows(func(args []*vector, row int) (uint64, fault) {
			return truth(compare(args, row)&wanted != 0), noFault
		}), a, b)
	}
}

// buildIn takes a tuple of constants, or one constant.
func buildIn(want bool) builder {
	return func(c *call) *node {
		value, set := c.args[0], c.args[1]
		if !isConstant(set) || !isInteger(value.typ) && !isEnum(value.typ) && value.typ.Kind != chtype.String {
			return nil
		}
		members := []*vector{set.value}
		if set.typ.Kind == chtype.Tuple {
			members = set.value.elems
		}
		words, texts := map[uint64]bool{}, map[string]bool{}
		for _, v := range members {
			member := c.adapt(&node{typ: v.typ, nullable: v.isNull(0), source: fromConstant, value: v}, value.typ)
			switch {
			case member == nil || member.nullable:
				return nil
			case value.typ.Kind == chtype.String && member.typ.Kind == chtype.String:
				texts[string(v.texts[0])] = true
			case value.typ.Kind.IsInteger() && member.typ.Kind.IsInteger() && isInteger(member.typ), sameType(value.typ, member.typ):
				x := member.value.words[0]
				words[x] = words[x] || wordOf(value.typ).fits(x, isSigned(member.typ))
			default:
				return nil
			}
		}
		return arbitraryUnderNull(c.apply(typeOf(chtype.UInt8), wordRows(func(args []*vector, row int) (uint64, fault) {
			if args[0].layout == textLayout {
				return truth(texts[string(args[0].texts[row])] == want), noFault
			}
			return truth(words[args[0].words[row]] == want), noFault
		}), value))
	}
}

func (c *call) logicalType() *chtype.Type {
	switch {
	case !c.allArgs(isInteger):
		return nil
	case slices.ContainsFunc(c.args, func(n *node) bool { return n.typ.Kind == chtype.Bool && (!n.nullable || len(c.args) == 1) }):
		return typeOf(chtype.Bool)
	}
	return typeOf(chtype.UInt8)
}

func buildNot(c *call) *node {
	return c.apply(c.logicalType(), mapWords(func(x uint64) uint64 { return truth(x == 0) }), c.args...)
}

// buildLogical is AND, which false decides, or OR, which true decides. A failure
// counts only if no argument decides, as the server may look at them in any order.
func buildLogical(deciding bool) builder {
	return func(c *call) *node {
		t := c.logicalType()
		if t == nil {
			return nil
		}
		return c.finish(&node{typ: nullableIf(anyNullable(c.args), t), args: c.args, ownNulls: true, ownFaults: true,
			run: func(out *vector, args []*vector, rows int) {
				for row := range rows {
					decided, unknown, why := false, false, noFault
					for _, arg := range args {
						failed := arg.faults.at(row)
						unknown, why = unknown || arg.isNull(row), max(why, failed)
						decided = decided || failed == noFault && !arg.isNull(row) && (arg.words[row] != 0) == deciding
					}
					out.words = append(out.words, truth(decided == deciding))
					if !decided {
						out.nulls.set(row, uint8(truth(unknown)))
						out.fail(row, why)
					}
				}
			}})
	}
}

func buildNullIf(c *call) *node {
	value := c.args[0]
	if len(value.typ.Elems) > 0 {
		return nil
	}
	return c.with(buildMultiIf, c.with(buildComparison(equal), c.args...), constantZero(nullableIf(true, value.typ)), value)
}
