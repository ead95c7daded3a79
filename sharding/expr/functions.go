package expr

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"sync"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// A builder types a call and picks its kernel, or returns nil for arguments that it does not support.
type builder func(c *call) *node

type function struct {
	name         string
	takes        string // for people: in errors and in the documentation
	fewest, most int
	build        builder
}

const many = math.MaxInt

// functionsByName has lower-case keys: the server ignores case for some functions, and no two differ by it alone.
var functionsByName = sync.OnceValue(func() map[string]function {
	byName := map[string]function{clockFunction: {name: clockFunction, build: buildClock}}
	for _, f := range functions() {
		byName[strings.ToLower(f.name)] = f
	}
	for alias, name := range map[string]string{
		"rand32": "rand", "_CAST": "CAST", "mod": "modulo", "pmod": "positiveModulo", "positive_modulo": "positiveModulo",
		"lcase": "lower", "ucase": "upper", "substr": "substring", "mid": "substring", "replace": "replaceAll",
		"trim": "trimBoth", "ltrim": "trimLeft", "rtrim": "trimRight", "ceiling": "ceil", "truncate": "trunc",
		"year": "toYear", "quarter": "toQuarter", "month": "toMonth", "day": "toDayOfMonth", "dayOfMonth": "toDayOfMonth",
		"dayOfYear": "toDayOfYear", "dayOfWeek": "toDayOfWeek", "hour": "toHour", "minute": "toMinute", "second": "toSecond",
		"date": "toDate", "date_trunc": "dateTrunc", "toStartOfFiveMinute": "toStartOfFiveMinutes", "from_unixtime": "fromUnixTimestamp",
	} {
		byName[strings.ToLower(alias)] = byName[strings.ToLower(name)]
	}
	return byName
})

// functions is the table of all that can be compiled.
func functions() []function {
	return slices.Concat(hashFunctions(), narrowHashFunctions(), randomFunctions(), numberFunctions(), logicalFunctions(),
		conversionFunctions(), stringFunctions(), containerFunctions(), timeFunctions(), calendarFunctions())
}

func narrowHashFunctions() []function {
	const counted = "an integer, Date, Date32, DateTime, IPv4 or Decimal"
	return []function{
		{"intHash32", counted, 1, 1, buildIntHash32},
		{"intHash64", counted, 1, 1, buildIntHash64},
		{"CRC32", "a string", 1, 1, buildCRC32},
		{"MD5", "a string", 1, 1, buildMD5},
		{"hiveHash", "a string", 1, 1, buildHiveHash},
		{"javaHash", "one value that is not an unsigned integer, Bool, Date, DateTime, array, tuple or map", 1, 1, buildJavaHash},
		{"jumpConsistentHash", "an integer and a constant number of buckets", 2, 2, buildJumpHash},
	}
}

func randomFunctions() []function {
	const ignored = "nothing, or anything to tell calls apart"
	return []function{
		{"rand", ignored, 0, 1, buildRand},
		{"rand64", ignored, 0, 1, (*call).draw},
		{"randCanonical", ignored, 0, 1, buildRandCanonical},
		{"generateUUIDv4", ignored, 0, 1, buildUUID(4)},
		{"generateUUIDv7", ignored, 0, 1, buildUUID(7)},
	}
}

