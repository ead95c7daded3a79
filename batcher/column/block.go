// Package column holds rows in ClickHouse's Native layout, and converts values to
// it exactly or not at all. It does no I/O and knows no record format: a decoder
// hands it text, numbers and instants.
package column

import (
	"errors"
	"fmt"
	"time"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// Spec describes a column of a block.
type Spec struct {
	Name string
	Type *chtype.Type
	// Zone is the server's time zone, for times whose type names none. Nil means UTC.
	Zone *time.Location
	// HasDefault says that the column has a DEFAULT, so absence is recorded in Column.Absent.
	HasDefault bool
	// TimeUnit is the unit of the epochs that the column's times are given in: s, ms, us
	// or ns. Empty means that it follows from their size.
	TimeUnit string
	// TimeLayout is how the column's times are written, in the notation of the server's
	// parseDateTime. Empty means ISO 8601 and its relatives.
	TimeLayout string
}

// Block is a set of columns of equal length.
type Block struct {
	Columns []*Column
}

// NewBlock returns an empty block. Its error names every column of a type that cannot be held.
func NewBlock(specs []Spec) (*Block, error) {
	if len(specs) == 0 {
		return nil, errors.New("a block needs at least one column")
	}
	b := &Block{Columns: make([]*Column, len(specs))}
	faults := make([]error, len(specs))
	for i, spec := range specs {
		b.Columns[i], faults[i] = New(spec)
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	return b, nil
}

// New returns an empty column.
func New(spec Spec) (*Column, error) {
	if spec.Zone == nil {
		spec.Zone = time.UTC
	}
	r, err := newReading(spec)
	var c *Column
	if err == nil {
		c, err = build(spec.Type, r)
	}
	if err == nil && (spec.TimeUnit != "" || spec.TimeLayout != "") && !c.holdsTimes() {
		err = errors.New("a unit or a layout is stated, but the type holds no date or time")
	}
	if err != nil {
		return nil, fmt.Errorf("column %q of type %s: %w", spec.Name, spec.Type, err)
	}
	c.Name = spec.Name
	if spec.HasDefault {
		c.Absent = newPlain(&chtype.Type{Kind: chtype.UInt8})
	}
	return c, nil
}

// Rows returns the number of rows.
func (b *Block) Rows() int { return b.Columns[0].Rows() }

// Size returns the bytes in use. It visits every column, but no row.
func (b *Block) Size() int {
	used, _ := b.Footprint()
	return used
}

// Footprint returns the bytes in use, and those held whether in use or not.
func (b *Block) Footprint() (used, held int) {
	var f footprint
	for _, c := range b.Columns {
		c.measure(&f)
	}
	return f.used, f.held
}

// Reserve makes room for scale times what the block holds.
func (b *Block) Reserve(scale float64) {
	for _, c := range b.Columns {
		c.reserve(scale)
	}
}

func (c *Column) reserve(scale float64) {
	c.data, c.ends, c.nulls = reserved(c.data, scale), reserved(c.ends, scale), reserved(c.nulls, scale)
	for _, elem := range c.elems {
		elem.reserve(scale)
	}
	if c.Absent != nil {
		c.Absent.reserve(scale)
	}
}

func reserved[T any](buffer []T, scale float64) []T {
	if size := int(float64(len(buffer)) * scale); size > cap(buffer) {
		return append(make([]T, 0, size), buffer...)
	}
	return buffer
}

// Reset drops every row and keeps the memory.
func (b *Block) Reset() { b.Truncate(0) }

// Truncate keeps the first rows rows, and drops any value that is half written.
func (b *Block) Truncate(rows int) {
	for _, c := range b.Columns {
		c.Truncate(rows)
	}
}

// ZeroSize returns about how many bytes a row without a value takes.
func (c *Column) ZeroSize() int {
	size := max(c.size, c.width) + 1
	if c.layout == stringLayout {
		size += 8
	}
	if c.layout == tupleLayout {
		for _, elem := range c.elems {
			size += elem.ZeroSize()
		}
	}
	if c.layout == variantLayout {
		for _, member := range c.elems {
			size = max(size, member.ZeroSize()+10)
		}
	}
	if c.kind == chtype.QBit {
		size += c.Type.Unwrap().Length * c.elems[0].size
	}
	return size
}

type footprint struct{ used, held int }

// Size returns the bytes in use.
func (c *Column) Size() int {
	var f footprint
	c.measure(&f)
	return f.used
}

func (c *Column) measure(f *footprint) {
	f.used += len(c.data) + len(c.nulls) + 8*len(c.ends)
	f.held += cap(c.data) + cap(c.nulls) + 8*cap(c.ends) + 4*cap(c.picks) + cap(c.encoded)
	if d := c.dict; d != nil {
		f.held += 4*(cap(d.slots)+cap(d.firstRows)) + 24*cap(d.prints)
		f.used += 28 * len(d.prints)
		d.values.measure(f)
	}
	for _, elem := range c.elems {
		elem.measure(f)
	}
	if c.Absent != nil {
		c.Absent.measure(f)
	}
	if c.spare != nil {
		c.spare.measure(f)
	}
}
