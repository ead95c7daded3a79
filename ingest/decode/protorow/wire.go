package protorow

import (
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/chute-ingest/chute/ingest/decode/schemarow"
)

// failed stands for a position once the decoder's fault is set.
const failed = -1

// How values are written.
const (
	wireVarint uint8 = iota
	wireFixed32
	wireFixed64
	wireZigzag
	wireInt32
	wireUint32
	wireSigned32
	wireBytes
	wireMessage
	wireParts // a message that stands for a scalar
	wireRepeated
)

var wireTypes = [...]protowire.Type{
	wireFixed32: protowire.Fixed32Type, wireSigned32: protowire.Fixed32Type, wireFixed64: protowire.Fixed64Type,
	wireBytes: protowire.BytesType, wireMessage: protowire.BytesType, wireParts: protowire.BytesType, wireRepeated: protowire.BytesType,
}

// carries reports whether a field that is declared as wire may be found as found.
func carries(found protowire.Type, wire uint8) bool {
	return found == wireTypes[wire] || found == protowire.StartGroupType && wire >= wireMessage
}

// field is one occurrence of a field in a message.
type field struct {
	number int64
	wire   protowire.Type
	bits   uint64
	// from and to bound the contents of bytes, a message or a group.
	from, to int
}

// cell is a field's value. For a repeated field, bits is its number and data the part
// of the message that holds its items, with other fields among them.
//
// The compiler keeps a struct in registers only if it has at most four words.
type cell struct {
	bits uint64
	data []byte
}

// slot is what a message holds of one of its type's fields.
type slot struct {
	// bits is the last value, or for a message where it first occurs.
	bits     uint64
	from, to uint32
	count    uint32
}

func (d *decoder) malformed(cause string, data []byte) int {
	d.Refuse("malformed Protobuf: "+cause, data)
	return failed
}

func (d *decoder) mistyped(data []byte) bool {
	return d.Refuse("a field is not written as its type is; was the record written with another schema?", data)
}

// next reads the field at start, which is before the end of data.
func (d *decoder) next(data []byte, start int, f *field) int {
	tag, size := uint64(data[start]), 1
	if tag >= 0x80 {
		if rest := data[start+1:]; len(rest) > 0 && rest[0] < 0x80 {
			tag, size = tag&0x7f|uint64(rest[0])<<7, 2
		} else {
			tag, size = schemarow.Varint(data[start:])
		}
	}
	if size <= 0 || tag>>3-1 >= uint64(protowire.MaxValidNumber) {
		return d.malformed("a field's number is not valid", data[start:])
	}
	f.number, f.wire = int64(tag>>3), protowire.Type(tag&7)
	pos := start + size
	// Most strings are short enough for a length of one byte.
	if f.wire == protowire.BytesType && pos < len(data) && data[pos] < 0x80 && int(data[pos]) < len(data)-pos {
		f.from, f.to = pos+1, pos+1+int(data[pos])
		return f.to
	}
	return d.value(data, pos, f)
}

// value reads what follows the tag of f.
func (d *decoder) value(data []byte, pos int, f *field) int {
	rest, size := data[pos:], 0
	switch f.wire {
	case protowire.VarintType:
		f.bits, size = schemarow.Varint(rest)
	case protowire.BytesType:
		if length, head := schemarow.Varint(rest); head > 0 && length <= uint64(len(rest)-head) {
			size = head + int(length)
			f.from, f.to = pos+head, pos+size
		}
	case protowire.Fixed64Type:
		if len(rest) >= 8 {
			f.bits, size = binary.LittleEndian.Uint64(rest), 8
		}
	case protowire.Fixed32Type:
		if len(rest) >= 4 {
			f.bits, size = uint64(binary.LittleEndian.Uint32(rest)), 4
		}
	case protowire.StartGroupType:
		var contents []byte
		if contents, size = protowire.ConsumeGroup(protowire.Number(f.number), rest); size < 0 {
			return d.malformed("a group is not closed, or is nested too deep", rest)
		}
		f.from, f.to = pos, pos+len(contents)
	default:
		return d.malformed("a field's wire type is not valid", rest)
	}
	if size <= 0 {
		return d.malformed("a value is cut short, or a number has more than 64 bits", rest)
	}
	return pos + size
}

