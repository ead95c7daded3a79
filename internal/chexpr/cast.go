package chexpr

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/chute-ingest/chute/internal/chtype"
)

// convert returns n as a type that is not Nullable; NULL stays NULL.
func (c *call) convert(n *node, to *chtype.Type) *node {
	if n == nil || to == nil {
		return nil
	}
	if sameType(n.typ, to) {
		return n
	}
	return c.apply(to, c.conversion(n.typ, to), n)
}

// convertOrNull is convert, but text that cannot be read becomes NULL, as it does
// wherever the server converts to a Nullable type.
func (c *call) convertOrNull(n *node, to *chtype.Type) *node {
	if !isString(n.typ) || isString(to) {
		return c.convert(n, to)
	}
	read := c.attempt(n.typ, to)
	if read == nil {
		return nil
	}
	return c.applyNullAware(nullableIf(true, to), func(out *vector, args []*vector, rows int) {
		read(out, args, rows)
		out.nulls.overlay(args[0].nulls)
		for row, why := range out.faults {
			if serverThrows(why) || out.isNull(row) {
				out.faults[row] = noFault
				out.nulls.set(row, 1)
			}
		}
	}, n)
}

// attempt is the conversion of text that the server uses where it must not throw.
func (c *call) attempt(from, to *chtype.Type) kernel {
	switch {
	case to.Kind.IsInteger() && isInteger(to):
		return readTexts(integerReader(from, to, true))
	case isEnum(to), to.Kind == chtype.DateTime64:
		return nil
	}
	return c.conversion(from, to)
}

// buildConversion is toUInt32 and its like.
func buildConversion(kind chtype.Kind) builder {
	return func(c *call) *node { return c.convertArgument(c.args[0], typeOf(kind)) }
}

func (c *call) convertArgument(n *node, to *chtype.Type) *node {
	if n.nullable {
		return c.convertOrNull(n, to)
	}
	return c.convert(n, to)
}

func buildOrNull(kind chtype.Kind) builder {
	return func(c *call) *node {
		if !c.allArgs(isString) {
			return nil
		}
		return c.convertOrNull(c.args[0], typeOf(kind))
	}
}

func buildOrZero(kind chtype.Kind) builder {
	return func(c *call) *node {
		if !c.allArgs(isString) {
			return nil
		}
		read := c.attempt(c.args[0].typ, typeOf(kind))
		if read == nil {
			return nil
		}
		return c.apply(typeOf(kind), func(out *vector, args []*vector, rows int) {
			read(out, args, rows)
			out.faults = out.faults[:0] // every failure to read these types is certain, and leaves a zero
		}, c.args...)
	}
}

func (c *call) typeArgument(i int) *chtype.Type {
	name, ok := c.args[i].text()
	if !ok {
		return nil
	}
	t, err := chtype.Parse(name)
	if err != nil || !canHold(plain(t)) {
		return nil
	}
	return plain(t)
}

func buildCast(c *call) *node {
	value, to := c.args[0], c.typeArgument(1)
	switch {
	case to == nil:
		return nil
	case isInstant(to.Unwrap()) && to.Unwrap().Zone == "":
		zoned := *to.Unwrap()
		zoned.Zone = value.typ.Zone
		to = nullableIf(to.IsNullable(), &zoned)
	}
	return c.cast(value, to)
}

func (c *call) cast(value *node, to *chtype.Type) *node {
	switch {
	case to.IsNullable() && value.typ.Kind == chtype.FixedString && !isString(to.Unwrap()):
		return nil // the server throws where a String would give NULL
	case to.IsNullable():
		return c.with(buildToNullable, c.convertOrNull(value, to.Unwrap()))
	case value.nullable:
		value = c.dropNulls(value, nullValue)
	}
	return c.convert(value, to)
}

func buildZeroOfType(c *call) *node {
	t := c.typeArgument(0)
	if t == nil || holds(t, chtype.Enum8, chtype.Enum16, chtype.Date32) { // theirs is not all zeros
		return nil
	}
	return constantZero(t)
}

func buildToFixedString(c *call) *node {
	const longest = 1<<24 - 1
	length, ok := c.args[1].integer()
	if !ok || length < 1 || length > longest || !isString(c.args[0].typ) {
		return nil
	}
	return c.convert(c.args[0], fixedString(int(length)))
}

