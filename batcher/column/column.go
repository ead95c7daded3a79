package column

import (
	"bytes"
	"encoding/binary"
	"time"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// layout says what a column's buffers hold.
type layout uint8

const (
	fixedLayout      layout = iota // data: values of width bytes
	stringLayout                   // data: lengths and bytes; ends: where each row ends in data
	dictionaryLayout               // data: keys of width bytes into dict
	arrayLayout                    // data: where each row ends in elems, in 8 bytes
	tupleLayout                    // data: a byte a row, which only Tuple() sends
	variantLayout                  // data: which of elems has the row, or noMember; ends: as which of its rows
)

// Column is a column of any type. Nullable, LowCardinality and
// SimpleAggregateFunction are properties of it, not layers around it: every
// method works through them.
//
// Any number of goroutines may read a column that none is changing.
type Column struct {
	// What every append touches comes first, to share cache lines.
	layout   layout
	kind     chtype.Kind // of the values
	nullable bool
	// Absent is nil without Spec.HasDefault. Else it is a UInt8 column with 1 where
	// the row takes the DEFAULT; the value there is the type's zero. Whoever appends
	// a single value calls MarkPresent.
	Absent *Column
	storage
	conversion

	Name string
	// Type is the type as declared.
	Type *chtype.Type

	size    int // of a value in bytes; 0 for strings and containers
	elems   []*Column
	order   []int     // in which the members of a Variant are tried
	paths   []*Column // of a JSON
	zero    []byte    // the value of a row that has none
	picks   []uint32  // scratch of AppendRows
	encoded []byte    // scratch of AppendTyped
	spare   *Column   // scratch of FillAbsent
}

// storage is the part of a column that holds its rows.
type storage struct {
	data  []byte
	width int
	// blank is what data takes for a row without a value, if hasBlank: zero, or its key.
	blank    uint32
	hasBlank bool
	ends     []int
	nulls    []byte // a byte a row, if nullable and without a dictionary
	dict     *dictionary
	counts   []int // of the complete rows that each member of a Variant has
}

// newPlain makes a column of an unwrapped type, without the columns inside it.
func newPlain(t *chtype.Type) *Column {
	c := &Column{Type: t, kind: t.Kind, size: t.Width()}
	c.width, c.zero, c.hasBlank = c.size, make([]byte, c.size), c.size > 0 && c.size <= 8
	switch t.Kind {
	case chtype.String:
		c.layout = stringLayout
	case chtype.JSON:
		c.layout, c.zero = stringLayout, []byte("{}")
	case chtype.Variant, chtype.Dynamic:
		c.layout, c.width = variantLayout, 1
	case chtype.Array, chtype.Map, chtype.Nested, chtype.QBit:
		c.layout, c.width = arrayLayout, 8
	case chtype.Tuple:
		c.layout, c.width = tupleLayout, 1
	case chtype.Enum8, chtype.Enum16:
		c.blank = uint32(t.Members[0].Value)
		c.zero = binary.LittleEndian.AppendUint32(nil, c.blank)[:c.size]
	default:
	}
	return c
}

// Kind returns the kind of the values: that of Type.Unwrap.
func (c *Column) Kind() chtype.Kind { return c.kind }

// Zone returns the zone in which the column reads times that name none.
func (c *Column) Zone() *time.Location { return c.zone }

// Rows returns the number of rows.
func (c *Column) Rows() int {
	if c.layout == stringLayout {
		return len(c.ends)
	}
	return len(c.data) / c.width
}

// AbsentRows returns how many rows take the DEFAULT.
func (c *Column) AbsentRows() int {
	if c.Absent == nil {
		return 0
	}
	return bytes.Count(c.Absent.data, []byte{1})
}

// IsNull reports whether a row is NULL. The value of such a row is the type's zero.
func (c *Column) IsNull(row int) bool {
	switch {
	case c.layout == variantLayout:
		return c.data[row] == noMember
	case !c.nullable:
		return false
	case c.layout == dictionaryLayout:
		return c.key(row) == nullKey
	}
	return c.nulls[row] != 0
}

// Raw returns a row of any column but a container, Variant or Dynamic: the bytes of a
// String or JSON, else the value as the server holds it in memory (little-endian; a UUID
// as two such halves; IPv6 in network order). It is valid until the column changes.
func (c *Column) Raw(row int) []byte {
	switch c.layout {
	case dictionaryLayout:
		return c.dict.values.Raw(int(c.key(row)))
	case stringLayout:
		cell := c.data[c.stringStart(row):c.ends[row]]
		for cell[0] >= 0x80 {
			cell = cell[1:]
		}
		return cell[1:]
	default:
		return c.data[row*c.width : (row+1)*c.width]
	}
}

// Fixed returns what Raw would for every row, end to end. It reports false for
// String, LowCardinality and containers, which have no such form.
func (c *Column) Fixed() ([]byte, bool) {
	if c.layout != fixedLayout {
		return nil, false
	}
	return c.data, true
}

// Elems returns the columns inside: the items of an Array, the keys and the values
// of a Map, the elements of a Tuple, the one Tuple of a Nested, or the members of a Variant.
func (c *Column) Elems() []*Column { return c.elems }

// Span returns which rows of Elems make up a row of an Array, Map or Nested.
func (c *Column) Span(row int) (from, to int) { return c.arrayStart(row), c.arrayStart(row + 1) }

func (c *Column) arrayStart(row int) int {
	if row == 0 {
		return 0
	}
	return int(binary.LittleEndian.Uint64(c.data[8*(row-1):]))
}

func (c *Column) stringStart(row int) int {
	if row == 0 {
		return 0
	}
	return c.ends[row-1]
}

// Reset drops every row and keeps the memory.
func (c *Column) Reset() { c.Truncate(0) }

// Truncate keeps the first rows rows, of which there must be as many, and drops
// any value that is half written.
func (c *Column) Truncate(rows int) {
	inner := rows
	switch c.layout {
	case stringLayout:
		c.data, c.ends = c.data[:c.stringStart(rows)], c.ends[:rows]
	case variantLayout:
		c.forgetMembersFrom(rows)
	case arrayLayout:
		inner = c.arrayStart(rows)
		fallthrough
	default:
		c.data = c.data[:rows*c.width]
	}
	if c.dict != nil {
		c.dict.forgetFrom(rows)
		c.hasBlank = c.hasBlank && int(c.blank) < len(c.dict.prints)
		if rows == 0 {
			c.width = 1
		}
	} else if c.nullable {
		c.nulls = c.nulls[:rows]
	}
	for i, elem := range c.elems {
		if c.layout == variantLayout {
			inner = c.counts[i]
		}
		elem.Truncate(inner)
	}
	if c.Absent != nil {
		c.Absent.Truncate(rows)
	}
}
