package avrorow_test

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/twmb/avro"

	"github.com/chute-ingest/chute/ingest/decode/avrorow"
	"github.com/chute-ingest/chute/ingest/decode/schemarow/rowtest"
)

type object = map[string]any

// record writes the schema of a record, given names and types by turns.
func record(name string, fields ...string) string {
	var texts []string
	for field := range slices.Chunk(fields, 2) {
		texts = append(texts, `{"name":"`+field[0]+`","type":`+field[1]+"}")
	}
	return `{"type":"record","name":"` + name + `","fields":[` + strings.Join(texts, ",") + "]}"
}

func array(items string) string { return `{"type":"array","items":` + items + "}" }

func mapOf(values string) string { return `{"type":"map","values":` + values + "}" }

func logical(base, name string) string {
	return `{"type":"` + base + `","logicalType":"` + name + `"}`
}

func encode(schema string, value any) []byte {
	return rowtest.Must(avro.MustParse(schema).Encode(value))
}

func longs(values ...int64) (data []byte) {
	for _, v := range values {
		data = binary.AppendVarint(data, v)
	}
	return data
}

func newTable(tb testing.TB, schema, columns string, root ...string) *rowtest.Table {
	tb.Helper()
	return rowtest.New(tb, rowtest.Must(avrorow.FromFile(rowtest.File(tb, "row.avsc", schema))), columns, root...)
}

// expect checks pairs of a value and its outcome, and that no good value costs an allocation.
func expect(t *testing.T, table *rowtest.Table, schema string, pairs ...any) {
	t.Helper()
	var good [][]byte
	for pair := range slices.Chunk(pairs, 2) {
		datum, want := encode(schema, pair[0]), pair[1].(string)
		if table.Expect(t, datum, want); !strings.HasPrefix(want, "!") {
			good = append(good, datum)
		}
	}
	if !t.Failed() {
		table.ExpectNoAllocation(t, good...)
	}
}

func expectRows(t *testing.T, schema, columns string, pairs ...any) {
	t.Helper()
	expect(t, newTable(t, schema, columns), schema, pairs...)
}

// expectValues is expectRows for one field and one column.
func expectValues(t *testing.T, avroType, columnType string, pairs ...any) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		pairs[i] = object{"v": pairs[i]}
	}
	expectRows(t, record("Row", "v", avroType), "v "+columnType, pairs...)
}

func TestNumbers(t *testing.T) {
	const most = "18446744073709551615"
	expectValues(t, `"long"`, "UInt8", 255, "255", 300, "!v: cannot be stored as UInt8: out of range: 300", -1, "!out of range: -1")
	expectValues(t, `"long"`, "Int64", math.MinInt64, "-9223372036854775808", math.MaxInt64, "9223372036854775807", 1<<55, "36028797018963968")
	expectValues(t, `"long"`, "UInt64", -1, "!out of range")
	expectValues(t, `"string"`, "UInt64", most, most, "", "!not a number")
	expectValues(t, `"double"`, "UInt8", 7.0, "7", 1.5, "!v: cannot be stored as UInt8: not a whole number: 1.5", math.NaN(), "!NaN")
	expectValues(t, `"double"`, "UInt64", float64(1<<63), "9223372036854775808")
	expectValues(t, `"double"`, "Float32", 0.1, `"0.1"`, 1e39, "!out of range: 1e+39", math.Inf(-1), `"-Inf"`)
	expectValues(t, `"double"`, "Decimal(9, 2)", 0.29, `"0.29"`)
	expectValues(t, `"float"`, "Decimal(9, 2)", float32(0.29), `"0.29"`)
	expectValues(t, `"float"`, "Float32", float32(-0.1), `"-0.1"`)
	expectValues(t, `"float"`, "Float64", float32(0.1), `"0.10000000149011612"`)
	expectValues(t, `"boolean"`, "Bool", true, "true", false, "false")
	expectValues(t, `{"type":"fixed","name":"F","size":16}`, "Int128", slices.Concat([]byte{0xfe}, slices.Repeat([]byte{0xff}, 15)), `"-2"`)
}

