package avrorow

import "github.com/chute-ingest/chute/ingest/decode/schemarow"

// take takes the steps in turn, so many times over.
func (d *decoder) take(data []byte, pos int, steps []*schemarow.Step, times int) int {
	for range times {
		for _, s := range steps {
			if s.Op == schemarow.OpUnion {
				if s, pos = d.choose(data, pos, s); pos == failed {
					return failed
				}
			}
			switch s.Op {
			case schemarow.OpInt:
				pos = d.takeInt(data, pos, s)
			case schemarow.OpRaw:
				pos = d.takeRaw(data, pos, s)
			case schemarow.OpPut, schemarow.OpBits:
				var v schemarow.Value
				if v, pos = d.scalar(data, pos, s.Type); pos != failed && !d.Put(s, v) {
					return failed
				}
			default:
				pos = d.takeOther(data, pos, s)
			}
			if pos == failed {
				return failed
			}
		}
	}
	return pos
}

func (d *decoder) choose(data []byte, pos int, s *schemarow.Step) (*schemarow.Step, int) {
	index, pos := d.index(data, pos, len(s.Steps))
	if pos == failed {
		return nil, failed
	}
	return s.Steps[index], pos
}

func (d *decoder) takeInt(data []byte, pos int, s *schemarow.Step) int {
	var v schemarow.Value
	if s.Wire == wireLong {
		v.Int, pos = d.long(data, pos)
	} else {
		v, pos = d.scalar(data, pos, s.Type)
	}
	if pos == failed {
		return failed
	}
	if err := s.Column.AppendInt(v.Int); err != nil {
		d.RefuseValue(s, v, err)
		return failed
	}
	s.Column.MarkPresent()
	return pos
}

func (d *decoder) takeRaw(data []byte, pos int, s *schemarow.Step) int {
	var value []byte
	if s.Wire == wireBytes {
		value, pos = d.bytes(data, pos)
	} else {
		value, pos = d.fixed(data, pos, int64(s.Type.Size))
	}
	if pos != failed {
		s.Column.AppendRaw(value)
		s.Column.MarkPresent()
	}
	return pos
}

func (d *decoder) takeOther(data []byte, pos int, s *schemarow.Step) int {
	switch s.Op {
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
