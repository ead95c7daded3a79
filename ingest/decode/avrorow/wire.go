package avrorow

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/chute-ingest/chute/ingest/decode/schemarow"
)

const (
	failed = -1
	// maxEmptyItems bounds the items that take no bytes, which a record's size does not.
	maxEmptyItems = 100_000

	endsEarly = "the record ends inside a value"
)

func (d *decoder) malformed(cause string, data []byte, pos int) int {
	d.Refuse("malformed Avro: "+cause+"; was the record written with another schema?", data[min(pos, len(data)):])
	return failed
}

func (d *decoder) long(data []byte, pos int) (int64, int) {
	u, size := schemarow.Varint(data[pos:])
	if size <= 0 {
		return 0, d.malformed("a number is cut short or has more than 64 bits", data, pos)
	}
	return int64(u>>1) ^ -int64(u&1), pos + size
}

func (d *decoder) fixed(data []byte, pos int, size int64) ([]byte, int) {
	if uint64(size) > uint64(len(data)-pos) {
		return nil, d.malformed(endsEarly, data, pos)
	}
	return data[pos : pos+int(size)], pos + int(size)
}

func (d *decoder) bytes(data []byte, pos int) ([]byte, int) {
	size, pos := d.long(data, pos)
	if pos == failed {
		return nil, failed
	}
	return d.fixed(data, pos, size)
}

// index reads the choice of a union or an enum.
func (d *decoder) index(data []byte, pos, choices int) (int, int) {
	index, end := d.long(data, pos)
	if end != failed && uint64(index) >= uint64(choices) {
		return 0, d.malformed("a union or an enum has no such member", data, pos)
	}
	return int(index), end
}

// block reads the start of a block of an array or a map. Its count is 0 at their end
// and after a fault.
func (d *decoder) block(data []byte, start int, t *schemarow.Type) (count, pos int) {
	declared, pos := d.long(data, start)
	if declared < 0 {
		// The size in bytes follows, which reading every item makes needless.
		declared = -declared
		_, pos = d.long(data, pos)
	}
	if pos == failed || !d.admit(declared, t.Elems[0], data[pos:]) {
		return 0, failed
	}
	return int(declared), pos
}

// admit checks a declared number of values against the data that should hold them.
func (d *decoder) admit(count int64, t *schemarow.Type, data []byte) bool {
	switch {
	case !t.Empty && uint64(count) > uint64(len(data)):
		d.malformed("more items are declared than the record has bytes", data, 0)
		return false
	case !t.Empty:
		return true
	case uint64(count) > uint64(d.emptyItems):
		return d.Refuse("the record declares more than "+strconv.Itoa(maxEmptyItems)+" items that take no bytes", nil)
	}
	d.emptyItems -= int(count)
	return true
}

func (d *decoder) scalar(data []byte, start int, t *schemarow.Type) (v schemarow.Value, pos int) {
	switch t.Wire {
	case wireLong:
		v.Int, pos = d.long(data, start)
	case wireBytes:
		v.Int = int64(t.Scale)
		v.Bytes, pos = d.bytes(data, start)
	case wireFixed:
		v.Int = int64(t.Scale)
		v.Bytes, pos = d.fixed(data, start, int64(t.Size))
	case wireBool:
		if start == len(data) || data[start] > 1 {
			return v, d.malformed("a boolean is neither 0 nor 1", data, start)
		}
		v.Int, pos = int64(data[start]), start+1
	case wireFloat:
		if _, pos = d.fixed(data, start, 4); pos != failed {
			v.Int = int64(binary.LittleEndian.Uint32(data[start:]))
		}
	case wireDouble:
		if _, pos = d.fixed(data, start, 8); pos != failed {
			v.Int = int64(binary.LittleEndian.Uint64(data[start:]))
		}
	case wireEnum:
		index, end := d.index(data, start, t.Size)
		v.Int, pos = int64(index), end
	case wireBig, wireScaled:
		return d.decimalWithScale(data, start, t.Wire)
	default:
		pos = start
	}
	return v, pos
}

func (d *decoder) decimalWithScale(data []byte, start int, wire uint8) (v schemarow.Value, pos int) {
	if wire == wireScaled {
		if v.Int, pos = d.long(data, start); pos != failed {
			v.Bytes, pos = d.bytes(data, pos)
		}
	} else {
		var inner []byte
		if inner, pos = d.bytes(data, start); pos == failed {
			return v, failed
		}
		var end int
		if v.Bytes, end = d.bytes(inner, 0); end != failed {
			v.Int, end = d.long(inner, end)
		}
		if end != len(inner) {
			return v, d.malformed("a big-decimal is not digits and a scale", data, start)
		}
	}
	if pos != failed && (v.Int < math.MinInt32 || v.Int > math.MaxInt32) {
		return v, d.malformed("the scale of a decimal is out of range", data, start)
	}
	return v, pos
}