func TestDecimals(t *testing.T) {
	exact := func(text string) *big.Rat {
		r, _ := new(big.Rat).SetString(text)
		return r
	}
	const cents = `{"type":"bytes","logicalType":"decimal","precision":90,"scale":2}`
	expectValues(t, cents, "Decimal(38, 2)", exact("123456789012345678901.25"), `"123456789012345678901.25"`, exact("-1.28"), `"-1.28"`,
		exact("-2.56"), `"-2.56"`, exact("1.28"), `"1.28"`, exact("0"), `"0.00"`, exact("1e36"), "!out of range: 1000000", exact("1e80"), "!out of range")
	expectValues(t, cents, "Decimal(9, 1)", exact("-1.29"), `"-1.2"`)
	expectValues(t, cents, "Decimal(76, 30)", exact("-1.29"), `"-1.290000000000000000000000000000"`)
	expectValues(t, cents, "UInt64", exact("18446744073709551615"), "18446744073709551615", exact("1.5"), "!not a whole number: 1.50")
	expectValues(t, cents, "String", exact("-0.05"), `"-0.05"`)
	expectValues(t, cents, "Float64", exact("0.1"), `"0.1"`)
	expectValues(t, cents, "DateTime64(2)", exact("-1.25"), `"1969-12-31T23:59:58.75Z"`, exact("1e30"), "!out of range")
	expectValues(t, `{"type":"fixed","name":"F","size":40,"logicalType":"decimal","precision":9,"scale":1}`, "Decimal(9, 1)", exact("-0.1"), `"-0.1"`)
	expectValues(t, logical("bytes", "big-decimal"), "Decimal(9, 3)", exact("-12.5"), `"-12.500"`)
	expectValues(t, record("io.debezium.data.VariableScaleDecimal", "scale", `"int"`, "value", `"bytes"`), "String",
		object{"scale": 1, "value": []byte{1, 0}}, `"25.6"`, object{"scale": -3, "value": []byte{7}}, `"7e3"`)
}

func TestTimes(t *testing.T) {
	const want = `"2024-04-02T03:59:00.072Z"`
	for _, scale := range []string{"3", "6", "9"} {
		expectValues(t, `"long"`, "DateTime64("+scale+")", 1712030340072, want)
		expectValues(t, logical("long", "timestamp-millis"), "DateTime64("+scale+")", 1712030340072, want,
			5, `"1970-01-01T00:00:00.005Z"`, -1, `"1969-12-31T23:59:59.999Z"`, math.MaxInt64, "!out of range: 9223372036854775807")
		expectValues(t, logical("long", "timestamp-micros"), "DateTime64("+scale+")", 1712030340072000, want)
		expectValues(t, `{"type":"long","connect.name":"io.debezium.time.NanoTimestamp"}`, "DateTime64("+scale+")", 5000000, `"1970-01-01T00:00:00.005Z"`)
	}
	expectValues(t, `"long"`, "DateTime", 1712030340072, `"2024-04-02T03:59:00Z"`)
	expectValues(t, logical("long", "timestamp-millis"), "DateTime", 1712030340072, `"2024-04-02T03:59:00Z"`,
		time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC), "!v: cannot be stored as DateTime: out of range: 9999-01-01T00:00:00Z")
	expectValues(t, logical("long", "timestamp-millis"), "Date", 1712088000000, `"2024-04-03"`)
	expectValues(t, logical("long", "timestamp-millis"), "String", 1712030340072, want)
	expectValues(t, logical("long", "timestamp-millis"), "Int64", 1712030340072, "1712030340072")
	expectValues(t, `"string"`, "DateTime64(9, 'UTC')", "2024-04-02 03:59:00.072229523", `"2024-04-02T03:59:00.072229523Z"`,
		"2024-04-02T05:59:00+02:00", `"2024-04-02T03:59:00Z"`)
	expectValues(t, `"string"`, "DateTime", "9999-01-01 00:00:00", "!out of range", "2024-04-02 20:00:00", `"2024-04-02T11:00:00Z"`)
	expectValues(t, `"string"`, "DateTime('America/New_York')", "2024-04-02 20:00:00", `"2024-04-03T00:00:00Z"`)

	local := logical("long", "local-timestamp-millis")
	expectValues(t, local, "DateTime", 1712088000000, `"2024-04-02T11:00:00Z"`)
	expectValues(t, local, "DateTime('Europe/Berlin')", 1712088000000, `"2024-04-02T18:00:00Z"`, 1711852200000, "!skipped that time in the column's zone: 2024-03-31T02:30:00")
	expectValues(t, local, "Date", 1712088000000, `"2024-04-02"`)

	date := logical("int", "date")
	expectValues(t, date, "Date", 19815, `"2024-04-02"`, -1, "!out of range: 1969-12-31")
	expectValues(t, date, "DateTime", 19815, `"2024-04-01T15:00:00Z"`)
	expectValues(t, date, "String", 19815, `"2024-04-02"`)
	expectValues(t, logical("long", "time-micros"), "String", 14340072000, `"03:59:00.072"`)
	expectValues(t, logical("int", "time-millis"), "Time64(6)", 14340072, `"03:59:00.072"`)
	expectValues(t, logical("long", "time-micros"), "Time", math.MaxInt64, "!out of range")
}

