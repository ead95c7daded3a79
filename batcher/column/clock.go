package column

import (
	"bytes"
	"errors"
	"math"
	"time"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

var (
	errNotClock   = errors.New("not a time such as 03:59:00")
	errShortClock = errors.New("two numbers may be hours and minutes or minutes and seconds; write all three or state the column's layout")
)

// clockHours is the first number of hours that Time and Time64 cannot hold.
const clockHours = 1000

func (c *Column) isClock() bool { return c.kind == chtype.Time || c.kind == chtype.Time64 }

// AppendDuration appends to a Time or Time64, cutting d to the column's precision.
func (c *Column) AppendDuration(d time.Duration) error {
	switch {
	case c.kind == chtype.Variant:
		return c.tryMembers(func(m *Column) error { return m.AppendDuration(d) })
	case !c.isClock():
		return errIsTime
	}
	return c.appendStored(int64(d) / int64(powersOfTen[nanosDigits-c.scale]))
}

func (c *Column) appendClockText(text []byte) error {
	if c.timeLayout != nil {
		return c.appendLaidOut(text)
	}
	switch bytes.Count(text, []byte(":")) {
	case 0:
		return c.AppendNumber(text)
	case 1:
		return errShortClock
	}
	negative, text := cutSign(text)
	var t civilTime
	s := timeScanner{rest: text}
	t.hour = s.digits(1, 4)
	s.expect(':')
	t.minute = s.digits(2, 2)
	s.expect(':')
	t.second = s.digits(2, 2)
	if len(t.cutFraction(s.rest)) > 0 || s.failed {
		return errNotClock
	}
	return c.appendClock(negative, &t)
}

func (c *Column) appendClock(negative bool, t *civilTime) error {
	if t.minute > 59 || t.second > 59 {
		return errNoSuchDay
	}
	nanos := uint64(t.hour*3600+t.minute*60+t.second)*1e9 + uint64(t.nanos)
	return c.AppendDuration(time.Duration(signed(negative, nanos)))
}

// appendClockNumber reads seconds unless a unit is stated. For a whole number the server
// counts the column's ticks, so where those are not seconds it is in doubt.
func (c *Column) appendClockNumber(n *number) error {
	nanos, _, fits := n.scaled(nanosDigits - max(c.unit, 0))
	switch {
	case c.unit == unstated && c.scale > 0 && n.isPlain() && nanos != uint256{}:
		return errNoUnit
	case !fits || nanos.exceeds(&uint256{math.MaxInt64}):
		return errRange
	}
	return c.AppendDuration(time.Duration(signed(n.negative, nanos[0])))
}
