package expr

import (
	"math"
	"time"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

const (
	secondsPerHour = 60 * 60
	secondsPerDay  = 24 * secondsPerHour

	// The server's calendar holds the years 1900 to 2299.
	firstDay = -25567
	lastDay  = 120529
)

func floorDivide(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

func offsetAt(second int64, zone *time.Location) int64 {
	_, offset := time.Unix(second, 0).In(zone).Zone()
	return int64(offset)
}

// dayOf returns the number of the day that at is in, in its own zone.
func dayOf(at time.Time) int64 {
	_, offset := at.Zone()
	return floorDivide(at.Unix()+int64(offset), secondsPerDay)
}

func dayOfDate(year int, month time.Month) int64 {
	return dayOf(time.Date(year, month, 1, 0, 0, 0, 0, time.UTC))
}

// dayStart returns the first second of a day, also where midnight is skipped or repeated.
func dayStart(day int64, zone *time.Location) int64 {
	midnight := day * secondsPerDay
	before, after := midnight-offsetAt(midnight-secondsPerDay, zone), midnight-offsetAt(midnight+secondsPerDay, zone)
	if first := min(before, after); first+offsetAt(first, zone) >= midnight {
		return first
	}
	return max(before, after)
}

// dayStartSince1970 is dayStart as the server has it for its unsigned types: an
// earlier day gives way to the first that starts in 1970 in UTC too.
func dayStartSince1970(day int64, zone *time.Location) int64 {
	if start := dayStart(max(day, 0), zone); start >= 0 {
		return start
	}
	return dayStart(1, zone)
}

// timeReader returns how to read a value of t: an instant in the zone, a date as its midnight in UTC.
func timeReader(t *chtype.Type, zone *time.Location) func(x uint64) (time.Time, fault) {
	perSecond, nanoseconds := powerOfTen(t.Scale), powerOfTen(9-t.Scale)
	return func(x uint64) (time.Time, fault) {
		var at time.Time
		if isDate(t) {
			at = time.Unix(int64(x)*secondsPerDay, 0).UTC()
		} else {
			at = time.Unix(int64(x)/perSecond, int64(x)%perSecond*nanoseconds).In(zone)
		}
		if day := dayOf(at); day < firstDay || day > lastDay {
			return at, unsureTime
		}
		return at, noFault
	}
}

// dayAs returns a day as a Date or Date32.
func dayAs(t *chtype.Type, day int64) (uint64, fault) {
	if day < firstDay || day > lastDay || !wordOf(t).fits(uint64(day), true) {
		return 0, unsureTime
	}
	return uint64(day), noFault
}

// instantAs returns an instant as a DateTime or DateTime64.
func instantAs(t *chtype.Type, at time.Time) (uint64, fault) {
	second, perSecond := at.Unix(), powerOfTen(t.Scale)
	if second <= (firstDay+1)*secondsPerDay || second >= min(lastDay*secondsPerDay, math.MaxInt64/perSecond) ||
		!wordOf(t).fits(uint64(second), true) {
		return 0, unsureTime
	}
	return uint64(second*perSecond + int64(at.Nanosecond())/powerOfTen(9-t.Scale)), noFault
}

// timeConversion returns the kernel of a cast to a date or time, or nil. Days
// begin in the zone of whichever type is an instant.
func (c *call) timeConversion(from, to *chtype.Type) kernel {
	switch {
	case isInteger(from):
		return c.timeFromInteger(from, to)
	case isInstant(from) && isInstant(to):
		return tryWords(func(x uint64) (uint64, fault) {
			if to.Kind == chtype.DateTime64 && to.Scale < from.Scale { // digits are cut off, also before 1970
				x = uint64(int64(x) - int64(x)%powerOfTen(from.Scale-to.Scale))
			}
			perSecond := powerOfTen(from.Scale)
			return instantAs(to, time.Unix(int64(x)/perSecond, int64(x)%perSecond*powerOfTen(9-from.Scale)))
		})
	case isDate(from) && isInstant(to):
		zone := c.zone(to.Zone)
		return tryWords(func(x uint64) (uint64, fault) {
			if from.Kind == chtype.Date32 {
				return instantAs(to, time.Unix(dayStart(int64(x), zone), 0))
			}
			if start := dayStartSince1970(int64(x), zone); start <= math.MaxUint32 { // older servers wrap a later one
				return instantAs(to, time.Unix(start, 0))
			}
			return 0, unsureTime
		})
	case isDate(from) || isInstant(from):
		read := timeReader(from, c.zone(from.Zone))
		return tryWords(func(x uint64) (uint64, fault) {
			at, why := read(x)
			switch {
			case why != noFault:
				return 0, why
			case int64(x) < 0 && at.Nanosecond() > 0 && dayOf(at.Add(time.Second)) != dayOf(at): // the server may round it up
				return 0, unsureTime
			case to.Kind == chtype.Date && from.Kind == chtype.DateTime:
				return uint64(max(dayOf(at), 0)), noFault
			}
			return wordOf(to).wrap(uint64(dayOf(at))), noFault
		})
	}
	return nil
}

// timeFromInteger reads seconds or, for a date, days if the number is small enough to be one.
func (c *call) timeFromInteger(from, to *chtype.Type) kernel {
	zone := c.zone(to.Zone)
	return tryWords(func(x uint64) (uint64, fault) {
		value := int64(x)
		switch {
		case value < 0 && !isSigned(from):
			return 0, unsureTime
		case isInstant(to):
			return instantAs(to, time.Unix(value, 0))
		case value > math.MaxUint32:
			return 0, unsureTime
		case value > lastDay, to.Kind == chtype.Date && value > math.MaxUint16:
			return dayAs(to, dayOf(time.Unix(value, 0).In(zone)))
		}
		return dayAs(to, value)
	})
}

// inZone returns n with the zone that argument i names, if there is one.
func (c *call) inZone(n *node, i int) *node {
	if n == nil || i >= len(c.args) {
		return n
	}
	if !isInstant(n.typ) {
		return nil
	}
	return c.convert(n, c.zoned(*n.typ, i))
}

// zoned returns t with the zone that argument i names, if there is one.
func (c *call) zoned(t chtype.Type, i int) *chtype.Type {
	if i < len(c.args) {
		name, ok := c.args[i].text()
		if !ok || name == "" {
			return nil
		}
		c.zone(name)
		t.Zone = name
	}
	return &t
}

func buildToTimezone(c *call) *node { return c.inZone(c.args[0], 1) }

func buildToString(c *call) *node { return c.convert(c.inZone(c.args[0], 1), typeOf(chtype.String)) }

func buildToDate(kind chtype.Kind) builder {
	return func(c *call) *node {
		if value := c.inZone(c.args[0], 1); value != nil {
			return c.convertArgument(value, typeOf(kind))
		}
		return nil
	}
}

func (c *call) toInstant(t chtype.Type, zoneArgument int) *node {
	t.Zone = c.args[0].typ.Zone
	if to := c.zoned(t, zoneArgument); to != nil {
		return c.convertArgument(c.args[0], to)
	}
	return nil
}

func buildToDateTime(c *call) *node { return c.toInstant(chtype.Type{Kind: chtype.DateTime}, 1) }

func buildToDateTime64(c *call) *node {
	scale, ok := c.args[1].integer()
	if !ok || scale < 0 || scale > 9 {
		return nil
	}
	return c.toInstant(chtype.Type{Kind: chtype.DateTime64, Scale: int(scale)}, 2)
}

func buildFromUnixTimestamp(c *call) *node {
	if !c.allArgs(isInteger) {
		return nil
	}
	return buildToDateTime(c)
}

func buildToUnixTimestamp(c *call) *node {
	result := typeOf(chtype.UInt32)
	if c.allArgs(isInstant) {
		return c.convert(c.args[0], result)
	}
	// A date begins in UTC here, whatever the server's zone is.
	return c.fromTime(c.args[0], result, func(at time.Time) (uint64, fault) { return instantAs(result, at) })
}

func buildToTicks(scale int) builder {
	return func(c *call) *node {
		if c.args[0].typ.Kind != chtype.DateTime64 {
			return nil
		}
		if scale == 0 {
			c.relyOn(ticksOfSeconds())
		}
		return c.apply(typeOf(chtype.Int64), copyFirst, c.convert(c.args[0], &chtype.Type{Kind: chtype.DateTime64, Scale: scale}))
	}
}

func buildFromTicks(scale int) builder {
	return func(c *call) *node {
		if !isInteger(c.args[0].typ) {
			return nil
		}
		if scale == 0 {
			c.relyOn(ticksOfSeconds())
		}
		return c.apply(c.zoned(chtype.Type{Kind: chtype.DateTime64, Scale: scale}, 1), copyFirst, c.args[0])
	}
}
