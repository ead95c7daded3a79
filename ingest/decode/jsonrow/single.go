package jsonrow

import (
	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode/format"
)

// Value fills one column from JSON texts, for formats that carry JSON inside. It is
// for one goroutine.
type Value struct {
	decoder Decoder
	target  *target
}

// NewValue returns a Value that appends to c, which may be a column inside another.
func NewValue(c *column.Column) *Value { return &Value{target: newTarget(c)} }

// Append appends the one JSON value in text, as a field of a JSON record would be, and
// marks it present. It takes what the items of arrays and maps need out of *room. After
// a fault, which is valid until the next call, the caller must truncate the column.
func (v *Value) Append(text []byte, room *int) *format.Fault {
	d := &v.decoder
	d.depth, d.room, d.variants = 0, *room, d.variants[:0]
	d.markSpecials(text)
	end := d.readValue(text, skipSpace(text, 0), v.target)
	if end == failed {
		return &d.fault
	}
	if end = skipSpace(text, end); end < len(text) {
		d.malformed(text, end, "nothing more")
		d.fault.Column = v.target.column.Name
		return &d.fault
	}
	*room = d.room
	return nil
}
