package integration

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/sharding/expr"
)

// keysTable takes columns as "name Type", or as "name Type|KIND|expression".
func keysTable(t *testing.T, zone string, definitions ...string) expr.Table {
	t.Helper()
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	table := expr.Table{Zone: location}
	for _, definition := range definitions {
		parts := append(strings.SplitN(definition, "|", 3), "", "")
		name, typeName, _ := strings.Cut(parts[0], " ")
		typ, err := chtype.Parse(typeName)
		if err != nil {
			t.Fatal(err)
		}
		table.Columns = append(table.Columns, expr.Input{Name: name, Type: typ, Kind: parts[1], Expression: parts[2]})
	}
	return table
}

func keysColumnsOfEveryType() []string {
	return []string{
		"u8 UInt8", "u16 UInt16", "u32 UInt32", "u64 UInt64", "i8 Int8", "i16 Int16", "i32 Int32", "i64 Int64", "flag Bool",
		"u128 UInt128", "i128 Int128", "u256 UInt256", "i256 Int256", "f32 Float32", "f64 Float64",
		"s String", "s2 String", "low LowCardinality(String)", "fs3 FixedString(3)", "fs8 FixedString(8)", "fs16 FixedString(16)",
		"id UUID", "ip4 IPv4", "ip6 IPv6", "e8 Enum8('a' = -1, 'b' = 0, 'id' = 127)", "e16 Enum16('a' = -300, 'b' = 7)",
		"dec32 Decimal(9, 2)", "dec64 Decimal(15, 4)", "dec128 Decimal(38, 10)", "dec256 Decimal(76, 0)",
		"d Date", "d32 Date32", "dt DateTime", "utc DateTime('UTC')", "nepal DateTime('Asia/Kathmandu')", "brazil DateTime('America/Sao_Paulo')",
		"ms DateTime64(3)", "us DateTime64(6, 'Europe/Berlin')", "ns DateTime64(9, 'Australia/Lord_Howe')", "whole DateTime64(0, 'UTC')",
		"nu8 Nullable(UInt8)", "nu64 Nullable(UInt64)", "ni32 Nullable(Int32)", "nflag Nullable(Bool)", "nf Nullable(Float64)", "nstr Nullable(String)",
		"nlow LowCardinality(Nullable(String))", "nid Nullable(UUID)", "ndt Nullable(DateTime)", "ne Nullable(Enum8('a' = 1, 'b' = 2))",
		"ints Array(Int32)", "tags Array(LowCardinality(String))", "gaps Array(Nullable(UInt16))", "grid Array(Array(UInt8))", "ids Array(UUID)",
		"pairs Array(Tuple(String, Int64))", "attrs Map(String, String)", "counts Map(UInt16, Nullable(Int64))", "lists Map(LowCardinality(String), Array(Date))",
		"pair Tuple(a UInt32, b String)", "deep Tuple(Nullable(Int8), Tuple(Float32, Array(String)))",
	}
}

