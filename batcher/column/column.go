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
	storage
	layout   layout
	kind     chtype.Kind // of the values
	nullable bool
	size     int // of a value in bytes; 0 for strings and containers
	elems    []*Column

	// Absent is nil without Spec.HasDefault. Else it is a UInt8 column with 1 where
	// the row takes the DEFAULT; the value there is the type's zero. Whoever appends
	// a single value calls MarkPresent.
	Absent *Column
	Name   string
	// Type is the type as declared.
	Type *chtype.Type

	conversion
	zero  []byte   // what AppendZero stores
	picks []uint32 // scratch of AppendRows
	spare *Column  // scratch of FillAbsent
}

// storage is the part of a column that holds its rows.
type storage struct {
	data  []byte
	width int
	ends  []int
	nulls []byte // a byte a row, if nullable and without a dictionary
	dict  *dictionary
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
		c.layout, c.width, c.dict = dictionaryLayout, 1, newDictionary(value, c.nullable)
	}
	return c, nil
}

// newPlain makes a column of an unwrapped type, without the columns inside it.
func newPlain(t *chtype.Type) *Column {
	c := &Column{Type: t, kind: t.Kind, size: t.Width()}
	c.width, c.zero = c.size, make([]byte, c.size)
	switch t.Kind {
	case chtype.String:
		c.layout = stringLayout
	case chtype.Array, chtype.Map, chtype.Nested:
		c.layout, c.width = arrayLayout, 8
	case chtype.Tuple:
		c.layout, c.width = tupleLayout, 1
	case chtype.Enum8, chtype.Enum16:
		c.zero = binary.LittleEndian.AppendUint16(nil, uint16(t.Members[0].Value))[:c.size]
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

// AppendRaw appends a value in the form that Raw returns, unchecked.
func (c *Column) AppendRaw(value []byte) {
	switch c.layout {
	case dictionaryLayout:
		c.appendKey(c.intern(value))
		return
	case stringLayout:
		c.data = binary.AppendUvarint(c.data, uint64(len(value)))
		c.data = append(c.data, value...)
		c.ends = append(c.ends, len(c.data))
	default:
		c.data = append(c.data, value...)
	}
	c.markNotNull()
}

// AppendBits appends the low bytes of bits, unchecked, to a column whose values
// have a fixed size of 8 bytes or fewer.
func (c *Column) AppendBits(bits uint64) {
	if c.layout == dictionaryLayout {
		binary.LittleEndian.PutUint64(c.cell[:], bits)
		c.AppendRaw(c.cell[:c.size])
		return
	}
	c.put(bits)
	c.markNotNull()
}

// put appends the low width bytes of bits to data.
func (c *Column) put(bits uint64) {
	end := len(c.data) + c.width
	c.data = binary.LittleEndian.AppendUint64(c.data, bits)
	c.data = c.data[:end]
}

func (c *Column) markNotNull() {
	if c.nullable {
		c.nulls = append(c.nulls, 0)
	}
}

// EndRow completes a row of an Array, Map, Nested or Tuple, whose contents the
// caller has appended to Elems.
func (c *Column) EndRow() {
	if c.layout == arrayLayout {
		c.put(uint64(c.elems[0].Rows()))
	} else {
		c.put('0')
	}
	c.markNotNull()
}

// AppendZero appends what the server gives a type for want of a value: NULL if it
// is nullable, else zero, nothing, or the lowest member of an Enum.
func (c *Column) AppendZero() {
	switch c.layout {
	case dictionaryLayout:
		if c.nullable {
			c.appendKey(nullKey)
			return
		}
		c.AppendRaw(c.zero)
	case tupleLayout:
		for _, elem := range c.elems {
			elem.AppendZero()
		}
		c.EndRow()
	case arrayLayout:
		c.EndRow()
	default:
		c.AppendRaw(c.zero)
	}
	if c.nullable {
		c.nulls[len(c.nulls)-1] = 1
	}
}

// AppendAbsent appends a row that has no value: it takes the DEFAULT, if there is one.
func (c *Column) AppendAbsent() {
	c.AppendZero()
	if c.Absent != nil {
		c.Absent.data = append(c.Absent.data, 1)
	}
}

// AppendNull appends an explicit null: NULL if the column is nullable, else an absent row.
func (c *Column) AppendNull() {
	if !c.nullable {
		c.AppendAbsent()
		return
	}
	c.AppendZero()
	c.MarkPresent()
}

// MarkPresent records that the value just appended does not take the DEFAULT.
func (c *Column) MarkPresent() {
	if c.Absent != nil {
		c.Absent.data = append(c.Absent.data, 0)
	}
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
