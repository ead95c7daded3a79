package column

import (
	"encoding/binary"
	"unsafe"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// tupleMark is what the server sends for a row of Tuple().
const tupleMark = '0'

// AppendRaw appends a value in the form that Raw returns, unchecked.
func (c *Column) AppendRaw(value []byte) {
	switch c.layout {
	case dictionaryLayout:
		key, found := c.dict.find(value)
		if !found {
			key = c.addValue(value)
		}
		c.put(uint64(key))
		return
	case stringLayout:
		c.appendString(value)
	default:
		c.data = append(c.data, value...)
	}
	c.markNotNull()
}

func (c *Column) appendString(value []byte) {
	// A whole stride, where there is room for one, spares a call and its branches on the length.
	end := len(c.data)
	switch room := min(cap(value), cap(c.data)-end-1); {
	case len(value) <= 16 && room >= 16:
		moveStride[[16]byte](c.end(), value)
	case len(value) <= 96 && room >= 96:
		moveStride[[96]byte](c.end(), value)
	default:
		c.data = append(binary.AppendUvarint(c.data, uint64(len(value))), value...)
		c.ends = append(c.ends, len(c.data))
		return
	}
	end += 1 + len(value)
	c.data = c.data[:end]
	c.ends = append(c.ends, end)
}

// moveStride writes the length of text in a byte, and a stride from its start.
func moveStride[S [16]byte | [96]byte](to unsafe.Pointer, text []byte) {
	stride := *(*S)(unsafe.Pointer(unsafe.SliceData(text)))
	*(*byte)(to), *(*S)(unsafe.Add(to, 1)) = byte(len(text)), stride
}

// end points behind data, which must have capacity to spare.
func (c *Column) end() unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(unsafe.SliceData(c.data)), len(c.data))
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

// put appends the low width bytes of bits to data, with one store for any width.
func (c *Column) put(bits uint64) {
	if cap(c.data)-len(c.data) < 8 {
		c.data = append(c.data, make([]byte, 8)...)[:len(c.data)]
	}
	binary.LittleEndian.PutUint64((*[8]byte)(c.end())[:], bits)
	c.data = c.data[:len(c.data)+c.width]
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
		c.put(tupleMark)
	}
	c.markNotNull()
}

// AppendZero appends what the server gives a type for want of a value: NULL if it
// is nullable, else zero, nothing, or the lowest member of an Enum.
func (c *Column) AppendZero() {
	switch {
	case c.hasBlank:
		c.put(uint64(c.blank))
	case c.kind == chtype.JSON:
		c.data = append(append(c.data, byte(len(c.zero))), c.zero...)
		c.ends = append(c.ends, len(c.data))
	case c.layout == stringLayout:
		c.data = append(c.data, 0)
		c.ends = append(c.ends, len(c.data))
	case c.layout == variantLayout:
		c.data, c.ends = append(c.data, noMember), append(c.ends, 0)
	case c.layout == dictionaryLayout:
		c.AppendRaw(c.zero)
		c.blank, c.hasBlank = c.key(c.Rows()-1), true
	case c.layout == fixedLayout:
		c.data = append(c.data, c.zero...)
	case c.layout == arrayLayout:
		c.put(uint64(c.elems[0].Rows()))
	default:
		for _, elem := range c.elems {
			elem.AppendZero()
		}
		c.put(tupleMark)
	}
	if c.nullable && c.layout != dictionaryLayout {
		c.nulls = append(c.nulls, 1)
	}
}

// AppendAbsent appends a row that has no value: it takes the DEFAULT, if there is one.
func (c *Column) AppendAbsent() {
	c.AppendZero()
	if c.Absent != nil {
		c.Absent.data = append(c.Absent.data, 1)
	}
}

// AppendAbsentRows is AppendAbsent, n times.
func (c *Column) AppendAbsentRows(n int) {
	c.AppendAbsent()
	if n > 1 {
		c.repeatZero(n - 1)
	}
}

// repeatZero appends n more of the last row, which holds no items.
func (c *Column) repeatZero(n int) {
	width := c.width
	switch c.layout {
	case stringLayout:
		end := len(c.data)
		width = 1 + len(c.zero)
		ends := extend(&c.ends, n)
		for i := range ends {
			end += width
			ends[i] = end
		}
	case variantLayout:
		clear(extend(&c.ends, n))
	case tupleLayout:
		for _, elem := range c.elems {
			elem.repeatZero(n)
		}
	default:
	}
	repeatLast(&c.data, width, n)
	if c.nullable && c.dict == nil {
		repeatLast(&c.nulls, 1, n)
	}
	if c.Absent != nil {
		repeatLast(&c.Absent.data, 1, n)
	}
}

// repeatLast appends the last width bytes n more times.
func repeatLast(data *[]byte, width, n int) {
	from := len(*data) - width
	extend(data, n*width)
	run := (*data)[from:]
	if width <= 8 && wordAt(run[:width], 0) == 0 {
		clear(run)
		return
	}
	for done := width; done < len(run); {
		done += copy(run[done:], run[:done])
	}
}

// AppendNull appends an explicit null: NULL if the column can hold one, else an absent row.
func (c *Column) AppendNull() {
	if !c.nullable && c.layout != variantLayout {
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
