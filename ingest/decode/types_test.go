package decode_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/decode"
)

// What the server accepts is compared with its own reading in package integration.
// These are the refusals, and the values that the server would store wrongly.

func TestClocks(t *testing.T) {
	expectValues(t, "Time", `"01:02:03.9"`, "3723", `"-999:59:59"`, "-3599999", "5", "5", `"1000:00:00"`, "!range", "3600000", "!range",
		`"01:02"`, "!hours and minutes or", `"01:61:00"`, "!no such", `"1:2:3"`, "!not a time", `"01:02:03 PM"`, "!not a time", "true", "!boolean")
	expectValues(t, "Time64(3)", "5", "!unit", "0", "0", "5.5", "5500", `"-00:00:01.5678"`, "-1567", "1e30", "!range")
}

func TestVectorsAndShapes(t *testing.T) {
	expectValues(t, "BFloat16", "1.012", "1.0078125", "-257", "-256", "1e39", "!range", "true", "1")
	expectValues(t, "QBit(Float32, 2)", "[1,2]", "[1,2]", "[1]", "!2 items", "[1,2,3]", "!2 items", `"a"`, "!text")
	expectValues(t, "Point", "[1,2]", "(1,2)", "[1,2,3]", "!2 items")
	expectValues(t, "Map(Array(Int8), Int8)", "[[[1],2]]", "[[1]:2]", "{}", "[]", "[1]", "!a key and a value", "[[[1]]]", "!2 items")
}

func TestVariantPassesOverAMemberThatWouldChangeTheValue(t *testing.T) {
	expectValues(t, "Variant(Int64, String)", `""`, "String ''", "null", "NULL", `"a`, "!malformed", "[1,", "!malformed")
	expectValues(t, "Variant(Float32, Float64)", "1e300", "Float64 1e+300", `"a"`, "!none of its types", "[]", "!none of its types")
	expectValues(t, "Variant(Date, DateTime, DateTime64(3))", `"1900-01-01"`, "DateTime64 1900-01-01T00:00:00", "1712030340072", "DateTime64 2024-04-02T03:59:00.072")
	expectValues(t, "Variant(Array(UInt8), Array(Int16))", "[1,2,300]", "Array [1,2,300]", "[1,2,70000]", "!none of its types")
	expect(t, optionsOf(t, "id UInt8; v Variant(Int8, String) DEFAULT"), `{"id":1} {"v":null}`, "1 DEFAULT | 0 NULL")
}

func TestDynamicRefusals(t *testing.T) {
	var wide strings.Builder
	for i := range 600 {
		fmt.Fprintf(&wide, `{"k%d":[1]},`, i)
	}
	expectValues(t, "Dynamic", `"2023-02-29"`, "String '2023-02-29'", `"04/02/2024"`, "String '04/02/2024'", "1e999", "!range",
		"[18446744073709551616]", "String '[18446744073709551616]'", `{"a":1,"a":2}`, "!twice",
		`{"":1}`, "!empty", "[1,", "!malformed", "["+wide.String()+"{}]", "!more than 1000 parts", strings.Repeat("[", 33)+strings.Repeat("]", 33), "!more than 32 deep")
}

// The server loses the value of such a key.
func TestDynamicKeepsAKeyWithEscapes(t *testing.T) {
	expectValues(t, "Dynamic", `{"\u0060\\":true}`, "String '\x20\x01\x02`\\\x2d\x01'")
}

func TestJSONRefusesWhatTheServerWould(t *testing.T) {
	expectValues(t, "JSON", `{ "a": 1 }`, `{ "a": 1 }`, `" {\"a\":\"\\n\"} "`, `{"a":"\n"}`, "null", "{}", `{"a":1,"a":{"b":2}}`, `{"a":1,"a":{"b":2}}`,
		`{"a":[{"b":1},{"b":2}],"b":3}`, `{"a":[{"b":1},{"b":2}],"b":3}`, "1", "!a number was found", "[]", "!an array", `"x"`, "!text", `"{} {}"`, "!nothing more",
		`{"a":1,"a":null}`, "!twice", `{"a.b":1,"a":{"\u0062":2}}`, "!twice", `{"a":[{"b":1,"b":2}]}`, "!twice", `{"a":{},"a":{}}`, "!twice",
		"{\"a\":\"\xff\"}", "!UTF-8", `{"a":"\ud83d"}`, "!surrogate", `{"a":18446744073709551616}`, "!64 bits", `{"a":[-9223372036854775809]}`, "!64 bits", `{"a":1e999}`, "!64 bits",
		`{"a":["2023-02-30"]}`, "!does not exist", `{"a":"2023-13-45"}`, `{"a":"2023-13-45"}`)
	expectValues(t, "JSON(f Float32, t DateTime64(1))", `{"f":"0.5"}`, `{"f":5e-01}`, `{"t":"1969-12-31 23:59:58.7"}`, "!whole second")
	expectValues(t, "JSON(e Enum8('x' = -1))", `{"e":-1}`, `{"e":"x"}`)
	expectValues(t, "JSON(a.b UInt8, t DateTime64(3))", `{"a":{"b":"7"},"t":1712030340,"x":1}`, `{"a":{"b":7},"t":"2024-04-02T03:59:00Z","x":1}`,
		`{"a.b":300}`, "!v: cannot be stored as UInt8", `{"a":{"b":1.5}}`, "!whole", `{"a":{"b":{}}}`, "!an object", `{"l":[{"t":"x"}]}`, `{"l":[{"t":"x"}]}`)
}

