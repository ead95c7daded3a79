package types

import "strings"

const (
	defaultMaxTypes = 32
	mostMaxTypes    = 254
	maxDimension    = 8 * maxFixedLength
)

// geometric returns nil unless name is that of a geometric type.
func geometric(name string) *Type {
	t := &Type{Kind: Array, Text: name}
	var parts []string
	switch name {
	case "Point":
		t.Kind, t.Elems = Tuple, []*Type{{Kind: Float64}, {Kind: Float64}}
	case "Ring", "LineString":
		parts = []string{"Point"}
	case "MultiLineString":
		parts = []string{"LineString"}
	case "Polygon":
		parts = []string{"Ring"}
	case "MultiPolygon":
		parts = []string{"Polygon"}
	case "Geometry":
		t.Kind, parts = Variant, []string{"LineString", "MultiLineString", "MultiPolygon", "Point", "Polygon", "Ring"}
	default:
		return nil
	}
	for _, part := range parts {
		t.Elems = append(t.Elems, geometric(part))
	}
	return t
}

func (p *parser) dynamicArguments(t *Type) {
	if t.Length = defaultMaxTypes; !p.accept('(') || p.accept(')') {
		return
	}
	if p.word() != "max_types" {
		p.fail("expected max_types")
	}
	p.expect('=')
	t.Length = p.integer(0, mostMaxTypes)
	p.expect(')')
}

func (p *parser) qbitArguments(t *Type, depth int) {
	p.expect('(')
	t.Elems = []*Type{p.parseType(depth + 1)}
	p.expect(',')
	t.Length = p.integer(1, maxDimension)
	if t.Stride = t.Length; p.accept(',') {
		if t.Stride = p.integer(1, t.Length); p.err == nil && t.Length%t.Stride != 0 {
			p.fail("the stride does not divide the dimension")
		}
	}
	p.expect(')')
}

// jsonArguments keeps the typed paths. Limits and skipped paths are the server's business.
func (p *parser) jsonArguments(t *Type, depth int) {
	p.skipSpace()
	start := p.pos
	if p.accept('(') && !p.accept(')') {
		for more := true; more; more = p.accept(',') {
			isQuoted := p.peek() == '`'
			switch name := p.jsonPath(); {
			case p.accept('='):
				p.word()
			case !isQuoted && strings.EqualFold(name, "SKIP"):
				if p.jsonPath(); p.peek() == '\'' { // after REGEXP
					p.quoted('\'')
				}
			default:
				t.Names, t.Elems = append(t.Names, name), append(t.Elems, p.parseType(depth+1))
			}
		}
		p.expect(')')
	}
	t.Text = JSON.String() + p.text[start:p.pos]
}

func (p *parser) jsonPath() string {
	var steps []string
	for more := true; more; more = p.accept('.') {
		if c := p.peek(); c == '`' || c == '"' {
			steps = append(steps, p.quoted(c))
		} else {
			steps = append(steps, p.word())
		}
	}
	return strings.Join(steps, ".")
}
