package jsonrow

import (
	"fmt"

	"github.com/chute-ingest/chute/batcher/column"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// fill reads the value of one of a group's columns.
func (d *Decoder) fill(data []byte, pos int, t *target) int {
	t.claim()
	return d.readValue(data, pos, t)
}

// claim makes the column ready for its value in the object being read.
func (t *target) claim() {
	t.group.filled++
	if t.row++; t.row != t.group.row {
		t.skipRows()
	}
}

//go:noinline
func (t *target) skipRows() {
	t.column.AppendAbsentRows(int(t.group.row - t.row))
	t.row = t.group.row
}

// readValue appends the value at pos to t's column. The commonest values come first, and
// leave by themselves: what is held across a call slows every path.
func (d *Decoder) readValue(data []byte, pos int, t *target) int {
	switch first := peek(data, pos); {
	case t.document != nil && first != 'n':
		return d.finish(t, d.readDocument(data, pos, t))
	case first == '"':
		end := d.specials.Next(pos + 1)
		if peek(data, end) != '"' {
			return d.readEscapedValue(data, pos, end, t)
		}
		if text := data[pos+1 : end]; t.isString {
			t.column.AppendRaw(text)
		} else if err := t.column.AppendText(text); err != nil {
			return d.refuseFor(t, err, data[pos:end+1])
		}
		t.column.MarkPresent()
		return end + 1
	case first-'1' < 9 && !t.isFractional:
		whole, end, fits := column.WholeNumber(data, pos)
		if next := peek(data, end); !fits || next == '.' || next|0x20 == 'e' {
			return d.readNumber(data, pos, t)
		}
		if err := t.column.AppendUint(whole); err != nil {
			return d.refuseFor(t, err, data[pos:end])
		}
		t.column.MarkPresent()
		return end
	case isDigit(first) || first == '-':
		return d.readNumber(data, pos, t)
	case first == '[' || first == '{':
		return d.finish(t, d.readContainer(data, pos, t))
	}
	return d.readWord(data, pos, t)
}

// finish completes a value that ends at end, which may be failed.
func (d *Decoder) finish(t *target, end int) int {
	if end == failed {
		// The outermost column comes last, and is the one with a name.
		d.fault.Column = t.column.Name
	} else {
		t.column.MarkPresent()
	}
	return end
}

func (d *Decoder) refuseFor(t *target, err error, value []byte) int {
	return d.finish(t, d.refuse(t.column.Refusal(err), value))
}

// readEscapedValue reads the string that opens at start and is plain up to pos.
func (d *Decoder) readEscapedValue(data []byte, start, pos int, t *target) int {
	text, end := d.readEscaped(data, start, pos)
	if end != failed {
		if err := t.column.AppendText(text); err != nil {
			return d.refuseFor(t, err, data[start:end])
		}
	}
	return d.finish(t, end)
}

// readWord reads true, false or null.
func (d *Decoder) readWord(data []byte, pos int, t *target) int {
	end := d.skip(data, pos)
	if end != failed {
		if data[pos] == 'n' {
			t.column.AppendNull()
			return end
		}
		if err := t.column.AppendBool(data[pos] == 't'); err != nil {
			return d.refuseFor(t, err, data[pos:end])
		}
	}
	return d.finish(t, end)
}

// readNumber leaves it to skipNumber to judge all but the plainest numbers.
func (d *Decoder) readNumber(data []byte, pos int, t *target) int {
	var n column.PlainNumber
	end, digits := n.Scan(data, pos), pos
	if data[pos] == '-' {
		digits++
	}
	var err error
	if next := peek(data, end); end > pos && next != '.' && next|0x20 != 'e' && (data[digits] != '0' || !isDigit(peek(data, digits+1))) {
		err = t.column.AppendPlain(n, data[pos:end])
	} else if end = d.skipNumber(data, pos); end != failed {
		err = t.column.AppendNumber(data[pos:end])
	}
	if err != nil {
		return d.refuseFor(t, err, data[pos:end])
	}
	return d.finish(t, end)
}

func (d *Decoder) readContainer(data []byte, pos int, t *target) int {
	c, isArray := t.column, data[pos] == '['
	var end int
	switch kind := c.Kind(); {
	case isArray && (kind == chtype.Array || kind == chtype.Nested):
		end = d.readArray(data, pos, t)
	case isArray && kind == chtype.QBit:
		end = d.readVector(data, pos, t)
	case kind == chtype.Variant:
		return d.readMember(data, pos, t)
	case kind == chtype.Dynamic:
		return d.readDynamic(data, pos, c)
	case kind == chtype.String:
		if end = d.skip(data, pos); end != failed {
			c.AppendRaw(data[pos:end])
		}
		return end
	case kind == chtype.Map && !isArray:
		end = d.readMap(data, pos, t)
	case kind == chtype.Map && len(t.items[0].items) > 0:
		end = d.readPairs(data, pos, t)
	case kind == chtype.Map && isEmptyArray(data, pos) && !t.inVariant:
		end = d.skip(data, pos)
	case kind == chtype.Tuple && isArray:
		end = d.readTuple(data, pos, t)
	case t.named != nil:
		end = d.readGroup(data, pos, t.named)
		t.named.catchUp()
	default:
		return d.refuseValue(data, pos, c.Refusal(fmt.Errorf("%s was found", describe(data, pos))))
	}
	if end != failed {
		c.EndRow()
	}
	return end
}

func (d *Decoder) readArray(data []byte, pos int, t *target) int {
	pos, more := d.open(data, pos, ']')
	for more {
		if d.room -= t.itemSize; d.room < 0 {
			return d.refuseSize()
		}
		pos, more = d.next(data, d.readValue(data, pos, t.items[0]), ']')
	}
	return pos
}

func (d *Decoder) readVector(data []byte, pos int, t *target) int {
	items, want := t.items[0].column, t.column.Type.Unwrap().Length
	before := items.Rows()
	end := d.readArray(data, pos, t)
	if end != failed && items.Rows()-before != want {
		return d.refuse(t.column.Refusal(fmt.Errorf("the array does not have %d items", want)), data[pos:end])
	}
	return end
}

// readMember gives an array or an object to the first member of a Variant that takes it.
func (d *Decoder) readMember(data []byte, pos int, t *target) int {
	depth, room, variants := d.depth, d.room, len(d.variants)
	for _, i := range t.column.Order() {
		member := t.items[i]
		if !member.mayTake(data[pos]) {
			continue
		}
		before := member.column.Rows()
		if end := d.readValue(data, pos, member); end != failed {
			t.column.EndMember(i)
			return end
		}
		if d.room < 0 {
			return failed
		}
		member.column.Truncate(before)
		d.depth, d.room, d.variants = depth, room, d.variants[:variants]
	}
	return d.refuseValue(data, pos, t.column.Refusal(column.ErrNoMember))
}

// mayTake spares a Variant the cost of wording a refusal that it would discard.
func (t *target) mayTake(opener byte) bool {
	switch t.column.Kind() {
	case chtype.Array, chtype.Nested, chtype.QBit:
		return opener == '['
	case chtype.JSON:
		return opener == '{'
	default:
		return t.column.Kind() == chtype.String || t.column.Kind() == chtype.Tuple || len(t.items) > 0
	}
}

// readPairs reads a Map whose keys cannot be those of an object.
func (d *Decoder) readPairs(data []byte, pos int, t *target) int {
	pos, more := d.open(data, pos, ']')
	for more {
		if d.room -= t.itemSize; d.room < 0 {
			return d.refuseSize()
		}
		if peek(data, pos) != '[' {
			return d.refuseValue(data, pos, "cannot be stored as Map: expected an array of a key and a value")
		}
		pos, more = d.next(data, d.readTuple(data, pos, t), ']')
	}
	return pos
}

func (d *Decoder) readMap(data []byte, pos int, t *target) int {
	keys := t.items[0].column
	pos, more := d.open(data, pos, '}')
	for more {
		if d.room -= t.itemSize; d.room < 0 {
			return d.refuseSize()
		}
		name, end := d.readKey(data, pos)
		if end == failed {
			return failed
		}
		if err := keys.AppendText(name); err != nil {
			return d.refuseValue(data, pos, "a key "+keys.Refusal(err))
		}
		pos, more = d.next(data, d.readValue(data, skipSpace(data, end), t.items[1]), '}')
	}
	return pos
}

func (d *Decoder) readTuple(data []byte, start int, t *target) int {
	depth, count := d.depth, 0
	pos, more := d.open(data, start, ']')
	for ; more && count < len(t.items); count++ {
		pos, more = d.next(data, d.readValue(data, pos, t.items[count]), ']')
	}
	if pos != failed && (more || count < len(t.items)) {
		d.depth = depth
		return d.refuseValue(data, start, t.column.Refusal(fmt.Errorf("the array does not have %d items", len(t.items))))
	}
	return pos
}
