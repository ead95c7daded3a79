package schemarow

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/chute-ingest/chute/batcher/column"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// conversion is the way from a scalar to its column.
type conversion uint8

const (
	bySpelling conversion = iota // its text, as in JSON
	byBool
	byInt
	byUint
	byBits
	byFloat
	byRaw
	byText
	byBytes
	byAddress
	bySymbol
	byDecimal
	byDays
	byTicks
	byInstant
	byLocalTicks
	bySeconds
	byClock
)

var errUnknownNumber = errors.New("the schema has no symbol for the number")

func scalar(t *Type, u use) *Step {
	c := u.column
	s := newStep(OpPut, t)
	s.Column, s.name, s.put = c, u.name, choose(t, c)
	switch s.put {
	case byInt:
		s.Op = OpInt
	case byRaw, byText:
		s.Op = OpBytes
	case byBits:
		s.Op = OpBits
	default:
	}
	isBlank := func(m chtype.Member) bool { return m.Name == "" }
	s.TakesNoBlank = !isText(c) && !slices.ContainsFunc(c.Type.Unwrap().Members, isBlank)
	return s
}

func isText(c *column.Column) bool {
	return c.Kind() == chtype.String || c.Kind() == chtype.FixedString
}

func isNumber(c *column.Column) bool {
	kind := c.Kind()
	return kind.IsInteger() || kind == chtype.Float32 || kind == chtype.Float64 || kind == chtype.BFloat16 || kind == chtype.Decimal
}

func choose(t *Type, c *column.Column) conversion {
	kind := c.Kind()
	switch t.Kind {
	case Bool:
		return byBool
	case Int:
		if kind == chtype.IPv4 {
			return byAddress
		}
		return byInt
	case Uint:
		return byUint
	case Float32, Float64:
		if t.Kind == Float32 && kind == chtype.Float32 || t.Kind == Float64 && kind == chtype.Float64 {
			return byBits
		}
		return byFloat
	case String, Bytes, UUID:
		return chooseForBytes(t, c)
	case Enum:
		if isNumber(c) {
			return byInt
		}
		return bySymbol
	case Decimal:
		return byDecimal
	default:
		return chooseForTime(t, c)
	}
}

func chooseForBytes(t *Type, c *column.Column) conversion {
	kind, width := c.Kind(), c.Type.Unwrap().Width()
	switch {
	case t.Kind == UUID && kind != chtype.UUID && (kind != chtype.FixedString || width != t.Size):
		return bySpelling
	case kind == chtype.String:
		return byRaw
	case t.Kind == String:
		return byText
	case kind.IsInteger() && width > 8 && width == t.Size:
		// As the server writes integers that Avro has no type for.
		return byRaw
	}
	return byBytes
}

func chooseForTime(t *Type, c *column.Column) conversion {
	switch inSeconds := t.Kind == Duration || t.Kind == Timestamp && t.Scale == 0; {
	case isNumber(c) && inSeconds:
		return bySeconds
	case isNumber(c):
		return byInt
	case (t.Kind == Duration || t.Kind == TimeOfDay) && (c.Kind() == chtype.Time || c.Kind() == chtype.Time64):
		return byClock
	case !c.IsTime():
	case t.Kind == Date:
		return byDays
	case t.Kind == LocalTimestamp:
		return byLocalTicks
	case inSeconds:
		return byInstant
	case t.Kind == Timestamp:
		return byTicks
	}
	return bySpelling
}

// Put takes an OpPut.
func (r *Reader) Put(s *Step, v Value) bool {
	var err error
	switch c, t := s.Column, s.Type; s.put {
	case byBool:
		err = c.AppendBool(v.Int != 0)
	case byInt:
		return r.PutInt(s, v.Int)
	case byUint:
		err = c.AppendUint(uint64(v.Int))
	case byBits:
		s.PutBits(uint64(v.Int))
		return true
	case byFloat:
		value, bitSize := v.float(t)
		err = c.AppendFloat(value, bitSize, &r.numeral)
	case byRaw, byText:
		return r.PutBytes(s, v.Bytes)
	case byBytes:
		err = c.AppendBytes(v.Bytes)
	case byAddress:
		// Half of all addresses are negative as a signed integer of 32 bits.
		if v.Int < 0 && v.Int >= math.MinInt32 {
			v.Int += 1 << 32
		}
		err = c.AppendInt(v.Int)
	case bySymbol:
		switch symbol := t.Symbols.Get(v.Int); {
		case symbol != nil:
			r.room -= len(symbol) // the record does not hold it
			if err = c.AppendText(symbol); r.room < 0 {
				return r.Spend(0, 0)
			}
		case isText(c):
			err = c.AppendInt(v.Int)
		default:
			err = errUnknownNumber
		}
	case byDecimal:
		err = c.AppendDecimal(v.Bytes, int(v.Int), &r.numeral)
	case byDays:
		err = c.AppendDays(v.Int)
	case byTicks:
		err = c.AppendTicks(v.Int, t.Scale)
	case byInstant:
		err = c.AppendTime(time.Unix(v.Int, int64(v.Nanos)))
	case byLocalTicks:
		err = c.AppendLocalTicks(v.Int, t.Scale)
	case bySeconds:
		r.scratch = appendSeconds(r.scratch[:0], t, v)
		err = c.AppendNumber(r.scratch)
	case byClock:
		seconds, nanos := column.SplitTicks(v.Int, t.Scale)
		// A length that would overflow is brought to one that is merely out of range.
		err = c.AppendDuration(time.Duration(min(max(seconds, -1<<32), 1<<32)*1e9 + int64(nanos) + int64(v.Nanos)))
	case bySpelling:
		r.scratch, _ = appendScalar(r.scratch[:0], t, v)
		err = c.AppendText(r.scratch)
	}
	if err != nil {
		return r.refuseValue(s, v, err)
	}
	s.Column.MarkPresent()
	return true
}

// PutInt takes an OpInt.
func (r *Reader) PutInt(s *Step, v int64) bool {
	if err := s.Column.AppendInt(v); err != nil {
		return r.refuseValue(s, Value{Int: v}, err)
	}
	s.Column.MarkPresent()
	return true
}

// PutBits takes an OpBits.
func (s *Step) PutBits(bits uint64) {
	s.Column.AppendBits(bits)
	s.Column.MarkPresent()
}

// PutBytes takes an OpBytes.
func (r *Reader) PutBytes(s *Step, v []byte) bool {
	if s.put == byRaw {
		s.Column.AppendRaw(v)
	} else if err := s.Column.AppendText(v); err != nil {
		return r.refuseValue(s, Value{Bytes: v}, err)
	}
	s.Column.MarkPresent()
	return true
}

// refuseValue refuses a scalar for which the column of s gave err.
func (r *Reader) refuseValue(s *Step, v Value, err error) bool {
	r.scratch, _ = appendScalar(r.scratch[:0], s.Type, v)
	r.Refuse(s.Column.Refusal(err), r.scratch)
	return r.Blame(s)
}

func (v Value) float(t *Type) (value float64, bitSize int) {
	if t.Kind == Float32 {
		return float64(math.Float32frombits(uint32(v.Int))), 32
	}
	return math.Float64frombits(uint64(v.Int)), 64
}
