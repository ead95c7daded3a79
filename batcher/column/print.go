package column

import (
	"encoding/binary"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"time"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/internal/spell"
)

// Paths returns a column for each typed path of a JSON, parallel to its type's Names. They
// are not sent: a value is converted there, and goes back into the text through AppendJSON.
// A Dynamic in them is of kind JSON, and holds any JSON text.
func (c *Column) Paths() []*Column { return c.paths }

// AppendJSON appends a row of one of Paths to out, in a form that the server reads back exactly.
func (c *Column) AppendJSON(out []byte, row int) []byte {
	switch {
	case c.IsNull(row):
		return append(out, "null"...)
	case c.kind == chtype.JSON:
		return append(out, c.Raw(row)...)
	case c.kind == chtype.Bool:
		return strconv.AppendBool(out, c.Raw(row)[0] != 0)
	case c.kind == chtype.String || c.kind == chtype.FixedString:
		return spell.JSONString(out, c.Raw(row))
	case c.layout == variantLayout:
		member, place := c.Member(row)
		return member.AppendJSON(out, place)
	case c.layout == tupleLayout:
		out = append(out, '[')
		for _, elem := range c.elems {
			out = append(elem.AppendJSON(out, row), ',')
		}
		return closeList(out, ']')
	case c.kind == chtype.Map:
		out = append(out, '{')
		for item, to := c.Span(row); item < to; item++ {
			out = append(c.elems[1].AppendJSON(append(c.elems[0].AppendJSON(out, item), ':'), item), ',')
		}
		return closeList(out, '}')
	case c.layout == arrayLayout:
		out = append(out, '[')
		for item, to := c.Span(row); item < to; item++ {
			out = append(c.elems[0].AppendJSON(out, item), ',')
		}
		return closeList(out, ']')
	}
	raw := c.Raw(row)
	negative, magnitude := c.integerOf(raw)
	switch {
	case c.members != nil:
		value := signed(negative, magnitude[0])
		index := slices.IndexFunc(c.members, func(m chtype.Member) bool { return int64(m.Value) == value })
		return spell.JSONString(out, c.members[index].Name)
	case c.kind.IsInteger() && c.size <= 8:
		return appendDecimal(out, negative, magnitude, 0)
	case c.inJSON && !c.picky && (c.kind == chtype.Float32 || c.kind == chtype.Float64):
		number := math.Float64frombits(magnitude[0])
		if c.kind == chtype.Float32 {
			number = float64(math.Float32frombits(uint32(magnitude[0])))
		}
		// Older servers round a float in quotes wrongly. The exponent keeps it from being taken for an integer.
		if !math.IsNaN(number) && !math.IsInf(number, 0) {
			return strconv.AppendFloat(out, number, 'e', -1, 64)
		}
	}
	// The server reads a bare number through a float.
	return append(c.appendPlainText(append(out, '"'), raw, negative, magnitude), '"')
}

func closeList(out []byte, closer byte) []byte {
	if out[len(out)-1] == ',' {
		out = out[:len(out)-1]
	}
	return append(out, closer)
}

func (c *Column) integerOf(raw []byte) (negative bool, magnitude uint256) {
	var cell [32]byte
	if negative = (c.mostNegative != uint256{} || c.earliest < 0 || c.members != nil) && raw[len(raw)-1] >= 0x80; negative {
		for i := range cell {
			cell[i] = 0xff
		}
	}
	copy(cell[:], raw)
	for i := range magnitude {
		magnitude[i] = binary.LittleEndian.Uint64(cell[8*i:])
	}
	if negative {
		magnitude.negate()
	}
	return negative, magnitude
}

// appendPlainText appends a value whose text needs no escapes.
func (c *Column) appendPlainText(out, raw []byte, negative bool, magnitude uint256) []byte {
	value, ticks := signed(negative, magnitude[0]), int64(powersOfTen[min(c.scale, nanosDigits)])
	switch c.kind {
	case chtype.Float32:
		return strconv.AppendFloat(out, float64(math.Float32frombits(uint32(value))), 'g', -1, 32)
	case chtype.Float64:
		return strconv.AppendFloat(out, math.Float64frombits(magnitude[0]), 'g', -1, 64)
	case chtype.UUID:
		return spell.UUID(out, spell.SwapUUID(raw))
	case chtype.IPv4:
		return spell.IPv4(out, uint32(value))
	case chtype.IPv6:
		return netip.AddrFrom16([16]byte(raw)).AppendTo(out)
	case chtype.Date, chtype.Date32:
		return time.Unix(value*secondsPerDay, 0).UTC().AppendFormat(out, time.DateOnly)
	case chtype.DateTime, chtype.DateTime64:
		return time.Unix(value/ticks, value%ticks*(1e9/ticks)).UTC().AppendFormat(out, time.RFC3339Nano)
	case chtype.Time, chtype.Time64:
		return spell.Clock(out, value/ticks, value%ticks*(1e9/ticks))
	default:
		return appendDecimal(out, negative, magnitude, c.scale)
	}
}

func appendDecimal(out []byte, negative bool, magnitude uint256, scale int) []byte {
	if negative {
		out = append(out, '-')
	}
	start := len(out)
	for place := 0; place <= scale || magnitude != (uint256{}); place++ {
		if place == scale && scale > 0 {
			out = append(out, '.')
		}
		out = append(out, '0'+byte(magnitude.divide(10)))
	}
	slices.Reverse(out[start:])
	return out
}
