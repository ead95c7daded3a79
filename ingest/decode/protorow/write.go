package protorow

import "github.com/chute-ingest/chute/ingest/decode/schemarow"

// write adds a value to the JSON text.
func (d *decoder) write(t *schemarow.Type, c cell) bool {
	switch t.Kind {
	case schemarow.Record:
		return d.writeMessage(t, c.data)
	case schemarow.Document:
		return d.writeDocument(t, c.data)
	case schemarow.Array:
		return d.writeItems(t, c, '[', ']')
	case schemarow.Map:
		return d.writeItems(t, c, '{', '}')
	default:
		var v schemarow.Value
		return d.scalar(t, c, &v) && d.WriteScalar(t, v)
	}
}

func (d *decoder) writeSlot(s *slot, t *schemarow.Type, data []byte) bool {
	c, ok := d.cellOf(s, t, data)
	return ok && d.write(t, c)
}

func (d *decoder) writeMessage(t *schemarow.Type, data []byte) bool {
	slots, ok := d.push(t, data, nil)
	if !ok || !d.Open('{') {
		return false
	}
	for i := range t.Fields {
		f := &t.Fields[i]
		if f.Optional && slots[i].count == 0 {
			continue
		}
		if !d.Next() {
			return false
		}
		if d.WriteName(f); !d.writeSlot(&slots[i], f.Type, data) {
			return false
		}
	}
	d.pop(slots)
	d.Close('}')
	return true
}

// writeDocument writes a Struct, a ListValue or a Value as the one field that it has.
func (d *decoder) writeDocument(t *schemarow.Type, data []byte) bool {
	slots, ok := d.push(t, data, nil)
	if !ok {
		return false
	}
	// The first field of a Value is its null.
	chosen := 0
	for i := range slots {
		if slots[i].count > 0 {
			chosen = i
		}
	}
	found := slots[chosen]
	d.pop(slots)
	return d.writeSlot(&found, t.Fields[chosen].Type, data)
}

func (d *decoder) writeItems(t *schemarow.Type, c cell, opener, closer byte) bool {
	ok := d.Open(opener) && d.items(t, c, func(item cell) bool {
		if !d.Next() {
			return false
		}
		if t.Kind == schemarow.Array {
			return d.write(t.Elems[0], item)
		}
		return d.entry(t, item.data, func(key, value cell) bool {
			var v schemarow.Value
			ok := d.scalar(t.Elems[0], key, &v)
			d.WriteKey(t.Elems[0], v)
			return ok && d.write(t.Elems[1], value)
		})
	})
	d.Close(closer)
	return ok
}
