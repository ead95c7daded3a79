package protorow_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	_ "time/tzdata"

	"github.com/bufbuild/protocompile"
	"google.golang.org/genproto/googleapis/type/date"
	"google.golang.org/genproto/googleapis/type/timeofday"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/chute-ingest/chute/ingest/decode/protorow"
	"github.com/chute-ingest/chute/ingest/decode/schemarow/rowtest"
)

// schema is a file whose first message is Row.
type schema struct {
	text string
	row  protoreflect.MessageDescriptor
}

func proto3(fields string) schema {
	return newSchema(`syntax = "proto3"; import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
		import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto"; import "google/type/date.proto";
		import "google/type/timeofday.proto"; import "confluent/type/decimal.proto"; message Row {` + fields + "}")
}

func newSchema(text string) schema {
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(func(name string) (protocompile.SearchResult, error) {
		if source, found := map[string]string{
			"row.proto":                    text,
			"confluent/type/decimal.proto": `syntax = "proto3"; package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
		}[name]; found {
			return protocompile.SearchResult{Source: strings.NewReader(source)}, nil
		}
		for _, file := range []protoreflect.FileDescriptor{date.File_google_type_date_proto, timeofday.File_google_type_timeofday_proto} {
			if file.Path() == name {
				return protocompile.SearchResult{Desc: file}, nil
			}
		}
		return protocompile.CompositeResolver{}.FindFileByPath(name)
	}))}
	return schema{text, rowtest.Must(compiler.Compile(context.Background(), "row.proto"))[0].Messages().Get(0)}
}

// encode has Protobuf's own library write a message that is given in the text format.
func (s schema) encode(text string) []byte {
	message := dynamicpb.NewMessage(s.row)
	rowtest.Must(0, prototext.Unmarshal([]byte(text), message))
	return rowtest.Must(proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte{}, message))
}

func (s schema) table(tb testing.TB, columns string, root ...string) *rowtest.Table {
	tb.Helper()
	return rowtest.New(tb, rowtest.Must(protorow.FromFile(rowtest.File(tb, "row.proto", s.text), "Row")), columns, root...)
}

// expectIn checks pairs of a message and its outcome, and that no good one costs an
// allocation. A message may come in pieces, with + between them.
func (s schema) expectIn(t *testing.T, table *rowtest.Table, pairs ...string) {
	t.Helper()
	var good [][]byte
	for pair := range slices.Chunk(pairs, 2) {
		record := []byte{}
		for piece := range strings.SplitSeq(pair[0], " + ") {
			record = append(record, s.encode(piece)...)
		}
		if table.Expect(t, record, pair[1]); !strings.HasPrefix(pair[1], "!") {
			good = append(good, record)
		}
	}
	if !t.Failed() {
		table.ExpectNoAllocation(t, good...)
	}
}

func (s schema) expect(t *testing.T, columns string, pairs ...string) {
	t.Helper()
	s.expectIn(t, s.table(t, columns), pairs...)
}

// expectValues is expect for one field and one column. An empty value leaves the field out.
func expectValues(t *testing.T, fieldType, columnType string, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i] != "" {
			pairs[i] = "v: " + pairs[i]
		}
	}
	proto3(fieldType+" v = 1;").expect(t, "v "+columnType, pairs...)
}

// asString returns how a String that holds text is printed.
func asString(text string) string { return `"` + strings.ReplaceAll(text, `"`, `\"`) + `"` }

func TestNumbers(t *testing.T) {
	const most, least = "18446744073709551615", "-9223372036854775808"
	expectValues(t, "uint64", "UInt64", most, most)
	expectValues(t, "fixed64", "UInt64", most, most)
	expectValues(t, "string", "UInt64", `"`+most+`"`, most)
	expectValues(t, "uint64", "Int64", most, "!out of range: "+most)
	for _, name := range []string{"int64", "sint64", "sfixed64"} {
		expectValues(t, name, "Int64", least, least, "5", "5")
	}
	for _, name := range []string{"int32", "sint32", "sfixed32"} {
		expectValues(t, name, "UInt8", "255", "255", "300", "!v: cannot be stored as UInt8: out of range: 300", "-1", "!out of range: -1")
		expectValues(t, "repeated "+name, "Array(Int64)", "[-2147483648, 2147483647]", "[-2147483648,2147483647]")
	}
	expectValues(t, "uint32", "Int64", "4294967295", "4294967295")
	expectValues(t, "fixed32", "Int64", "4294967295", "4294967295")
	expectValues(t, "double", "UInt8", "1.5", "!not a whole number: 1.5", "3", "3")
	expectValues(t, "repeated double", "Array(Float64)", "[0.1, -inf]", `["0.1","-Inf"]`)
	expectValues(t, "repeated float", "Array(Float32)", "[0.1]", `["0.1"]`)
	expectValues(t, "bool", "Bool", "true", "true", "", "false")
	expectValues(t, "int32", "String", "1776", `"1776"`)
	expectValues(t, "string", "Decimal(38, 2)", `"123456789012345678901.25"`, `"123456789012345678901.25"`)
	expectValues(t, "confluent.type.Decimal", "Decimal(38, 2)", `{value: "\x02\x9d\x42\xb6\x4e\x76\x71\x42\x44\x9d" scale: 2}`, `"123456789012345678900.77"`,
		`{value: "\xff" scale: -2}`, `"-100.00"`, `{value: "\x01" scale: -2147483648}`, "!out of range: 1e2147483648", `{value: "\x01" scale: 2147483647}`, `"0.00"`)
}

func TestTimes(t *testing.T) {
	const want = `"2024-04-02T03:59:00.072Z"`
	for _, scale := range []string{"3", "6", "9"} {
		expectValues(t, "int64", "DateTime64("+scale+")", "1712030340072", want, "", `"1970-01-01T00:00:00Z"`)
	}
	expectValues(t, "int64", "DateTime", "1712030340072", `"2024-04-02T03:59:00Z"`)
	expectValues(t, "string", "DateTime64(9, 'UTC')", `"2024-04-02 03:59:00.072229523"`, `"2024-04-02T03:59:00.072229523Z"`, `"2024-04-02T05:59:00+02:00"`, `"2024-04-02T03:59:00Z"`)
	expectValues(t, "string", "DateTime", `"9999-01-01 00:00:00"`, "!out of range", `"2024-04-02 20:00:00"`, `"2024-04-02T11:00:00Z"`)
	expectValues(t, "string", "DateTime('America/New_York')", `"2024-04-02 20:00:00"`, `"2024-04-03T00:00:00Z"`)

	const stamp = "google.protobuf.Timestamp"
	expectValues(t, stamp, "Nullable(DateTime64(9))", "{seconds: 1712030340 nanos: 72229523}", `"2024-04-02T03:59:00.072229523Z"`, "", "null",
		"{}", `"1970-01-01T00:00:00Z"`, "{seconds: 253402300799}", "!out of range: 9999-12-31T23:59:59Z", "{nanos: -1}", "!v: the nanos of a Timestamp")
	expectValues(t, stamp, "String", "{seconds: 1712030340 nanos: 72000000}", want)
	expectValues(t, stamp, "Decimal(9, 2)", "{seconds: -1 nanos: 750000000}", `"-0.25"`)
	expectValues(t, "google.protobuf.Duration", "Float64", "{seconds: -1 nanos: -500000000}", `"-1.5"`, "{seconds: 1 nanos: -1}", "!other sign")
	expectValues(t, "google.protobuf.Duration", "String", "{nanos: -500000000}", `"-0.5s"`)
	expectValues(t, "google.protobuf.Duration", "Time64(3)", "{seconds: -61 nanos: -500000000}", `"-00:01:01.5"`, "{seconds: 18446744074}", "!out of range")
	expectValues(t, "google.type.Date", "Date32", "{year: 1969 month: 12 day: 31}", `"1969-12-31"`, "{year: 2023 month: 2 day: 29}", "!valid date", "{month: 2 day: 1}", "!valid date")
	expectValues(t, "google.type.TimeOfDay", "String", "{hours: 3 minutes: 59 nanos: 5}", `"03:59:00.000000005"`, "{minutes: 60}", "!valid time")
}

func TestPresence(t *testing.T) {
	const columns = "a Nullable(Int32) <- v; b Int32 DEFAULT <- v; c Int8 DEFAULT"
	proto3("int32 v = 1;").expect(t, columns, "", "0 0 DEFAULT", "v: 2", "2 2 DEFAULT")
	for _, s := range []schema{proto3("optional int32 v = 1;"), proto3("oneof o { int32 v = 1; }"), newSchema(`syntax = "proto2"; message Row { optional int32 v = 1 [default = 7]; }`),
		newSchema(`edition = "2023"; message Row { int32 v = 1; }`)} {
		s.expect(t, columns, "", "null DEFAULT DEFAULT", "v: 0", "0 0 DEFAULT")
	}
	proto3("google.protobuf.Int32Value v = 1;").expect(t, columns, "", "null DEFAULT DEFAULT", "v {}", "0 0 DEFAULT", "v {value: -3}", "-3 -3 DEFAULT")
	proto3("string v = 1;").expect(t, "a String DEFAULT <- v; b Nullable(UUID) <- v; c DateTime DEFAULT <- v; d JSON DEFAULT <- v", "", `"" null DEFAULT DEFAULT`)
	expectValues(t, "optional string", "Nullable(UUID)", "", "null", `""`, "!not a UUID")
	expectValues(t, "repeated string", "Array(Nullable(String)) DEFAULT", "", "[]", `[""]`, `[""]`)
}

func TestEnums(t *testing.T) {
	s := proto3("enum E { option allow_alias = true; zero = 0; a = 5; also = 5; minus = -1; far = 100000; } E v = 1;")
	s.expect(t, "v Enum8('zero' = 3, 'a' = 1, 'seven' = 7, 'minus' = 2)", "", `"zero"`, "v: a", `"a"`, "v: minus", `"minus"`,
		"v: far", "!not one of its symbols: far", "v: 7", "!the schema has no symbol for the number: 7")
	s.expect(t, "v String; n Int32 <- v", "v: far", `"far" 100000`, "v: 7", `"7" 7`)
}

func TestContainers(t *testing.T) {
	s := proto3(`message Pair { int32 b = 1; string a = 2; } message List { repeated int32 items = 1; }
		Pair one = 1; repeated Pair many = 2; map<int32, Pair> by_id = 3; repeated List lists = 4; map<string, string> labels = 5;`)
	const all = `one {b: 1} many {a: "x"} many {b: 2} by_id {key: 4 value {a: "y"}} lists {items: [1, 2]} lists {} labels {key: "k" value: "v"}`
	s.expect(t, "one Tuple(a String, b Int8); many Nested(a String, b Int8); byId Map(Int8, Tuple(Int8, String)); lists Array(Array(Int8))",
		all, `["",1] [["x",0],["",2]] {4:[0,"y"]} [[1,2],[]]`, "", `["",0] [] {} []`, "many {b: 300}", "!many: cannot be stored as Int8: out of range: 300")
	s.expect(t, "many.a Array(String); many.b Array(Int8); one.b Int8 DEFAULT", all, `["x",""] [0,2] 1`, "", "[] [] DEFAULT")
	s.expect(t, "a Int8 DEFAULT <- many[1].b; b String DEFAULT <- labels.K; c String <- by_id.4.a", all, `2 "v" "y"`, "", `DEFAULT DEFAULT ""`)
	s.expect(t, "one String; by_id String; lists String", all,
		asString(`{"b":1,"a":""}`)+" "+asString(`{"4":{"b":0,"a":"y"}}`)+" "+asString(`[{"items":[1,2]},{"items":[]}]`))
	s.expect(t, "one JSON", all, `{"b":1,"a":""}`)
	s.expectIn(t, s.table(t, "b Int8", "many"), all, "0 | 2", "", "")
	s.expectIn(t, s.table(t, "b Int8", "one"), all, "1", "", "!nothing at the root path")
}

func TestStructIsJSON(t *testing.T) {
	const value = `v {fields {key: "a" value {list_value {values {number_value: 1} values {null_value: 0} values {}}}}
		fields {key: "b" value {struct_value {fields {key: "c" value {string_value: "x"}} fields {key: "d" value {bool_value: false}}}}}}`
	proto3("google.protobuf.Struct v = 1;").expect(t, "v String; a Array(Nullable(Int8)) <- v.a; c String <- v.b.c",
		value, asString(`{"a":[1,null,null],"b":{"c":"x","d":false}}`)+` [1,null,null] "x"`, "v {}", `"{}" [] ""`)
	expectValues(t, "google.protobuf.Value", "Nullable(Int32)", "", "null", "{null_value: 0}", "null", "{number_value: 0}", "0")
	expectValues(t, "google.protobuf.Value", "Array(Nullable(String))", "{null_value: 0}", "[]", "{list_value {}}", "[]", "{list_value {values {null_value: 0}}}", "[null]")
	expectValues(t, "google.protobuf.Value", "Nullable(String)", `{string_value: "x"}`, `"x"`, "{null_value: 0}", "null")
}

func TestFieldsThatComeTwice(t *testing.T) {
	s := proto3(`message Pair { int32 a = 1; int32 b = 2; } int32 id = 1; Pair pair = 2; repeated int32 xs = 3;
		oneof o { Pair left = 4; int32 right = 5; } google.protobuf.Timestamp at = 6;`)
	s.expect(t, "id Int8; pair Tuple(Int8, Int8); xs Array(Int8); text String <- pair",
		"id: 1 pair {a: 1} xs: [1] + id: 2 pair {b: 2} xs: [2, 3]", "2 [1,2] [1,2,3] "+asString(`{"a":1,"b":2}`))
	s.expect(t, "left Tuple(Int8, Int8) DEFAULT; right Int8 DEFAULT", "left {a: 1} + right: 2", "DEFAULT 2", "left {a: 1} + right: 2 + left {b: 3}", "[0,3] DEFAULT")
	s.expect(t, "at DateTime64(9)", "at {seconds: 1} + at {nanos: 2}", `"1970-01-01T00:00:01.000000002Z"`)
}

func TestProto2GroupsAndUnpackedFields(t *testing.T) {
	s := newSchema(`syntax = "proto2"; message Row { repeated int32 xs = 1; repeated group Item = 2 { optional int32 a = 3; } optional group One = 4 { optional string s = 5; } }`)
	s.expect(t, "xs Array(Int8); item.a Array(Nullable(Int8)); one.s String", `xs: [1, 2] Item {a: 3} Item {} One {s: "x"}`, `[1,2] [3,null] "x"`)
}
