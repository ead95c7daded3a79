package decode_test

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/decode/csvrow"
)

func linesOf(tb testing.TB, f csvrow.Format, columns string) decode.Options {
	o := optionsOf(tb, columns)
	o.Format = f
	return o
}

// expectLines is expect for CSV and, with tabs for the bars in the records, for TSV.
func expectLines(t *testing.T, header, columns string, pairs ...string) {
	t.Helper()
	for _, separator := range []string{",", "\t"} {
		spelled := slices.Clone(pairs)
		for i := 0; i < len(pairs); i += 2 {
			spelled[i] = strings.ReplaceAll(pairs[i], "|", separator)
		}
		expect(t, linesOf(t, csvrow.Format{TSV: separator == "\t", Header: header}, columns), spelled...)
	}
}

func TestValuesInCells(t *testing.T) {
	const instant = "2024-04-02T03:59:00"
	for typeName, pairs := range map[string][]string{
		"UInt64":                 {"18446744073709551615", "18446744073709551615", "18446744073709551616", "!range", "007", "7", " 42.0 ", "42"},
		"UInt8":                  {"300", "!v: cannot be stored as UInt8: out of range", "-1", "!range", "1.5", "!whole", "", "0", " ", "0"},
		"Decimal(38, 2)":         {"123456789012345678901.25", "12345678901234567890125"},
		"DateTime":               {"1712030340072", instant, "9999-01-01 00:00:00", "!range", "02/04/2024", "!starts with the year", "45384.166", "!unit"},
		"Date":                   {"45384", "!spreadsheet", "2024", "!a year", "20240402", "2024-04-02"},
		"DateTime64(3)":          {"1712030340072", instant + ".072"},
		"DateTime64(6)":          {"1712030340072", instant + ".072"},
		"DateTime64(9, 'UTC')":   {"2024-04-02 03:59:00.072229523", instant + ".072229523", "2024-04-02T05:59:00+02:00", instant, "1712030340072", instant + ".072"},
		"Nullable(Int32)":        {"", "NULL", `\N`, "NULL", "NULL", "NULL", "0", "0"},
		"Int32 DEFAULT":          {"", "DEFAULT", `\N`, "DEFAULT", "0", "0"},
		"Nullable(Int8) DEFAULT": {"", "DEFAULT", `\N`, "NULL"},
		"String DEFAULT":         {"", "DEFAULT", "1776", "'1776'", "NULL", "'NULL'", `{"a":1}`, `'{"a":1}'`},
		"Enum8('a' = 1)":         {"a", "1", "b", "!symbols"},
		"Array(Nullable(String))": {
			`\N`, "[]", "[]", "[]", "[NULL]", "[NULL]", "[null]", "[NULL]", `["a\n"]`, "['a\n']", `['it\'s "\x41\\']`, `['it's "A\']`, "['a''b']", "['a'b']",
			"['a'", "!malformed", "['a')", "!malformed", "['a'] x", "!nothing more", "a", "!malformed",
		},
		"Map(Date, Array(Float64))":    {"{'2024-04-02':[-inf]}", "[2024-04-02:[-Inf]]", `{"2024-04-02": [1e+20]}`, "[2024-04-02:[1e+20]]"},
		"QBit(Float32, 2)":             {"[1,-2e1]", "[1,-20]", "[1]", "!2 items"},
		"Map(Int8, Bool)":              {"{-1:True}", "[-1:1]"},
		"Map(Array(Int8), Int8)":       {"{[1]:2}", "[[1]:2]"},
		"JSON(a Int8)":                 {`{"a":"1"}`, `{"a":1}`, `{"a":300}`, "!range", "", "{}", "1", "!a number"},
		"Dynamic":                      {"1", "Int64 1", "-2.5e-1", "Float64 -0.25", "true", "Bool 1", "2024-04-02", "Date 2024-04-02", "[a", "String '[a'", "007", "String '007'", `\N`, "NULL"},
		"Variant(Array(Int8), String)": {"[1]", "Array [1]", "['a']", "String '['a']'", "1.50", "String '1.50'"},
	} {
		for i := 0; i < len(pairs); i += 2 {
			if pairs[i] = "1|" + pairs[i]; pairs[i+1][0] != '!' {
				pairs[i+1] = "1 " + pairs[i+1]
			}
		}
		expectLines(t, "", "id UInt8; v "+typeName, pairs...)
	}
}

func TestTimeInACellIsInTheColumnsZoneElseTheServers(t *testing.T) {
	for _, tsv := range []bool{false, true} {
		o := linesOf(t, csvrow.Format{TSV: tsv}, "own DateTime('America/New_York') <- v; plain DateTime <- v")
		o.Columns[0].Zone = time.FixedZone("east", 9*3600)
		o.Columns[1].Zone = o.Columns[0].Zone
		expect(t, o, "2024-04-02 20:00:00", "2024-04-03T00:00:00 2024-04-02T11:00:00")
	}
}