// conversion returns the kernel of a cast between types that are not Nullable, or nil.
func (c *call) conversion(from, to *chtype.Type) kernel {
	switch {
	case sameType(from, to):
		return copyFirst
	case from.Kind == chtype.Nothing:
		return func(out *vector, _ []*vector, rows int) {
			for range rows {
				out.appendZero(to)
			}
		}
	case layoutOf(from) == listLayout && from.Kind == to.Kind:
		return c.listConversion(from, to)
	case to.Kind == chtype.String:
		return c.formatting(from)
	case to.Kind == chtype.FixedString && isString(from) && from.Length <= to.Length:
		return textRows(func(dst []byte, args []*vector, row int) ([]byte, fault) {
			if text := args[0].texts[row]; len(text) <= to.Length {
				return append(dst, text...), noFault
			}
			return dst, tooLong
		})
	case from.Kind == chtype.FixedString && from.Length == 16 && to.Kind == chtype.IPv6:
		return copyFirst
	case isString(from):
		return c.reading(from, to)
	case isDate(to) || isInstant(to):
		return c.timeConversion(from, to)
	case isWideInteger(to):
		return toWideInteger(from, to)
	}
	return numberConversion(from, to)
}

func (c *call) listConversion(from, to *chtype.Type) kernel {
	var conversions []kernel
	for i, elem := range from.Elems {
		target := to.Elems[i]
		if elem.IsNullable() && !target.IsNullable() || target.IsNullable() && isString(elem.Unwrap()) && !isString(target.Unwrap()) {
			return nil
		}
		conversions = append(conversions, c.conversion(elem.Unwrap(), target.Unwrap()))
		if conversions[i] == nil {
			return nil
		}
	}
	return func(out *vector, args []*vector, rows int) {
		out.spans = append(out.spans, args[0].spans[:rows]...)
		for i, elem := range out.elems {
			given := args[0].elems[i : i+1]
			conversions[i](elem, given, given[0].rows())
			elem.nulls = append(elem.nulls[:0], given[0].nulls...)
			for row, items := range out.spans {
				for item := items.from; item < min(items.to, len(elem.faults)); item++ {
					if !elem.isNull(item) {
						out.fail(row, elem.faults[item])
					}
				}
			}
		}
	}
}

// isCounted is true of the types that convert to an integer as the one they are held as.
func isCounted(t *chtype.Type) bool {
	return isInteger(t) || isEnum(t) || isDate(t) || t.Kind == chtype.DateTime
}

func numberConversion(from, to *chtype.Type) kernel {
	switch {
	case to.Kind == chtype.Bool && isInteger(from):
		return mapWords(func(x uint64) uint64 { return truth(x != 0) })
	case to.Kind != chtype.Bool && isInteger(to):
		return toInteger(from, to)
	case isFloat(to):
		return toFloat(from, to)
	case isSmallDecimal(to) && isInteger(from):
		return tryWords(func(x uint64) (uint64, fault) { return scaleUp(x, isSigned(from), to) })
	case to.Kind == chtype.IPv4 && from.Kind == chtype.UInt32:
		return copyFirst
	case to.Kind == chtype.IPv6 && from.Kind == chtype.IPv4:
		return textRows(func(dst []byte, args []*vector, row int) ([]byte, fault) {
			return binary.BigEndian.AppendUint64(appendZeros(dst, 8), 0xffff<<32|args[0].words[row]), noFault
		})
	case isEnum(to) && isInteger(from):
		return tryWords(func(x uint64) (uint64, fault) {
			if wordOf(to).fits(x, isSigned(from)) && slices.ContainsFunc(to.Members, func(m chtype.Member) bool { return uint64(m.Value) == x }) {
				return x, noFault
			}
			return uint64(to.Members[0].Value), unsureNumber
		})
	}
	return nil
}

// scaleUp converts an integer to a Decimal of at most 64 bits.
func scaleUp(x uint64, signed bool, to *chtype.Type) (uint64, fault) {
	limit := powerOfTen(to.Precision - to.Scale)
	if value := int64(x); value < limit && value > -limit && (signed || value >= 0) {
		return uint64(value * powerOfTen(to.Scale)), noFault
	}
	return 0, unsureNumber
}

func toInteger(from, to *chtype.Type) kernel {
	w := wordOf(to)
	switch {
	case isCounted(from), from.Kind == chtype.IPv4 && isKind(to, chtype.UInt32, chtype.UInt64):
		return mapWords(w.wrap)
	case isWideInteger(from):
		return readTexts(func(raw []byte) (uint64, fault) { return w.wrap(littleEndian(raw)), noFault })
	case isSmallDecimal(from), from.Kind == chtype.DateTime64:
		unit := powerOfTen(from.Scale)
		return tryWords(func(x uint64) (uint64, fault) {
			if whole := uint64(int64(x) / unit); w.fits(whole, true) {
				return whole, noFault
			}
			return 0, outOfRange
		})
	case isFloat(from):
		return tryWords(func(x uint64) (uint64, fault) { return truncate(floatOf(from, x), w) })
	}
	return nil
}