// keysForms lists what to generate. {a|b} is a choice, and <class> an earlier expression of that class.
func keysForms() []string {
	const (
		hash    = "{cityHash64|farmHash64|farmFingerprint64|sipHash64|sipHash128|halfMD5|xxHash32|xxHash64|xxh3|murmurHash2_32|murmurHash2_64|gccMurmurHash|kafkaMurmurHash|murmurHash3_32|murmurHash3_64|murmurHash3_128}"
		integer = "{UInt8|UInt16|UInt32|UInt64|Int8|Int16|Int32|Int64}"
		wide    = "{UInt128|UInt256|Int128|Int256}"
		zone    = "{|||, 'UTC'|, 'Asia/Kolkata'|, 'America/Havana'|, 'Pacific/Auckland'}"
		compare = " {=|!=|<|<=|>|>=} "
		types   = "{UInt8|UInt32|UInt64|Int16|Int64|Int128|Float32|Float64|Bool|String|FixedString(16)|FixedString(40)|UUID|IPv4|IPv6|Date|Date32|DateTime|" +
			`DateTime(\'Asia/Tokyo\')|DateTime64(3)|DateTime64(9, \'UTC\')|Decimal(9, 2)|Decimal(18, 6)|Enum8(\'a\' = 1, \'b\' = 2)}`
	)
	return []string{
		hash + "(<any>)", hash + "(<any>)", hash + "(<string>)", hash + "(<list>)", hash + "(<any>, <any>)", hash + "(<any>, <any>, <any>)",
		hash + "((<any>, <any>))", "{intHash32|intHash64}({<int>|<any>})", "{CRC32|MD5|hiveHash}(<string>)", "javaHash(<any>)",
		"jumpConsistentHash(<int>, {1|7|1000|2147483647})",
		"{rand|rand64|randCanonical|generateUUIDv4|generateUUIDv7}({|1|u8})", "{now()|now64()|today()|yesterday()|now('UTC')|now64(6, 'Asia/Tokyo')}",
		"<number> {+|-|*|/} <number>", "<int> {+|-|*} <int>", "{<time> + <int>|<time> - <int>|<time> - <time>|dec32 * <int>|dec64 * <int>|<int> * dec64}",
		"<int> % <int>", "{<int>|<time>|u128|u256|ip4} % {3|10|16|1000|-7|100000|<int>}", "{intDiv|positiveModulo}(<int>, <int>)",
		"{bitAnd|bitOr|bitXor}({<int>|<int>|ip4}, <int>)", "{bitShiftLeft|bitShiftRight}(<int>, {<int>|3|9|32})",
		"{bitNot|negate|abs|floor|ceil|trunc|round}(<number>)", "{least|greatest}(<int>, <int>{|, <int>})",
		"<number>" + compare + "<number>", "<same>" + compare + "<same>", "<any>" + compare + "{'a'|'2024-04-02'|'2024-04-02 12:00:00'|'1.2.3.4'|5|<any>}",
		"<int> {IN|NOT IN} {(1, 2, 255)|(0)|(-1, 4294967295, 3)}", "{<string>|e8|ne} {IN|NOT IN} {('a', 'b')|('a')|('', 'id')}",
		"{<int>|<truth>} {AND|OR} <truth>{| AND <truth>}", "NOT {<int>|<truth>}", "<any> IS {NULL|NOT NULL}",
		"if(<truth>, <number>, {<number>|NULL})", "if(<truth>, <same>, <same>)", "multiIf(<truth>, <int>, <truth>, <int>, <int>)",
		"CASE WHEN <truth> THEN <same> {|ELSE <same> }END", "if(u8 = 0, 0, {intDiv|modulo}(<int>, u8))",
		"{ifNull|coalesce|nullIf}(<null>, <same>)", "{ifNull|coalesce|nullIf}(<number>, <number>)", "coalesce(<null>, {<same>|NULL}, <same>)", "ifNull(<null>, {0|''})",
		"assumeNotNull(<null>)", "assumeNotNull(<int> {+|*|/|%|=} (<null> + 1))", "{assumeNotNull|toNullable}(<any>)",
		"to" + integer + "({<any>|<number>|<string>})", "to" + integer + "({<any>|<number>|<string>})", "to" + integer + "{OrZero|OrNull}(<string>)",
		"to" + wide + "({<int>|id})", "to{Float32|Float64|Bool}({<number>|<any>})", "to{UUID|UUIDOrZero|UUIDOrNull|IPv4|IPv6}({<string>|<any>})",
		"to{IPv4|IPv6}({<string>|toString(ip4)|u32|ip4})", "toDecimal{32|64}(<int>, {0|2|9})", "toString(<any>)", "toString(<time>" + zone + ")", "toFixedString(<string>, {1|8|36})",
		"CAST(<any>, '" + types + "')", "CAST({<string>|<int>|<null>}, '" + types + "')", "CAST(<any>, 'Nullable(" + types + ")')",
		"CAST({<list>|[]|map()}, '{Array(String)|Array(Int64)|Array(Nullable(UInt8))|Map(String, String)}')", "defaultValueOfTypeName('" + types + "')",
		"reinterpretAs" + integer + "({<any>|<string>})", "reinterpretAs" + wide + "(<any>)", "reinterpret(<any>, '" + types + "')",
		"reinterpretAs{Float32|Float64|String|FixedString|UUID|Date|DateTime}(<any>)",
		"concat(<any>{|, <any>|, '-', <string>})", "<string> || <string>", "{lower|upper|trimBoth|trimLeft|trimRight|hex}({<string>|<string>|<int>})",
		"substring(<string>, {<int>|1|3|-2|-40}{|, <int>|, 2|, -3|, 38})", "{left|right}(<string>, {0|2|100})", "{startsWith|endsWith}(<string>, <string>)",
		"replaceAll(<string>, {'-'|'00'}, {''|'xy'})", "{length|empty|notEmpty}({<string>|<list>|id})",
		"<list>[{1|2|-1|<int>}]", "{attrs|lists}[{'a'|''|<string>}]", "counts[{1|<int>}]", "{pair.1|pair.b|tupleElement(pair, 'a')|deep.1|(deep.2).2|(pairs[1]).2}",
		"[<same>, <same>]", "[<number>, <number>]", "tuple(<any>{|, <any>})",
		"{toDate|toDate32|toDateTime}({<time>|<time>|<int>|<string>}" + zone + ")", "toDateTime64({<time>|<time>|<int>|<string>}, {0|3|9}" + zone + ")",
		"toTimezone(<time>" + zone + ")", "{toUnixTimestamp(<time>)|fromUnixTimestamp(<int>)}",
		"toUnixTimestamp64{Second|Milli|Micro|Nano}(<time>)", "fromUnixTimestamp64{Second|Milli|Micro|Nano}(<int>" + zone + ")",
		"to{Year|Quarter|Month|DayOfYear|DayOfMonth|DayOfWeek|ISOYear|ISOWeek}(<time>" + zone + ")",
		"to{YYYYMM|YYYYMMDD|Hour|Minute|Second|Millisecond|YYYYMMDDhhmmss|RelativeDayNum|RelativeMonthNum}(<time>" + zone + ")",
		"{toMonday|toStartOfYear|toStartOfQuarter|toStartOfMonth|toStartOfDay}(<time>" + zone + ")",
		"toStartOf{Hour|FifteenMinutes|TenMinutes|FiveMinutes|Minute}(<time>" + zone + ")", "toStartOfWeek(<time>{|, 0|, 1})",
		"toStartOfInterval(<time>, toInterval{Second|Minute|Hour|Day|Week|Month|Quarter|Year}({1|2|5|7|30})" + zone + ")",
		"toStartOfInterval(<time>, INTERVAL {1|3|6} {HOUR|DAY})",
		"dateTrunc('{second|minute|hour|day|week|month|quarter|year}', <time>" + zone + ")",
	}
}

