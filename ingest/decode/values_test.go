package decode_test

import (
	"strings"
	"testing"
	"time"
)

// expectValues is expect for the values of one column.
func expectValues(t *testing.T, typeName string, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		pairs[i] = `{"v":` + pairs[i] + "}"
	}
	expect(t, optionsOf(t, "v "+typeName), pairs...)
}

func TestNumbers(t *testing.T) {
	const most = "18446744073709551615"
	expectValues(t, "UInt64", most, most, `"`+most+`"`, most, "18446744073709551616", "!range", "184467440737095516150", "!range",
		"1234567", "1234567", "12345678", "12345678", "1234567890123456", "1234567890123456", "1e999999999999", "!range", "0e999999999999", "0")
	expectValues(t, "UInt8", "300", "!v: cannot be stored as UInt8: out of range", "-1", "!range", "1.5", "!not a whole number",
		"42.0", "42", `"42"`, "42", `" 42\r\n"`, "42", "4.2E1", "42", "-0", "0", "true", "1", `""`, "!not a number", `"0x10"`, "!not a number",
		"[1]", "!an array was found", "{}", "!an object was found", "1."+strings.Repeat("0", 800), "!more than 800")
	expectValues(t, "Int64", "-9223372036854775808", "-9223372036854775808", "-9223372036854775809", "!range", "9223372036854775808", "!range")
	expectValues(t, "Decimal(38, 2)", "123456789012345678901.25", "12345678901234567890125", "-1.239", "-123", "7", "700", "1e36", "!Decimal(38, 2): out of range", "true", "!boolean")
	expectValues(t, "Float32", "0.1", "0.1", "-0", "-0", "-7", "-7", "1e39", "!range", `"-Infinity"`, "-Inf", `"nan"`, "NaN", "NaN", "!malformed", `"1_0"`, "!not a number")
	expectValues(t, "Bool", "true", "1", "0", "0", "1.0", "1", `"FALSE"`, "0", `"Yes"`, "1", "2", "!range", "-1", "!range", `"maybe"`, "!neither")
}

func TestText(t *testing.T) {
	expectValues(t, "String", "1776", "'1776'", "-1.50e3", "'-1.50e3'", "-5", "'-5'", `{"a": [1]}`, `'{"a": [1]}'`, "false", "'false'", "null", "''",
		`"\"\\\/\b\f\n\r\t\u00e9\uD83D\ude00\u0000 end"`, "'\"\\/\b\f\n\r\té😀\x00 end'", "\"\xff\"", "'\xff'",
		`"\ud83d"`, "!surrogate", `"\ude00\ud83d"`, "!surrogate", `{"a":}`, "!malformed")
	expectValues(t, "FixedString(3)", `"abc"`, "'abc'", `"a"`, "'a\x00\x00'", "null", "'\x00\x00\x00'", "12", "'12\x00'", `"éé"`, "!too long")
	expectValues(t, "Enum8('b' = 5, '5' = 7, 'a' = -3)", `"b"`, "5", `"5"`, "7", "5", "5", `"-3"`, "-3", "null", "-3",
		`"c"`, "!symbols", `"B"`, "!symbols", "6", "!symbols", "261", "!symbols")
	const uuid = "7766554433221100ffeeddccbbaa9988"
	expectValues(t, "UUID", `"00112233-4455-6677-8899-AABBCCDDEEFF"`, uuid, `"{00112233-4455-6677-8899-aabbccddeeff}"`, uuid, `"0011"`, "!not a UUID", "1", "!number")
	expectValues(t, "IPv4", `"1.2.3.4"`, "16909060", `"::ffff:1.2.3.4"`, "16909060", "16909060", "16909060", `"16909060"`, "16909060",
		`"::1"`, "!address", `"1.2.3.256"`, "!address", "4294967296", "!range")
	expectValues(t, "IPv6", `"1.2.3.4"`, "00000000000000000000ffff01020304", `"2001:DB8::1"`, "20010db8000000000000000000000001", `"fe80::1%eth0"`, "!address")
}