// truncate converts a float. Out of range, the server's result is its processor's.
func truncate(f float64, w word) (uint64, fault) {
	switch f = math.Trunc(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return 0, notFinite
	case f >= 0 && f < 1<<64 && w.fits(uint64(f), false):
		return uint64(f), noFault
	case f < 0 && f >= math.MinInt64 && w.fits(uint64(int64(f)), true):
		return uint64(int64(f)), noFault
	}
	return 0, unsureNumber
}

func floatOf(t *chtype.Type, x uint64) float64 {
	if t.Kind == chtype.Float32 {
		return float64(math.Float32frombits(uint32(x)))
	}
	return math.Float64frombits(x)
}

// floatWord rounds a number, once, to a float of type t.
func floatWord[T int64 | uint64 | float64](t *chtype.Type, value T) uint64 {
	if t.Kind == chtype.Float32 {
		return uint64(math.Float32bits(float32(value)))
	}
	return math.Float64bits(float64(value))
}

func toFloat(from, to *chtype.Type) kernel {
	switch {
	case isFloat(from):
		return mapWords(func(x uint64) uint64 { return floatWord(to, floatOf(from, x)) })
	case isInteger(from) && isSigned(from):
		return mapWords(func(x uint64) uint64 { return floatWord(to, int64(x)) })
	case isInteger(from):
		return mapWords(func(x uint64) uint64 { return floatWord(to, x) })
	case isSmallDecimal(from) && to.Kind == chtype.Float64:
		unit := float64(powerOfTen(from.Scale))
		return mapWords(func(x uint64) uint64 { return floatWord(to, float64(int64(x))/unit) })
	}
	return nil
}

func toWideInteger(from, to *chtype.Type) kernel {
	switch {
	case from.Kind == chtype.UUID && to.Kind == chtype.UInt128:
		return textRows(func(dst []byte, args []*vector, row int) ([]byte, fault) {
			return append(append(dst, args[0].texts[row][8:]...), args[0].texts[row][:8]...), noFault
		})
	case isInteger(from):
		return textRows(func(dst []byte, args []*vector, row int) ([]byte, fault) {
			x := args[0].words[row]
			dst = binary.LittleEndian.AppendUint64(dst, x)
			for size := 8; size < to.Width() && isSigned(from) && int64(x) < 0; size += 8 {
				dst = binary.LittleEndian.AppendUint64(dst, math.MaxUint64)
			}
			return dst, noFault
		})
	}
	return nil
}

// bytesOf returns a value that is not made of others as the String of its bytes in memory.
func (c *call) bytesOf(n *node) *node {
	if n.typ.Kind == chtype.String {
		return n
	}
	return c.apply(typeOf(chtype.String), copyBytes, n)
}

func copyBytes(out *vector, args []*vector, rows int) {
	textRows(func(dst []byte, args []*vector, row int) ([]byte, fault) {
		return args[0].appendBytes(dst, row), noFault
	})(out, args, rows)
}

func trimPadding(text []byte) []byte { return bytes.TrimRight(text, "\x00") }

func canReinterpret(t *chtype.Type) bool {
	return isString(t) || isFloat(t) || t.Kind.IsInteger() || isKind(t, chtype.Bool, chtype.UUID, chtype.Date, chtype.DateTime)
}

func buildReinterpretAs(kind chtype.Kind) builder {
	return func(c *call) *node {
		to := typeOf(kind)
		if kind == chtype.FixedString {
			to.Length = c.args[0].typ.Width()
		}
		return c.reinterpret(c.args[0], to)
	}
}

func buildReinterpret(c *call) *node { return c.reinterpret(c.args[0], c.typeArgument(1)) }

func (c *call) reinterpret(n *node, to *chtype.Type) *node {
	switch {
	case to == nil || !canReinterpret(n.typ) || !canReinterpret(to) || to.Kind == chtype.Bool:
		return nil
	case to.Kind == chtype.FixedString && (to.Length == 0 || to.Length != n.typ.Width()):
		return nil
	case to.Kind == chtype.String && n.typ.Kind != chtype.String:
		return c.apply(to, sliceTexts(func(raw []byte, _ []*vector, _ int) []byte { return trimPadding(raw) }), c.bytesOf(n))
	case layoutOf(to) == textLayout:
		return c.apply(to, copyBytes, n)
	}
	w := wordOf(to)
	return c.apply(to, readTexts(func(raw []byte) (uint64, fault) { return w.wrap(littleEndian(raw)), noFault }), c.bytesOf(n))
}
