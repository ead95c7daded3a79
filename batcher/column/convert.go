package column

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// The methods that convert (AppendText, AppendNumber, AppendUint, AppendInt,
// AppendBool, AppendTime) append one value or, with one of these errors, nothing.
// No error repeats the value, so all may be logged.
var (
	errRange       = errors.New("out of range")
	errFraction    = errors.New("not a whole number")
	errNotNumber   = errors.New("not a number")
	errLongNumber  = errors.New("a number of more than " + strconv.Itoa(maxNumberLength) + " characters")
	errNotBool     = errors.New("neither true nor false")
	errTooLong     = errors.New("too long")
	errSymbol      = errors.New("not one of its symbols")
	errNotUUID     = errors.New("not a UUID")
	errNotAddress  = errors.New("not an address of that family")
	errIsText      = errors.New("text was found")
	errIsNumber    = errors.New("a number was found")
	errIsBool      = errors.New("a boolean was found")
	errEarlyInJSON = errors.New("before 1970, a time inside JSON must be a whole second since 1900 UTC, as some servers store another")
	errIsTime      = errors.New("a time was found")
)

// conversion is what a column needs to check and convert values.
type conversion struct {
	// Whole numbers below plainBelow are stored as they are.
	plainBelow uint64
	// The largest magnitudes of an integer, or of a Decimal without its point.
	most, mostNegative uint256
	scale              int

	calendar
	// picky is set inside a Variant: a value that another member suits better is refused.
	picky bool
	// inJSON is set in a typed path, whose values reach the server as text.
	inJSON bool

	members []chtype.Member
	symbols *dictionary // keys are indexes of members

	cell [32]byte // a value on its way in
}

func newConversion(t *chtype.Type, r reading) conversion {
	v := conversion{scale: t.Scale, calendar: newCalendar(t, r), picky: r.picky, inJSON: r.inJSON, members: t.Members}
	switch {
	case t.Kind.IsSigned(), t.Kind == chtype.Interval:
		v.most, v.mostNegative = lowBits(8*t.Width()-1), lowBits(8*t.Width()-1)
		v.mostNegative.mulAdd(1, 1)
	case t.Kind.IsInteger():
		v.most = lowBits(8 * t.Width())
	case t.Kind == chtype.Decimal:
		for range t.Precision {
			v.most.mulAdd(10, 9)
		}
		v.mostNegative = v.most
	case t.Kind == chtype.Bool:
		v.most = lowBits(1)
	case t.Kind == chtype.IPv4 && !r.picky:
		v.most = lowBits(32)
	case t.Members != nil:
		v.symbols = newDictionary(&chtype.Type{Kind: chtype.String}, false)
		for _, member := range t.Members {
			v.symbols.add([]byte(member.Name), 0)
		}
	}
	if t.Kind != chtype.Decimal && t.Width() <= 8 && v.most[0] != 0 {
		v.plainBelow = min(v.most[0], math.MaxUint64-1) + 1
	}
	return v
}

// AppendText appends the value that text spells.
func (c *Column) AppendText(text []byte) error {
	switch c.kind {
	case chtype.String:
		c.AppendRaw(text)
		return nil
	case chtype.UInt8, chtype.UInt16, chtype.UInt32, chtype.UInt64, chtype.Int8, chtype.Int16, chtype.Int32, chtype.Int64:
		if value, end, fits := WholeNumber(text, 0); end == len(text) && end > 0 && fits {
			return c.AppendUint(value)
		}
	case chtype.FixedString:
		return c.appendPadded(text)
	case chtype.Enum8, chtype.Enum16:
		return c.appendSymbol(text)
	case chtype.Variant:
		return c.tryMembers(func(m *Column) error { return m.AppendText(text) })
	case chtype.Dynamic:
		c.endDynamic(c.appendGuess(text))
		return nil
	default:
	}
	if len(text) > 0 && (text[0] <= ' ' || text[len(text)-1] <= ' ') {
		text = bytes.TrimSpace(text)
	}
	switch c.kind {
	case chtype.Date, chtype.Date32, chtype.DateTime, chtype.DateTime64:
		return c.appendTimeText(text)
	case chtype.Time, chtype.Time64:
		return c.appendClockText(text)
	case chtype.UUID:
		return c.appendUUID(text)
	case chtype.IPv4, chtype.IPv6:
		return c.appendAddress(text)
	case chtype.Bool:
		return c.appendBoolText(text)
	case chtype.Array, chtype.Map, chtype.Tuple, chtype.Nested, chtype.QBit, chtype.JSON:
		return errIsText
	default:
		return c.AppendNumber(text)
	}
}