type keysExpression struct {
	sql string
	typ *chtype.Type
}

// A keysGenerator builds expressions from earlier ones. It offers arguments of
// the wrong class too, so the compiler, not the generator, bounds what is tried.
type keysGenerator struct {
	*rand.Rand
	table        expr.Table
	forms        []string
	choice, hole *regexp.Regexp
	// Both are by class. Leaves are columns and literals.
	leaves, built map[string][]keysExpression
	seen          map[string]bool
}

func newKeysGenerator(seed uint64, table expr.Table) *keysGenerator {
	g := &keysGenerator{
		Rand: rand.New(rand.NewPCG(seed, 1)), table: table, forms: keysForms(),
		choice: regexp.MustCompile(`\{[^{}]*\}`), hole: regexp.MustCompile(`<[a-z]+>`),
		leaves: map[string][]keysExpression{}, built: map[string][]keysExpression{}, seen: map[string]bool{},
	}
	leaves := strings.Fields(`0 1 2 255 256 65536 4294967296 18446744073709551615 -1 -128 -129 -9223372036854775808 0.5 -1e3 true '' 'it\'s\n\x00\\'`)
	for _, c := range table.Columns {
		leaves = append(leaves, c.Name)
	}
	for _, sql := range leaves {
		if e, ok := g.compile(sql); ok {
			g.file(g.leaves, e)
		}
	}
	return g
}

func (g *keysGenerator) compile(sql string) (keysExpression, bool) {
	program, err := expr.Compile(sql, g.table)
	if err != nil {
		return keysExpression{}, false
	}
	return keysExpression{sql, program.Type()}, true
}

func (g *keysGenerator) file(pool map[string][]keysExpression, e keysExpression) {
	t := e.typ.Unwrap()
	integer := t.Kind == chtype.Bool || t.Kind.IsInteger() && t.Width() <= 8
	for class, member := range map[string]bool{
		"<any>": true, t.String(): true, "<null>": e.typ.IsNullable(),
		"<int>": integer, "<number>": integer || t.Kind == chtype.Float32 || t.Kind == chtype.Float64,
		"<truth>":  t.Kind == chtype.UInt8 || t.Kind == chtype.Bool,
		"<string>": t.Kind == chtype.String || t.Kind == chtype.FixedString,
		"<time>":   t.Kind >= chtype.Date && t.Kind <= chtype.DateTime64,
		"<list>":   t.Kind == chtype.Array || t.Kind == chtype.Map,
	} {
		if member {
			pool[class] = append(pool[class], e)
		}
	}
}

// next returns a new expression that compiles.
func (g *keysGenerator) next() string {
	const longest = 100 // of an expression that becomes part of others
	for {
		form := g.forms[g.IntN(len(g.forms))]
		sql := g.fill(g.choice.ReplaceAllStringFunc(form, func(choices string) string {
			list := strings.Split(choices[1:len(choices)-1], "|")
			return list[g.IntN(len(list))]
		}))
		if g.seen[sql] {
			continue
		}
		g.seen[sql] = true
		if e, ok := g.compile(sql); ok {
			if len(sql) <= longest {
				g.file(g.built, keysExpression{"(" + sql + ")", e.typ})
			}
			return sql
		}
	}
}

// fill gives each hole an expression; <same> takes the type of the hole before.
func (g *keysGenerator) fill(form string) string {
	previous := "<any>"
	return g.hole.ReplaceAllStringFunc(form, func(class string) string {
		switch {
		case g.IntN(12) == 0:
			class = "<any>"
		case class == "<same>":
			class = previous
		}
		pool := g.leaves[class]
		if built := g.built[class]; len(pool) == 0 || len(built) > 0 && g.IntN(3) == 0 {
			pool = built
		}
		e := pool[g.IntN(len(pool))]
		previous = e.typ.Unwrap().String()
		return e.sql
	})
}
