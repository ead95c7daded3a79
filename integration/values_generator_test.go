package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/chute-ingest/chute/integration/testcluster"
)

// valuesGenerator makes type names, each with a source of JSON values for it.
type valuesGenerator struct {
	*rand.Rand
	version string // of the server, whose types alone are made
	// Times are from this stretch of epoch seconds.
	from, until int64
}

func (g valuesGenerator) anyType(depth int) (name string, value func() string) {
	for {
		if name, value = g.typeOfAnyVersion(depth); hasType(g.version, name) {
			return name, value
		}
	}
}

func (g valuesGenerator) typeOfAnyVersion(depth int) (name string, value func() string) {
	if depth == 0 || g.IntN(4) == 0 {
		name, plain := g.scalar()
		value = plain
		dictionary := g.IntN(3) == 0 && !strings.HasPrefix(name, "Decimal") && !strings.HasPrefix(name, "Enum") && !strings.Contains(name, "Time64")
		if g.IntN(2) == 0 {
			name, value = "Nullable("+name+")", func() string { return []string{"null", plain(), plain()}[g.IntN(3)] }
		}
		if dictionary {
			name = "LowCardinality(" + name + ")"
		}
		return name, value
	}
	several := func(item func() string) string {
		items := make([]string, g.IntN(4))
		for i := range items {
			items[i] = item()
		}
		return strings.Join(items, ",")
	}
	if g.IntN(5) == 0 {
		return g.special()
	}
	firstName, first := g.anyType(depth - 1)
	secondName, second := g.anyType(depth - 1)
	switch g.IntN(4) {
	case 0:
		return "Array(" + firstName + ")", func() string { return "[" + several(first) + "]" }
	case 1:
		key := []string{"String", "LowCardinality(String)", "Int16"}[g.IntN(3)]
		return "Map(" + key + ", " + firstName + ")", func() string {
			return "{" + several(func() string { return fmt.Sprintf(`"%d":%s`, g.IntN(9), first()) }) + "}"
		}
	case 2:
		return "Tuple(" + firstName + ", " + secondName + ")", func() string { return "[" + first() + ", " + second() + "]" }
	}
	key := []string{"b", "b c"}[g.IntN(2)]
	return "Tuple(a " + firstName + ", `" + key + "` " + secondName + ")", func() string { return `{"` + key + `":` + second() + `,"a":` + first() + "}" }
}

func (g valuesGenerator) oneOf(choices string) func() string {
	words := strings.Fields(choices)
	return func() string { return words[g.IntN(len(words))] }
}

// special returns a type that is neither plain nor made of any others. Where a value's
// spelling chooses its type, every format spells it so that it chooses the same.
func (g valuesGenerator) special() (name string, value func() string) {
	point := func() string { return "[" + g.sign() + g.digits(3) + "." + g.digits(6) + "," + g.digits(2) + "]" }
	switch g.IntN(7) {
	case 0:
		return "Point", point
	case 1:
		return "Polygon", func() string { return "[[" + point() + "," + point() + "],[" + point() + "]]" }
	case 2:
		return "QBit(Float32, 2)", point
	case 3:
		return "JSON(n UInt16)", func() string {
			return fmt.Sprintf(`{"n":%s,"o":{"k%d":%s}}`, g.digits(4), g.IntN(3), g.oneOf(`1 -2.5 "it's" "a\tb\\" true [1,2]`)())
		}
	case 4:
		return "Variant(Array(UInt8), Date, Int64, String)", g.oneOf(`null -7 "2024-04-02" "a,b" [1,2]`)
	case 5:
		return "Dynamic", g.oneOf(`null -7 2.5 true "2024-04-02" "a,b" [1,2] ["x"]`)
	}
	name, plain := g.scalar()
	return "Nested(x " + name + ", y UInt8)", func() string { return `[{"x":` + plain() + `,"y":1},{"y":2,"x":` + plain() + "}]" }
}