// AppendNumber appends a number written in decimal, with or without a fraction and
// an exponent. For a time it is an epoch, and for a String its own text.
func (c *Column) AppendNumber(text []byte) error {
	var n PlainNumber
	if len(text) > 0 && n.Scan(text, 0) == len(text) {
		return c.AppendPlain(n, text)
	}
	return c.appendAnyNumber(text)
}

func (c *Column) appendAnyNumber(text []byte) error {
	switch c.kind {
	case chtype.String, chtype.FixedString:
		return c.appendSpelled(text, errIsNumber)
	case chtype.Float32, chtype.Float64, chtype.BFloat16:
		return c.appendFloatText(text)
	case chtype.Variant:
		return c.tryMembers(func(m *Column) error { return m.AppendNumber(text) })
	case chtype.Dynamic:
		return c.appendDynamicNumber(text)
	default:
	}
	var n number
	if err := n.parse(text); err != nil {
		return err
	}
	switch {
	case c.picky && c.kind != chtype.Decimal && !n.isPlain():
		return errFraction
	case c.timeLayout != nil && c.unit == unstated:
		return c.appendLaidOut(text)
	case c.isTime():
		return c.appendEpochNumber(&n)
	case c.isClock():
		return c.appendClockNumber(&n)
	}
	magnitude, exact, fits := n.scaled(c.scale)
	switch {
	case !fits:
		return errRange
	case !exact && c.kind != chtype.Decimal:
		return errFraction
	}
	return c.appendMagnitude(n.negative, magnitude)
}

// AppendUint is AppendNumber for a whole number that is already parsed.
func (c *Column) AppendUint(v uint64) error {
	if v < c.plainBelow && c.layout == fixedLayout {
		c.put(v)
		c.markNotNull()
		return nil
	}
	return c.appendWhole(false, v)
}

// AppendInt is AppendNumber for a whole number that is already parsed.
func (c *Column) AppendInt(v int64) error {
	if v >= 0 {
		return c.AppendUint(uint64(v))
	}
	return c.appendWhole(true, -uint64(v))
}

func (c *Column) appendWhole(negative bool, v uint64) error {
	switch {
	case c.isTime() && c.timeLayout == nil:
		return c.appendEpoch(negative, v)
	case c.kind == chtype.Variant:
		return c.tryMembers(func(m *Column) error { return m.appendWhole(negative, v) })
	case c.kind == chtype.Dynamic:
		member := int64Member
		if !negative && v > math.MaxInt64 {
			member = uint64Member
		}
		c.elems[member].AppendBits(uint64(signed(negative, v)))
		c.endDynamic(member)
		return nil
	case c.kind == chtype.String || c.kind == chtype.FixedString || c.isTime() || c.isClock():
		text := c.cell[:0]
		if negative {
			text = append(text, '-')
		}
		return c.AppendNumber(strconv.AppendUint(text, v, 10))
	case c.kind == chtype.Float64:
		c.appendFloatBits(negative, math.Float64bits(float64(v)))
		return nil
	case c.kind == chtype.Float32 || c.kind == chtype.BFloat16:
		c.appendFloat32(negative, float32(v))
		return nil
	}
	magnitude := uint256{v}
	if !magnitude.shift(c.scale) {
		return errRange
	}
	return c.appendMagnitude(negative, magnitude)
}

