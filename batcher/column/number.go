package column

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unsafe"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

const (
	// maxNumberLength is also the most digits that strconv keeps of a float.
	maxNumberLength = 800
	// An exponent beyond this makes any number overflow or vanish.
	maxExponent = 9999
	// Any 19 digits fit in 64 bits.
	wordDigits = 19
)

var powersOfTen = [wordDigits + 1]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// number is a decimal literal, taken apart but not rounded.
type number struct {
	negative        bool
	whole, fraction []byte // digits
	exponent        int
	hasExponent     bool
	// mantissa is all the digits as one number, if there are at most wordDigits.
	mantissa uint64
}

func (n *number) parse(text []byte) error {
	if len(text) > maxNumberLength {
		return errLongNumber
	}
	n.negative, text = cutSign(text)
	n.whole, text = n.cutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		n.fraction, text = n.cutDigits(text[1:])
	}
	if n.digits() == 0 {
		return errNotNumber
	}
	if len(text) == 0 {
		return nil
	}
	n.hasExponent = true
	negative, digits := cutSign(text[1:])
	if text[0]|0x20 != 'e' || len(digits) == 0 {
		return errNotNumber
	}
	for _, c := range digits {
		if !isDigit(c) {
			return errNotNumber
		}
		n.exponent = min(n.exponent*10+int(c-'0'), maxExponent)
	}
	if negative {
		n.exponent = -n.exponent
	}
	return nil
}

// isPlain reports whether the number is written as digits alone, after any sign.
func (n *number) isPlain() bool { return n.fraction == nil && !n.hasExponent }

func (n *number) digits() int { return len(n.whole) + len(n.fraction) }

func (n *number) cutDigits(text []byte) (digits, rest []byte) {
	var end int
	n.mantissa, end = readDigits(text, 0, n.mantissa)
	return text[:end], text[end:]
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func isDigit(c byte) bool { return c-'0' < 10 }

// scaled returns the magnitude times 10^scale, cut to a whole number. exact says
// that only zeros were cut off; fits, that the rest has 256 bits or fewer.
func (n *number) scaled(scale int) (magnitude uint256, exact, fits bool) {
	shift := scale + n.exponent - len(n.fraction)
	if n.digits() <= wordDigits && shift >= 0 {
		magnitude[0] = n.mantissa
		fits = magnitude.shift(shift)
		return magnitude, true, fits
	}
	exact = true
	keep := n.digits() + shift
	for _, part := range [2][]byte{n.whole, n.fraction} {
		for _, c := range part {
			if keep--; keep < 0 {
				exact = exact && c == '0'
			} else if !magnitude.mulAdd(10, uint64(c-'0')) {
				return magnitude, false, false
			}
		}
	}
	fits = magnitude.shift(shift)
	return magnitude, exact, fits
}

func (c *Column) appendFloatText(text []byte) error {
	var n number
	if err := n.parse(text); err != nil && !namesFloat(text) {
		return err
	}
	negative, text := cutSign(text)
	v, err := strconv.ParseFloat(borrow(text), max(8*c.size, 32))
	switch {
	case err != nil:
		return errRange
	case c.kind != chtype.Float64:
		c.appendFloat32(negative, float32(v))
	case math.IsNaN(v):
		// The server's NaN, which Go's is not: a hash would tell them apart.
		c.appendFloatBits(negative, 0x7ff8<<48)
	default:
		c.appendFloatBits(negative, math.Float64bits(v))
	}
	return nil
}

func namesFloat(text []byte) bool {
	_, text = cutSign(text)
	name := borrow(text)
	return strings.EqualFold(name, "nan") || strings.EqualFold(name, "inf") || strings.EqualFold(name, "infinity")
}

func (c *Column) isFloat() bool {
	return c.kind == chtype.Float32 || c.kind == chtype.Float64 || c.kind == chtype.BFloat16
}

// appendFloat32 cuts off the low half for a BFloat16, as the server does.
func (c *Column) appendFloat32(negative bool, magnitude float32) {
	c.appendFloatBits(negative, uint64(math.Float32bits(magnitude)>>(32-8*c.size)))
}

func (c *Column) appendFloatBits(negative bool, magnitude uint64) {
	if negative {
		magnitude |= 1 << (8*c.size - 1)
	}
	c.AppendBits(magnitude)
}

// borrow returns text as a string that must not outlive the call it is passed to.
func borrow(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// uint256 has its lowest word first.
type uint256 [4]uint64

// lowBits returns 2^n - 1.
func lowBits(n int) uint256 {
	var u uint256
	for range n {
		u.mulAdd(2, 1)
	}
	return u
}

// mulAdd sets u to u*factor + term and reports whether that fits.
func (u *uint256) mulAdd(factor, term uint64) bool {
	for i := range u {
		high, low := bits.Mul64(u[i], factor)
		var carry uint64
		u[i], carry = bits.Add64(low, term, 0)
		term = high + carry
	}
	return term == 0
}

// shift multiplies u by 10^digits, if digits is positive, and reports whether that fits.
func (u *uint256) shift(digits int) bool {
	for ; digits > 0 && *u != (uint256{}); digits -= wordDigits {
		if !u.mulAdd(powersOfTen[min(digits, wordDigits)], 0) {
			return false
		}
	}
	return true
}

// divide sets u to u/divisor and returns the remainder.
func (u *uint256) divide(divisor uint64) uint64 {
	var remainder uint64
	for i := len(u) - 1; i >= 0; i-- {
		u[i], remainder = bits.Div64(remainder, u[i], divisor)
	}
	return remainder
}

func (u *uint256) exceeds(limit *uint256) bool {
	var borrowed uint64
	for i := range u {
		_, borrowed = bits.Sub64(limit[i], u[i], borrowed)
	}
	return borrowed != 0
}

func (u *uint256) negate() {
	var borrowed uint64
	for i := range u {
		u[i], borrowed = bits.Sub64(0, u[i], borrowed)
	}
}

func (u *uint256) store(cell *[32]byte) {
	for i, word := range u {
		binary.LittleEndian.PutUint64(cell[8*i:], word)
	}
}

func allDigits(text []byte) bool {
	for _, c := range text {
		if !isDigit(c) {
			return false
		}
	}
	return len(text) > 0
}
