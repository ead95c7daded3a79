package expr

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/bits"
	"net/netip"
	"slices"
	"strconv"
	"time"
	"unsafe"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/internal/spell"
)

// formatting returns the kernel of toString, or nil.
func (c *call) formatting(t *chtype.Type) kernel {
	if t.Kind == chtype.FixedString {
		return sliceTexts(func(text []byte, _ []*vector, _ int) []byte { return trimPadding(text) })
	}
	if format := map[chtype.Kind]func(dst, raw []byte) []byte{chtype.UUID: appendUUID, chtype.IPv6: appendIPv6}[t.Kind]; format != nil {
		return textRows(func(dst []byte, args []*vector, row int) ([]byte, fault) {
			return format(dst, args[0].texts[row]), noFault
		})
	}
	if format := c.wordFormat(t); format != nil {
		return textRows(func(dst []byte, args []*vector, row int) ([]byte, fault) { return format(dst, args[0].words[row]) })
	}
	return nil
}

func (c *call) wordFormat(t *chtype.Type) func(dst []byte, x uint64) ([]byte, fault) {
	switch {
	case t.Kind == chtype.Bool:
		return func(dst []byte, x uint64) ([]byte, fault) { return strconv.AppendBool(dst, x != 0), noFault }
	case isInteger(t) && isSigned(t):
		return func(dst []byte, x uint64) ([]byte, fault) { return strconv.AppendInt(dst, int64(x), 10), noFault }
	case isInteger(t):
		return func(dst []byte, x uint64) ([]byte, fault) { return strconv.AppendUint(dst, x, 10), noFault }
	case isFloat(t):
		return func(dst []byte, x uint64) ([]byte, fault) {
			return appendFloat(dst, floatOf(t, x), 8*t.Width()), noFault
		}
	case isSmallDecimal(t):
		return func(dst []byte, x uint64) ([]byte, fault) { return appendDecimal(dst, int64(x), t.Scale), noFault }
	case t.Kind == chtype.IPv4:
		return func(dst []byte, x uint64) ([]byte, fault) { return spell.IPv4(dst, uint32(x)), noFault }
	case isEnum(t):
		names := map[uint64]string{}
		for _, m := range t.Members {
			names[uint64(m.Value)] = m.Name
		}
		return func(dst []byte, x uint64) ([]byte, fault) {
			if name, ok := names[x]; ok {
				return append(dst, name...), noFault
			}
			return dst, notAMember
		}
	case isDate(t) || isInstant(t):
		return timeFormat(t, c.zone(t.Zone))
	}
	return nil
}

func timeFormat(t *chtype.Type, zone *time.Location) func(dst []byte, x uint64) ([]byte, fault) {
	layout, read := time.DateTime, timeReader(t, zone)
	if isDate(t) {
		layout = time.DateOnly
	}
	return func(dst []byte, x uint64) ([]byte, fault) {
		at, why := read(x)
		dst = at.AppendFormat(dst, layout)
		if t.Scale > 0 {
			dst = spell.FixedFraction(dst, uint64(int64(at.Nanosecond())/powerOfTen(9-t.Scale)), uint64(powerOfTen(t.Scale)))
		}
		return dst, why
	}
}

func appendDecimal(dst []byte, value int64, scale int) []byte {
	if value < 0 {
		dst, value = append(dst, '-'), -value
	}
	unit := uint64(powerOfTen(scale))
	return spell.Fraction(strconv.AppendUint(dst, uint64(value)/unit, 10), uint64(value)%unit, unit)
}

func appendFloat(dst []byte, f float64, size int) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	}
	if size == 32 && float32(math.Abs(f)) == 1e-6 { // it lies just below, and the server goes by its digits
		f = math.Copysign(1e-6, f)
	}
	text := spell.Float(dst, f, size)
	// The server writes an exponent without a plus or a leading zero.
	if mark := bytes.IndexByte(text[len(dst):], 'e'); mark >= 0 {
		digits := len(dst) + mark + 1
		exponent, _ := readInteger(text[digits:], word{signed: true}, false)
		return strconv.AppendInt(text[:digits], int64(exponent), 10)
	}
	return text
}

func appendUUID(dst, raw []byte) []byte { return spell.UUID(dst, spell.SwapUUID(raw)) }

func appendIPv6(dst, raw []byte) []byte {
	// The server still writes the deprecated IPv4-compatible addresses with dots.
	if last := binary.BigEndian.Uint32(raw[12:]); last > math.MaxUint16 && len(trimPadding(raw[:12])) == 0 {
		return spell.IPv4(append(dst, "::"...), last)
	}
	return netip.AddrFrom16([16]byte(raw)).AppendTo(dst)
}

