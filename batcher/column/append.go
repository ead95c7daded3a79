package column

import (
	"encoding/binary"
	"unsafe"

	"github.com/chute-ingest/chute/internal/chtype"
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
		length := len(value)
		for ; length >= 0x80; length >>= 7 {
			c.data = append(c.data, byte(length)|0x80)
		}
		c.data = AppendShort(append(c.data, byte(length)), value)
		c.ends = append(c.ends, len(c.data))
	default:
		c.data = AppendShort(c.data, value)
	}
	c.markNotNull()
}

// AppendShort is append for text of a few dozen bytes, whose length is hard to predict. Where
// both have the capacity it moves a whole stride, so it may overwrite what lies behind to.
func AppendShort(to, text []byte) []byte {
	end := len(to)
	switch room := min(cap(text), cap(to)-end); {
	case len(text) <= 16 && room >= 16:
		moveStride[[16]byte](&to[:end+1][end], unsafe.SliceData(text))
	case len(text) <= longestStride && room >= longestStride:
		moveStride[[longestStride]byte](&to[:end+1][end], unsafe.SliceData(text))
	default:
		return append(to, text...)
	}
	return to[:end+len(text)]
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
	end := len(c.data)
	if cap(c.data)-end < 8 {
		c.data = append(c.data, make([]byte, 8)...)
	}
	binary.LittleEndian.PutUint64(c.data[end:end+8], bits)
	c.data = c.data[:end+c.width]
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
	extend(data, n*width+8)
	run := (*data)[from:]
	*data = (*data)[:len(*data)-8]
	if width > 8 || width&(width-1) != 0 {
		for done := width; done < len(run); {
			done += copy(run[done:], run[:done])
		}
		return
	}
	word := binary.LittleEndian.Uint64(run) & lowBytes[width] * spreaders[width]
	for ; len(run) >= 8; run = run[8:] {
		binary.LittleEndian.PutUint64(run, word)
	}
}

// spreaders repeat a value of so many bytes through a word.
var spreaders = [...]uint64{1: eachByte, 2: 0x0001000100010001, 4: 1<<32 | 1, 8: 1}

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