func (g valuesGenerator) digits(most int) string {
	text := strconv.Itoa(1 + g.IntN(9))
	for range g.IntN(most) {
		text += strconv.Itoa(g.IntN(10))
	}
	return text
}

func (g valuesGenerator) sign() string { return []string{"", "-"}[g.IntN(2)] }

func (g valuesGenerator) scalar() (name string, value func() string) {
	bits := 8 << g.IntN(6)
	integerDigits := (bits - 1) * 3 / 10
	precision := 2 + g.IntN(75)
	scale := g.IntN(precision)
	moment := func(layout string) func() string {
		return func() string {
			return strconv.Quote(time.Unix(g.from+g.Int64N(g.until-g.from), g.Int64N(1e9)).UTC().Format(layout))
		}
	}
	text := func(most int) func() string {
		return func() string {
			runes := make([]rune, g.IntN(most))
			for i := range runes {
				runes[i] = []rune("ab \"\\\n<é😀\x00")[g.IntN(10)]
			}
			quoted, _ := json.Marshal(string(runes))
			return string(quoted)
		}
	}
	zone, layout := "America/New_York", time.RFC3339Nano
	if g.version != testcluster.Newest { // which alone reads both a Time and an offset with one setting
		zone, layout = "Asia/Tokyo", "2006-01-02 15:04:05.999999999"
	}
	tag := g.Uint32() // in Protobuf, no two enums of a message may share a symbol
	symbol := g.oneOf(fmt.Sprintf(`"a%d" "b%[1]d"`, tag))
	scalars := []struct {
		name  string
		value func() string
	}{
		{fmt.Sprint("UInt", bits), func() string { return g.digits(integerDigits) }},
		{fmt.Sprint("Int", bits), func() string { return g.sign() + g.digits(integerDigits) }},
		{fmt.Sprintf("Decimal(%d, %d)", precision, scale), func() string { return g.sign() + g.digits(precision-scale) + "." + g.digits(scale+2) }},
		{"Float32", func() string { return g.sign() + g.digits(5) + "." + g.digits(6) }},
		{"Float64", func() string { return g.sign() + g.digits(12) + "." + g.digits(12) }},
		{"BFloat16", func() string { return g.sign() + g.digits(3) + "." + g.digits(2) }},
		{"Time", func() string {
			return fmt.Sprintf(`"%s%02d:%02d:%02d"`, g.sign(), g.IntN(1000), g.IntN(60), g.IntN(60))
		}},
		{fmt.Sprintf("Time64(%d)", g.IntN(10)), moment("15:04:05.000000000")},
		{"Bool", func() string { return strconv.FormatBool(g.IntN(2) == 0) }},
		{"String", text(100)},
		{"String", text(4)},
		{"FixedString(20)", text(6)},
		{"UUID", func() string { return fmt.Sprintf(`"%08x-0001-4abc-8def-%012x"`, g.Uint32(), g.Int64N(1<<48)) }},
		{"IPv4", func() string { return fmt.Sprintf(`"10.%d.0.%d"`, g.IntN(256), g.IntN(256)) }},
		{"IPv6", func() string { return fmt.Sprintf(`"2001:db8::%x"`, g.IntN(1<<16)) }},
		{"Date", moment(time.DateOnly)},
		{"Date32", moment(time.DateOnly)},
		{"DateTime('Asia/Kolkata')", moment(time.DateTime)},
		{fmt.Sprintf("DateTime64(%d, '%s')", g.IntN(10), zone), moment(layout)},
		{fmt.Sprintf("Enum8('a%d' = -128, 'b%[1]d' = 0)", tag), symbol},
		{fmt.Sprintf("Enum16('a%d' = -300, 'b%[1]d' = 300)", tag), symbol},
	}
	chosen := scalars[g.IntN(len(scalars))]
	return chosen.name, chosen.value
}
