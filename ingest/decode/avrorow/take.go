package avrorow

import (
	"encoding/binary"

	"github.com/chute-ingest/chute/ingest/decode/schemarow"
)

// take takes the steps in turn, so many times over.
func (d *decoder) take(data []byte, pos int, steps []*schemarow.Step, times int) int {
	for i, left := 0, times*len(steps); left > 0; i, left = i+1, left-1 {
		if i == len(steps) {
			i = 0
		}
		s := steps[i]
		if index, isSmall := small(data, pos); s.Op == schemarow.OpUnion && isSmall && index < len(s.Steps) {
			s, pos = s.Steps[index], pos+1
		}
		ok := true
		switch {
		case s.Op == schemarow.OpBytes && s.Wire == wireBytes:
			var value []byte
			if size, isSmall := small(data, pos); isSmall && size < len(data)-pos {
				value, pos = data[pos+1:pos+1+size], pos+1+size
			} else if value, pos = d.bytes(data, pos); pos == failed {
				return failed
			}
			ok = d.PutBytes(s, value)
		case s.Op == schemarow.OpInt && s.Wire == wireLong:
			var value int64
			value, pos = d.long(data, pos)
			ok = pos != failed && d.PutInt(s, value)
		case s.Op == schemarow.OpBits && s.Wire == wireDouble && len(data)-pos >= 8:
			s.PutBits(binary.LittleEndian.Uint64(data[pos:]))
			pos += 8
		default:
			pos = d.takeOther(data, pos, s)
		}
		if !ok || pos == failed {
			return failed
		}
	}
	return pos
}

// small reads a number from 0 to 63, which takes one byte, as most lengths and choices do.
func small(data []byte, pos int) (int, bool) {
	if uint(pos) >= uint(len(data)) {
		return 0, false
	}
	return int(data[pos] >> 1), data[pos]&0x81 == 0
}

func (d *decoder) takeOther(data []byte, pos int, s *schemarow.Step) int {
	switch s.Op {
	case schemarow.OpPut, schemarow.OpInt, schemarow.OpBits, schemarow.OpBytes:
		var v schemarow.Value
		if v, pos = d.scalar(data, pos, s.Type); pos != failed && !d.Put(s, v) {
			return failed
		}
	case schemarow.OpUnion:
		index, pos := d.index(data, pos, len(s.Steps))
		if pos == failed {
			return failed
		}
		return d.take(data, pos, s.Steps[index:index+1], 1)
	case schemarow.OpSkip:
		if s.Unmatched != nil {
			d.Report(s.Unmatched)
		}
		return d.skip(data, pos, s.Type)
	case schemarow.OpNull:
		d.PutNull(s)
		return d.skip(data, pos, s.Type)
	case schemarow.OpText:
		d.BeginText(s)
		if pos = d.write(data, pos, s.Type); !d.EndText(s, pos != failed) {
			return failed
		}
	case schemarow.OpEach:
		start := pos
		for i := 0; i < len(s.Steps) && pos != failed; i++ {
			pos = d.take(data, start, s.Steps[i:i+1], 1)
		}
		if pos != failed {
			s.End()
		}
	case schemarow.OpRow:
		if !d.BeginRow(s) {
			return failed
		}
		return d.take(data, pos, s.Steps, 1)
	case schemarow.OpList:
		return d.takeList(data, pos, s)
	default:
		if pos = d.take(data, pos, s.Steps, 1); pos != failed {
			s.End()
		}
	}
	return pos
}

func (d *decoder) takeList(data []byte, pos int, s *schemarow.Step) int {
	for pos != failed {
		var count int
		if count, pos = d.block(data, pos, s.Type); count == 0 {
			s.End()
			return pos
		}
		if !d.Spend(count, s.Size) {
			return failed
		}
		pos = d.take(data, pos, s.Steps, count)
	}
	return failed
}
