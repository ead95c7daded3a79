package column

import (
	"fmt"
	"strings"
	"time"
)

// timeLayout is a stated way to write times, in the notation of the server's parseDateTime.
type timeLayout struct {
	text    string
	steps   []layoutStep
	hasDate bool
	// mismatch is the error for text that is written otherwise.
	mismatch error
}

// layoutStep is a letter that followed a percent sign, or else a byte that stands for itself.
type layoutStep struct{ field, literal byte }

func newTimeLayout(text string) (*timeLayout, error) {
	l := &timeLayout{text: text, mismatch: fmt.Errorf("not written as the column's layout, %s", text)}
	// Shorthands are spelled out, and each field gets one letter.
	plain := strings.NewReplacer("%%", "%%", "%F", "%Y-%m-%d", "%D", "%m/%d/%y", "%T", "%H:%i:%S", "%R", "%H:%i", "%r", "%I:%i %p",
		"%c", "%m", "%e", "%d", "%k", "%H", "%h", "%I", "%l", "%I", "%s", "%S", "%B", "%b", "%W", "%a", "%A", "%a", "%n", "\n", "%t", "\t").Replace(text)
	var fields string
	for i := 0; i < len(plain); i++ {
		if plain[i] != '%' {
			l.steps = append(l.steps, layoutStep{literal: plain[i]})
			continue
		}
		if i++; i == len(plain) {
			return nil, fmt.Errorf("the layout %q ends with %%", text)
		}
		field := plain[i]
		if field == 'M' {
			// The server's name of a month is strftime's minute, which only ever follows the hour.
			if field = 'b'; strings.HasSuffix(fields, "H") || strings.HasSuffix(fields, "I") {
				field = 'i'
			}
		}
		switch {
		case field == '%':
			l.steps = append(l.steps, layoutStep{literal: field})
			continue
		case strings.IndexByte("YymbdjaHIpiSfz", field) < 0:
			return nil, fmt.Errorf("the layout %q has %%%c, which is not supported", text, field)
		case strings.IndexByte(fields, field) >= 0:
			return nil, fmt.Errorf("the layout %q has a field twice; %%m is the month and %%i the minute", text)
		}
		l.steps, fields = append(l.steps, layoutStep{field: field}), fields+string(field)
	}
	has := func(letters string) bool { return strings.ContainsAny(fields, letters) }
	switch {
	case fields == "":
		return nil, fmt.Errorf("the layout %q has no field; one looks like %%d/%%m/%%Y %%H:%%i:%%S", text)
	case has("I") != has("p"):
		return nil, fmt.Errorf("the layout %q needs both %%I and %%p, or else %%H", text)
	}
	l.hasDate = has("Yy") && (has("j") || has("mb") && has("d"))
	return l, nil
}

// appendLaidOut reads text by the layout, or failing that as an epoch, if a unit is stated too.
func (c *Column) appendLaidOut(text []byte) error {
	var t civilTime
	switch matches := c.timeLayout.parse(text, &t); {
	case matches && c.isClock():
		return c.appendClock(false, &t)
	case matches:
		return c.appendCivil(&t)
	case c.unit != unstated && new(number).parse(text) == nil:
		return c.AppendNumber(text)
	}
	return c.timeLayout.mismatch
}

func (l *timeLayout) parse(text []byte, t *civilTime) bool {
	s := timeScanner{rest: text}
	afternoon, dayOfYear := 0, -1
	for i, step := range l.steps {
		// A number may lack its leading zero only if something sets it apart on both sides.
		least := 1
		if i > 0 && l.steps[i-1].isNumber() || i+1 < len(l.steps) && l.steps[i+1].isNumber() {
			least = 2
		}
		switch step.field {
		case 0:
			if s.expect(step.literal); step.literal == ' ' {
				s.accept(" ") // before a day or an hour that is padded
			}
		case 'Y':
			t.year = s.digits(4, 4)
		case 'y':
			t.year = 1970 + (s.digits(2, 2)+30)%100
		case 'm':
			t.month = s.digits(least, 2)
		case 'b':
			t.month = 1 + s.name(12, func(i int) string { return time.Month(i + 1).String() })
		case 'd':
			t.day = s.digits(least, 2)
		case 'j':
			dayOfYear = s.digits(2*least-1, 3)
		case 'a':
			s.name(7, func(i int) string { return time.Weekday(i).String() })
		case 'H':
			t.hour, t.hasClock = s.digits(least, 2), true
		case 'I':
			hour := s.digits(least, 2)
			t.hour, t.hasClock, s.failed = hour%12, true, s.failed || hour < 1 || hour > 12
		case 'p':
			afternoon = s.name(2, func(i int) string { return [2]string{"AM", "PM"}[i] })
		case 'i':
			t.minute = s.digits(least, 2)
		case 'S':
			t.second = s.digits(least, 2)
		case 'f':
			before := len(s.rest)
			fraction := s.digits(1, nanosDigits)
			t.nanos = uint32(fraction) * uint32(powersOfTen[nanosDigits-(before-len(s.rest))])
		case 'z':
			if t.hasOffset = true; s.accept("Zz") == 0 {
				t.offset = s.offset()
			}
		}
	}
	t.hour += 12 * afternoon
	if dayOfYear >= 0 {
		date := time.Date(t.year, 1, dayOfYear, 0, 0, 0, 0, time.UTC)
		t.month, t.day, s.failed = int(date.Month()), date.Day(), s.failed || date.Year() != t.year
	}
	return !s.failed && len(s.rest) == 0
}

func (s layoutStep) isNumber() bool { return strings.IndexByte("YymdjHIiSf", s.field) >= 0 }

// name takes one of count names, whole or its first three letters, and returns its index.
func (s *timeScanner) name(count int, nameOf func(int) string) int {
	for i := range count {
		whole := nameOf(i)
		for _, name := range [2]string{whole, whole[:min(3, len(whole))]} {
			if len(s.rest) >= len(name) && strings.EqualFold(borrow(s.rest[:len(name)]), name) {
				s.rest = s.rest[len(name):]
				return i
			}
		}
	}
	s.failed = true
	return 0
}
