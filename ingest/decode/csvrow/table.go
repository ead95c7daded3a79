package csvrow

import (
	"slices"
	"strconv"
	"strings"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode/format"
	"github.com/chute-ingest/chute/ingest/decode/jsonrow"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// style is how a column's values are written in a cell.
type style uint8

const (
	asScalar   style = iota
	asLiteral        // an array, map or tuple
	asDocument       // JSON
	asAnything       // Variant and Dynamic
)

// target is a column, or an element of a Tuple that has a cell of its own.
type target struct {
	column *column.Column
	style  style
	// field numbers the name that it reads, which other columns may read too.
	field int
	// takesText says that an empty string is one of its values.
	takesText bool
	value     *jsonrow.Value
	parts     []target
}

// nowhere is the cell of a field that a line does not have.
const nowhere = -1

// order says where in a line each field is.
type order struct {
	cells []int // by field
	width int
}

// table is the columns, and the names and places by which they find their cells.
type table struct {
	targets []target
	rowSize int // of a row without values
	// onlyText says that a line of empty strings would be a row.
	onlyText  bool
	hasVector bool

	names    []string // by field
	byName   map[string]int
	byFolded map[string][]int
	// initials has, for each first byte of a name in either case, a bit for each length.
	initials [256]uint64
	// mayBeWord says of each field whether a name could be one of its values.
	mayBeWord []bool

	// Without a header a Tuple is in one cell, or as the server writes CSV, in one for each element.
	whole, flat order
}

func newTable(fields []format.Field, tsv bool) table {
	t := table{onlyText: true, byName: map[string]int{}, byFolded: map[string][]int{}}
	for _, f := range fields {
		next := t.newTarget(f.Column, strings.Join(f.Path, "."))
		t.targets, t.rowSize = append(t.targets, next), t.rowSize+f.Column.ZeroSize()
		t.onlyText = t.onlyText && next.takesText
	}
	t.whole, t.flat = t.positions(false), t.positions(!tsv)
	return t
}

func (t *table) newTarget(c *column.Column, name string) target {
	field, known := t.byName[name]
	if !known {
		field = len(t.names)
		folded := string(fold(nil, []byte(name)))
		if folded != "" {
			t.initials[folded[0]|0x20] |= 1 << (len(folded) % 64)
		}
		t.names, t.mayBeWord = append(t.names, name), append(t.mayBeWord, true)
		t.byName[name], t.byFolded[folded] = field, append(t.byFolded[folded], field)
	}
	next, typ := target{column: c, field: field, style: asScalar}, c.Type.Unwrap()
	switch kind := c.Kind(); {
	case kind == chtype.String:
		next.takesText = true
	case kind == chtype.Variant || kind == chtype.Dynamic:
		isString := func(member *column.Column) bool { return member.Kind() == chtype.String }
		next.style, next.takesText = asAnything, slices.ContainsFunc(c.Elems(), isString)
	case kind == chtype.JSON:
		next.style = asDocument
	case typ.Width() == 0:
		next.style, t.hasVector = asLiteral, t.hasVector || kind == chtype.QBit
	default:
		next.takesText = kind == chtype.FixedString || slices.ContainsFunc(typ.Members, func(m chtype.Member) bool { return m.Name == "" })
	}
	t.mayBeWord[field] = t.mayBeWord[field] && (next.takesText || typ.Members != nil)
	if next.style != asScalar {
		next.value = jsonrow.NewValue(c)
	}
	if c.Kind() == chtype.Tuple && !c.Type.IsNullable() {
		for i, elem := range c.Elems() {
			step := strconv.Itoa(i + 1)
			if typ.Names != nil {
				step = typ.Names[i]
			}
			next.parts = append(next.parts, t.newTarget(elem, name+"."+step))
		}
	}
	return next
}

func (t *table) positions(flatten bool) order {
	o := order{cells: slices.Repeat([]int{nowhere}, len(t.names))}
	var place func(targets []target)
	place = func(targets []target) {
		for _, next := range targets {
			if flatten && next.parts != nil {
				place(next.parts)
			} else if o.cells[next.field] == nowhere {
				o.cells[next.field] = o.width
				o.width++
			}
		}
	}
	place(t.targets)
	return o
}
