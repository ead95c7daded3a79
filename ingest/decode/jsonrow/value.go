package jsonrow

import (
	"fmt"
	"math"

	"github.com/chute-ingest/chute/internal/chtype"
)

// fill reads the value of one of a group's columns.
func (d *Decoder) fill(data []byte, pos int, t *target) int {
	t.visit = t.group.visit
	t.group.filled++
	return d.readValue(data, pos, t)
}

// readValue appends the value at pos to t's column.
func (d *Decoder) readValue(data []byte, pos int, t *target) int {
	c := t.column
	var end int
	var err error
	switch first := peek(data, pos); {
	case first == '"':
		var text []byte
		if end = plainEnd(data, pos+1); peek(data, end) == '"' {
			text, end = data[pos+1:end], end+1
		} else if text, end = d.readEscaped(data, pos, end); end == failed {
			break
		}
		if c.Kind() == chtype.String {
			c.AppendRaw(text)
		} else {
			err = c.AppendText(text)
		}
	case isDigit(first):
		var whole uint64
		if whole, end = wholeNumber(data, pos); end != failed {
			err = c.AppendUint(whole)
		} else if end = d.skipNumber(data, pos); end != failed {
			err = c.AppendNumber(data[pos:end])
		}
	case first == '-':
		var whole uint64
		if whole, end = wholeNumber(data, pos+1); end != failed && whole-1 < math.MaxInt64 {
			err = c.AppendInt(-int64(whole))
		} else if end = d.skipNumber(data, pos); end != failed {
			err = c.AppendNumber(data[pos:end])
		}
	case first == '[' || first == '{':
		end = d.readContainer(data, pos, t)
	default:
		if end = d.skip(data, pos); end == failed {
			break
		}
		if first == 'n' {
			c.AppendNull()
			return end
		}
		err = c.AppendBool(first == 't')
	}
	if err != nil {
		end = d.refuse(c.Refusal(err), data[pos:end])
	}
	if end == failed {
		// The outermost column comes last, and is the one with a name.
		d.fault.Column = c.Name
		return failed
	}
	c.MarkPresent()
	return end
}

func (d *Decoder) readContainer(data []byte, pos int, t *target) int {
	c, isArray := t.column, data[pos] == '['
	var end int
	switch kind := c.Kind(); {
	case isArray && (kind == chtype.Array || kind == chtype.Nested):
		end = d.readArray(data, pos, t)
	case kind == chtype.String:
		if end = d.skip(data, pos); end != failed {
			c.AppendRaw(data[pos:end])
		}
		return end
	case kind == chtype.Map && !isArray:
		end = d.readMap(data, pos, t)
	case kind == chtype.Map && isEmptyArray(data, pos):
		end = d.skip(data, pos)
	case kind == chtype.Tuple && isArray:
		end = d.readTuple(data, pos, t)
	case t.named != nil:
		end = d.readGroup(data, pos, t.named)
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
