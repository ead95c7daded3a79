package column

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

// AppendRows appends the given rows of src, a column of the same type, with their
// Absent marks. It only reads src, so several columns may gather from one at once.
func (c *Column) AppendRows(src *Column, rows []uint32) {
	if len(rows) == 0 {
		return
	}
	switch c.layout {
	case fixedLayout:
		gatherFixed(&c.data, src.data, c.width, rows)
	case stringLayout:
		c.gatherStrings(src, rows)
	case dictionaryLayout:
		c.gatherKeys(src, rows)
	case arrayLayout:
		c.gatherArrays(src, rows)
	case variantLayout:
		c.gatherMembers(src, rows)
	case tupleLayout:
		gatherFixed(&c.data, src.data, c.width, rows)
		for i, elem := range c.elems {
			elem.AppendRows(src.elems[i], rows)
		}
	}
	if c.nullable && c.dict == nil {
		gatherFixed(&c.nulls, src.nulls, 1, rows)
	}
	switch {
	case c.Absent == nil:
	case src.Absent == nil:
		clear(extend(&c.Absent.data, len(rows)))
	default:
		c.Absent.AppendRows(src.Absent, rows)
	}
}

// FillAbsent gives every absent row the value of the same row of values, a column
// of the same type and length, and marks it present. What Raw and Fixed
// returned before is void afterwards.
func (c *Column) FillAbsent(values *Column) {
	if c.AbsentRows() == 0 {
		return
	}
	if c.spare == nil {
		c.spare = c.emptyTwin()
	}
	marks := c.Absent.data
	for row := 0; row < len(marks); {
		run, mark := c.picks[:0], marks[row]
		for ; row < len(marks) && marks[row] == mark; row++ {
			run = append(run, uint32(row))
		}
		if c.picks = run; mark == 0 {
			c.spare.AppendRows(c, run)
		} else {
			c.spare.AppendRows(values, run)
		}
	}
	c.swapRows(c.spare)
	c.spare.Reset()
	clear(marks)
}

func (c *Column) emptyTwin() *Column {
	twin := newPlain(c.Type.Unwrap())
	twin.nullable, twin.counts = c.nullable, make([]int, len(c.counts))
	if c.dict != nil {
		twin.useDictionary()
	}
	for _, elem := range c.elems {
		twin.elems = append(twin.elems, elem.emptyTwin())
	}
	return twin
}

// swapRows leaves every inner column where it is, since decoders point at them.
func (c *Column) swapRows(other *Column) {
	c.storage, other.storage = other.storage, c.storage
	for i, elem := range c.elems {
		elem.swapRows(other.elems[i])
	}
}

// extend lengthens a buffer by n items and returns them, uninitialised.
func extend[T any](buffer *[]T, n int) []T {
	length := len(*buffer)
	if n > cap(*buffer)-length {
		// Append alone grows large buffers by a quarter, and so copies each byte five times.
		*buffer = slices.Grow(*buffer, max(n, length/2))
	}
	*buffer = (*buffer)[:length+n]
	return (*buffer)[length:]
}

func gatherFixed(dst *[]byte, src []byte, width int, rows []uint32) {
	out := extend(dst, width*len(rows))
	switch width {
	case 1:
		gatherCells[[1]byte](out, src, rows)
	case 2:
		gatherCells[[2]byte](out, src, rows)
	case 4:
		gatherCells[[4]byte](out, src, rows)
	case 8:
		gatherCells[[8]byte](out, src, rows)
	case 16:
		gatherCells[[16]byte](out, src, rows)
	default:
		for i, row := range rows {
			copy(out[i*width:], src[int(row)*width:][:width])
		}
	}
}

type cell interface {
	[1]byte | [2]byte | [4]byte | [8]byte | [16]byte
}

func gatherCells[T cell](dst, src []byte, rows []uint32) {
	out, in := cells[T](dst)[:len(rows)], cells[T](src)
	for i, row := range rows {
		out[i] = in[row]
	}
}

// cells views bytes as arrays of bytes, which need no alignment.
func cells[T cell](data []byte) []T {
	var one T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/len(one))
}

