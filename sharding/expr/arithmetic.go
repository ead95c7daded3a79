package expr

import (
	"math"
	"math/bits"
	"slices"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// operand returns an argument of arithmetic, in which an IPv4 address is a UInt32.
func (c *call) operand(i int) *node {
	if c.args[i].typ.Kind == chtype.IPv4 && isInteger(c.args[1-i].typ) {
		return c.convert(c.args[i], typeOf(chtype.UInt32))
	}
	return c.args[i]
}

// integers makes a node of two integers whose result wraps to t.
func (c *call) integers(t *chtype.Type, a, b *node, f func(x, y uint64) (uint64, fault)) *node {
	w := wordOf(t)
	return c.apply(t, zipWords(func(x, y uint64) (uint64, fault) {
		result, why := f(x, y)
		return w.wrap(result), why
	}), a, b)
}

func (c *call) floats(a, b *node, f func(x, y float64) float64) *node {
	if !isNumber(a.typ) || !isNumber(b.typ) {
		return nil
	}
	t := typeOf(chtype.Float64)
	return c.apply(t, zipWords(func(x, y uint64) (uint64, fault) {
		return math.Float64bits(f(math.Float64frombits(x), math.Float64frombits(y))), noFault
	}), c.convert(a, t), c.convert(b, t))
}

func widened(width int) int { return min(2*width, 8) }

func operate[T uint64 | float64](operator byte, x, y T) T {
	switch operator {
	case '+':
		return x + y
	case '-':
		return x - y
	}
	return x * y
}

// buildArithmetic is +, - or *.
func buildArithmetic(operator byte) builder {
	return func(c *call) *node {
		a, b := c.operand(0), c.operand(1)
		exact := func(x, y uint64) (uint64, fault) { return operate(operator, x, y), noFault }
		isTime := isDate(a.typ) || a.typ.Kind == chtype.DateTime
		switch {
		case isInteger(a.typ) && isInteger(b.typ):
			signed := operator == '-' || isSigned(a.typ) || isSigned(b.typ)
			return c.integers(integerType(signed, widened(max(a.typ.Width(), b.typ.Width()))), a, b, exact)
		case isTime && isInteger(b.typ) && operator != '*':
			return c.integers(a.typ, a, b, func(x, y uint64) (uint64, fault) {
				if magnitude(y, isSigned(b.typ)) > math.MaxInt32 {
					return 0, unsureTime
				}
				return exact(x, y)
			})
		case isTime && a.typ.Kind == b.typ.Kind && operator == '-' && a.typ.Kind != chtype.Date32:
			return c.integers(typeOf(chtype.Int32), a, b, exact)
		case operator == '*' && isSmallDecimal(a.typ) && isInteger(b.typ):
			return c.decimalTimes(a, b)
		case operator == '*' && isInteger(a.typ) && isSmallDecimal(b.typ):
			return c.decimalTimes(b, a)
		}
		return c.floats(a, b, func(x, y float64) float64 { return operate(operator, x, y) })
	}
}

func (c *call) decimalTimes(decimal, factor *node) *node {
	if factor.nullable {
		return nil
	}
	w, signed := wordOf(decimal.typ), isSigned(factor.typ)
	return c.integers(decimal.typ, decimal, factor, func(x, y uint64) (uint64, fault) {
		high, low := bits.Mul64(magnitude(x, true), magnitude(y, signed))
		if high != 0 || !w.fits(low, false) || !w.fits(y, signed) {
			return 0, unsureNumber
		}
		return x * y, noFault
	})
}

func magnitude(x uint64, signed bool) uint64 {
	if signed && int64(x) < 0 {
		return -x
	}
	return x
}

// dividing wraps the builder of a division, which the server skips for a NULL divisor.
func dividing(build builder) builder {
	return func(c *call) *node {
		if c.args[1].nullable {
			return arbitraryUnderNull(build(c))
		}
		return build(c)
	}
}

func buildDivide(c *call) *node {
	return c.floats(c.args[0], c.args[1], func(x, y float64) float64 { return x / y })
}

func buildIntDiv(c *call) *node {
	a, b := c.operand(0), c.operand(1)
	if !isInteger(a.typ) || !isInteger(b.typ) {
		return nil
	}
	// If either is signed, the server reads the bits of both as signed.
	signed := isSigned(a.typ) || isSigned(b.typ)
	dividend, divisor := integerType(signed, a.typ.Width()), integerType(signed, max(a.typ.Width(), b.typ.Width()))
	wa, wb := wordOf(dividend), wordOf(divisor)
	return c.integers(dividend, a, b, func(x, y uint64) (uint64, fault) {
		switch x, y = wa.wrap(x), wb.wrap(y); {
		case y == 0:
			return 0, divisionByZero
		case !signed:
			return x / y, noFault
		case x == wa.lowest() && int64(y) == -1:
			return 0, unsureNumber
		}
		return uint64(int64(x) / int64(y)), noFault
	})
}

// remainder returns % as C++ has it: both operands become the wider type, at
// least an Int32, and unsigned if that type is.
func remainder(a, b *chtype.Type) func(x, y uint64) (uint64, fault) {
	width := max(a.Width(), b.Width(), 4)
	signed := (isSigned(a) || a.Width() < width) && (isSigned(b) || b.Width() < width)
	w, bothSigned, lowest := wordOf(integerType(signed, width)), isSigned(a) && isSigned(b), wordOf(a).lowest()
	return func(x, y uint64) (uint64, fault) {
		switch {
		case y == 0:
			return 0, divisionByZero
		case bothSigned && x == lowest && int64(y) == -1:
			return 0, unsureNumber
		case signed:
			return uint64(int64(x) % int64(y)), noFault
		}
		return w.wrap(x) % w.wrap(y), noFault
	}
}

func buildModulo(c *call) *node {
	a, b := c.operand(0), c.operand(1)
	if !isInteger(b.typ) {
		return nil
	}
	if divisor, ok := b.integer(); ok && divisor < 0 && uint64(divisor) == wordOf(b.typ).lowest() {
		return nil // the server throws for some types of dividend
	}
	switch {
	case isKind(a.typ, chtype.UInt128, chtype.UInt256) && !isSigned(b.typ):
		return c.apply(integerType(false, b.typ.Width()), wordRows(wideRemainder), a, b)
	case isKind(a.typ, chtype.Date, chtype.DateTime):
		return c.integers(integerType(isSigned(b.typ), b.typ.Width()), a, b, remainder(a.typ, b.typ))
	case !isInteger(a.typ):
		return nil
	case isSigned(a.typ):
		return c.integers(integerType(true, widened(b.typ.Width())), a, b, remainder(a.typ, b.typ))
	}
	return c.integers(integerType(false, b.typ.Width()), a, b, remainder(a.typ, b.typ))
}

func wideRemainder(args []*vector, row int) (uint64, fault) {
	raw, divisor := args[0].texts[row], args[1].words[row]
	if divisor == 0 {
		return 0, divisionByZero
	}
	var rest uint64
	for at := len(raw) - 8; at >= 0; at -= 8 {
		_, rest = bits.Div64(rest, littleEndian(raw[at:]), divisor)
	}
	return rest, noFault
}

func buildPositiveModulo(c *call) *node {
	a, b := c.args[0], c.args[1]
	if !isInteger(a.typ) || !isInteger(b.typ) || isSigned(b.typ) {
		return nil
	}
	rest, w := remainder(a.typ, b.typ), wordOf(integerType(isSigned(a.typ), widened(b.typ.Width())))
	return c.integers(integerType(false, b.typ.Width()), a, b, func(x, y uint64) (uint64, fault) {
		result, why := rest(x, y)
		if w.signed && int64(w.wrap(result)) < 0 {
			result += y
		}
		return result, why
	})
}

// unary makes a node of one number: of type t for an integer, and of its own type for a float.
func (c *call) unary(t *chtype.Type, integer func(uint64) uint64, float func(x, signBit uint64) uint64) *node {
	switch value := c.args[0]; {
	case isInteger(value.typ):
		w := wordOf(t)
		return c.apply(t, mapWords(func(x uint64) uint64 { return w.wrap(integer(x)) }), value)
	case isFloat(value.typ) && float != nil:
		signBit := uint64(1) << (8*value.typ.Width() - 1)
		return c.apply(value.typ, mapWords(func(x uint64) uint64 { return float(x, signBit) }), value)
	}
	return nil
}

func buildNegate(c *call) *node {
	width := c.args[0].typ.Width()
	if !isSigned(c.args[0].typ) {
		width = widened(width)
	}
	return c.unary(integerType(true, width), func(x uint64) uint64 { return -x }, func(x, signBit uint64) uint64 { return x ^ signBit })
}

func buildAbs(c *call) *node {
	t := c.args[0].typ
	return c.unary(integerType(false, t.Width()), func(x uint64) uint64 { return magnitude(x, isSigned(t)) },
		func(x, signBit uint64) uint64 { return x &^ signBit })
}

func buildBitNot(c *call) *node {
	t := c.args[0].typ
	return c.unary(integerType(isSigned(t), t.Width()), func(x uint64) uint64 { return ^x }, nil)
}

func buildRounding(round func(float64) float64) builder {
	return func(c *call) *node {
		t := c.args[0].typ
		if t.Kind == chtype.Bool {
			return nil
		}
		return c.unary(t, func(x uint64) uint64 { return x }, func(x, _ uint64) uint64 { return floatWord(t, round(floatOf(t, x))) })
	}
}

// bitwise makes a node of two integers that is as wide as the wider.
func (c *call) bitwise(f func(x, y uint64) (uint64, fault)) *node {
	a, b := c.operand(0), c.operand(1)
	if !isInteger(a.typ) || !isInteger(b.typ) {
		return nil
	}
	return c.integers(integerType(isSigned(a.typ) || isSigned(b.typ), max(a.typ.Width(), b.typ.Width())), a, b, f)
}

func buildBitAnd(c *call) *node {
	return c.bitwise(func(x, y uint64) (uint64, fault) { return x & y, noFault })
}
func buildBitOr(c *call) *node {
	return c.bitwise(func(x, y uint64) (uint64, fault) { return x | y, noFault })
}
func buildBitXor(c *call) *node {
	return c.bitwise(func(x, y uint64) (uint64, fault) { return x ^ y, noFault })
}

func buildShift(left bool) builder {
	return func(c *call) *node {
		a, b := c.args[0].typ, c.args[1].typ
		size, w := uint64(8*a.Width()), wordOf(integerType(isSigned(a) || isSigned(b), max(a.Width(), b.Width())))
		if by, constant := c.args[1].integer(); !constant || uint64(by) >= size {
			c.relyOn(wholeShift())
		}
		return c.bitwise(func(x, by uint64) (uint64, fault) {
			switch {
			case isSigned(b) && int64(by) < 0:
				return 0, negativeShift
			case by >= size:
				return 0, noFault
			case left:
				return x << by, noFault
			case w.signed:
				return uint64(int64(w.wrap(x)) >> by), noFault
			}
			return x >> by, noFault
		})
	}
}

// buildExtreme is least or greatest.
func buildExtreme(want ordering) builder {
	return func(c *call) *node {
		if !c.allArgs(func(t *chtype.Type) bool { return t.Kind.IsInteger() && isInteger(t) }) || slices.ContainsFunc(c.args, isNullable) {
			return nil
		}
		t, values := c.unify(c.args)
		if t == nil {
			return nil
		}
		return c.apply(t, wordRows(func(args []*vector, row int) (uint64, fault) {
			best := args[0].words[row]
			for _, arg := range args[1:] {
				if compareIntegers(arg.words[row], isSigned(t), best, isSigned(t)) == want {
					best = arg.words[row]
				}
			}
			return best, noFault
		}), values...)
	}
}
