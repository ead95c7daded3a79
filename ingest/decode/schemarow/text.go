package schemarow

import (
	"encoding/base64"
	"math"
	"strconv"
	"time"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode/format"
	"github.com/chute-ingest/chute/internal/spell"
)

// Open starts a JSON array or object in Text.
func (r *Reader) Open(bracket byte) bool {
	r.Text = append(r.Text, bracket)
	return r.Enter()
}

// Next comes before each item or key. It keeps Text within the room.
func (r *Reader) Next() bool {
	if last := r.Text[len(r.Text)-1]; last != '[' && last != '{' {
		r.Text = append(r.Text, ',')
	}
	return len(r.Text) <= r.room || r.Refuse(format.TooLarge, nil)
}

// Close ends what Open started.
func (r *Reader) Close(bracket byte) {
	r.Text = append(r.Text, bracket)
	r.Leave()
}

// WriteName writes the key of a field.
func (r *Reader) WriteName(f *Field) {
	r.scratch = append(r.scratch[:0], f.Name...)
	r.Text = append(spell.JSONString(r.Text, r.scratch), ':')
}

// WriteKey writes the key of a map.
func (r *Reader) WriteKey(t *Type, v Value) {
	r.scratch, _ = appendScalar(r.scratch[:0], t, v)
	r.Text = append(spell.JSONString(r.Text, r.scratch), ':')
}

// WriteScalar writes a scalar as a JSON value.
func (r *Reader) WriteScalar(t *Type, v Value) bool {
	switch {
	case t.Kind == String, t.Kind == Bytes && r.rawBytes:
		r.Text = spell.JSONString(r.Text, v.Bytes)
		return true
	case t.Kind == Bytes:
		r.Text = append(base64.StdEncoding.AppendEncode(append(r.Text, '"'), v.Bytes), '"')
		return true
	}
	var bare bool
	switch r.scratch, bare = appendScalar(r.scratch[:0], t, v); {
	case bare:
		r.Text = append(r.Text, r.scratch...)
	case t.Kind == Decimal:
		return r.Refuse("a decimal has more than 256 bits", nil)
	default:
		r.Text = spell.JSONString(r.Text, r.scratch)
	}
	return true
}

// appendScalar appends the text of a scalar. bare says that JSON writes it without quotes.
func appendScalar(text []byte, t *Type, v Value) (_ []byte, bare bool) {
	switch t.Kind {
	case Null:
		return append(text, "null"...), true
	case Bool:
		return strconv.AppendBool(text, v.Int != 0), true
	case Int:
		return strconv.AppendInt(text, v.Int, 10), true
	case Uint:
		return strconv.AppendUint(text, uint64(v.Int), 10), true
	case Float32, Float64:
		value, bitSize := v.float(t)
		return column.FormatFloat(text, value, bitSize), !math.IsNaN(value) && !math.IsInf(value, 0)
	case Enum:
		if symbol := t.Symbols.Get(v.Int); symbol != nil {
			return append(text, symbol...), false
		}
		return strconv.AppendInt(text, v.Int, 10), true
	case UUID:
		return spell.UUID(text, [16]byte(v.Bytes)), false
	case Decimal:
		return column.FormatDecimal(text, v.Bytes, int(v.Int))
	case Date, Timestamp, LocalTimestamp:
		return appendCalendar(text, t, v), false
	case TimeOfDay:
		seconds, nanos := column.SplitTicks(v.Int, t.Scale)
		if seconds < 0 && nanos > 0 {
			return spell.Clock(text, seconds+1, int64(nanos)-1e9), false
		}
		return spell.Clock(text, seconds, int64(nanos)), false
	case Duration:
		return append(appendSeconds(text, t, v), 's'), false
	default:
		return append(text, v.Bytes...), false
	}
}

func appendCalendar(text []byte, t *Type, v Value) []byte {
	// Package time overflows far beyond this, in days or in seconds.
	const bound = 1 << 45
	seconds, nanos := column.SplitTicks(v.Int, t.Scale)
	switch {
	case seconds < -bound || seconds > bound:
		return strconv.AppendInt(text, v.Int, 10)
	case t.Kind == Date:
		return time.Unix(seconds*86400, 0).UTC().AppendFormat(text, time.DateOnly)
	}
	text = time.Unix(seconds, int64(nanos)+int64(v.Nanos)).UTC().AppendFormat(text, time.RFC3339Nano)
	if t.Kind == LocalTimestamp {
		return text[:len(text)-len("Z")]
	}
	return text
}

// appendSeconds writes a Duration, or a Timestamp in seconds, as a number.
func appendSeconds(text []byte, t *Type, v Value) []byte {
	if t.Kind == Timestamp && v.Int < 0 && v.Nanos > 0 {
		v.Int, v.Nanos = v.Int+1, v.Nanos-1e9
	}
	return spell.Seconds(text, v.Int, int64(v.Nanos))
}