func TestTextAndBytes(t *testing.T) {
	const uuid, stored = "00112233-4455-6677-8899-aabbccddeeff", `"00112233-4455-6677-8899-aabbccddeeff"`
	binaryUUID := []byte("\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff")
	const fixedUUID = `{"type":"fixed","name":"F","size":16,"logicalType":"uuid"}`
	expectValues(t, logical("string", "uuid"), "UUID", uuid, stored)
	expectValues(t, fixedUUID, "UUID", binaryUUID, stored)
	expectValues(t, fixedUUID, "String", binaryUUID, `"`+uuid+`"`)
	expectValues(t, `"bytes"`, "UUID", binaryUUID, stored, []byte(uuid), stored, []byte("x"), "!not a UUID")
	expectValues(t, `"bytes"`, "IPv6", binaryUUID, `"11:2233:4455:6677:8899:aabb:ccdd:eeff"`, []byte{1, 2, 3, 4}, `"::ffff:1.2.3.4"`)
	expectValues(t, `"string"`, "IPv6", "2001:db8::1:2:34", `"2001:db8::1:2:34"`)
	expectValues(t, `"bytes"`, "IPv4", []byte{1, 2, 3, 4}, `"1.2.3.4"`)
	expectValues(t, `"int"`, "IPv4", -1062731775, `"192.168.0.1"`)
	expectValues(t, `"bytes"`, "LowCardinality(String)", []byte("\xff"), "\"\xff\"")
	expectValues(t, `"string"`, "FixedString(2)", "a", `"a\u0000"`, "abc", "!too long: abc")
	expectValues(t, `"long"`, "String", 1776, `"1776"`)
	expectValues(t, `"double"`, "String", 1234567.5, `"1234567.5"`)

	const symbols = `{"type":"enum","name":"E","symbols":["c","b","a"]}`
	expectValues(t, symbols, "Enum8('a' = 0, 'b' = 7)", "a", `"a"`, "c", "!v: cannot be stored as Enum8: not one of its symbols: c")
	expectValues(t, symbols, "String", "b", `"b"`)
}

