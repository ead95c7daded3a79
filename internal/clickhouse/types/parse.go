package types

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
)

const (
	maxDepth = 100

	decimal32Digits  = 9
	decimal64Digits  = 18
	decimal128Digits = 38
	decimal256Digits = 76
	maxTimeScale     = 9
	maxFixedLength   = 1<<24 - 1
)

// Parse reads a type name. A well-formed name of a family it does not know is a
// type of kind Other, not an error.
func Parse(name string) (*Type, error) {
	p := parser{text: name}
	t := p.parseType(0)
	if p.skipSpace(); p.pos < len(p.text) {
		p.fail("unexpected text")
	}
	if p.err != nil {
		return nil, p.err
	}
	return t, nil
}

// parser keeps its first error and then stands at the end of the text, where
// every loop ends.
type parser struct {
	text string
	pos  int
	err  error
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("type %.200q: %s at byte %d", p.text, fmt.Sprintf(format, args...), p.pos)
	}
	p.pos = len(p.text)
}

func (p *parser) parseType(depth int) *Type {
	if depth > maxDepth {
		p.fail("nested more than %d deep", maxDepth)
	}
	family := p.word()
	if family == "" || chsql.IsDigit(family[0]) {
		p.fail("expected the name of a type")
		return &Type{}
	}
	if t := p.decimal(family); t != nil {
		return t
	}
	if t := geometric(family); t != nil {
		return t
	}
	t := &Type{Kind: kindNamed(family)}
	switch t.Kind {
	case Other, Interval:
		t.Text = family + p.rawArguments()
	case FixedString:
		p.expect('(')
		t.Length = p.integer(1, maxFixedLength)
		p.expect(')')
	case DateTime, DateTime64, Time64:
		p.timeArguments(t)
	case Enum8:
		t.Members = p.members(math.MinInt8, math.MaxInt8)
	case Enum16:
		t.Members = p.members(math.MinInt16, math.MaxInt16)
	case Nullable, LowCardinality, Array, Map, SimpleAggregateFunction:
		p.expect('(')
		if t.Kind == SimpleAggregateFunction {
			if t.Text = p.word(); t.Text == "" {
				p.fail("expected the name of a function")
			}
			t.Text += p.rawArguments()
			p.expect(',')
		}
		t.Elems = append(t.Elems, p.parseType(depth+1))
		if t.Kind == Map {
			p.expect(',')
			t.Elems = append(t.Elems, p.parseType(depth+1))
		}
		p.expect(')')
	case Tuple, Nested:
		p.elements(t, depth)
	case Variant:
		p.elements(t, depth)
		slices.SortFunc(t.Elems, func(a, b *Type) int { return strings.Compare(a.String(), b.String()) })
	case Dynamic:
		p.dynamicArguments(t)
	case JSON:
		p.jsonArguments(t, depth)
	case QBit:
		p.qbitArguments(t, depth)
	default:
	}
	return t
}

func kindNamed(family string) Kind {
	if strings.HasPrefix(family, Interval.String()) {
		return Interval
	}
	for k := range kindCount {
		if kinds[k].name == family {
			return k
		}
	}
	return Other
}

// decimal returns nil unless family is one of Decimal's names.
func (p *parser) decimal(family string) *Type {
	t := &Type{Kind: Decimal}
	switch strings.ToLower(family) {
	case "decimal", "dec", "numeric", "fixed":
		t.Precision = 10
		if p.accept('(') {
			t.Precision = p.integer(1, decimal256Digits)
			if p.accept(',') {
				t.Scale = p.integer(0, t.Precision)
			}
			p.expect(')')
		}
		return t
	case "decimal32":
		t.Precision = decimal32Digits
	case "decimal64":
		t.Precision = decimal64Digits
	case "decimal128":
		t.Precision = decimal128Digits
	case "decimal256":
		t.Precision = decimal256Digits
	default:
		return nil
	}
	p.expect('(')
	t.Scale = p.integer(0, t.Precision)
	p.expect(')')
	return t
}

func (p *parser) timeArguments(t *Type) {
	if t.Kind != DateTime {
		t.Scale = 3
	}
	if !p.accept('(') || p.accept(')') {
		return
	}
	if t.Kind != DateTime {
		t.Scale = p.integer(0, maxTimeScale)
	}
	if t.Kind == DateTime || p.accept(',') {
		t.Zone = p.quoted('\'')
	}
	p.expect(')')
}

func (p *parser) members(lowest, highest int) []Member {
	var members []Member
	p.expect('(')
	for more := true; more; more = p.accept(',') {
		name := p.quoted('\'')
		p.expect('=')
		members = append(members, Member{name, int16(p.integer(lowest, highest))})
	}
	p.expect(')')
	slices.SortStableFunc(members, func(a, b Member) int { return cmp.Compare(a.Value, b.Value) })
	return members
}

func (p *parser) elements(t *Type, depth int) {
	p.expect('(')
	if t.Kind == Tuple && p.accept(')') {
		return
	}
	for more := true; more; more = p.accept(',') {
		if name, ok := p.elementName(); ok {
			t.Names = append(t.Names, name)
		}
		t.Elems = append(t.Elems, p.parseType(depth+1))
	}
	if (t.Names != nil || t.Kind == Nested) && len(t.Names) != len(t.Elems) {
		p.fail("an element has no name")
	}
	p.expect(')')
}

// elementName takes a word for a name only if another word follows it.
func (p *parser) elementName() (string, bool) {
	if c := p.peek(); c == '`' || c == '"' {
		return p.quoted(c), true
	}
	start := p.pos
	if name := p.word(); name != "" && chsql.WordLength(string(p.peek())) > 0 {
		return name, true
	}
	p.pos = start
	return "", false
}

// rawArguments returns the balanced parentheses that follow, if any, unread.
func (p *parser) rawArguments() string {
	if p.peek() != '(' {
		return ""
	}
	start := p.pos
	for open := 0; p.pos < len(p.text); {
		switch c := p.text[p.pos]; c {
		case '\'', '`', '"':
			p.quoted(c)
			continue
		case '(':
			open++
		case ')':
			open--
		}
		if p.pos++; open == 0 {
			return p.text[start:p.pos]
		}
	}
	p.fail("expected ')'")
	return ""
}

func (p *parser) quoted(mark byte) string {
	if p.peek() != mark {
		p.fail("expected %q", mark)
		return ""
	}
	value, length, err := chsql.Unquote(p.text[p.pos:])
	if p.pos += length; err != nil {
		p.fail("%v", err)
	}
	return value
}

func (p *parser) integer(lowest, highest int) int {
	negative := p.accept('-')
	n, err := strconv.Atoi(p.word())
	if negative {
		n = -n
	}
	if err != nil || n < lowest || n > highest {
		p.fail("expected a number from %d to %d", lowest, highest)
	}
	return n
}

func (p *parser) word() string {
	p.skipSpace()
	start := p.pos
	p.pos += chsql.WordLength(p.text[start:])
	return p.text[start:p.pos]
}

func (p *parser) expect(c byte) {
	if !p.accept(c) {
		p.fail("expected %q", c)
	}
}

func (p *parser) accept(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.pos++
	return true
}

// peek returns the next byte that is not a space, or 0 at the end.
func (p *parser) peek() byte {
	if p.skipSpace(); p.pos == len(p.text) {
		return 0
	}
	return p.text[p.pos]
}

func (p *parser) skipSpace() {
	p.pos = len(p.text) - len(strings.TrimLeft(p.text[p.pos:], " \t\r\n"))
}
