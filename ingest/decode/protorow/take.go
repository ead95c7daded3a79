package protorow

import (
	"slices"

	"github.com/chute-ingest/chute/ingest/decode/schemarow"
)

// take takes a step with a value that is there. blank says that its field has no
// presence and no contents.
func (d *decoder) take(s *schemarow.Step, c cell, blank bool) bool {
	if blank && s.TakesNoBlank && s.Wire == wireBytes {
		// A string without presence has no other way to say that there is no UUID, or no time.
		s.Column.AppendAbsent()
		return true
	}
	switch s.Op {
	case schemarow.OpPut, schemarow.OpInt, schemarow.OpBytes, schemarow.OpBits:
		var v schemarow.Value
		if !d.scalar(s.Type, c, &v) {
			return d.Blame(s)
		}
		return d.Put(s, v)
	case schemarow.OpRecord:
		return d.takeMessage(s, c.data, false)
	case schemarow.OpRow:
		if inner := s.Steps[0]; inner.Op == schemarow.OpRecord {
			return d.BeginRow(s) && d.takeMessage(inner, c.data, true)
		}
		return d.take(s.Steps[0], c, blank)
	case schemarow.OpList:
		return d.takeList(s, c)
	case schemarow.OpText:
		d.BeginText(s)
		return d.EndText(s, d.write(s.Type, c))
	case schemarow.OpEach:
		for _, inner := range s.Steps {
			if !d.take(inner, c, blank) {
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
		number, fits := integer(step.Wire, found.bits)
		// Most fields are whole in their slots, and need no cell.
		whole := step.Wire < wireBytes && fits || step.Wire == wireBytes && found.to > found.from
		switch {
		case step.Op == schemarow.OpSkip:
			if step.Unmatched != nil && found.count > 0 {
				d.Report(step.Unmatched)
			}
		case found.count == 0 && s.Type.Fields[i].Optional:
			ok = d.PutAbsent(step)
		case whole && step.Op == schemarow.OpBytes:
			ok = d.PutBytes(step, data[found.from:found.to])
		case whole && step.Op == schemarow.OpInt:
			ok = d.PutInt(step, number)
		case whole && step.Op == schemarow.OpBits:
			step.PutBits(found.bits)
		case whole && step.Op == schemarow.OpPut:
			ok = d.Put(step, schemarow.Value{Int: number, Bytes: data[found.from:found.to]})
		default:
			var c cell
			c, ok = d.cellOf(found, step.Type, data)
			ok = ok && d.take(step, c, len(c.data) == 0 && !s.Type.Fields[i].Optional)
		}
		if !ok {
			return false
		}
	}
	d.pop(slots)
	s.End()
	return true
}

func (d *decoder) takeList(s *schemarow.Step, c cell) bool {
	ok := d.items(s.Type, c, func(item cell) bool {
		if !d.Spend(1, s.Size) {
			return false
		}
		if s.Type.Kind == schemarow.Array {
			return d.take(s.Steps[0], item, false)
		}
		return d.entry(s.Type, item.data, func(key, value cell) bool {
			return d.take(s.Steps[0], key, false) && d.take(s.Steps[1], value, false)
		})
	})
	s.End()
	return ok
}
