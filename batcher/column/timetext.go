package column

import (
	"bytes"
	"encoding/binary"
	"strings"
)

// civilTime is a date and time as written, not yet checked against the calendar.
type civilTime struct {
	year, month, day                 int
	hour, minute, second             int
	nanos                            uint32
	offset                           int // seconds east of UTC
	hasClock, hasFraction, hasOffset bool
}

// parse reads ISO 8601 and its common relatives, all of which start with the year.
func (t *civilTime) parse(text []byte) bool {
	rest, ok := t.cutUsual(text)
	if !ok {
		if rest, ok = t.cutAny(text); !ok {
			return false
		}
	}
	return len(rest) == 0 || t.parseZone(rest)
}

// cutUsual reads YYYY-MM-DD hh:mm:ss, with a space or a T, a word at a time.
func (t *civilTime) cutUsual(text []byte) (rest []byte, ok bool) {
	const length = len("2024-04-02 03:59:00")
	if len(text) < length || text[10] != ' ' && text[10] != 'T' {
		return nil, false
	}
	le := binary.LittleEndian
	// With the pattern taken out, digits are 0 to 9 and separators are 0.
	head := le.Uint64(text) ^ 0x2d30302d30303030       // YYYY-MM-
	day := uint64(le.Uint16(text[8:])) ^ 0x3030        // DD
	clock := le.Uint64(text[11:]) ^ 0x30303a30303a3030 // hh:mm:ss
	above9 := func(word uint64) uint64 { return word | (word + 0x76*eachByte) }
	if (above9(head)|above9(day)|above9(clock))&(0x80*eachByte)|head&0xff0000ff00000000|clock&0x0000ff0000ff0000 != 0 {
		return nil, false
	}
	// Each byte becomes the two-digit number that starts at it.
	head, day, clock = head*10+head>>8, day*10+day>>8, clock*10+clock>>8
	t.year, t.month, t.day = int(byte(head))*100+int(byte(head>>16)), int(byte(head>>40)), int(byte(day))
	t.hour, t.minute, t.second = int(byte(clock)), int(byte(clock>>24)), int(byte(clock>>48))
	t.hasClock = true
	return t.cutFraction(text[length:]), true
}

func (t *civilTime) cutAny(text []byte) (rest []byte, ok bool) {
	s := timeScanner{rest: text}
	t.year = s.digits(4, 4)
	separator := s.accept("-/.")
	if separator != 0 {
		t.month = s.digits(1, 2)
		s.failed = s.accept("-/.") != separator || s.failed
		t.day = s.digits(1, 2)
	} else {
		t.month, t.day = s.digits(2, 2), s.digits(2, 2)
	}
	// Digits alone are an epoch, but for 14 of them, which as one would be past the year 2286.
	packed := len(text) == len("20240402035900") && t.year >= firstYear && allDigits(text)
	if len(s.rest) > 1 && isDigit(s.rest[1]) && s.accept("Tt ") != 0 || packed {
		t.hasClock = true
		t.hour = s.digits(1, 2)
		colons := s.accept(":") != 0
		t.minute = s.digits(2, 2)
		if colons && s.accept(":") != 0 || !colons && len(s.rest) > 0 && isDigit(s.rest[0]) {
			t.second = s.digits(2, 2)
			s.rest = t.cutFraction(s.rest)
		}
	}
	return s.rest, !s.failed && (t.hasClock || len(s.rest) == 0)
}

func (t *civilTime) cutFraction(text []byte) (rest []byte) {
	if len(text) < 2 || text[0] != '.' && text[0] != ',' || !isDigit(text[1]) {
		return text
	}
	var nanos uint32
	i := 1
	for ; i < len(text) && isDigit(text[i]); i++ {
		if i <= nanosDigits {
			nanos = nanos*10 + uint32(text[i]-'0')
		}
	}
	t.hasFraction = true
	t.nanos = nanos * uint32(powersOfTen[max(nanosDigits-(i-1), 0)])
	return text[i:]
}

func (t *civilTime) parseZone(text []byte) bool {
	t.hasOffset = true
	if len(text) == 1 {
		return text[0]|0x20 == 'z'
	}
	s := timeScanner{rest: text}
	s.accept(" ")
	if s.rest[0] != '+' && s.rest[0] != '-' {
		name := borrow(s.rest)
		return strings.EqualFold(name, "Z") || strings.EqualFold(name, "UTC") || strings.EqualFold(name, "GMT") ||
			s.accept("Z") != 0 && isZoneName(s.rest)
	}
	t.offset = s.offset()
	return !s.failed && (len(s.rest) == 0 || isZoneName(s.rest))
}

// offset takes +hh, +hhmm or +hh:mm and returns it in seconds.
func (s *timeScanner) offset() int {
	sign := s.accept("+-")
	hours, minutes := s.digits(2, 2), 0
	if s.accept(":") != 0 || len(s.rest) > 0 && isDigit(s.rest[0]) {
		minutes = s.digits(2, 2)
	}
	s.failed = s.failed || sign == 0 || hours > 23 || minutes > 59
	return int(signed(sign == '-', uint64(hours*3600+minutes*60)))
}

// isZoneName knows what Java ("[Europe/Paris]") and Go (" CEST") put after an
// offset, which has already said all there is to know.
func isZoneName(text []byte) bool {
	if text[0] == '[' {
		return text[len(text)-1] == ']'
	}
	return text[0] == ' ' && len(text) > len(" PM") && len(bytes.TrimLeft(text[1:], "ABCDEFGHIJKLMNOPQRSTUVWXYZ")) == 0
}

// timeScanner reads on after a failure, which its user checks once.
type timeScanner struct {
	rest   []byte
	failed bool
}

func (s *timeScanner) digits(least, most int) int {
	n, value := 0, 0
	for ; n < most && n < len(s.rest) && isDigit(s.rest[n]); n++ {
		value = value*10 + int(s.rest[n]-'0')
	}
	s.rest, s.failed = s.rest[n:], s.failed || n < least
	return value
}

// accept takes and returns the next byte if it is one of choices, else returns 0.
func (s *timeScanner) accept(choices string) byte {
	for i := 0; i < len(choices) && len(s.rest) > 0; i++ {
		if s.rest[0] == choices[i] {
			s.rest = s.rest[1:]
			return choices[i]
		}
	}
	return 0
}

func (s *timeScanner) expect(c byte) {
	if len(s.rest) == 0 || s.rest[0] != c {
		s.failed = true
		return
	}
	s.rest = s.rest[1:]
}