// reading returns the kernel that converts text, or nil.
func (c *call) reading(from, to *chtype.Type) kernel {
	switch {
	case to.Kind.IsInteger() && isInteger(to):
		return readTexts(integerReader(from, to, false))
	case from.Kind != chtype.String:
		return nil
	case to.Kind == chtype.UUID:
		return textRows(func(dst []byte, args []*vector, row int) ([]byte, fault) { return readUUID(dst, args[0].texts[row]) })
	case to.Kind == chtype.IPv4:
		return readTexts(func(text []byte) (uint64, fault) {
			if address := readAddress(text); address.Is4() {
				raw := address.As4()
				return uint64(binary.BigEndian.Uint32(raw[:])), noFault
			}
			return 0, unsureText
		})
	case to.Kind == chtype.IPv6:
		return textRows(func(dst []byte, args []*vector, row int) ([]byte, fault) {
			if address := readAddress(args[0].texts[row]); address.IsValid() && address.Zone() == "" {
				raw := address.As16()
				return append(dst, raw[:]...), noFault
			}
			return dst, unsureText
		})
	case isEnum(to):
		return readTexts(func(text []byte) (uint64, fault) {
			if i := slices.IndexFunc(to.Members, func(m chtype.Member) bool { return m.Name == string(text) }); i >= 0 {
				return uint64(to.Members[i].Value), noFault
			}
			return uint64(to.Members[0].Value), unsureText
		})
	case isDate(to) || isInstant(to):
		return readTexts(timeTextReader(to, c.zone(to.Zone)))
	}
	return nil
}

// readAddress returns the zero Addr for text that is no address. It borrows the text, as a copy would allocate.
func readAddress(text []byte) netip.Addr {
	address, _ := netip.ParseAddr(unsafe.String(unsafe.SliceData(text), len(text)))
	return address
}

func integerReader(from, to *chtype.Type, checked bool) func([]byte) (uint64, fault) {
	w := wordOf(to)
	return func(text []byte) (uint64, fault) {
		if from.Kind == chtype.FixedString {
			if text = trimPadding(text); len(text) == 0 {
				return 0, noFault
			}
		}
		return readInteger(text, w, checked)
	}
}

// readInteger wraps a number that is out of range, unless it is checked.
func readInteger(text []byte, w word, checked bool) (uint64, fault) {
	negative := len(text) > 0 && text[0] == '-' && w.signed
	if negative || len(text) > 0 && text[0] == '+' {
		text = text[1:]
	}
	if len(text) == 0 || !every(text, chsql.IsDigit) {
		return 0, notAnInteger
	}
	var value, overflow uint64
	for _, digit := range text {
		high, low := bits.Mul64(value, 10)
		sum, carry := bits.Add64(low, uint64(digit-'0'), 0)
		value, overflow = sum, overflow|high|carry
	}
	if negative {
		overflow, value = overflow|truth(value > 1<<63), -value
	}
	if checked && (overflow != 0 || !w.fits(value, negative)) {
		return 0, notAnInteger
	}
	return w.wrap(value), noFault
}

func readUUID(dst, text []byte) ([]byte, fault) {
	var digits [32]byte
	switch {
	case len(text) == len(digits):
		copy(digits[:], text)
	case len(text) == len(digits)+4 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-':
		_ = append(append(append(append(append(digits[:0], text[:8]...), text[9:13]...), text[14:18]...), text[19:23]...), text[24:]...)
	default:
		return dst, notAUUID
	}
	var id [16]byte
	if _, err := hex.Decode(id[:], digits[:]); err != nil {
		return dst, unsureUUID
	}
	id = spell.SwapUUID(id[:])
	return append(dst, id[:]...), noFault
}

// timeTextReader reads the form in which the server writes a date or time, and no other.
func timeTextReader(to *chtype.Type, zone *time.Location) func([]byte) (uint64, fault) {
	return func(text []byte) (uint64, fault) {
		wall, ok := readWallClock(text)
		switch {
		case !ok || wall.Nanosecond() > 0 && to.Kind != chtype.DateTime64:
			return 0, unsureText
		case isDate(to):
			return dayAs(to, dayOf(wall))
		}
		// The server has its own rules for a time that the zone skips or repeats.
		offset := offsetAt(wall.Unix()-secondsPerDay, zone)
		if later := offsetAt(wall.Unix()+secondsPerDay, zone); offsetAt(wall.Unix()-offset, zone) != offset {
			if offset = later; offsetAt(wall.Unix()-offset, zone) != offset {
				return 0, unsureTime
			}
		}
		return instantAs(to, wall.Add(-time.Duration(offset)*time.Second))
	}
}

// readWallClock reads 2006-01-02, with or without 15:04:05 and a fraction, as if it were in UTC.
func readWallClock(text []byte) (time.Time, bool) {
	const form = "0000-00-00 00:00:00.000000000"
	if size := len(text); size > len(form) || size != len(time.DateOnly) && size != len(time.DateTime) && size < len(time.DateTime)+2 {
		return time.Time{}, false
	}
	var fields [7]int
	field := 0
	for i := range len(form) {
		c := form[i]
		if i < len(text) {
			c = text[i]
		}
		switch {
		case form[i] == '0' && chsql.IsDigit(c):
			fields[field] = 10*fields[field] + int(c-'0')
		case c == form[i] || form[i] == ' ' && c == 'T':
			field++
		default:
			return time.Time{}, false
		}
	}
	at := time.Date(fields[0], time.Month(fields[1]), fields[2], fields[3], fields[4], fields[5], fields[6], time.UTC)
	return at, fields == [7]int{at.Year(), int(at.Month()), at.Day(), at.Hour(), at.Minute(), at.Second(), at.Nanosecond()}
}