func TestEpochBands(t *testing.T) {
	for _, scale := range []string{"3", "6", "9"} {
		const want = "2024-04-02T03:59:00.072"
		expectValues(t, "DateTime64("+scale+")", "1712030340072", want, `"1712030340072"`, want, "1712030340.072", want,
			"1712030340072000", want, "1712030340072000000", want, "1.712030340072e12", want, "1712030340", "2024-04-02T03:59:00")
	}
	expectValues(t, "DateTime", "1712030340072", "2024-04-02T03:59:00", "0", "1970-01-01T00:00:00", "4294967295", "2106-02-07T06:28:15",
		"4294967296", "!range", "-1", "!unit", "-0.5", "!unit", "-100000000", "!range", "18446744073709551615", "!range", "true", "!boolean")
	expectValues(t, "DateTime64(1)", "99999999999", "!range", "100000000000", "1973-03-03T09:46:40", "99999999999999", "!range",
		"100000000000000", "1973-03-03T09:46:40", "100000000000000000", "1973-03-03T09:46:40",
		"-315619201.77", "1959-12-31T23:59:58.2", "-315619200000", "1960-01-01T00:00:00", "1e30", "!range")
	expectValues(t, "DateTime64(3)", "253402300799", "!9999-12-31", "253402300799999", "!9999-12-31", "253402214400000000", "!9999-12-31",
		"253402300", "1978-01-11T21:31:40", "253402301000", "1978-01-11T21:31:41")
	expectValues(t, "Date", "19815", "2024-04-02", "20240402", "2024-04-02", `"20240402"`, "2024-04-02", "1712030340072", "2024-04-02",
		"65536", "!range", "20241302", "!no such date", "1.5", "!whole")
	expectValues(t, "Date32", "-1", "1969-12-31", "-315619200001", "1959-12-31")
}

func TestTimeText(t *testing.T) {
	expectValues(t, "DateTime64(9, 'UTC')", `"2024-04-02 03:59:00.072229523"`, "2024-04-02T03:59:00.072229523",
		`"2024-04-02 03:59:00.0722295239"`, "2024-04-02T03:59:00.072229523",
		`"2262-04-11 23:47:16.854775807"`, "2262-04-11T23:47:16.854775807", `"2262-04-11 23:47:16.854775808"`, "!range", `"2263-01-01"`, "!range")
	for _, text := range []string{
		"2024-04-02T05:59:00+02:00", "2024-04-02t03:59:00z", "2024-04-02 03:59", "2024/4/2 3:59:00", "2024.04.02 03:59:00 UTC", "20240402035900",
		"20240402T035900Z", "2024-04-01 22:59:00-05", "2024-04-02 05:59:00 +0200 CEST", "2024-04-02T05:59+02:00[Europe/Paris]", "2024-04-02T03:59Z[UTC]",
	} {
		expectValues(t, "DateTime", `"`+text+`"`, "2024-04-02T03:59:00")
	}
	expectValues(t, "DateTime", `"9999-01-01 00:00:00"`, "!range", `"0000-00-00 00:00:00"`, "!no such date", `"2023-02-29"`, "!no such date",
		`"2024-04-02 24:00:00"`, "!no such date", `"04/02/2024"`, "!starts with the year", `"2024-04-02 03:59:00 PM"`, "!starts with the year",
		`"2024-04-02 03:59:00 CEST"`, "!starts with the year", `"2024-04-02T03:59:00+25:00"`, "!starts with the year",
		`"20240402"`, "!unit or layout", `"86400000"`, "!unit or layout", `""`, "!starts with the year")
	expectValues(t, "DateTime64(3)", `"1900-01-01"`, "1900-01-01T00:00:00", `"1899-12-31 23:59:59.999"`, "!range",
		`"2299-12-31 23:59:59.999"`, "2299-12-31T23:59:59.999", `"2300-01-01"`, "!range")
	expectValues(t, "Date", `"2149-06-06"`, "2149-06-06", `"2149-06-07"`, "!range", `"1969-12-31"`, "!range")
}

