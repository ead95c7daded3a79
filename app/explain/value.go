package explain

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chute-ingest/chute/batcher/column"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/sharding/expr"
)

// Values writes the rows of a column as the server shows them.
type Values struct {
	column *column.Column
	elems  []*Values
	// texts holds what the server's toString gives, where expr can tell.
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
	if v.isContainer() || v.isString() || v.isChoice() || v.isBeyondExpressions() {
		return v, nil
	}
	program, err := expr.Compile("toString(value)", expr.Table{Columns: []expr.Input{{Name: "value", Type: c.Type}}, Zone: c.Zone()})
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
	return v.is(chtype.Array, chtype.Map, chtype.Tuple, chtype.Nested, chtype.QBit)
}

func (v *Values) isChoice() bool { return v.is(chtype.Variant, chtype.Dynamic) }

func (v *Values) isBeyondExpressions() bool {
	return v.is(chtype.BFloat16, chtype.Time, chtype.Time64, chtype.Interval, chtype.Nothing) || v.isNumber() && v.column.Type.Unwrap().Width() > 8
}

// appendChoice appends a row of a Variant or Dynamic that is not NULL.
func (v *Values) appendChoice(dst []byte, row int, quoted bool) []byte {
	holder, row := v.column.Member(row)
	switch member := v.elems[slices.Index(v.column.Elems(), holder)]; {
	case v.isShared(member):
		return (&sharedValue{holder.Raw(row), v}).appendValue(dst, v.column.Type.Unwrap(), quoted)
	case quoted:
		return member.appendLiteral(dst, row)
	default:
		return append(dst, member.Text(row)...)
	}
}

func (v *Values) isString() bool { return v.is(chtype.String, chtype.FixedString, chtype.JSON) }

func (v *Values) isNumber() bool {
	return v.column.Kind().IsInteger() || v.is(chtype.Float32, chtype.Float64, chtype.BFloat16, chtype.Decimal, chtype.Bool, chtype.Interval)
}

// Text returns a row that is not NULL without quotes around it.
func (v *Values) Text(row int) string {
	switch {
	case v.isContainer():
		return v.Literal(row)
	case v.isChoice():
		return string(v.appendChoice(nil, row, false))
	case v.isBeyondExpressions():
		return v.textBeyondExpressions(row)
	case v.isString():
		return string(v.column.Raw(row))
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
	case v.isChoice():
		return v.appendChoice(dst, row, true)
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
		return append(dst, chsql.Literal(v.Text(row))...)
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

// textBeyondExpressions starts from the column's JSON, whose fractions differ from the server's in their zeros.
func (v *Values) textBeyondExpressions(row int) string {
	if v.is(chtype.BFloat16) {
		number := math.Float32frombits(uint32(binary.LittleEndian.Uint16(v.column.Raw(row))) << 16)
		return strings.ToLower(strconv.FormatFloat(float64(number), 'f', -1, 32))
	}
	whole, fraction, _ := strings.Cut(strings.Trim(string(v.column.AppendJSON(nil, row)), `"`), ".")
	if fraction = strings.TrimRight(fraction, "0"); v.is(chtype.Time, chtype.Time64) {
		fraction += strings.Repeat("0", v.column.Type.Unwrap().Scale-len(fraction))
	}
	return strings.TrimSuffix(whole+"."+fraction, ".")
}
