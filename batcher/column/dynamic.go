package column

import (
	"encoding/binary"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// A Dynamic is a Variant of these members, which are in the order of their names. The
// shared one holds values of any type, each after its type, in the server's binary forms.
const (
	boolMember = iota
	dateMember
	dateTimeMember
	dateTime64Member
	float64Member
	int64Member
	sharedMember
	stringMember
	uint64Member
)

func dynamicMembers() []*chtype.Type {
	return []*chtype.Type{
		{Kind: chtype.Bool}, {Kind: chtype.Date}, {Kind: chtype.DateTime}, {Kind: chtype.DateTime64, Scale: nanosDigits},
		{Kind: chtype.Float64}, {Kind: chtype.Int64}, {Kind: chtype.String}, {Kind: chtype.String}, {Kind: chtype.UInt64},
	}
}

// endDynamic is EndMember. Beyond max_types, the less usual members give their values to the shared one.
func (c *Column) endDynamic(member int) {
	place := [...]int{
		stringMember: 1, int64Member: 2, float64Member: 3, boolMember: 4,
		dateTimeMember: 5, dateTime64Member: 6, dateMember: 7, uint64Member: 8,
	}
	if place[member] <= c.Type.Unwrap().Length {
		c.EndMember(member)
		return
	}
	c.AppendTyped(c.elems[member], 0)
	c.elems[member].Reset()
}

// AppendTyped appends a row of src to a Dynamic, as a value of src's type. That must be
// made of the types that single values get there, and of Nullable, Array, named Tuple and Dynamic.
func (c *Column) AppendTyped(src *Column, row int) {
	c.encoded = src.encodeValue(src.Type.AppendCode(c.encoded[:0]), row)
	c.elems[sharedMember].AppendRaw(c.encoded)
	c.EndMember(sharedMember)
}

// Guess returns the kind that AppendText would give text in a Dynamic.
func (c *Column) Guess(text []byte) chtype.Kind {
	member := c.appendDate(text)
	if member != stringMember {
		c.elems[member].Truncate(c.counts[member])
	}
	return c.elems[member].kind
}

// appendGuess appends text to the member that suits it, which it returns.
func (c *Column) appendGuess(text []byte) int {
	member := c.appendDate(text)
	if member == stringMember {
		c.elems[member].AppendRaw(text)
	}
	return member
}

// appendDate appends text to the narrowest time that holds it. For other text it
// appends nothing and returns stringMember.
func (c *Column) appendDate(text []byte) int {
	var t civilTime
	if !t.parseUntyped(text) {
		return stringMember
	}
	member := dateMember
	if t.hasFraction {
		member = dateTime64Member
	} else if t.hasClock {
		member = dateTimeMember
	}
	for _, member := range [2]int{member, dateTime64Member} {
		if c.elems[member].appendCivil(&t) == nil {
			return member
		}
	}
	return stringMember
}

// parseUntyped is parse for text that need not be a date at all.
func (t *civilTime) parseUntyped(text []byte) bool {
	return len(text) >= len("2024-4-2") && (text[4] == '-' || text[4] == '/') && t.parse(text)
}

// IsPastMonthEnd reports whether text is a date such as 2023-02-30. Where the server infers
// types it moves that into the next month or, beside a time in an array, rejects the block.
func IsPastMonthEnd(text []byte) bool {
	var t civilTime
	return t.parseUntyped(text) && isDate(t.year, t.month, 1) && t.day > 28 && t.day <= 31 && !isDate(t.year, t.month, t.day)
}

func (c *Column) appendDynamicNumber(text []byte) error {
	var n number
	members := []int{float64Member}
	if n.parse(text) == nil && n.isPlain() {
		members = []int{int64Member, uint64Member, stringMember}
	}
	var err error
	for _, member := range members {
		if err = c.elems[member].AppendNumber(text); err == nil {
			c.endDynamic(member)
			break
		}
	}
	return err
}

// encodeValue appends a row as RowBinary.
func (c *Column) encodeValue(out []byte, row int) []byte {
	if c.nullable {
		if out = append(out, c.nulls[row]); c.IsNull(row) {
			return out
		}
	}
	switch c.layout {
	case stringLayout:
		return append(out, c.data[c.stringStart(row):c.ends[row]]...)
	case arrayLayout:
		from, to := c.Span(row)
		for out = binary.AppendUvarint(out, uint64(to-from)); from < to; from++ {
			out = c.elems[0].encodeValue(out, from)
		}
		return out
	case tupleLayout:
		for _, elem := range c.elems {
			out = elem.encodeValue(out, row)
		}
		return out
	case variantLayout:
		if c.IsNull(row) {
			return append(out, chtype.NothingCode)
		}
		member, place := c.Member(row)
		if c.data[row] == sharedMember {
			return append(out, member.Raw(place)...)
		}
		return member.encodeValue(member.Type.AppendCode(out), place)
	default:
		return append(out, c.Raw(row)...)
	}
}
