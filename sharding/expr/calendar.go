package expr

import (
	"math"
	"strings"
	"time"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

const (
	takesDateOrTime = "a date or time, and for a time a constant zone if wanted"
	takesTime       = "a DateTime or DateTime64, and a constant zone if wanted"
)

// calendarFunctions lists the parts of a date or time, and the starts of periods.
func calendarFunctions() []function {
	part := func(name, takes string, result chtype.Kind, f func(at time.Time) int) function {
		return function{name, takes, 1, 2, func(c *call) *node {
			value := c.inZone(c.args[0], 1)
			if value == nil || takes == takesTime && !isInstant(value.typ) {
				return nil
			}
			return c.fromTime(value, typeOf(result), func(at time.Time) (uint64, fault) {
				if _, offset := at.Zone(); takes == takesTime && offset%60 != 0 { // local mean time, long ago
					return 0, unsureTime
				}
				return uint64(f(at)), noFault
			})
		}}
	}
	start := func(name, takes string, p period) function {
		return function{name, takes, 1, 2, func(c *call) *node { return c.startOf(c.inZone(c.args[0], 1), p) }}
	}
	date := func(at time.Time) int { year, month, day := at.Date(); return year*10000 + int(month)*100 + day }
	return []function{
		part("toYear", takesDateOrTime, chtype.UInt16, time.Time.Year),
		part("toQuarter", takesDateOrTime, chtype.UInt8, func(at time.Time) int { return int(at.Month()+2) / 3 }),
		part("toMonth", takesDateOrTime, chtype.UInt8, func(at time.Time) int { return int(at.Month()) }),
		part("toDayOfYear", takesDateOrTime, chtype.UInt16, time.Time.YearDay),
		part("toDayOfMonth", takesDateOrTime, chtype.UInt8, time.Time.Day),
		part("toISOYear", takesDateOrTime, chtype.UInt16, func(at time.Time) int { year, _ := at.ISOWeek(); return year }),
		part("toISOWeek", takesDateOrTime, chtype.UInt8, func(at time.Time) int { _, week := at.ISOWeek(); return week }),
		part("toYYYYMM", takesDateOrTime, chtype.UInt32, func(at time.Time) int { return date(at) / 100 }),
		part("toYYYYMMDD", takesDateOrTime, chtype.UInt32, date),
		part("toHour", takesTime, chtype.UInt8, time.Time.Hour),
		part("toMinute", takesTime, chtype.UInt8, time.Time.Minute),
		part("toSecond", takesTime, chtype.UInt8, time.Time.Second),
		part("toMillisecond", takesTime, chtype.UInt16, func(at time.Time) int { return at.Nanosecond() / int(time.Millisecond) }),
		part("toYYYYMMDDhhmmss", takesTime, chtype.UInt64, func(at time.Time) int {
			return date(at)*1000000 + at.Hour()*10000 + at.Minute()*100 + at.Second()
		}),
		part("toRelativeMonthNum", takesDateOrTime, chtype.UInt32, func(at time.Time) int { return 12*at.Year() + int(at.Month()) }),
		{"toRelativeDayNum", takesDateOrTime, 1, 2, func(c *call) *node {
			return c.fromTime(c.inZone(c.args[0], 1), typeOf(chtype.UInt32), relativeDay)
		}},
		{"toDayOfWeek", "a date or time", 1, 1, func(c *call) *node {
			return c.fromTime(c.args[0], typeOf(chtype.UInt8), func(at time.Time) (uint64, fault) { return uint64(at.Weekday()+6)%7 + 1, noFault })
		}},
		start("toStartOfYear", takesDateOrTime, period{"year", 1}),
		start("toStartOfQuarter", takesDateOrTime, period{"quarter", 1}),
		start("toStartOfMonth", takesDateOrTime, period{"month", 1}),
		start("toMonday", takesDateOrTime, period{"week", 1}),
		start("toStartOfDay", takesDateOrTime, period{"day", 1}),
		start("toStartOfHour", takesTime, period{"hour", 1}),
		start("toStartOfFifteenMinutes", takesTime, period{"minute", 15}),
		start("toStartOfTenMinutes", takesTime, period{"minute", 10}),
		start("toStartOfFiveMinutes", takesTime, period{"minute", 5}),
		start("toStartOfMinute", takesTime, period{"minute", 1}),
		{"toStartOfWeek", "a date or time, and the constant mode 0 or 1 if wanted", 1, 2, buildStartOfWeek},
		{"toStartOfInterval", "a date or time, a constant INTERVAL of seconds or more, and for a time a constant zone if wanted", 2, 3, buildStartOfInterval},
		{"dateTrunc", "a constant unit, a DateTime, and a constant zone if wanted", 2, 3, buildDateTrunc},
	}
}

// fromTime makes a node from a date or time as the calendar of its zone shows it.
func (c *call) fromTime(value *node, result *chtype.Type, f func(at time.Time) (uint64, fault)) *node {
	if value == nil || !isDate(value.typ) && !isInstant(value.typ) {
		return nil
	}
	read := timeReader(value.typ, c.zone(value.typ.Zone))
	return c.apply(result, tryWords(func(x uint64) (uint64, fault) {
		at, why := read(x)
		if why != noFault {
			return 0, why
		}
		return f(at)
	}), value)
}

func relativeDay(at time.Time) (uint64, fault) { return dayAs(typeOf(chtype.Date), dayOf(at)) }

type period struct {
	unit  string
	count int64
}

const intervalPrefix = "Interval"

func buildInterval(unit string) builder {
	return func(c *call) *node {
		const longest = 10000
		count, ok := c.args[0].integer()
		if !ok || count < 1 || count > longest {
			return nil
		}
		return constantWord(&chtype.Type{Kind: chtype.Other, Text: intervalPrefix + unit}, uint64(count))
	}
}

func buildStartOfInterval(c *call) *node {
	unit, ok := strings.CutPrefix(c.args[1].typ.Text, intervalPrefix)
	if !ok || !isConstant(c.args[1]) || c.args[1].nullable {
		return nil
	}
	if c.args[0].typ.Kind == chtype.Date32 {
		c.relyOn(intervalOfDate32())
	}
	return c.startOf(c.inZone(c.args[0], 2), period{strings.ToLower(unit), int64(c.args[1].value.words[0])})
}

func buildDateTrunc(c *call) *node {
	unit, _ := c.args[0].text()
	if c.args[1].typ.Kind != chtype.DateTime {
		return nil
	}
	return c.startOf(c.inZone(c.args[1], 2), period{strings.ToLower(unit), 1})
}

func buildStartOfWeek(c *call) *node {
	mode, ok := int64(0), true
	if len(c.args) > 1 {
		mode, ok = c.args[1].integer()
	}
	if !ok || mode != 0 && mode != 1 || len(c.args) > 1 && c.args[1].typ.Kind != chtype.UInt8 {
		return nil
	}
	return c.startAs(c.args[0], typeOf(chtype.Date), weekStart(1, firstSunday+mode))
}

const firstSunday = 3 // 1970-01-04

func weekStart(weeks, first int64) func(time.Time) int64 {
	return func(at time.Time) int64 { return first + floorDivide(dayOf(at)-first, 7*weeks)*7*weeks }
}

func monthStart(months int64, firstYear int) func(time.Time) int64 {
	return func(at time.Time) int64 {
		year, month, _ := at.Date()
		passed := int64(year-firstYear)*12 + int64(month) - 1
		return dayOfDate(firstYear, time.Month(passed/months*months+1))
	}
}

func (c *call) startOf(value *node, p period) *node {
	if value == nil {
		return nil
	}
	date, instant := typeOf(chtype.Date), &chtype.Type{Kind: chtype.DateTime, Zone: value.typ.Zone}
	zone := c.zone(value.typ.Zone)
	switch p.unit {
	case "year":
		return c.startAs(value, date, monthStart(12*p.count, 0))
	case "quarter":
		return c.startAs(value, date, monthStart(3*p.count, 1900))
	case "month":
		return c.startAs(value, date, monthStart(p.count, 1900))
	case "week":
		return c.startAs(value, date, weekStart(p.count, firstSunday+1))
	case "day":
		first := dayStartSince1970
		if isSigned(value.typ) || isDate(value.typ) && c.takesAnyPeriod() {
			first = dayStart
		}
		return c.startAs(value, instant, func(at time.Time) int64 { return first(floorDivide(dayOf(at), p.count)*p.count, zone) })
	}
	step := map[string]int64{"hour": secondsPerHour, "minute": 60, "second": 1}[p.unit] * p.count
	switch {
	case step == 0 || !isInstant(value.typ) || offsetAt(0, zone)%60 != 0:
		return nil
	case p.unit == "second" && 60%step != 0 && step%60 != 0: // counted from midnight or from 1970, by the zone's history
		return nil
	case p.unit == "hour":
		return c.startAs(value, instant, func(at time.Time) int64 { return hoursStart(at, step) })
	}
	return c.startAs(value, instant, func(at time.Time) int64 { return floorDivide(at.Unix(), step) * step })
}

// takesAnyPeriod marks the functions that have rules of their own around 1970.
func (c *call) takesAnyPeriod() bool { return c.name == "toStartOfInterval" || c.name == "dateTrunc" }

// startAs gives the start of a period as a Date or DateTime. A time that is absent
// is 0, so periods that begin before 1970 do occur.
func (c *call) startAs(value *node, result *chtype.Type, start func(time.Time) int64) *node {
	// From the signed types, older servers wrap an early Date round to 2149.
	w, unsureIfEarly := wordOf(result), c.takesAnyPeriod() || isSigned(value.typ) && result.Kind == chtype.Date
	return c.fromTime(value, result, func(at time.Time) (uint64, fault) {
		first := start(at)
		switch early := first < 0 || dayOf(at) < 0 && result.Kind == chtype.Date; {
		case at.Unix() < 0 || at.Unix() > math.MaxUint32, early && unsureIfEarly:
			return 0, unsureTime
		case result.Kind == chtype.Date || value.typ.Kind != chtype.DateTime64:
			first = max(first, 0)
		}
		return w.wrap(uint64(first)), noFault
	})
}

// hoursStart rounds the time on the wall down within its day, which may have a change of offset.
func hoursStart(at time.Time, step int64) int64 {
	start := dayStart(dayOf(at), at.Location())
	if step == secondsPerHour {
		return start + (at.Unix()-start)/step*step
	}
	hour, minute, second := at.Clock()
	wall := int64(hour*secondsPerHour + minute*60 + second)
	rounded, shift := wall/step*step, wall-(at.Unix()-start)
	if shift != 0 {
		changed, _ := at.ZoneBounds()
		if change := max(changed.Unix()-start, 0); rounded >= change {
			rounded = max(rounded-shift, change)
		}
	}
	return start + rounded
}