func expectTimes(t *testing.T, typeName, unit, layout string, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		pairs[i] = `{"v":` + pairs[i] + "}"
	}
	o := optionsOf(t, "v "+typeName)
	o.Columns[0].TimeUnit, o.Columns[0].TimeLayout = unit, layout
	expect(t, o, pairs...)
}

func TestEpochOfDoubtfulUnitNeedsAStatedOne(t *testing.T) {
	expectValues(t, "DateTime64(3)", "86400000", "!unit", "20240402", "!unit", "45384.166", "!unit", "0", "1970-01-01T00:00:00", "100000000", "1973-03-03T09:46:40")
	expectValues(t, "DateTime64(2)", "171203034007", "!unit", "1712030340072", "2024-04-02T03:59:00.07")
	expectTimes(t, "DateTime64(3)", "ms", "", "86400000", "1970-01-02T00:00:00", `"20240402"`, "1970-01-01T05:37:20.402", "-1.5", "1969-12-31T23:59:59.998",
		"253402300799", "1978-01-11T21:31:40.799", `"2024-04-02"`, "2024-04-02T00:00:00")
	expectTimes(t, "DateTime64(0)", "s", "", "5", "1970-01-01T00:00:05", "1712030340072", "!range", "18446744073709551615", "!range", "18446744073709551615.5", "!range")
	expectTimes(t, "Array(Date)", "us", "", "[86400000000, 19815]", "[1970-01-02,1970-01-01]")
	expectTimes(t, "Time64(3)", "ms", "", "1500", "1500")
}

func TestLayouts(t *testing.T) {
	const want = "2024-04-02T15:59:00"
	for layout, text := range map[string]string{
		"%d/%m/%Y %H:%i:%S": "02/04/2024 15:59:00", "%m/%d/%y %r": "4/2/24 3:59 pm", "%d.%m.%Y %H:%M": "2.4.2024 15:59", "%W, %M %e, %Y %R": "Tuesday, April  2, 2024 15:59",
		"%d/%b/%Y:%T %z": "02/APR/2024:17:59:00 +0200", "%Y%m%d%H%i": "202404021559", "%Y-%j %T.%f%z %%": "2024-093 15:59:00.000Z %",
	} {
		expectTimes(t, "DateTime", "", layout, `"`+text+`"`, want, `"`+text+`0"`, "!layout", `"2024-04-02 15:59:00"`, "!layout")
	}
	expectTimes(t, "DateTime64(2, 'Europe/Berlin')", "", "%D %I:%i:%S.%f %p", `"04/02/99 12:00:00.5 AM"`, "1999-04-01T22:00:00.5", `"02/30/24 01:00:00.0 AM"`, "!no such date",
		`"04/02/24 13:00:00.0 PM"`, "!layout", "1712030340", "!layout")
	expectTimes(t, "Date", "", "%d%m%Y", "12042024", "2024-04-12", "1042024", "!layout")
	expectTimes(t, "Date", "s", "%d/%m/%Y", "86400", "1970-01-02", `"86400"`, "1970-01-02", `"1/2/2024"`, "2024-02-01")
	expectTimes(t, "Time", "", "%H:%M", `"01:02"`, "3720")
}

func TestWhatCannotWorkIsRefusedAtStart(t *testing.T) {
	for _, c := range [][4]string{
		{"DateTime", "sec", "", "not one of s, ms"}, {"Int64", "ms", "", "holds no date or time"}, {"Dynamic", "", "%F", "holds no date or time"},
		{"Date", "", "%d/%m", "lacks the year"}, {"Date", "", "dd/MM/yyyy", "no field"}, {"Date", "", "%F %Q", "%Q"}, {"Date", "", "%F %", "ends with %"},
		{"DateTime", "", "%F %H:%m", "twice"}, {"DateTime", "", "%F %I:%i", "%p"}, {"JSON(a BFloat16)", "", "", "BFloat16 is not supported inside JSON"},
		{"JSON(a Variant(Bool, UInt8))", "", "", "not supported inside JSON"}, {"JSON(a Tuple())", "", "", "not supported inside JSON"},
	} {
		o := optionsOf(t, "v "+c[0])
		o.Columns[0].TimeUnit, o.Columns[0].TimeLayout = c[1], c[2]
		if _, err := decode.Compile(o); err == nil || !strings.Contains(err.Error(), c[3]) {
			t.Errorf("%q: %v", c, err)
		}
	}
}

func TestHostileValuesAreRefusedInLittleMemory(t *testing.T) {
	deep := strings.Repeat(`{"a":[`, 50000) + strings.Repeat("]}", 50000)
	var keys strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&keys, `"%d":1,`, i)
	}
	for _, c := range [][3]string{
		{"JSON", deep, "nested"}, {"Dynamic", deep, "nested"}, {"Variant(JSON, String)", deep, "nested"},
		{"JSON", `{"` + strings.Repeat("k", 100000) + `":{` + keys.String() + `"":1}}`, "too much memory"},
		{"Dynamic", "{" + keys.String() + `"k":1}`, "more than 1000 keys"},
		{"Array(Variant(FixedString(100000), Int8))", "[" + strings.Repeat(`"",`, 10000) + `""]`, "too much memory"},
		{"Array(QBit(Float64, 100000))", "[" + strings.Repeat("null,", 10000) + "null]", "too much memory"},
	} {
		decoder := compile(t, optionsOf(t, "v "+c[0]))
		if got := outcome(t, decoder, &kgo.Record{Value: []byte(`{"v":` + c[1] + "}")}); !strings.Contains(got, c[2]) || held(decoder) > 48<<20 {
			t.Errorf("%s: %.80s, holding %d bytes", c[0], got, held(decoder))
		}
	}
}
