package column

import (
	"encoding/binary"
	"math"
	"strconv"
	"time"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/internal/spell"
)

// The conversions of values that come with a type, as in Avro and Protobuf. Like the
// others, each appends one value or, with an error, nothing.

// AppendFloat appends a float that was written with 32 or 64 bits. A float column
// takes the nearest value; a Decimal or a String, the shortest digits that mean it.
func (c *Column) AppendFloat(v float64, bitSize int, scratch *Numeral) error {
	switch {
	case c.kind == chtype.Float64:
		c.AppendBits(math.Float64bits(v))
		return nil
	case c.kind == chtype.Float32:
		if math.IsInf(float64(float32(v)), 0) && !math.IsInf(v, 0) {
			return errRange
		}
		c.AppendBits(uint64(math.Float32bits(float32(v))))
		return nil
	case c.kind != chtype.String && c.kind != chtype.FixedString && v == math.Trunc(v) && math.Abs(v) < 1<<256:
		// The shortest digits of a large float are not the whole number that it is.
		return c.AppendNumber(strconv.AppendFloat(scratch[:0], v, 'f', 0, 64))
	}
	return c.AppendNumber(FormatFloat(scratch[:0], v, bitSize))
}

// FormatFloat appends the shortest text that means v, with an exponent only where
// JavaScript has one.
func FormatFloat(text []byte, v float64, bitSize int) []byte {
	switch {
	case math.IsInf(v, 1):
		return append(text, "Infinity"...)
	case math.IsInf(v, -1):
		return append(text, "-Infinity"...)
	}
	return spell.Float(text, v, bitSize)
}

// maxDecimalDigits is the length of 2^256.
const maxDecimalDigits = 78

// Numeral is room for the text of a number, which one goroutine may lend to any column.
type Numeral [maxDecimalDigits + len("-0.e-2147483648")]byte

// AppendDecimal appends unscaled / 10^scale, where unscaled is big-endian two's
// complement. For a time it counts seconds, unless the column states a unit.
func (c *Column) AppendDecimal(unscaled []byte, scale int, scratch *Numeral) error {
	negative, magnitude, fits := readUnscaled(unscaled)
	switch {
	case !fits:
		return errRange
	case c.kind == chtype.Decimal:
		if !magnitude.rescale(scale, c.scale) {
			return errRange
		}
		return c.appendMagnitude(negative, magnitude)
	case c.isTime() && c.unit == unstated:
		if !magnitude.rescale(scale, nanosDigits) {
			return errRange
		}
		nanos := magnitude.divide(1e9)
		if magnitude.exceeds(&uint256{math.MaxInt64 - 1}) {
			return errRange
		}
		return c.appendSince1970(negative, magnitude[0], nanos)
	}
	text, _ := FormatDecimal(scratch[:0], unscaled, scale)
	return c.AppendNumber(text)
}

// FormatDecimal appends the text of what AppendDecimal takes. It reports false for a
// number of more than 256 bits.
func FormatDecimal(text, unscaled []byte, scale int) ([]byte, bool) {
	negative, magnitude, fits := readUnscaled(unscaled)
	if !fits {
		return text, false
	}
	if scale >= 0 && scale <= maxDecimalDigits {
		return appendDecimal(text, negative, magnitude, scale), true
	}
	return strconv.AppendInt(append(appendDecimal(text, negative, magnitude, 0), 'e'), -int64(scale), 10), true
}

func readUnscaled(unscaled []byte) (negative bool, magnitude uint256, fits bool) {
	var sign byte
	if negative = len(unscaled) > 0 && unscaled[0] >= 0x80; negative {
		sign, magnitude = 0xff, uint256{math.MaxUint64, math.MaxUint64, math.MaxUint64, math.MaxUint64}
	}
	for len(unscaled) > 0 && unscaled[0] == sign {
		unscaled = unscaled[1:]
	}
	if len(unscaled) > 32 {
		return negative, magnitude, false
	}
	for i, b := range unscaled {
		word := &magnitude[(len(unscaled)-1-i)/8]
		*word = *word<<8 | uint64(b)
	}
	if negative {
		magnitude.negate()
	}
	return negative, magnitude, !negative || magnitude != uint256{}
}

// rescale moves the point of u, cutting digits off, and reports whether the result fits.
func (u *uint256) rescale(from, to int) bool {
	for cut := from - to; cut > 0 && *u != (uint256{}); cut -= wordDigits {
		u.divide(powersOfTen[min(cut, wordDigits)])
	}
	return u.shift(to - from)
}

// AppendBytes appends a UUID or an address in network order, if value has the size
// of one, and else what it spells as text.
func (c *Column) AppendBytes(value []byte) error {
	switch be := binary.BigEndian; {
	case c.kind == chtype.UUID && len(value) == 16:
		binary.LittleEndian.PutUint64(c.cell[:], be.Uint64(value))
		binary.LittleEndian.PutUint64(c.cell[8:], be.Uint64(value[8:]))
		c.AppendRaw(c.cell[:16])
	case c.kind == chtype.IPv6 && len(value) == 16:
		c.AppendRaw(value)
	case c.kind == chtype.IPv6 && len(value) == 4:
		c.AppendRaw(append(append(c.cell[:0], "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff"...), value...))
	case c.kind == chtype.IPv4 && len(value) == 4:
		c.AppendBits(uint64(be.Uint32(value)))
	default:
		return c.AppendText(value)
	}
	return nil
}

// IsTime reports whether the column holds dates or instants.
func (c *Column) IsTime() bool { return c.isTime() }

// AppendDays appends the date so many days after 1970-01-01 to a column that IsTime.
func (c *Column) AppendDays(days int64) error {
	switch {
	case c.isDay():
		return c.appendStored(days)
	case days < epochDay(firstYear, 1, 1) || days > epochDay(lastYear, 12, 31):
		return errRange
	}
	year, month, day := time.Unix(days*secondsPerDay, 0).UTC().Date()
	return c.appendCivil(&civilTime{year: year, month: int(month), day: day})
}

// AppendTicks appends an instant to a column that IsTime. ticks counts from 1970 in
// seconds with so many digits after the point.
func (c *Column) AppendTicks(ticks int64, digits int) error {
	if digits == c.scale && !c.isDay() {
		return c.appendStored(ticks)
	}
	return c.appendInstant(SplitTicks(ticks, digits))
}

// AppendLocalTicks is AppendTicks for what the clocks show in the column's zone.
func (c *Column) AppendLocalTicks(ticks int64, digits int) error {
	wall, nanos := SplitTicks(ticks, digits)
	const bound = 1 << 34
	switch {
	case wall < -bound || wall > bound:
		return errRange
	case c.isDay():
		return c.appendStored((wall+bound*secondsPerDay)/secondsPerDay - bound)
	}
	seconds, exists := c.instantOf(wall)
	if !exists {
		return errSkipped
	}
	return c.appendInstant(seconds, nanos)
}

// SplitTicks returns the second in which ticks falls, and the nanoseconds since it began.
func SplitTicks(ticks int64, digits int) (seconds int64, nanos uint32) {
	unit := int64(powersOfTen[digits])
	seconds, rest := ticks/unit, ticks%unit
	if rest < 0 {
		seconds, rest = seconds-1, rest+unit
	}
	return seconds, uint32(uint64(rest) * powersOfTen[nanosDigits-digits])
}
