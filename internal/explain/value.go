package explain

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/internal/chexpr"
	"github.com/chute-ingest/chute/internal/chtype"
)

// Values writes the rows of a column as the server shows them.
type Values struct {
	column *column.Column
	elems  []*Values
	// texts holds what the server's toString gives, where chexpr can tell.
	texts *column.Column
}

// NewValues returns the values that c holds now. They are void once c changes.
func NewValues(c *column.Column) (*Values, error) {
	v := &Values{column: c}
	for _, elem := range c.Elems() {
		inner, err := NewValues(elem)
		if err != nil {
			return nil, err
		}
		v.elems = append(v.elems, inner)
	}
	if v.isContainer() || v.isString() || v.isWideNumber() {
		return v, nil
	}
	program, err := chexpr.Compile("toString(value)", chexpr.Table{Columns: []chexpr.Column{{Name: "value", Type: c.Type}}, Zone: c.Zone()})
	if err != nil {
		return nil, err
	}
	evaluator, err := program.NewEvaluator([]column.Spec{{Name: "value", Type: c.Type}})
	if err != nil {
		return nil, err
	}
	if v.texts, err = column.New(column.Spec{Type: program.Type()}); err != nil {
		return nil, err
	}
	evaluator.Evaluate(&column.Block{Columns: []*column.Column{c}}, nil, time.Time{}).AppendTo(v.texts)
	return v, nil
}

func (v *Values) is(kinds ...chtype.Kind) bool { return slices.Contains(kinds, v.column.Kind()) }

func (v *Values) isContainer() bool {
	return v.is(chtype.Array, chtype.Map, chtype.Tuple, chtype.Nested)
}

func (v *Values) isString() bool { return v.is(chtype.String, chtype.FixedString) }

func (v *Values) isNumber() bool {
	return v.column.Kind().IsInteger() || v.is(chtype.Float32, chtype.Float64, chtype.Decimal, chtype.Bool)
}

func (v *Values) isWideNumber() bool { return v.isNumber() && v.column.Type.Unwrap().Width() > 8 }

// Text returns a row that is not NULL without quotes around it.
func (v *Values) Text(row int) string {
	switch {
	case v.isContainer():
		return v.Literal(row)
	case v.isString():
		return string(v.column.Raw(row))
	case v.isWideNumber():
		return wideNumber(v.column.Type.Unwrap(), v.column.Raw(row))
	default:
		return string(v.texts.Raw(row))
	}
}

// Literal returns a row as it would stand in a query.
func (v *Values) Literal(row int) string { return string(v.appendLiteral(nil, row)) }

func (v *Values) appendLiteral(dst []byte, row int) []byte {
	switch {
	case v.column.IsNull(row):
		return append(dst, "NULL"...)
	case v.is(chtype.Tuple):
		return append(v.appendElems(append(dst, '('), row, ','), ')')
	case v.isContainer():
		brackets := "[]"
		if v.is(chtype.Map) {
			brackets = "{}"
		}
		dst = append(dst, brackets[0])
		from, to := v.column.Span(row)
		for item := from; item < to; item++ {
			if item > from {
				dst = append(dst, ',')
			}
			dst = v.appendElems(dst, item, ':')
		}
		return append(dst, brackets[1])
	case v.isNumber():
		return append(dst, v.Text(row)...)
	default:
		return appendQuoted(dst, v.Text(row))
	}
}

func (v *Values) appendElems(dst []byte, row int, separator byte) []byte {
	for i, elem := range v.elems {
		if i > 0 {
			dst = append(dst, separator)
		}
		dst = elem.appendLiteral(dst, row)
	}
	return dst
}

func appendQuoted(dst []byte, text string) []byte {
	const special, letters = "\b\f\n\r\t\x00\\'", `bfnrt0\'`
	dst = append(dst, '\'')
	for _, c := range []byte(text) {
		if i := strings.IndexByte(special, c); i >= 0 {
			dst, c = append(dst, '\\'), letters[i]
		}
		dst = append(dst, c)
	}
	return append(dst, '\'')
}

// wideNumber writes an integer or Decimal of more than 64 bits.
func wideNumber(t *chtype.Type, raw []byte) string {
	bigEndian := slices.Clone(raw)
	slices.Reverse(bigEndian)
	n, sign := new(big.Int).SetBytes(bigEndian), ""
	if bigEndian[0] >= 0x80 && (t.Kind.IsSigned() || t.Kind == chtype.Decimal) {
		n, sign = n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))), n), "-"
	}
	digits := fmt.Sprintf("%0*d", t.Scale+1, n)
	point := len(digits) - t.Scale
	return sign + digits[:point] + strings.TrimRight("."+strings.TrimRight(digits[point:], "0"), ".")
}