func TestQuotesAndEscapes(t *testing.T) {
	const columns = "n Nullable(UInt64); s Nullable(String)"
	expect(t, linesOf(t, csvrow.Format{}, columns), `"18446744073709551615","a,""b""`+"\r\n\"", "18446744073709551615 'a,\"b\"\r\n'", `"",""`, "NULL ''", "1,", "1 NULL",
		`"\N","\N"`, `NULL '\N'`, ` 1 , " a " `, "1 ' a '", `1, 5" disk `, `1 '5" disk'`, `1,a\tb`, `1 'a\tb'`,
		`1,"a`, "!not closed", `1,"a"b"`, "!must be doubled", `"1";"a"`, "!csv.separator", "1,a\n2,\"b", "!not closed", `"1,5",a`, "!not a number")
	expect(t, linesOf(t, csvrow.Format{TSV: true}, columns), "1\t", "1 ''", "1\t\\\\N", `1 '\N'`, "1\t \"a\" ", `1 ' "a" '`,
		"1\t"+`a\tb\n\\\0\'\x41\q`+"\\\n\\\tc", "1 'a\tb\n\\\x00'A\\q\n\tc'", "\"n\"\t\"s\"\n1\t\"a\"", "!in quotes")
	if got := outcome(t, compile(t, linesOf(t, csvrow.Format{TSV: true}, columns)), &kgo.Record{Value: []byte("1\ta\\")}); !strings.Contains(got, "ends with a backslash") {
		t.Error(got)
	}
	expect(t, linesOf(t, csvrow.Format{TSV: true}, "a String; b String"), "\t", "'' ''")
}

func TestLinesAsPeopleSaveThem(t *testing.T) {
	const columns, rows = "id UInt8; name String; größe UInt8 DEFAULT", "1 'a' DEFAULT | 2 'b' 3"
	for _, record := range []string{
		"id|name|größe\n1|a|\n2|b|3", "\ufeffID|Name|GRÖßE\r\n\r\n1|a|\r\n||\r\n2|b|3\r\n", "größe|other| name |id\r|x|a|1\r3|y|b|2\r", "|id|name|größe|\n0|1|a||\n1|2|b|3|",
		"Export of April\n\nid|name|größe\n1|a|\n2|b|3", "Export||\nby|me\n||\nid|name|größe\n1|a|\n2|b|3", "2024 report\nid|name|größe\n1|a|\n2|b|3",
		"id|name|größe\n1|a|\n\ufeffid|name|größe\n2|b|3", "sep=;\r\nid;name;größe\r\n1;a;\r\n2;b;3", "id|ID|name|größe\n1|9|a|\n2|9|b|3",
	} {
		expectLines(t, "auto", columns, record, rows)
		expectLines(t, "present", columns, record, rows)
	}
	for _, record := range []string{"1|a|\n2|b|3", "\ufeff\r\n1|a||\r\n\r\n2|b|3|\r\n"} {
		expectLines(t, "auto", columns, record, rows)
		expectLines(t, "absent", columns, record, rows)
		expectLines(t, "present", columns, record, "!no name in the header")
	}
	expectLines(t, "", columns, "name\na", "0 'a' DEFAULT", "id|x|y\n1|2|3", "1 '' DEFAULT", "1|id|3", "1 'id' 3", "", "!empty", "||\n", "!empty", "\xff\xfe1\x00", "!UTF-16",
		"1|a", "!reads 3 cells, but a line has 2", "1|a|3|4", "!has 4", "id|name\n1|a|3", "!the header has 2", "1;a;3", "!';' separates", `{"id":1}`, "!JSON?",
		"id|name|id\n1|a|1", `!"id" twice`, "ID|name|Id\n1|a|1", "!ambiguous", "1|a|3\nid|name|größe", "!not a number", "x|y|z\n1|a|3", "!not a number")
	expectLines(t, "", "user_id UInt8; e_mail String", "E-Mail|User ID\n  \na|1", "1 'a'")
	expect(t, linesOf(t, csvrow.Format{Separator: ';'}, columns), "1;a;\n2;\"b\";3", rows)
}

func TestHeaderIsNeverARow(t *testing.T) {
	const columns = "key String; value String"
	expectLines(t, "auto", columns, "key|value", "", "KEY|Value\r\n", "", "value|key", "!only a header", "key|other", "!set csv.header", "a|b", "'a' 'b'",
		"key|1", "'key' '1'", "a|\nb|c", "'a' '' | 'b' 'c'")
	expectLines(t, "present", columns, "value|key", "", "key|other\na|b", "'a' ''")
	expectLines(t, "absent", columns, "key|value", "!names of the columns", "key|other", "'key' 'other'")
	expectLines(t, "auto", "name String", "name", "!set csv.header", "name\na\nname", "'a' | 'name'", "a\nb", "'a' | 'b'")
	expectLines(t, "absent", "name String", "name", "'name'")
}

