package protorow

import (
	"math"
	"slices"

	"github.com/chute-ingest/chute/ingest/decode/schemarow"
)

// take takes a step with a value that is there.
func (d *decoder) take(s *schemarow.Step, c cell) bool {
	if c.blank && s.TakesNoBlank && s.Wire == wireBytes {
		// A string without presence has no other way to say that there is no UUID, or no time.
		s.Column.AppendAbsent()
		return true
	}
	switch s.Op {
	case schemarow.OpPut, schemarow.OpInt, schemarow.OpBytes, schemarow.OpBits:
		v, ok := d.scalar(s.Type, c)
		if !ok {
			return d.Blame(s)
		}
		return d.Put(s, v)
	case schemarow.OpRecord:
		return d.takeMessage(s, c.data, false)
	case schemarow.OpRow:
		if inner := s.Steps[0]; inner.Op == schemarow.OpRecord {
			return d.BeginRow(s) && d.takeMessage(inner, c.data, true)
		}
		return d.take(s.Steps[0], c)
	case schemarow.OpList:
		return d.takeList(s, c)
	case schemarow.OpText:
		d.BeginText(s)
		return d.EndText(s, d.write(s.Type, c))
	case schemarow.OpEach:
		for _, inner := range s.Steps {
			if !d.take(inner, c) {
				return false
			}
		}
		s.End()
		return true
	default:
		d.PutNull(s)
		return true
	}
}

func (d *decoder) takeMessage(s *schemarow.Step, data []byte, isRow bool) bool {
	slots, ok := d.push(s.Type, data, s)
	if !ok {
		return false
	}
	// Other bytes can pass for a message of unknown fields, which would be a row of zeros.
	if isRow && len(data) > 0 && !slices.ContainsFunc(slots, func(s slot) bool { return s.count > 0 }) {
		return d.Refuse("no field of the record is in the schema", data)
	}
	for i, step := range s.Steps {
		found := &slots[i]
		switch {
		case step.Op == schemarow.OpSkip:
			if step.Unmatched != nil && found.count > 0 {
				d.Report(step.Unmatched)
			}
		case found.count == 0 && s.Type.Fields[i].Optional:
			ok = d.PutAbsent(step)
		case step.Op == schemarow.OpBytes && step.Wire == wireBytes && found.to > found.from:
			ok = d.PutBytes(step, data[found.from:found.to])
		case step.Op == schemarow.OpInt && isPlain(step.Wire, found.bits):
			ok = d.PutInt(step, int64(found.bits))
		case step.Op == schemarow.OpBits && step.Wire != wireParts:
			step.PutBits(found.bits)
		default:
			c, fits := d.cellOf(found, step.Type, data)
			c.blank = len(c.data) == 0 && !s.Type.Fields[i].Optional
			ok = fits && d.take(step, c)
		}
		if !ok {
			return false
		}
	}
	d.pop(slots)
	s.End()
	return true
}

// isPlain reports whether an integer is its bits, with nothing to decode or check.
func isPlain(wire uint8, bits uint64) bool {
	return wire <= wireFixed64 || (wire == wireInt32 || wire == wireUint32) && bits <= math.MaxInt32
}

func (d *decoder) takeList(s *schemarow.Step, c cell) bool {
	ok := d.items(s.Type, c, func(item cell) bool {
		if !d.Spend(1, s.Size) {
			return false
		}
		if s.Type.Kind == schemarow.Array {
			return d.take(s.Steps[0], item)
		}
		return d.entry(s.Type, item.data, func(key, value cell) bool {
			return d.take(s.Steps[0], key) && d.take(s.Steps[1], value)
		})
	})
	s.End()
	return ok
}