func (c *Column) gatherStrings(src *Column, rows []uint32) {
	const atOnce = 112
	var spans [atOnce + spansAhead]span
	for ends := extend(&c.ends, len(rows)); len(rows) > 0; {
		n, start := min(len(rows), atOnce), len(c.data)
		end := findSpans(spans[:n], ends, src.ends, rows, start)
		moveSpans(extend(&c.data, end-start+moveSlack), src.data, spans[:n])
		c.data, rows, ends = c.data[:end], rows[n:], ends[n:]
	}
}

// findSpans says where the first rows' strings are by srcEnds, and where they end if they follow end.
func findSpans(spans []span, ends, srcEnds []int, rows []uint32, end int) int {
	rows, ends = rows[:len(spans)], ends[:len(spans)]
	for i, row := range rows {
		to, from := srcEnds[row], 0
		if row > 0 {
			from = srcEnds[row-1]
		}
		end += to - from
		spans[i], ends[i] = span{from, to - from}, end
	}
	return end
}

func (c *Column) gatherArrays(src *Column, rows []uint32) {
	c.picks = c.gatherSpans(src, rows, c.elems[0].Rows(), c.picks)
	for i, elem := range c.elems {
		elem.AppendRows(src.elems[i], c.picks)
	}
}

// gatherSpans appends the rows of an array whose Elems hold so many items before them.
// It returns, in the memory of items, which of src's items are to follow.
func (c *Column) gatherSpans(src *Column, rows []uint32, before int, items []uint32) []uint32 {
	ends, total := cells[[8]byte](extend(&c.data, 8*len(rows)))[:len(rows)], 0
	for i, row := range rows {
		from, to := src.Span(int(row))
		total += to - from
		binary.LittleEndian.PutUint64(ends[i][:], uint64(before+total))
	}
	// The first few items of a row are listed without asking whether it has them.
	const few = 4
	items = items[:0]
	extend(&items, total+few)
	at := 0
	for _, row := range rows {
		from, to := src.Span(int(row))
		first := items[at : at+few]
		first[0], first[1], first[2], first[3] = uint32(from), uint32(from+1), uint32(from+2), uint32(from+3)
		for i := few; i < to-from; i++ {
			items[at+i] = uint32(from + i)
		}
		at += to - from
	}
	return items[:total]
}

func (c *Column) gatherKeys(src *Column, rows []uint32) {
	distinct := len(src.dict.prints)
	if distinct > 16*len(rows) {
		// Clearing a table of translations would cost more than it saves.
		for _, row := range rows {
			c.put(uint64(c.translate(src, src.key(int(row)))))
		}
		return
	}
	c.picks = c.picks[:0]
	translated := extend(&c.picks, distinct) // our key+1 by src's key, or 0
	clear(translated)
	if src.width == 1 && len(c.dict.prints)+distinct <= 1<<8 && c.width == 1 {
		// No key can outgrow a byte, which is the usual case.
		before := len(c.data)
		gatherFixed(&c.data, src.data, 1, rows)
		keys := c.data[before:]
		for done := translateKnown(keys, translated); done < len(keys); done += translateKnown(keys[done:], translated) {
			c.data = c.data[:before+done] // a new value is told its row
			translated[keys[done]] = c.translate(src, uint32(keys[done])) + 1
		}
		c.data = c.data[:before+len(keys)]
		return
	}
	for _, row := range rows {
		key := src.key(int(row))
		if translated[key] == 0 {
			translated[key] = c.translate(src, key) + 1
		}
		c.put(uint64(translated[key] - 1))
	}
}

// translateKnown stops at the first key that has no translation, and returns how many it has passed.
func translateKnown(keys []byte, translated []uint32) int {
	for i, key := range keys {
		if translated[key] == 0 {
			return i
		}
		keys[i] = byte(translated[key] - 1)
	}
	return len(keys)
}

func (c *Column) translate(src *Column, key uint32) uint32 {
	if c.nullable && key == nullKey {
		return nullKey
	}
	value := src.dict.values.Raw(int(key))
	if ours, found := c.dict.find(value); found {
		return ours
	}
	return c.addValue(value)
}
