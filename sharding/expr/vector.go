package expr

import (
	"encoding/binary"
	"slices"

	"github.com/chute-ingest/chute/batcher/column"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

type layout uint8

const (
	wordLayout layout = iota // at most 64 bits
	textLayout               // strings, and wider values as the server's bytes
	listLayout               // Array and Map
	tupleLayout
)

func layoutOf(t *chtype.Type) layout {
	switch {
	case isKind(t, chtype.Array, chtype.Map):
		return listLayout
	case t.Kind == chtype.Tuple:
		return tupleLayout
	case isString(t) || t.Width() > 8:
		return textLayout
	}
	return wordLayout
}

// marks holds a byte a row. Rows past its end count as zero, so that it costs
// nothing while nothing is marked.
type marks []uint8

func (m marks) at(row int) uint8 {
	if row < len(m) {
		return m[row]
	}
	return 0
}

func (m *marks) set(row int, mark uint8) {
	for len(*m) <= row {
		*m = append(*m, 0)
	}
	(*m)[row] = mark
}

// overlay keeps the higher mark of each row.
func (m *marks) overlay(other marks) {
	for row, mark := range other {
		if mark > m.at(row) {
			m.set(row, mark)
		}
	}
}

// A NULL is marked 1, or with this where the value that the server holds under it is not known.
const nullOverUnknown = 2

type span struct{ from, to int }

// A vector holds the values of one node for the rows of a block, and keeps its
// memory from block to block. Every row has a well-formed value, also one that
// is NULL or has a fault.
type vector struct {
	typ    *chtype.Type // never Nullable
	layout layout
	width  int

	words []uint64
	texts [][]byte // into the arena, another vector's, or a column
	spans []span   // into elems
	elems []*vector

	nulls, faults marks
	excused       marks // faults that do not count because the row is NULL
	arena         []byte
}

func newVector(t *chtype.Type) *vector {
	t = t.Unwrap()
	v := &vector{typ: t, layout: layoutOf(t), width: t.Width()}
	for _, elem := range t.Elems {
		v.elems = append(v.elems, newVector(elem))
	}
	return v
}

func (v *vector) rows() int {
	if v.layout == tupleLayout {
		return v.elems[0].rows()
	}
	return len(v.words) + len(v.texts) + len(v.spans)
}

func (v *vector) reset() {
	v.words, v.texts, v.spans = v.words[:0], v.texts[:0], v.spans[:0]
	v.nulls, v.faults, v.excused, v.arena = v.nulls[:0], v.faults[:0], v.excused[:0], v.arena[:0]
	for _, elem := range v.elems {
		elem.reset()
	}
}

// makeWords gives v that many words, for the caller to fill.
func (v *vector) makeWords(rows int) []uint64 {
	v.words = slices.Grow(v.words[:0], rows)[:rows]
	return v.words
}

func (v *vector) isNull(row int) bool { return v.nulls.at(row) != 0 }

func (v *vector) fail(row int, f fault) {
	if f != noFault {
		v.faults.set(row, f)
	}
}

// endText adds a row: what was appended to the arena to make grown.
func (v *vector) endText(grown []byte) {
	v.texts = append(v.texts, grown[len(v.arena):len(grown):len(grown)])
	v.arena = grown
}

// endList adds a row: the last count rows of the elements.
func (v *vector) endList(count int) {
	end := v.elems[0].rows()
	v.spans = append(v.spans, span{end - count, end})
}

// appendRow appends a row of a vector of the same layout.
func (v *vector) appendRow(src *vector, row int) {
	if src.isNull(row) {
		v.nulls.set(v.rows(), 1)
	}
	switch v.layout {
	case wordLayout:
		v.words = append(v.words, src.words[row])
	case textLayout:
		v.texts = append(v.texts, src.texts[row])
	case listLayout:
		items := src.spans[row]
		for i, elem := range v.elems {
			for item := items.from; item < items.to; item++ {
				elem.appendRow(src.elems[i], item)
			}
		}
		v.endList(items.to - items.from)
	case tupleLayout:
		for i, elem := range v.elems {
			elem.appendRow(src.elems[i], row)
		}
	}
}

// appendAll appends the first rows of src.
func (v *vector) appendAll(src *vector, rows int) {
	if v.layout == wordLayout && len(src.nulls) == 0 {
		v.words = append(v.words, src.words[:rows]...)
		return
	}
	for row := range rows {
		v.appendRow(src, row)
	}
}

// appendZero appends a row of zero bytes, or NULL if t, the vector's own type, is Nullable.
func (v *vector) appendZero(t *chtype.Type) {
	if t.IsNullable() {
		v.nulls.set(v.rows(), 1)
	}
	switch v.layout {
	case wordLayout:
		v.words = append(v.words, 0)
	case textLayout:
		v.endText(appendZeros(v.arena, v.width))
	case listLayout:
		v.endList(0)
	case tupleLayout:
		for i, elem := range v.elems {
			elem.appendZero(v.typ.Elems[i])
		}
	}
}

func appendZeros(dst []byte, count int) []byte {
	for range count {
		dst = append(dst, 0)
	}
	return dst
}

// appendBytes appends a value of a word or text layout as the server holds it in memory.
func (v *vector) appendBytes(dst []byte, row int) []byte {
	if v.layout == textLayout {
		return append(dst, v.texts[row]...)
	}
	return binary.LittleEndian.AppendUint64(dst, v.words[row])[:len(dst)+v.width]
}

// littleEndian reads the first eight bytes, or as many as there are.
func littleEndian(raw []byte) uint64 {
	var padded [8]byte
	copy(padded[:], raw)
	return binary.LittleEndian.Uint64(padded[:])
}

// load fills an empty vector from a column. Texts stay in the column's memory.
func (v *vector) load(c *column.Column) {
	rows := c.Rows()
	if c.Type.IsNullable() {
		for row := range rows {
			if c.IsNull(row) {
				v.nulls.set(row, 1)
			}
		}
	}
	switch v.layout {
	case wordLayout:
		v.loadWords(c)
	case textLayout:
		for row := range rows {
			v.texts = append(v.texts, c.Raw(row))
		}
	case listLayout:
		for row := range rows {
			from, to := c.Span(row)
			v.spans = append(v.spans, span{from, to})
		}
	case tupleLayout:
	}
	for i, elem := range v.elems {
		elem.load(c.Elems()[i])
	}
}

func (v *vector) loadWords(c *column.Column) {
	words, w := v.makeWords(c.Rows()), wordOf(v.typ)
	raw, fixed := c.Fixed()
	switch {
	case fixed && v.width == 8:
		for row := range words {
			words[row] = binary.LittleEndian.Uint64(raw[8*row:])
		}
	case fixed && v.width == 4:
		for row := range words {
			words[row] = w.wrap(uint64(binary.LittleEndian.Uint32(raw[4*row:])))
		}
	default:
		for row := range words {
			words[row] = w.wrap(littleEndian(c.Raw(row)))
		}
	}
}

// store appends a row to a column of the vector's type.
func (v *vector) store(c *column.Column, row int) {
	switch {
	case v.isNull(row):
		c.AppendZero()
	case v.layout == wordLayout:
		c.AppendBits(v.words[row])
	case v.layout == textLayout:
		c.AppendRaw(v.texts[row])
	default:
		items := span{row, row + 1}
		if v.layout == listLayout {
			items = v.spans[row]
		}
		for i, elem := range v.elems {
			for item := items.from; item < items.to; item++ {
				elem.store(c.Elems()[i], item)
			}
		}
		c.EndRow()
	}
}