// appendMagnitude appends a whole number, which for a Decimal is already scaled.
func (c *Column) appendMagnitude(negative bool, magnitude uint256) error {
	switch {
	case c.members != nil:
		return c.appendMember(negative, magnitude)
	case c.most[0] == 0:
		return errIsNumber
	case !negative && c.size <= 8 && magnitude[0] <= c.most[0] && magnitude[1]|magnitude[2]|magnitude[3] == 0:
		c.AppendBits(magnitude[0])
		return nil
	case negative && magnitude.exceeds(&c.mostNegative), !negative && magnitude.exceeds(&c.most):
		return errRange
	}
	if negative {
		magnitude.negate()
	}
	if c.size <= 8 {
		c.AppendBits(magnitude[0])
	} else {
		magnitude.store(&c.cell)
		c.AppendRaw(c.cell[:c.size])
	}
	return nil
}

// AppendBool appends a truth value: 1 or 0 for a number, and its name for a String.
func (c *Column) AppendBool(v bool) error {
	switch {
	case c.kind == chtype.String || c.kind == chtype.FixedString || c.members != nil:
		return c.appendSpelled(strconv.AppendBool(c.cell[:0], v), errIsBool)
	case c.kind == chtype.Variant:
		return c.tryMembers(func(m *Column) error { return m.AppendBool(v) })
	case c.kind == chtype.Dynamic:
		err := c.elems[boolMember].AppendBool(v)
		c.endDynamic(boolMember)
		return err
	case c.kind != chtype.Bool && !c.kind.IsInteger() && !c.isFloat():
		return errIsBool
	case v:
		return c.AppendUint(1)
	}
	return c.AppendUint(0)
}

// appendSpelled appends the text of a number or a truth value.
func (c *Column) appendSpelled(text []byte, refusal error) error {
	if c.picky && c.kind != chtype.String {
		return refusal
	}
	return c.AppendText(text)
}

func (c *Column) appendBoolText(text []byte) error {
	if c.picky {
		return errIsText
	}
	// By turns false and true.
	for i, word := range [...]string{"false", "true", "0", "1", "f", "t", "no", "yes", "n", "y", "off", "on"} {
		if len(text) == len(word) && strings.EqualFold(string(text), word) {
			c.AppendBits(uint64(i % 2))
			return nil
		}
	}
	return errNotBool
}

func (c *Column) appendPadded(text []byte) error {
	if len(text) > c.size {
		return errTooLong
	}
	// The zero value lends its bytes as padding.
	copy(c.zero, text)
	c.AppendRaw(c.zero)
	clear(c.zero[:len(text)])
	return nil
}

func (c *Column) appendSymbol(text []byte) error {
	if index, found := c.symbols.find(text); found {
		c.AppendBits(uint64(c.members[index].Value))
	} else if c.AppendNumber(text) != nil {
		return errSymbol
	}
	return nil
}

func (c *Column) appendMember(negative bool, magnitude uint256) error {
	if magnitude.exceeds(&uint256{math.MaxUint16}) {
		return errSymbol
	}
	value := int(magnitude[0])
	if negative {
		value = -value
	}
	byValue := func(m chtype.Member, value int) int { return cmp.Compare(int(m.Value), value) }
	if _, found := slices.BinarySearchFunc(c.members, value, byValue); !found {
		return errSymbol
	}
	c.AppendBits(uint64(value))
	return nil
}

// Refusal words an error of the conversions for people. It does not hold the value.
func (c *Column) Refusal(err error) string {
	name := c.kind.String()
	if c.kind == chtype.Decimal || c.kind == chtype.FixedString || c.kind == chtype.DateTime64 || c.kind == chtype.Time64 {
		name = c.Type.Unwrap().String()
	}
	return "cannot be stored as " + name + ": " + err.Error()
}