func TestTuplesInOneCellOrSeveral(t *testing.T) {
	const columns, row = "t Tuple(a UInt8, p Point) DEFAULT; id UInt8", "(1,(2,3)) 4"
	expect(t, linesOf(t, csvrow.Format{}, columns), "1,2,3,4", row, `"(1,(2,3))",4`, row, `"{""p"":[2,3],""a"":1}",4`, row, ",,,4", "DEFAULT 4",
		"id,t.p.2,t.p.1,T.A\n4,3,2,1", row, "t.a,t.p,id\n1,\"(2,3)\",4", row, "1,x,3,4", "!t: cannot be stored as Float64")
	expect(t, linesOf(t, csvrow.Format{TSV: true}, columns), "(1,(2,3))\t4", row)
}

func TestCellsByPathAndUnmatchedNames(t *testing.T) {
	var names []string
	o := linesOf(t, csvrow.Format{}, "a UInt8 <- x.y; text String <- x.y; offset UInt64 <- @offset; b UInt8")
	o.Unmatched = func(name []byte) { names = append(names, string(name)) }
	if got := outcome(t, compile(t, o), &kgo.Record{Value: []byte("b,extra,x.y\n1,2,3\n4,5,6"), Offset: 9}); got != "3 '3' 9 1 | 6 '6' 9 4" || !slices.Equal(names, []string{"extra", "extra"}) {
		t.Errorf("got %s and %q", got, names)
	}
	expect(t, o, "1,2", "1 '1' 0 2")
}

func TestOptionsThatMakeNoSenseForLines(t *testing.T) {
	rooted := linesOf(t, csvrow.Format{}, "a UInt8")
	rooted.Root = []string{"a"}
	for want, o := range map[string]decode.Options{
		"root": rooted, "cannot separate": linesOf(t, csvrow.Format{Separator: '"'}, "a UInt8"),
		"not one of": linesOf(t, csvrow.Format{Header: "yes"}, "a UInt8"), "no column": linesOf(t, csvrow.Format{}, "a String <- @value"),
	} {
		if _, err := decode.Compile(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v lacks %s", err, want)
		}
	}
}

func TestLimitsOfLines(t *testing.T) {
	expectLines(t, "", "a UInt8; b String", "1"+strings.Repeat("|", 1e5), "!more than 65536 cells")
	expectLines(t, "", "a UInt8; b JSON", "1|"+strings.Repeat(`{"a":`, 1e5), "!nested more than 256")
	expectLines(t, "", "a Array(Array(Dynamic))", strings.Repeat("[", 1e5), "!nested")
	expectLines(t, "", "a UInt8; b FixedString(100000)", strings.Repeat("1|\n", 1000), "!too much memory")
}

// FuzzLines checks that no record leaves part of a row, or changes how the next is read.
func FuzzLines(f *testing.F) {
	f.Add([]byte("Title\nV,d,t.a,x\n\"[(1,2)]\",\"[1,'a']\",1,2"), []byte("d\tj\tm\n{'k':NULL}\t{\"a.b\":1}\t{[1]:2}"))
	f.Add([]byte("sep=;\n1;1;{};[1,2];1:02:03;(1,2);{};1;a\r\n"), []byte("v,d\n1,\\N\n"))
	var used [2]*decode.Decoder
	var plans [2]*decode.Plan
	for i := range plans {
		var err error
		if plans[i], err = decode.Compile(linesOf(f, csvrow.Format{TSV: i == 1}, everyType+"; t Tuple(a UInt8, s LowCardinality(String))")); err != nil {
			f.Fatal(err)
		}
		used[i] = plans[i].NewDecoder()
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		for i, plan := range plans {
			checkRecord(t, used[i], "d\n[1]", first)
			if got, want := outcome(t, used[i], &kgo.Record{Value: second}), outcome(t, plan.NewDecoder(), &kgo.Record{Value: second}); got != want {
				t.Fatalf("got %s, but from a new decoder %s", got, want)
			}
		}
	})
}

// FuzzCells holds the scanner to what encoding/csv writes.
func FuzzCells(f *testing.F) {
	f.Add("a,\"b\"\r\n", "a cell of more than eight bytes")
	decoder := compile(f, linesOf(f, csvrow.Format{Header: "absent"}, "n UInt8; a String; b String"))
	f.Fuzz(func(t *testing.T, a, b string) {
		for _, text := range []string{a, b} {
			if text == `\N` || strings.TrimRight(text, " \t") != text { // which it leaves without quotes
				return
			}
		}
		var record strings.Builder
		if err := csv.NewWriter(&record).WriteAll([][]string{{"1", a, b}}); err != nil {
			t.Fatal(err)
		}
		if got, want := outcome(t, decoder, &kgo.Record{Value: []byte(record.String())}), "1 '"+a+"' '"+b+"'"; got != want {
			t.Fatalf("%q gives %q", record.String(), got)
		}
	})
}