// push finds the fields of a message and returns a slot for each of its type's, which
// the caller pops. Those that the type lacks are reported as step, which may be nil, says.
//
// Fields are found before any is read because they may come in any order and more than
// once, and a column must get just one value.
func (d *decoder) push(t *schemarow.Type, data []byte, step *schemarow.Step) (slots []slot, ok bool) {
	base := len(d.slots)
	d.slots = slices.Grow(d.slots, len(t.Fields))[:base+len(t.Fields)]
	slots = d.slots[base:]
	clear(slots)
	var f field
	var end int
	for pos := 0; pos < len(data); pos = end {
		if end = d.next(data, pos, &f); end == failed {
			return nil, false
		}
		declared := t.Numbers.Get(f.number)
		if declared == nil {
			if step != nil && step.Watched {
				d.ReportNumber(step, f.number)
			}
			continue
		}
		s := &slots[declared.Index]
		switch wire := declared.Wire; {
		case wire == wireRepeated:
			if s.count == 0 {
				s.bits, s.from = uint64(f.number), uint32(pos)
			}
			s.to = uint32(end)
		case !carries(f.wire, wire):
			return nil, d.mistyped(data[pos:end])
		case wire < wireMessage:
			s.bits, s.from, s.to = f.bits, uint32(f.from), uint32(f.to)
		default:
			if s.from, s.to = uint32(f.from), uint32(f.to); s.count == 0 {
				s.bits = uint64(pos)
			}
		}
		s.count++
		for _, rival := range declared.Rivals {
			slots[rival] = slot{}
		}
	}
	return slots, true
}

func (d *decoder) pop(slots []slot) { d.slots = d.slots[:len(d.slots)-len(slots)] }

// cellOf returns the value in a slot of the message data.
func (d *decoder) cellOf(s *slot, t *schemarow.Type, data []byte) (cell, bool) {
	if s.count > 1 && (t.Wire == wireMessage || t.Wire == wireParts) {
		return d.merge(data[s.bits:])
	}
	return cell{bits: s.bits, data: data[s.from:s.to]}, true
}

// merge joins every occurrence of the first field of data, which push has checked.
// That is how Protobuf reads a message that comes more than once.
func (d *decoder) merge(data []byte) (cell, bool) {
	var first, f field
	d.next(data, 0, &first)
	start := len(d.merged)
	for pos := 0; pos < len(data); {
		if pos = d.next(data, pos, &f); f.number == first.number {
			d.merged = append(d.merged, data[f.from:f.to]...)
		}
	}
	return cell{data: d.merged[start:]}, d.Spend(1, len(d.merged)-start)
}

// items calls read for each item of a repeated field, or each entry of a map.
func (d *decoder) items(t *schemarow.Type, c cell, read func(cell) bool) bool {
	item := t
	if t.Kind == schemarow.Array {
		item = t.Elems[0]
	}
	var f field
	for pos := 0; pos < len(c.data); {
		start := pos
		switch pos = d.next(c.data, pos, &f); {
		case uint64(f.number) != c.bits:
		case carries(f.wire, item.Wire):
			if !read(cell{bits: f.bits, data: c.data[f.from:f.to]}) {
				return false
			}
		case f.wire != protowire.BytesType:
			return d.mistyped(c.data[start:pos])
		case !d.unpack(wireTypes[item.Wire], c.data[f.from:f.to], read):
			return false
		}
	}
	return true
}

func (d *decoder) unpack(wire protowire.Type, data []byte, read func(cell) bool) bool {
	f := field{wire: wire}
	for pos := 0; pos < len(data); {
		if pos = d.value(data, pos, &f); pos == failed || !read(cell{bits: f.bits}) {
			return false
		}
	}
	return true
}

// entry calls read with the key and the value of an entry of a map.
func (d *decoder) entry(t *schemarow.Type, data []byte, read func(key, value cell) bool) bool {
	slots, ok := d.push(t, data, nil)
	if !ok {
		return false
	}
	key, _ := d.cellOf(&slots[0], t.Elems[0], data) // a key is no message, and so always fits
	value, ok := d.cellOf(&slots[1], t.Elems[1], data)
	d.pop(slots)
	return ok && read(key, value)
}

// integer returns the number that bits stand for, and whether a field declared as wire can hold it.
func integer(wire uint8, bits uint64) (number int64, fits bool) {
	switch number = int64(bits); wire {
	case wireZigzag:
		return protowire.DecodeZigZag(bits), true
	case wireSigned32:
		return int64(int32(bits)), true
	case wireInt32:
		return number, number == int64(int32(bits))
	case wireUint32:
		return number, bits <= math.MaxUint32
	}
	return number, true
}

// scalar reads c into v, which is zero. A Value is too large to return cheaply.
func (d *decoder) scalar(t *schemarow.Type, c cell, v *schemarow.Value) (ok bool) {
	if t.Wire == wireParts {
		return d.fromParts(t, c.data, v)
	}
	v.Bytes = c.data
	v.Int, ok = integer(t.Wire, c.bits)
	return ok || d.refuseWide()
}

// refuseWide refuses what Protobuf's own readers would wrap.
func (d *decoder) refuseWide() bool {
	return d.Refuse("a field of 32 bits holds a larger number; was the record written with another schema?", nil)
}
