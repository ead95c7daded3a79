package avrorow

import "github.com/chute-ingest/chute/ingest/decode/schemarow"

// The ways through a value that follow its type and not a step, and so may go to any depth.

// skip checks a value and keeps nothing of it.
func (d *decoder) skip(data []byte, pos int, t *schemarow.Type) int {
	switch {
	case t.Empty:
		return pos
	case t.Wire != wireComplex:
		_, pos = d.scalar(data, pos, t)
		return pos
	case t.Kind == schemarow.Union:
		index, pos := d.index(data, pos, len(t.Elems))
		if pos == failed {
			return failed
		}
		return d.skip(data, pos, t.Elems[index])
	case !d.Enter():
		return failed
	case t.Kind == schemarow.Record:
		for i := 0; i < len(t.Fields) && pos != failed; i++ {
			pos = d.skip(data, pos, t.Fields[i].Type)
		}
	default:
		pos = d.items(data, pos, t, func(pos int) int {
			for i := 0; i < len(t.Elems) && pos != failed; i++ {
				pos = d.skip(data, pos, t.Elems[i])
			}
			return pos
		})
	}
	d.Leave()
	return pos
}

// items calls read for each item of an array or a map.
func (d *decoder) items(data []byte, pos int, t *schemarow.Type, read func(pos int) int) int {
	for left := 0; pos != failed; left-- {
		if left == 0 {
			if left, pos = d.block(data, pos, t); left == 0 {
				break
			}
		}
		pos = read(pos)
	}
	return pos
}

// write adds a value to the JSON text.
func (d *decoder) write(data []byte, pos int, t *schemarow.Type) int {
	switch t.Kind {
	case schemarow.Union:
		index, pos := d.index(data, pos, len(t.Elems))
		if pos == failed {
			return failed
		}
		return d.write(data, pos, t.Elems[index])
	case schemarow.Record:
		return d.writeRecord(data, pos, t)
	case schemarow.Array:
		return d.writeItems(data, pos, t, '[', ']')
	case schemarow.Map:
		return d.writeItems(data, pos, t, '{', '}')
	default:
		v, pos := d.scalar(data, pos, t)
		if pos == failed || !d.WriteScalar(t, v) {
			return failed
		}
		return pos
	}
}

func (d *decoder) writeRecord(data []byte, pos int, t *schemarow.Type) int {
	if !d.Open('{') {
		return failed
	}
	for i := range t.Fields {
		if pos == failed || !d.Next() {
			return failed
		}
		d.WriteName(&t.Fields[i])
		pos = d.write(data, pos, t.Fields[i].Type)
	}
	d.Close('}')
	return pos
}

func (d *decoder) writeItems(data []byte, pos int, t *schemarow.Type, opener, closer byte) int {
	if !d.Open(opener) {
		return failed
	}
	pos = d.items(data, pos, t, func(pos int) int {
		if !d.Next() {
			return failed
		}
		if t.Kind == schemarow.Map {
			var key schemarow.Value
			if key, pos = d.scalar(data, pos, t.Elems[0]); pos == failed {
				return failed
			}
			d.WriteKey(t.Elems[0], key)
		}
		return d.write(data, pos, t.Elems[len(t.Elems)-1])
	})
	d.Close(closer)
	return pos
}
