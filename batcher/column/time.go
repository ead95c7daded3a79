package column

import (
	"errors"
	"math"
	"time"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

var (
	errNotTime   = errors.New("not a date or time that starts with the year, such as 2024-04-02 03:59:00, nor an epoch; for another form, state the column's layout")
	errDayCount  = errors.New("a few digits as text may be a year, a spreadsheet's day or days since 1970; write the date with dashes")
	errNoSuchDay = errors.New("no such date or time of day")
	errSkipped   = errors.New("the clocks skipped that time in the column's zone")
	errEndOfTime = errors.New("the epoch may mean 9999-12-31, which is out of range, or in a finer unit 1978-01-11")
	errNoUnit    = errors.New("the number's size does not tell its unit; state the column's unit or layout")
)

const (
	secondsPerDay = 86400
	nanosDigits   = 9
	// The years that Date32 and DateTime64 cover on every server.
	firstYear, lastYear = 1900, 2299
)

// calendar is what a column needs to convert times.
type calendar struct {
	zone       *time.Location
	unit       int // the digits of an epoch that are fractions of a second, or unstated
	timeLayout *timeLayout
	// The range of the stored value: days, seconds or ticks.
	earliest, latest int64
	// A stretch of time, in epoch seconds, throughout which the zone has one offset.
	from, until, offset int64
}

func newCalendar(t *chtype.Type, r reading) calendar {
	zone := r.zone
	k := calendar{zone: zone, unit: r.unit, timeLayout: r.layout}
	switch t.Kind {
	case chtype.Time, chtype.Time64:
		k.latest = clockHours*3600*int64(powersOfTen[t.Scale]) - 1
		k.earliest = -k.latest
	case chtype.Date:
		k.latest = math.MaxUint16
	case chtype.Date32:
		k.earliest, k.latest = epochDay(firstYear, 1, 1), epochDay(lastYear, 12, 31)
	case chtype.DateTime:
		k.latest = math.MaxUint32
	case chtype.DateTime64:
		ticks := int64(powersOfTen[t.Scale])
		k.earliest = time.Date(firstYear, 1, 1, 0, 0, 0, 0, zone).Unix() * ticks
		k.latest = math.MaxInt64
		if t.Scale < nanosDigits {
			k.latest = time.Date(lastYear+1, 1, 1, 0, 0, 0, 0, zone).Unix()*ticks - 1
		}
	default:
		k.timeLayout = nil
	}
	return k
}

// offsetAt returns the zone's offset at an instant.
func (k *calendar) offsetAt(seconds int64) int64 {
	if seconds < k.from || seconds >= k.until {
		at := time.Unix(seconds, 0).In(k.zone)
		_, offset := at.Zone()
		from, until := at.ZoneBounds()
		k.from, k.until, k.offset = from.Unix(), until.Unix(), int64(offset)
		if until.IsZero() {
			k.until = math.MaxInt64
		}
	}
	return k.offset
}

// instantOf returns when the zone's clocks showed wall. If they showed it twice it
// is the first time, as on the server.
func (k *calendar) instantOf(wall int64) (seconds int64, exists bool) {
	for _, near := range [2]int64{wall - secondsPerDay, wall + secondsPerDay} {
		if offset := k.offsetAt(near); k.offsetAt(wall-offset) == offset {
			return wall - offset, true
		}
	}
	return 0, false
}

// epochDay returns the days from 1970-01-01 to a date of the years 0 to 9999.
func epochDay(year, month, day int) int64 {
	// Years that start in March end with the leap day. 400 more keep them positive.
	y, m := uint32(year+400), uint32(month)
	if m <= 2 {
		y, m = y-1, m+12
	}
	const daysTo1970 = 146097 + 719468
	return int64(365*y+y/4-y/100+y/400+(153*(m-3)+2)/5) + int64(day-1) - daysTo1970
}

func isDate(year, month, day int) bool {
	return month >= 1 && month <= 12 && day >= 1 &&
		(day <= 28 || epochDay(year, month, day) < epochDay(year, month+1, 1))
}

func (c *Column) isTime() bool { return c.kind >= chtype.Date && c.kind <= chtype.DateTime64 }

func (c *Column) isDay() bool { return c.kind == chtype.Date || c.kind == chtype.Date32 }

// AppendTime appends an instant, cut to the column's precision. For a Date it is
// the day on which the instant falls in the column's zone.
func (c *Column) AppendTime(t time.Time) error {
	switch {
	case c.kind == chtype.Variant:
		return c.tryMembers(func(m *Column) error { return m.AppendTime(t) })
	case c.kind == chtype.Dynamic:
		err := c.elems[dateTime64Member].AppendTime(t)
		if err == nil {
			c.endDynamic(dateTime64Member)
		}
		return err
	case !c.isTime(), c.picky && c.isDay() && (t.Unix()+c.offsetAt(t.Unix()))%secondsPerDay != 0:
		return errIsTime
	}
	return c.appendInstant(t.Unix(), uint32(t.Nanosecond()))
}

func (c *Column) appendInstant(seconds int64, nanos uint32) error {
	// Wider than any column's range, and narrow enough for the sums below.
	const bound = 1 << 34
	if seconds < -bound || seconds > bound {
		return errRange
	}
	if c.isDay() {
		return c.appendStored((seconds+c.offsetAt(seconds)+bound*secondsPerDay)/secondsPerDay - bound)
	}
	if c.scale == nanosDigits && (seconds > math.MaxInt64/int64(1e9) || seconds < math.MinInt64/int64(1e9)) {
		return errRange
	}
	// A sum that wraps here comes out before the earliest time.
	return c.appendStored(seconds*int64(powersOfTen[c.scale]) + int64(nanos/uint32(powersOfTen[nanosDigits-c.scale])))
}

func (c *Column) appendStored(v int64) error {
	if v < c.earliest || v > c.latest {
		return errRange
	}
	if v < 0 && c.inJSON && c.kind == chtype.DateTime64 {
		if seconds, nanos := SplitTicks(v, c.scale); nanos != 0 || seconds < epochDay(firstYear, 1, 1)*secondsPerDay {
			return errEarlyInJSON
		}
	}
	c.AppendBits(uint64(v))
	return nil
}

// epochDigits returns how many of a whole epoch's digits are fractions of a second.
func (c *Column) epochDigits(epoch uint64) int {
	switch {
	case c.unit != unstated:
		return c.unit
	case epoch < 1e11:
		return 0
	case epoch < 1e14:
		return 3
	case epoch < 1e17:
		return 6
	}
	return nanosDigits
}

// For a Date, smaller numbers count days, and those between the two are YYYYMMDD.
// For a time, neither can be told from an epoch of some unit near 1970.
const eightDigits, nineDigits = 1e7, 1e8

// 9999-12-31 is a common mark for "never". Its epoch is so large that it falls into
// the next band, and would be read there as one of these seconds of January 1978.
const endOfTimeFrom, endOfTimeUntil = 253402214, 253402301

// The seconds of the years 2001 to 2103.
const likelyFrom, likelyUntil = 1e9, 42e8

// doubt returns why the size of an epoch is not enough to take digits for its unit, or nil.
func (c *Column) doubt(negative bool, epoch uint64, digits int) error {
	unit, tick := powersOfTen[digits], powersOfTen[c.scale]
	switch {
	case c.unit != unstated:
		return nil
	case epoch < nineDigits:
		return errNoUnit
	case c.scale%3 != 0 && epoch/tick >= likelyFrom && epoch/tick < likelyUntil:
		// The server would count the column's ticks.
		return errNoUnit
	case digits > 0 && !negative && epoch >= endOfTimeFrom*unit && epoch < endOfTimeUntil*unit:
		return errEndOfTime
	case c.picky && (c.isDay() || c.kind == chtype.DateTime && digits > 0):
		return errRange
	}
	return nil
}

func (c *Column) appendEpoch(negative bool, epoch uint64) error {
	switch {
	case epoch == 0:
		return c.appendStored(0)
	case !c.isDay() || c.unit != unstated:
	case epoch < eightDigits:
		return c.appendStored(signed(negative, epoch))
	case epoch < nineDigits && !negative:
		year, month, day := int(epoch/1e4), int(epoch/100%100), int(epoch%100)
		if !isDate(year, month, day) {
			return errNoSuchDay
		}
		return c.appendStored(epochDay(year, month, day))
	}
	digits := c.epochDigits(epoch)
	unit := powersOfTen[digits]
	switch err := c.doubt(negative, epoch, digits); {
	case err != nil:
		return err
	case epoch/unit > math.MaxInt64:
		return errRange
	case !c.isDay() && digits == c.scale && epoch <= math.MaxInt64:
		return c.appendStored(signed(negative, epoch))
	}
	return c.appendSince1970(negative, epoch/unit, epoch%unit*powersOfTen[nanosDigits-digits])
}

func (c *Column) appendEpochNumber(n *number) error {
	whole, exact, fits := n.scaled(0)
	digits := c.epochDigits(whole[0])
	switch {
	case !fits || whole.exceeds(&uint256{math.MaxUint64}) || whole[0]/powersOfTen[digits] > math.MaxInt64:
		return errRange
	case exact:
		return c.appendEpoch(n.negative, whole[0])
	case c.isDay() && c.unit == unstated && whole[0] < nineDigits:
		return errFraction
	}
	if err := c.doubt(n.negative, whole[0], digits); err != nil {
		return err
	}
	nanos, _, _ := n.scaled(nanosDigits - digits)
	fraction := nanos.divide(1e9)
	return c.appendSince1970(n.negative, nanos[0], fraction)
}

func (c *Column) appendSince1970(negative bool, seconds, nanos uint64) error {
	if negative && nanos > 0 {
		seconds, nanos = seconds+1, 1e9-nanos
	}
	return c.appendInstant(signed(negative, seconds), uint32(nanos))
}

func signed(negative bool, magnitude uint64) int64 {
	if negative {
		return -int64(magnitude)
	}
	return int64(magnitude)
}

func (c *Column) appendTimeText(text []byte) error {
	if c.timeLayout != nil {
		return c.appendLaidOut(text)
	}
	var t civilTime
	if !t.parse(text) || (c.unit != unstated || len(text) == len("20240402") && !c.isDay()) && allDigits(text) {
		if c.picky && c.isDay() {
			return errNotTime
		}
		if c.isDay() && c.unit == unstated && len(text) < len("20240402") && allDigits(text) {
			return errDayCount
		}
		err := c.AppendNumber(text)
		if errors.Is(err, errNotNumber) {
			return errNotTime
		}
		return err
	}
	return c.appendCivil(&t)
}

func (c *Column) appendCivil(t *civilTime) error {
	if !isDate(t.year, t.month, t.day) || t.hour > 23 || t.minute > 59 || t.second > 59 {
		return errNoSuchDay
	}
	if c.picky && t.hasClock && c.isDay() {
		return errIsTime
	}
	day := epochDay(t.year, t.month, t.day)
	wall := day*secondsPerDay + int64(t.hour*3600+t.minute*60+t.second)
	switch {
	case t.hasOffset:
		return c.appendInstant(wall-int64(t.offset), t.nanos)
	case c.isDay():
		return c.appendStored(day)
	}
	seconds, exists := c.instantOf(wall)
	if !exists && !t.hasClock {
		// Where the clocks skip midnight, the day starts when they jump.
		seconds = wall - c.offsetAt(wall-secondsPerDay)
		exists = seconds+c.offsetAt(seconds) < wall+secondsPerDay
	}
	if !exists {
		return errSkipped
	}
	return c.appendInstant(seconds, t.nanos)
}
