package column

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/chute-ingest/chute/internal/chtype"
)

// layout says what a column's buffers hold.
type layout uint8

const (
	fixedLayout      layout = iota // data: values of width bytes
	stringLayout                   // data: lengths and bytes; ends: where each row ends in data
	dictionaryLayout               // data: keys of width bytes into dict
	arrayLayout                    // data: where each row ends in elems, in 8 bytes
	tupleLayout                    // data: a byte a row, which only Tuple() sends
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

	size  int // of a value in bytes; 0 for strings and containers
	elems []*Column
	zero  []byte   // the value of a row that has none
	picks []uint32 // scratch of AppendRows
	spare *Column  // scratch of FillAbsent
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
}

// build makes a column without a name.
func build(t *chtype.Type, zone *time.Location) (*Column, error) {
	value := t.Unwrap()
	c := newPlain(value)
	c.Type, c.nullable = t, t.IsNullable()
	elems := value.Elems
	switch value.Kind {
	case chtype.Other, chtype.Nothing:
		return nil, fmt.Errorf("%s is not supported", value)
	case chtype.Nested:
		elems = []*chtype.Type{{Kind: chtype.Tuple, Elems: elems, Names: value.Names}}
	case chtype.DateTime, chtype.DateTime64:
		if value.Zone != "" {
			var err error
			if zone, err = time.LoadLocation(value.Zone); err != nil {
				return nil, err
			}
		}
	default:
	}
	c.conversion = newConversion(value, zone)
	for _, elem := range elems {
		inner, err := build(elem, zone)
		if err != nil {
			return nil, err
		}
		c.elems = append(c.elems, inner)
	}
	if t.IsLowCardinality() {
		if c.layout != fixedLayout && c.layout != stringLayout {
			return nil, fmt.Errorf("LowCardinality cannot hold %s", value)
		}
		c.useDictionary()
	}
	return c, nil
}

// newPlain makes a column of an unwrapped type, without the columns inside it.
func newPlain(t *chtype.Type) *Column {
	c := &Column{Type: t, kind: t.Kind, size: t.Width()}
	c.width, c.zero, c.hasBlank = c.size, make([]byte, c.size), c.size > 0 && c.size <= 8
	switch t.Kind {
	case chtype.String:
		c.layout = stringLayout
	case chtype.Array, chtype.Map, chtype.Nested:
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
	case !c.nullable:
		return false
	case c.layout == dictionaryLayout:
		return c.key(row) == nullKey
	}
	return c.nulls[row] != 0
}

// Raw returns a row of any column but an Array, Map or Tuple: the bytes of a
// String, else the value as the server holds it in memory (little-endian; a UUID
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
// of a Map, the elements of a Tuple, or the one Tuple of a Nested.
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
	for _, elem := range c.elems {
		elem.Truncate(inner)
	}
	if c.Absent != nil {
		c.Absent.Truncate(rows)
	}
}