func numberFunctions() []function {
	const integers = "two integers; one may be an IPv4"
	return []function{
		{"plus", "two numbers; or a Date, Date32, DateTime or IPv4, and an integer", 2, 2, buildArithmetic('+')},
		{"minus", "what plus takes; or two Dates, or two DateTimes", 2, 2, buildArithmetic('-')},
		{"multiply", "two numbers; or a Decimal or IPv4, and an integer", 2, 2, buildArithmetic('*')},
		{"divide", "two numbers", 2, 2, dividing(buildDivide)},
		{"modulo", "an integer, UInt128, UInt256, Date, DateTime or IPv4, and an integer", 2, 2, dividing(buildModulo)},
		{"positiveModulo", "an integer and an unsigned integer", 2, 2, dividing(buildPositiveModulo)},
		{"intDiv", integers, 2, 2, dividing(buildIntDiv)},
		{"bitAnd", integers, 2, 2, buildBitAnd},
		{"bitOr", integers, 2, 2, buildBitOr},
		{"bitXor", integers, 2, 2, buildBitXor},
		{"bitShiftLeft", integers, 2, 2, buildShift(true)},
		{"bitShiftRight", integers, 2, 2, buildShift(false)},
		{"bitNot", "an integer", 1, 1, buildBitNot},
		{"negate", "a number", 1, 1, buildNegate},
		{"abs", "a number", 1, 1, buildAbs},
		{"floor", "a number", 1, 1, buildRounding(math.Floor)},
		{"ceil", "a number", 1, 1, buildRounding(math.Ceil)},
		{"trunc", "a number", 1, 1, buildRounding(math.Trunc)},
		{"round", "a number", 1, 1, buildRounding(math.RoundToEven)},
		{"least", "integers that are not Nullable and have a common type", 2, many, buildExtreme(below)},
		{"greatest", "integers that are not Nullable and have a common type", 2, many, buildExtreme(above)},
	}
}

func logicalFunctions() []function {
	const (
		compared = "two numbers; two values of one simple type; or a value and a constant that can be read as its type"
		members  = "an integer, String or Enum, and constants"
	)
	return []function{
		{"equals", compared, 2, 2, buildComparison(equal)},
		{"notEquals", compared, 2, 2, buildComparison(below | above | unordered)},
		{"less", compared, 2, 2, buildComparison(below)},
		{"lessOrEquals", compared, 2, 2, buildComparison(below | equal)},
		{"greater", compared, 2, 2, buildComparison(above)},
		{"greaterOrEquals", compared, 2, 2, buildComparison(above | equal)},
		{"nullIf", compared, 2, 2, buildNullIf},
		{"in", members, 2, 2, buildIn(true)},
		{"notIn", members, 2, 2, buildIn(false)},
		{"and", "integers", 2, many, buildLogical(false)},
		{"or", "integers", 2, many, buildLogical(true)},
		{"not", "an integer", 1, 1, buildNot},
		{"if", "UInt8 or Bool conditions, and values that have a common type", 3, 3, buildMultiIf},
		{"multiIf", "UInt8 or Bool conditions, and values that have a common type", 3, many, buildMultiIf},
		{"coalesce", "values that have a common type", 1, many, buildCoalesce},
		{"ifNull", "values that have a common type", 2, 2, buildCoalesce},
		{"assumeNotNull", "any value", 1, 1, buildAssumeNotNull},
		{"isNull", "any value", 1, 1, buildIsNull(true)},
		{"isNotNull", "any value", 1, 1, buildIsNull(false)},
		{"toNullable", "any value but an array, tuple or map", 1, 1, buildToNullable},
	}
}

func conversionFunctions() []function {
	const (
		converted = "a value that the table of conversions allows"
		raw       = "a number of any width, string, UUID, Date or DateTime"
	)
	list := []function{
		{"CAST", "a value that the table of conversions allows, and a constant type", 2, 2, buildCast},
		{"toString", "a value that the table of conversions allows, and for a time a constant zone if wanted", 1, 2, buildToString},
		{"toFixedString", "a string and a constant length", 2, 2, buildToFixedString},
		{"toDecimal32", "an integer and a constant scale", 2, 2, buildToDecimal(9)},
		{"toDecimal64", "an integer and a constant scale", 2, 2, buildToDecimal(18)},
		{"defaultValueOfTypeName", "a constant type without Enum or Date32", 1, 1, buildZeroOfType},
		{"reinterpret", raw + ", and one of those as a constant type", 2, 2, buildReinterpret},
	}
	for kind := chtype.UInt8; kind <= chtype.DateTime; kind++ {
		t, name := typeOf(kind), kind.String()
		if !isString(t) && !isDate(t) && !isInstant(t) {
			list = append(list, function{"to" + name, converted, 1, 1, buildConversion(kind)})
		}
		if kind.IsInteger() && isInteger(t) || kind == chtype.UUID {
			list = append(list, function{"to" + name + "OrZero", "a string", 1, 1, buildOrZero(kind)},
				function{"to" + name + "OrNull", "a string", 1, 1, buildOrNull(kind)})
		}
		if canReinterpret(t) && kind != chtype.Bool {
			list = append(list, function{"reinterpretAs" + name, raw, 1, 1, buildReinterpretAs(kind)})
		}
	}
	return list
}