func TestClockChanges(t *testing.T) {
	expectValues(t, "DateTime('Europe/Berlin')", `"2024-03-31 01:59:59"`, "2024-03-31T00:59:59", `"2024-03-31 02:30:00"`, "!skipped",
		`"2024-03-31 03:00:00"`, "2024-03-31T01:00:00", `"2024-10-27 03:00:00"`, "2024-10-27T02:00:00", `"2024-10-27 02:30:00"`, "2024-10-27T00:30:00")
	expectValues(t, "DateTime('America/Sao_Paulo')", `"2018-11-04"`, "2018-11-04T03:00:00", `"2018-11-04 00:00:00"`, "!skipped")
	expectValues(t, "DateTime('Pacific/Apia')", `"2011-12-30"`, "!skipped")
}

func TestTimeWithoutZoneIsInTheColumnsElseTheServers(t *testing.T) {
	server, err := time.LoadLocation("Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	o := optionsOf(t, "own DateTime('America/New_York') <- v; plain DateTime <- v; day Date <- v")
	for i := range o.Columns {
		o.Columns[i].Zone = server
	}
	expect(t, o, `{"v":"2024-04-02 20:00:00"}`, "2024-04-03T00:00:00 2024-04-02T11:00:00 2024-04-02",
		`{"v":"2024-04-02T20:00:00Z"}`, "2024-04-02T20:00:00 2024-04-02T20:00:00 2024-04-03")
}

func TestContainers(t *testing.T) {
	expectValues(t, "Array(Nullable(String))", "null", "[]", "[]", "[]", "[null]", "[NULL]", `[ "a" , 1 ]`, "['a','1']", `"a"`, "!text was found", "1", "!number")
	expectValues(t, "Array(Array(UInt8))", "[[1,null],[],null]", "[[1,0],[],[]]", "[[1],[300]]", "!v: cannot be stored as UInt8", "[1,]", "!")
	expectValues(t, "Map(UInt8, Array(Int8))", `{"1":[2],"1":[]}`, "[1:[2],1:[]]", "[]", "[]", `{"x":[]}`, "!v: a key cannot", "[1]", "!an array was found")
	expectValues(t, "Map(String, String)", `{"a\n":"b\t"}`, "['a\n':'b\t']")
	expectValues(t, "Tuple(UInt8, String)", `[1,"a"]`, "(1,'a')", "null", "(0,'')", "[1]", "!2 items", `[1,"a",2]`, "!2 items", "[]", "!2 items", "{}", "!an object")
	expectValues(t, "Array(Tuple(a UInt8, b Nullable(Int8)))", `[{"b":2,"A":1,"c":3},{},[4,5]]`, "[(1,2),(0,NULL),(4,5)]", `[{"a":1,"a":2}]`, `!v: field "a" appears twice`)
	expectValues(t, "Nested(a UInt8, b String)", `[{"a":1},{"b":"x"}]`, "[(1,''),(0,'x')]")
	expectValues(t, "SimpleAggregateFunction(any, LowCardinality(Nullable(UInt16)))", "7", "7", "0", "0", "null", "NULL")
}

func TestAbsentAndNull(t *testing.T) {
	expect(t, optionsOf(t, "id UInt8; a Nullable(Int32) <- v; b Int32 DEFAULT <- v; c Nullable(Int32) DEFAULT <- v; d Int32 <- v; e Int8 DEFAULT <- @"),
		`{"id":1} {"v":null} {"v":0}`, "1 NULL DEFAULT DEFAULT 0 DEFAULT | 0 NULL DEFAULT NULL 0 DEFAULT | 0 0 0 0 0 DEFAULT")
}
