package expr

import (
	"encoding/binary"
	"math"
	"slices"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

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