func stringFunctions() []function {
	return []function{
		{"concat", "strings, and values that toString takes", 1, many, buildConcat},
		{"lower", "a string", 1, 1, buildCase('A')},
		{"upper", "a string", 1, 1, buildCase('a')},
		{"substring", "a string, an offset, and a length if wanted", 2, 3, buildSubstring},
		{"left", "a string and a constant length that is not negative", 2, 2, buildEnd(true)},
		{"right", "a string and a constant length that is not negative", 2, 2, buildEnd(false)},
		{"trimBoth", "a String", 1, 1, buildTrim(bytes.Trim)},
		{"trimLeft", "a String", 1, 1, buildTrim(bytes.TrimLeft)},
		{"trimRight", "a String", 1, 1, buildTrim(bytes.TrimRight)},
		{"startsWith", "two Strings", 2, 2, buildAffix(bytes.HasPrefix)},
		{"endsWith", "two Strings", 2, 2, buildAffix(bytes.HasSuffix)},
		{"replaceAll", "a String and two constant Strings", 3, 3, buildReplaceAll},
		{"hex", "a string or an unsigned integer", 1, 1, buildHex},
	}
}

func containerFunctions() []function {
	return []function{
		{"length", "a string, array or map", 1, 1, buildLength},
		{"empty", "a string, UUID, array or map", 1, 1, buildEmpty(true)},
		{"notEmpty", "a string, UUID, array or map", 1, 1, buildEmpty(false)},
		{"array", "values that have a common type", 0, many, buildArray},
		{"map", "nothing: it makes an empty map", 0, 0, buildEmptyMap},
		{"tuple", "any values", 1, many, buildTuple},
		{"tupleElement", "a tuple and a constant place or name", 2, 2, buildTupleElement},
		{"arrayElement", "an array and an index; or a map and an integer, String or UUID key", 2, 2, buildElement},
	}
}

func timeFunctions() []function {
	const (
		toDay = "a value that the table of conversions allows, and for a time a constant zone if wanted"
		count = "an integer, and a constant zone if wanted"
	)
	list := []function{
		{"toDate", toDay, 1, 2, buildToDate(chtype.Date)},
		{"toDate32", toDay, 1, 2, buildToDate(chtype.Date32)},
		{"toDateTime", "a value that the table of conversions allows, and a constant zone if wanted", 1, 2, buildToDateTime},
		{"toDateTime64", "what toDateTime takes, with a constant precision before the zone", 2, 3, buildToDateTime64},
		{"toTimezone", "a DateTime or DateTime64, and a constant zone", 2, 2, buildToTimezone},
		{"toUnixTimestamp", "a date or time", 1, 1, buildToUnixTimestamp},
		{"fromUnixTimestamp", "an integer", 1, 1, buildFromUnixTimestamp},
	}
	for i, unit := range []string{"Second", "Milli", "Micro", "Nano"} {
		list = append(list, function{"toUnixTimestamp64" + unit, "a DateTime64", 1, 1, buildToTicks(3 * i)},
			function{"fromUnixTimestamp64" + unit, count, 1, 2, buildFromTicks(3 * i)})
	}
	for _, unit := range []string{"Second", "Minute", "Hour", "Day", "Week", "Month", "Quarter", "Year"} {
		list = append(list, function{"toInterval" + unit, "a constant from 1 to 10000, for toStartOfInterval", 1, 1, buildInterval(unit)})
	}
	return list
}
