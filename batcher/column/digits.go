package column

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// WholeNumber reads the digits of text from start on, which may be none. fits says that value holds them.
func WholeNumber(text []byte, start int) (value uint64, end int, fits bool) {
	value, end = readDigits(text, start, 0)
	// Of 20 digits, a number that has wrapped comes out shorter.
	return value, end, end-start <= wordDigits || end-start == wordDigits+1 && text[start] == '1' && value >= 1e19
}

// readDigits puts the digits from pos on behind those of value, which may wrap.
func readDigits(text []byte, pos int, value uint64) (uint64, int) {
	for {
		word := wordAt(text, pos) ^ '0'*eachByte
		stops := (word | (word + 0x76*eachByte)) & (0x80 * eachByte)
		if stops == 0 {
			value, pos = value*1e8+eightDigitsOf(word), pos+8
			continue
		}
		// The digits move to the top of the word, and zeros follow them in.
		count := bits.TrailingZeros64(stops) >> 3 & 7
		return value*powersOfTen[count] + eightDigitsOf(word<<8<<((56-8*count)&63)), pos + count
	}
}

// eightDigitsOf sums a word of digits, lowest byte first: in pairs, fours and all eight.
func eightDigitsOf(word uint64) uint64 {
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return word * (10000<<32 + 1) >> 32
}

// wordAt is eight bytes from pos on, lowest first, with zeros for those that text lacks. pos is 0 to its length.
func wordAt(text []byte, pos int) (word uint64) {
	if cap(text)-pos >= 8 {
		bytes := (*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(text)), pos))
		return binary.LittleEndian.Uint64(bytes[:]) & lowBytes[min(uint(len(text)-pos), 8)]
	}
	for i := len(text) - 1; i >= pos; i-- {
		word = word<<8 | uint64(text[i])
	}
	return word
}

var lowBytes = [9]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, math.MaxUint64}

// PlainNumber is a number as most are written: a minus or none, and at most 19 digits
// with a point among them or none.
type PlainNumber struct {
	negative bool
	mantissa uint64
	// places counts the digits after the point.
	places int
}

// Scan reads as much of text from start on as is such a number. It returns its end, or start.
func (n *PlainNumber) Scan(text []byte, start int) (end int) {
	first := start
	if n.negative = start < len(text) && text[start] == '-'; n.negative {
		first++
	}
	n.mantissa, end = readDigits(text, first, 0)
	digits := end - first
	if n.places = 0; digits > 0 && end+1 < len(text) && text[end] == '.' && isDigit(text[end+1]) {
		point := end
		n.mantissa, end = readDigits(text, point+1, n.mantissa)
		n.places = end - point - 1
	}
	if digits == 0 || digits+n.places > wordDigits {
		return start
	}
	return end
}

// AppendPlain is AppendNumber for a text that has been scanned already.
func (c *Column) AppendPlain(n PlainNumber, text []byte) error {
	// One division of exact operands is correctly rounded.
	switch divisor := powersOfTen[n.places]; {
	case c.kind == chtype.Float64 && n.mantissa < 1<<53:
		c.appendFloatBits(n.negative, math.Float64bits(float64(int64(n.mantissa))/float64(divisor)))
	case (c.kind == chtype.Float32 || c.kind == chtype.BFloat16) && n.mantissa < 1<<24 && divisor <= 1e10:
		c.appendFloat32(n.negative, float32(n.mantissa)/float32(divisor))
	case c.kind == chtype.Decimal && n.places == c.scale, c.kind.IsInteger() && n.places == 0:
		return c.appendMagnitude(n.negative, uint256{n.mantissa})
	case n.places == 0 && c.isTime() && c.timeLayout == nil:
		return c.appendEpoch(n.negative, n.mantissa)
	default:
		return c.appendAnyNumber(text)
	}
	return nil
}
