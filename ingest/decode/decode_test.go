package decode_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/decode"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/internal/fieldpath"
)

func TestEveryFramingGivesTheSameRows(t *testing.T) {
	for _, record := range []string{
		`{"a":1,"b":"x"}{"a":2}`, "{\"a\":1,\"b\":\"x\"}\r\n\r\n{\"a\":2}\r\n", `[{"b":"x","a":1},{"a":2}]`, `[{"a":1,"b":"x"}] [] {"a":"2"}`,
		"\ufeff{\"a\":1,\"b\":\"x\"}\n\ufeff{\"\\u0061\":2}", "[\r\n\t{\r\n\t\t\"a\" : 1 ,\r\n\t\t\"b\": \"x\"\r\n\t} ,\r\n\t{ \"a\": 2 }\r\n]",
	} {
		expect(t, optionsOf(t, "a UInt8; b String"), record, "1 'x' | 2 ''")
	}
}

func TestRecordsThatAreNotRows(t *testing.T) {
	expect(t, optionsOf(t, "a UInt8"), "", "!empty", "\ufeff \r\n", "!empty", "null", "!expected a JSON object", `"{}"`, "!encoded twice",
		"\xff\xfe{\x00", "!UTF-16", "\x00\x00\x00\x00\x01", "!Schema Registry", `[{"a":1},2]`, "!not a number", `[[{"a":1}]]`, "!not an array",
		`{"a":1},{"a":2}`, "!expected a JSON object", "{}", "!no field", `{"a":1} {"b":1}`, "!no field", "[]", "",
		`{"a":1,"a":1}`, `!field "a" appears twice`, `{"a":1,"b":1,"b":2}`, "1")
	expect(t, optionsOf(t, "a Int64 <- @offset"), "{}", "0", "{", "!malformed")
}