func TestContainersIntoText(t *testing.T) {
	schema := record("Inner", "s", `"string"`, "b", `"bytes"`, "n", `["null","double"]`, "m", mapOf(array(`"int"`)), "t", logical("int", "date"))
	value := object{"s": "a\"\n\x01é", "b": []byte{0xff}, "n": math.NaN(), "m": object{"k": []any{1, 2}}, "t": 1}
	expectValues(t, schema, "String", value, `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(
		`{"s":"a\"\n\u0001é","b":"/w==","n":"NaN","m":{"k":[1,2]},"t":"1970-01-02"}`)+`"`)
	expectValues(t, record("Inner", "a", `"int"`, "b", array(`"string"`)), "JSON", object{"a": 1, "b": []any{"x"}}, `{"a":1,"b":["x"]}`)
}

func TestContainers(t *testing.T) {
	expectValues(t, `["null",`+array(`["null","string"]`)+"]", "Array(Nullable(String))", nil, "[]", []any{}, "[]", []any{nil, "a"}, `[null,"a"]`)
	expectValues(t, array(array(`"int"`)), "Array(Array(UInt8))", []any{[]any{1}, []any{}}, "[[1],[]]", []any{[]any{1, 300}}, "!v: cannot be stored as UInt8: out of range: 300")
	expectValues(t, mapOf(`"int"`), "Map(UInt8, String)", object{"1": 2}, `{1:"2"}`, object{"x": 2}, "!not a number: x")
	expectValues(t, array(record("Entry", "value", `"string"`, "key", `"int"`)), "Map(Int8, String)", []any{object{"key": 1, "value": "a"}}, `{1:"a"}`)
	pair := record("Pair", "B", `"int"`, "a", `"string"`)
	value := object{"a": "x", "B": 1}
	expectValues(t, pair, "Tuple(a String, b Int8, c Nullable(Int8))", value, `["x",1,null]`)
	expectValues(t, pair, "Tuple(Int8, String)", value, `[1,"x"]`)
	expectValues(t, pair, "Tuple(Int8)", value, `!v: cannot be stored as Tuple: the record does not have 1 fields: {"B":1,"a":"x"}`)
	expectValues(t, pair, "Map(String, String)", value, `{"B":"1","a":"x"}`)
	expectValues(t, pair, "UInt8", value, `!v: cannot be stored as UInt8: an object was found: {"B":1,"a":"x"}`)
	expectValues(t, array(pair), "Nested(a String, b Int8)", []any{value, value}, `[["x",1],["x",1]]`)
	expectValues(t, array(`"double"`), "Point", []any{1.5, 2.0}, `["1.5","2"]`, []any{1.5}, "!2 items")
	expectValues(t, `"int"`, "Array(Int8)", 1, "!v: cannot be stored as Array")
	expectRows(t, record("Row", "n", `["null",`+array(pair)+"]"), "n.a Array(String); n.B Array(Int8); n.c Array(Int8)",
		object{"n": []any{value, value}}, `["x","x"] [1,1] [0,0]`, object{"n": nil}, "[] [] []")
}

func TestUnions(t *testing.T) {
	either := `["null","string","long",` + array(`"long"`) + "]"
	expectValues(t, either, "Nullable(Int32)", nil, "null", "12", "12", 13, "13", []any{}, "!an array was found")
	expectValues(t, either, "Variant(Array(Int64), Int64, String)", nil, "null", "12", `"12"`, 12, "12", []any{1}, "[1]")
	expectValues(t, either, "Dynamic", nil, "null", "a", `"a"`, 12, "12")
}

func TestAbsentAndNull(t *testing.T) {
	expectRows(t, record("Row", "v", `["null","int"]`),
		"a Nullable(Int32) <- v; b Int32 DEFAULT <- v; c Nullable(Int32) DEFAULT <- v; d Int32 <- v; e Nullable(Int32); f Nullable(Int8) DEFAULT",
		object{"v": nil}, "null DEFAULT null 0 null DEFAULT", object{"v": 0}, "0 0 0 0 null DEFAULT")
}

func TestPaths(t *testing.T) {
	schema := record("Row", "p", `["null",`+record("P", "mag", `"int"`, "xs", array(`"int"`), "labels", mapOf(`"string"`))+"]")
	value := object{"p": object{"mag": 3, "xs": []any{4, 5}, "labels": object{"App.Name": "web"}}}
	expectRows(t, schema, `a Int8 DEFAULT <- p.mag; b Int8 <- p.xs[1]; c Int8 DEFAULT <- p.xs[2]; d String <- p.labels."app.name"; e Int8 DEFAULT <- p.labels.x; p.mag Int8; xs Array(Int8) <- p.xs`,
		value, `3 5 DEFAULT "web" DEFAULT 3 [4,5]`, object{"p": nil}, `DEFAULT 0 DEFAULT "" DEFAULT 0 []`)
	expectRows(t, schema, "a Int8 <- p.mag.deeper", value, `!a path leads into field "p.mag", which is a single value: 3`)
	expectRows(t, schema, "a Int8 DEFAULT <- p.mag.deeper; b Int8 <- p.mag", value, "DEFAULT 3")
	expectRows(t, schema, "a Int8 <- p.xs[0]; b Int8 <- p.labels.\"App.Name\"", value, "!b: cannot be stored as Int8: not a number")
	expectRows(t, schema, "other Int8", value, "!no field of the record matches a column")
}

func TestNames(t *testing.T) {
	schema, value := record("Row", "ID", `"int"`, "Id", `"int"`, "Name", `"int"`), object{"ID": 1, "Id": 2, "Name": 3}
	expectRows(t, schema, "Id Int8; name Int8", value, "2 3")
	expectRows(t, schema, "Id Int8; id Int8", value, "!letter case are ambiguous")
	expectRows(t, schema, "id Int8", value, `!field "id" is missing, and names that differ from it only in letter case are ambiguous`)
	expectRows(t, schema, "Name Int8; name Int8 DEFAULT", value, "3 DEFAULT")
	expectRows(t, `{"type":"record","name":"Row","fields":[{"name":"now","aliases":["was"],"type":"int"}]}`, "was Int8", object{"now": 1}, "1")
}

func TestUnmatchedFieldsAreNamedInFull(t *testing.T) {
	inner := record("Inner", "x", `"int"`, "y", `"int"`)
	schema := record("Row", "lost", `"int"`, "p", inner, "t", `"Inner"`, "whole", `"Inner"`, "m", mapOf(`"int"`))
	table := newTable(t, schema, "a Int8 <- p.x; t Tuple(y Int8); whole String; b Int8 <- whole.x; c Int8 <- m.x")
	pair := object{"x": 1, "y": 2}
	table.Outcome(t, encode(schema, object{"lost": 0, "p": pair, "t": pair, "whole": pair, "m": object{"z": 1}}))
	if want := []string{"lost", "p.y", "t.x", "m.z"}; !slices.Equal(table.Unmatched, want) {
		t.Errorf("got %q, want %q", table.Unmatched, want)
	}
}

func TestRoot(t *testing.T) {
	envelope := record("Envelope", "before", `["null",`+record("Value", "id", `"int"`)+"]", "after", `["null","Value"]`,
		"many", array(`"Value"`), "keyed", mapOf(`"Value"`), "op", `"string"`)
	one, two := object{"id": 1}, object{"id": 2}
	full := object{"before": one, "after": two, "many": []any{one, two}, "keyed": object{"k": two}, "op": "u"}
	bare := object{"before": one, "after": nil, "many": []any{}, "keyed": object{}, "op": "d"}
	for root, want := range map[string][2]string{
		"after": {"2", "!nothing at the root path"}, "MANY": {"1 | 2", ""}, "keyed.k": {"2", "!nothing at the root path"},
		"many.1": {"2", "!nothing at the root path"}, "op": {"!a row must be a record", "!"}, "nowhere": {"!nothing at the root path", "!"},
	} {
		expect(t, newTable(t, envelope, "id Int8", strings.Split(root, ".")...), envelope, full, want[0], bare, want[1])
	}
	expectRows(t, array(record("Value", "id", `"int"`)), "id Int8", []any{one, two}, "1 | 2", []any{one, object{"id": 300}}, "!id: ")
	expectRows(t, mapOf(`"int"`), "id Int8", one, "1")
}
