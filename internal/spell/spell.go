// Package spell appends the text of values. It knows no column and no record format.
package spell

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"net/netip"
	"slices"
	"strconv"
)

// JSONString appends text in quotes. Bytes that are not UTF-8 stay as they are.
func JSONString[T string | []byte](dst []byte, text T) []byte {
	dst = append(dst, '"')
	plain := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, plain = append(append(dst, text[plain:i]...), '\\'), i+1
		switch c {
		case '"', '\\':
			dst = append(dst, c)
		case '\n':
			dst = append(dst, 'n')
		case '\r':
			dst = append(dst, 'r')
		case '\t':
			dst = append(dst, 't')
		default:
			dst = hex.AppendEncode(append(dst, "u00"...), []byte{c})
		}
	}
	return append(append(dst, text[plain:]...), '"')
}

// UUID appends one whose bytes are in the order in which they are written.
func UUID(dst []byte, id [16]byte) []byte {
	dst = hex.AppendEncode(dst, id[:4])
	for _, group := range [...][2]int{{4, 6}, {6, 8}, {8, 10}, {10, 16}} {
		dst = hex.AppendEncode(append(dst, '-'), id[group[0]:group[1]])
	}
	return dst
}

// SwapUUID turns ClickHouse's order of a UUID's bytes into the written one, and back.
func SwapUUID(raw []byte) [16]byte {
	swapped := [16]byte(raw)
	slices.Reverse(swapped[:8])
	slices.Reverse(swapped[8:])
	return swapped
}

// IPv4 appends an address with dots.
func IPv4(dst []byte, address uint32) []byte {
	var raw [4]byte
	binary.BigEndian.PutUint32(raw[:], address)
	return netip.AddrFrom4(raw).AppendTo(dst)
}

// Float appends the fewest digits that give v back, with an exponent only below 1e-6 and from 1e21.
func Float(dst []byte, v float64, bitSize int) []byte {
	if size := math.Abs(v); size != 0 && size < 1e-6 || size >= 1e21 {
		return strconv.AppendFloat(dst, v, 'e', -1, bitSize)
	}
	return strconv.AppendFloat(dst, v, 'f', -1, bitSize)
}

// FixedFraction appends a point and the digits of fraction / unit, where unit is a power of ten above fraction.
func FixedFraction(dst []byte, fraction, unit uint64) []byte {
	point := len(dst)
	dst = strconv.AppendUint(dst, unit+fraction, 10) // a 1 in front keeps the zeros
	dst[point] = '.'
	return dst
}

// Fraction is FixedFraction without trailing zeros, and appends nothing for none.
func Fraction(dst []byte, fraction, unit uint64) []byte {
	if fraction == 0 {
		return dst
	}
	return bytes.TrimRight(FixedFraction(dst, fraction, unit), "0")
}

// Seconds appends a length of time as a number, given seconds and nanoseconds of one sign.
func Seconds(dst []byte, signedSeconds, signedNanos int64) []byte {
	dst, seconds, nanos := sign(dst, signedSeconds, signedNanos)
	return Fraction(strconv.AppendUint(dst, seconds, 10), nanos, 1e9)
}

// Clock is Seconds as HH:MM:SS and a fraction.
func Clock(dst []byte, signedSeconds, signedNanos int64) []byte {
	dst, seconds, nanos := sign(dst, signedSeconds, signedNanos)
	for _, part := range [...]uint64{seconds / 3600, seconds / 60 % 60, seconds % 60} {
		if part < 10 {
			dst = append(dst, '0')
		}
		dst = append(strconv.AppendUint(dst, part, 10), ':')
	}
	return Fraction(dst[:len(dst)-1], nanos, 1e9)
}

func sign(dst []byte, seconds, nanos int64) ([]byte, uint64, uint64) {
	if seconds < 0 || nanos < 0 {
		return append(dst, '-'), -uint64(seconds), -uint64(nanos)
	}
	return dst, uint64(seconds), uint64(nanos)
}