func TestMalformedJSONIsRefusedWhereverItIs(t *testing.T) {
	for _, value := range []string{
		"01", "-", "-01", "1.", ".5", "+1", "1e", "1e+", "1.e1", "0x1", "tru", "nul", "True", "nulll", "'a'", `"a`, `"\x"`, `"\u12g4"`, `"\`, "\"a\nb\"",
		"[1,]", "[,]", "[1 2]", "[1}", "[", `{"a"}`, `{"a":1,}`, `{a:1}`, `{"a":1]`, `{"a" 1}`, "", "1,", "\x00", "\v1",
	} {
		for _, key := range []string{"text", "unknown", "TEXT"} {
			expect(t, optionsOf(t, "a UInt8; text String"), `{"a":1,"`+key+`":`+value+"}", "!malformed JSON")
		}
	}
}

func TestRefusalLeavesEarlierRowsAndKeepsThePayloadOutOfItsCause(t *testing.T) {
	decoder := compile(t, optionsOf(t, "tags Array(LowCardinality(String)); n UInt8 DEFAULT"))
	var refusals []decode.Refusal
	for _, value := range []string{
		`{"tags":["a"],"n":1}`, `{"tags":["b"]} {"tags":["c"],"n":300}`, `{"tags":["d",`, `{"n":"` + strings.Repeat("é", 500) + `"}`, `{"tags":["e"]}`,
	} {
		record := []byte(value)
		if refusal := decoder.Decode(&kgo.Record{Value: record}); refusal != nil {
			refusals = append(refusals, *refusal)
		}
		clear(record)
	}
	if got := rowsOf(t, decoder.Block()); got != "['a'] 1 | ['e'] DEFAULT" {
		t.Errorf("the rows are %s", got)
	}
	want := []decode.Refusal{
		{Column: "n", Cause: "cannot be stored as UInt8: out of range", Value: "300"},
		{Column: "tags", Cause: "malformed JSON: the record ends where a value should be", Value: `{"tags":["d",`},
		{Column: "n", Cause: "cannot be stored as UInt8: a number of more than 800 characters", Value: `"` + strings.Repeat("é", 49) + "\uFFFD..."},
	}
	if !slices.Equal(refusals, want) {
		t.Errorf("got  %q\nwant %q", refusals, want)
	}
}

func TestPaths(t *testing.T) {
	expect(t, optionsOf(t, "mag Nullable(Float64) <- p.mag; y Int8 <- g.c[1]; deep String <- g.c[3].k; x Int8 <- g.c[0]"),
		`{"g":{"c":[1,2,3,{"k":"v"},5]},"p":{"mag":1.5}}`, "1.5 2 'v' 1", `{"p":null,"g":{"c":[1]}}`, "NULL 0 '' 1", `{"p":[],"g":{"c":{"1":9}}}`, "NULL 9 '' 0",
		`{"p":"{}"}`, `!a path leads into field "p", which is a string`, `{"p":{}}`, "!no field", `{"p":{"mag":1},"p":{}}`, "!twice")
	expect(t, optionsOf(t, "whole String <- o; m Map(String, Int8) <- o; a Int8 <- o.a; text String <- o.a"),
		`{"o":{"a":1}}`, `'{"a":1}' ['a':1] 1 '1'`)
	expect(t, optionsOf(t, "whole String <- o; a Int8 <- o.a"), `{"o":"plain"}`, "'plain' 0")
}

func TestColumnWithADotReadsItsVeryNameFirst(t *testing.T) {
	expect(t, optionsOf(t, "n.a Array(Int8); id Int8"), `{"n.a":[1]}`, "[1] 0", `{"n":{"a":[2]}}`, "[2] 0",
		`{"n":{"a":[2]},"n.a":[1]}`, "[1] 0", `{"n":"other","id":1}`, "[] 1", `{"n":{"a":[2]}} {"id":1}`, "[2] 0 | [] 1")
}

func TestRoot(t *testing.T) {
	o := optionsOf(t, "a UInt8")
	o.Root = []string{"payload", "after"}
	expect(t, o, `{"a":9,"payload":{"before":{"a":8},"after":{"a":1}}}`, "1", `{"payload":{"after":[{"a":1},{"A":2}]}}`, "1 | 2",
		`[{"payload":{"after":{"a":1}}},{"Payload":{"AFTER":{"a":2}}}]`, "1 | 2", `{"payload":{"after":[]}}`, "",
		`{"payload":{"after":null}}`, "!not null", `{"a":1}`, "!nothing at the root", `{"payload":{"after":{"a":1}},"rest":tru}`, "!malformed")
}

func TestLetterCase(t *testing.T) {
	expect(t, optionsOf(t, "userId UInt8; größe UInt8; x UInt8 <- geo.lat"), `{"USERID":1,"GRÖßE":2,"Geo":{"LAT":3}}`, "1 2 3",
		`{"userid":"junk","userId":1}`, "1 0 0", `{"userId":1,"UserID":2,"userid":3}`, "1 0 0", `{"UserID":2,"userid":3}`, "!ambiguous")
	expect(t, optionsOf(t, "id UInt8; ID UInt8"), `{"ID":2}`, "0 2", `{"id":1,"ID":2,"Id":3}`, "1 2", `{"Id":3}`, "!ambiguous")
}

func TestKeysBeyondThoseRemembered(t *testing.T) {
	var record strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&record, `"unknown_%d":%d,`, i, i)
	}
	long := strings.Repeat("k", 200)
	expect(t, optionsOf(t, `a_rather_long_name_1 UInt8; a_rather_long_name_2 UInt8; q"\ UInt8; `+long+" UInt8"),
		`{"a_rather_long_name_1":1}`, "1 0 0 0", `{"a_rather_long_name_2":2}`, "0 2 0 0", `{"q\"\\":3}`, "0 0 3 0", `{"q"\":3}`, "!malformed",
		"{"+record.String()+`"A_rather_long_name_1":1,"x":0,"`+strings.ToUpper(long)+`":4}`, "1 0 0 4")
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	expect(t, optionsOf(t, "a UInt8"), `{"a":1,"b":`+nested(255)+"}", "1", `{"a":1,"b":`+nested(256)+"}", "!nested more than 256",
		`{"a":1,"b":`+nested(1e6)+"}", "!nested more than 256")
	rows := strings.Repeat(`{"a":1}`, 10000)
	for columns, record := range map[string]string{
		"a Array(FixedString(100000))":       `{"a":[` + strings.Repeat("null,", 10000) + "null]}",
		"a Map(String, FixedString(100000))": `{"a":{` + strings.Repeat(`"":"",`, 10000) + `"":""}}`,
		"a UInt8; b FixedString(100000)":     rows,
		"a UInt8; raw String <- @value":      rows,
	} {
		decoder := compile(t, optionsOf(t, columns))
		if got := outcome(t, decoder, &kgo.Record{Value: []byte(record)}); !strings.Contains(got, "too much memory") || held(decoder) > 48<<20 {
			t.Errorf("%s: %.80s, holding %d bytes", columns, got, held(decoder))
		}
	}
}

func TestUnmatchedFieldsAreCountedAndNamed(t *testing.T) {
	var names []string
	o := optionsOf(t, "a UInt8; x UInt8 <- p.x; whole String; l Array(Tuple(k UInt8)); j JSON")
	o.Root, o.Unmatched = []string{"row"}, func(name []byte) { names = append(names, string(name)) }
	decoder := compile(t, o)
	outcome(t, decoder, &kgo.Record{Value: []byte(`{"envelope":1,"row":{"A":1,"b":{"c":1},"p":{"x":1,"X":2,"y":3},"whole":{"z":1},"l":[{"n":1}],"j":{"z":1}}}`)})
	if want := []string{"b", "p.y", "p.X", "l.n"}; !slices.Equal(names, want) || decoder.Unmatched() != len(want) || decoder.Unmatched() != 0 {
		t.Errorf("got %q, want %q, and as many counted once", names, want)
	}
}

func TestKafkaMetadata(t *testing.T) {
	decoder := compile(t, optionsOf(t, "a UInt8; t LowCardinality(String) <- @topic; p UInt8 <- @partition; o UInt64 <- @offset; "+
		"at Nullable(DateTime64(3)) <- @timestamp; ms Int64 DEFAULT <- @timestamp; k Nullable(UInt16) <- @key; v String <- @value; "+
		"h Map(String, Nullable(String)) <- @headers; l Array(Tuple(String, String)) <- @headers"))
	record := &kgo.Record{
		Topic: "events", Partition: 3, Offset: 1 << 40, Timestamp: time.UnixMilli(1500), Key: []byte("77"), Value: []byte(`{"a":1}{"a":2}`),
		Headers: []kgo.RecordHeader{{Key: "x", Value: []byte("y")}, {Key: "x"}},
	}
	rest := ` 'events' 3 1099511627776 1970-01-01T00:00:01.5 1500 77 '{"a":1}{"a":2}' ['x':'y','x':NULL] [('x','y'),('x','')]`
	for want, r := range map[string]*kgo.Record{
		"1" + rest + " | 2" + rest:                     record,
		`1 '' 0 0 NULL DEFAULT NULL '{"a":1}' [] []`:   {Value: []byte(`{"a":1}`), Timestamp: time.UnixMilli(-1)},
		"!p: cannot be stored as UInt8: out of range":  {Value: record.Value, Partition: 256},
		"!k: cannot be stored as UInt16: not a number": {Value: record.Value, Key: []byte("x")},
	} {
		if got := outcome(t, decoder, r); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestCompileNamesEveryFault(t *testing.T) {
	_, err := decode.Compile(optionsOf(t, "a AggregateFunction(sum, Int8); b UInt32 <- @offset; c Int8 <- @topic; d String <- @colour; e Map(String, Int8) <- @headers; f Array(Int8) <- @key"))
	for _, want := range []string{"AggregateFunction(sum, Int8) is not supported", `"b" of type UInt32: the Kafka offset needs`, `"c"`, `"colour" is not one of`, `"e"`, `"f"`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v lacks %s", err, want)
		}
	}
}

func TestSplitPath(t *testing.T) {
	for text, want := range map[string][]string{
		"a": {"a"}, "a.b c": {"a", "b c"}, "a[0][12].b": {"a", "0", "12", "b"}, `a."b.c".d`: {"a", "b.c", "d"}, `a["b]"]`: {"a", "b]"},
		`'it''s'`: {"it's"}, "$.a.b": {"a", "b"}, "$ref": {"$ref"}, `""`: {""},
		"": nil, "a.": nil, ".a": nil, "a..b": nil, "a[": nil, "a[-1]": nil, "a[*]": nil, "a[0": nil, "a[0]b": nil, "a]": nil, `"a`: nil, `"a"b`: nil,
	} {
		if got, err := fieldpath.Split(text); !slices.Equal(got, want) || (err == nil) != (want != nil) {
			t.Errorf("%s gives %q, %v", text, got, err)
		}
	}
}

func FuzzSplitPath(f *testing.F) {
	f.Add(`a[0]."b.c"['d']`)
	f.Fuzz(func(t *testing.T, text string) {
		steps, err := fieldpath.Split(text)
		if err != nil {
			return
		}
		var quoted []string
		for _, step := range steps {
			quoted = append(quoted, `"`+strings.ReplaceAll(step, `"`, `""`)+`"`)
		}
		if again, err := fieldpath.Split(strings.Join(quoted, ".")); err != nil || !slices.Equal(again, steps) {
			t.Errorf("%q gives %q, but quoted %q, %v", text, steps, again, err)
		}
	})
}

// FuzzValue holds the scanner to encoding/json, for a value that is read and one that is skipped.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{`"a\u00e9\n\ud83d\ude00 and more than sixteen bytes"`, "-12.5e3", `{"a":[1,true,null]}`, "12345678901234567890", "[[]]"} {
		f.Add([]byte(seed))
	}
	o := optionsOf(f, "a UInt8; v Nullable(String)")
	f.Fuzz(func(t *testing.T, value []byte) {
		for _, key := range []string{"v", "skipped"} {
			record := fmt.Appendf(nil, `{"a":1,%q:%s}`, key, value)
			got := outcome(t, compile(t, o), &kgo.Record{Value: record})
			want := "1 '" + string(bytes.TrimSpace(value)) + "'"
			var text *string
			switch err := json.Unmarshal(value, &text); {
			case !json.Valid(value):
				// Such as 1,"b":2 or 1}{"a":1, which only together make valid records.
				if got[0] != '!' && !json.Valid(record) && !strings.Contains(got, " | ") && !bytes.Contains(value, []byte("}")) {
					t.Fatalf("%q gives %s", record, got)
				}
				continue
			case strings.Contains(got, "surrogate") && strings.ContainsRune(*text, utf8.RuneError), strings.Contains(got, "nested"), !utf8.Valid(value):
				continue
			case key == "skipped" || err == nil && text == nil:
				want = "1 NULL"
			case err == nil:
				want = "1 '" + *text + "'"
			}
			if got != want {
				t.Fatalf("%q gives %s, want %s", record, got, want)
			}
		}
	})
}

// FuzzEveryType checks that no record leaves part of a row, and that a JSON column holds only JSON.
func FuzzEveryType(f *testing.F) {
	f.Add([]byte(`{"d":[1,"a",{"k":[null,2.5]}],"v":[[1,2]],"j":{"a":{"b":"7"},"c":[{"x":1}],"t":[1712030340]},"q":[1,2],"c":"1:02:03","g":[[1,2]]}`))
	f.Add([]byte(`{"d":{"a":[{"b":"2024-04-02"},{"c":true}]},"v":{"k":"x"},"j":"{\"m\":{\"k\":[1]}}","m":[[[1],2]]}`))
	decoder := compile(f, optionsOf(f, everyType))
	f.Fuzz(func(t *testing.T, record []byte) { checkRecord(t, decoder, `{"d":[1],"v":1}`, record) })
}

const everyType = "d Dynamic(max_types=3) DEFAULT; v Variant(Int8, Date, Array(Array(UInt8)), Array(Point), Map(String, LowCardinality(String)), JSON); " +
	"j JSON(a.b UInt8, t Array(DateTime), m Map(String, Dynamic)); q QBit(BFloat16, 2); c Nullable(Time64(3)); g Geometry; m Map(Array(Int8), Int8)"

// checkRecord decodes a record after a good one, which a refusal must leave as it was.
func checkRecord(t *testing.T, decoder *decode.Decoder, good string, record []byte) {
	before := outcome(t, decoder, &kgo.Record{Value: []byte(good)})
	size := decoder.Block().Size()
	refusal := decoder.Decode(&kgo.Record{Value: record})
	after := rowsOf(t, decoder.Block())
	if before[0] == '!' || !strings.HasPrefix(after, before) || refusal != nil && (after != before || decoder.Block().Size() != size) {
		t.Fatalf("%s became %s after %+v", before, after, refusal)
	}
	for _, c := range decoder.Block().Columns {
		for row := 0; c.Kind() == chtype.JSON && row < c.Rows(); row++ {
			if !json.Valid(c.Raw(row)) || !utf8.Valid(c.Raw(row)) {
				t.Fatalf("a JSON column holds %q", c.Raw(row))
			}
		}
	}
}

// FuzzRecord checks that what a decoder has learned from one record never changes
// how it reads the next, and that it takes nothing but JSON.
func FuzzRecord(f *testing.F) {
	f.Add([]byte(`{"a":1,"m":{"k":[{"x":1,"y":"2024-01-01"}]},"o":{"p":[0,"::1"]}}`), []byte(`[{"A":"2","n":{"d":[1.5]},"o":{"p":null}} , {"n.d":[]}]`))
	o := optionsOf(f, "a Nullable(Int16) DEFAULT; m Map(LowCardinality(String), Array(Tuple(x UInt8, y Date))); o String; "+
		"ip IPv6 <- o.p[1]; n.d Array(Decimal(9, 2)); offset Int64 <- @offset")
	f.Fuzz(func(t *testing.T, first, second []byte) {
		used := compile(t, o)
		outcome(t, used, &kgo.Record{Value: first})
		got, want := outcome(t, used, &kgo.Record{Value: second}), outcome(t, compile(t, o), &kgo.Record{Value: second})
		if got != want {
			t.Fatalf("got %s, but from a new decoder %s", got, want)
		}
		documents := json.NewDecoder(bytes.NewReader(bytes.ReplaceAll(second, []byte("\ufeff"), []byte(" "))))
		for !strings.HasPrefix(got, "!") && documents.More() {
			if err := documents.Decode(new(json.RawMessage)); err != nil {
				t.Fatalf("took malformed JSON: %v", err)
			}
		}
	})
}

func held(decoder *decode.Decoder) int {
	_, bytes := decoder.Block().Footprint()
	return bytes
}
