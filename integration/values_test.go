package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/ch-go/proto"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/integration/testcluster"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// valuesCase is a type and JSON values for it, of which "" is an absent field.
type valuesCase struct {
	typeName string
	values   []string
}

func TestValuesEqualTheServersReadingOfTheSameJSON(t *testing.T) {
	node := testcluster.New(t, testcluster.Options{}).Nodes[0]
	// Older servers round floats and wrap dates as they read JSON, so the newest says what a value means.
	reader := node
	if node.Version != testcluster.Newest {
		reader = testcluster.New(t, testcluster.Options{Version: testcluster.Newest}).Nodes[0]
	}
	t.Run("edges", func(t *testing.T) {
		cases := slices.DeleteFunc(valuesEdges(), func(c valuesCase) bool { return !hasType(node.Version, c.typeName) })
		if len(cases) < len(valuesEdges())*3/4 {
			t.Errorf("only %d types are left", len(cases))
		}
		valuesCompare(t, node, reader, "none", cases)
	})
	t.Run("large dictionaries", func(t *testing.T) {
		cases := []valuesCase{{typeName: "LowCardinality(Nullable(String))"}, {typeName: "Array(LowCardinality(UInt32))"}}
		for i := range 70000 {
			cases[0].values = append(cases[0].values, strconv.Quote(strconv.Itoa(i%300)))
			cases[1].values = append(cases[1].values, fmt.Sprintf("[%d,7]", i))
		}
		valuesCompare(t, node, reader, "none", cases)
	})
	for seed, compression := range []string{"none", "lz4", "none", "zstd"} {
		t.Run(fmt.Sprint("random types ", seed), func(t *testing.T) {
			generator := valuesGenerator{rand.New(rand.NewPCG(uint64(seed), 0)), node.Version, 1e5, 4e9}
			cases := make([]valuesCase, 60)
			for i := range cases {
				name, value := generator.anyType(3)
				cases[i].typeName = name
				for range 100 {
					cases[i].values = append(cases[i].values, value())
				}
			}
			valuesCompare(t, node, reader, compression, cases)
		})
	}
}

func valuesEdges() []valuesCase {
	cases := func(typeName string, values ...string) valuesCase {
		return valuesCase{typeName, append(values, "", "null")}
	}
	return []valuesCase{
		cases("UInt64", "18446744073709551615", `"18446744073709551615"`, "0"),
		cases("Int64", "-9223372036854775808", "9223372036854775807"),
		cases("Int8", "-128", "127", "true"),
		cases("Int128", "-170141183460469231731687303715884105728"),
		cases("UInt256", "115792089237316195423570985008687907853269984665640564039457584007913129639935"),
		cases("Float64", "0.1", "-0.0", "1.7976931348623157e308", "5e-324", `"inf"`, `"-inf"`, `"nan"`),
		cases("Float32", "16777217", "0.3", `"nan"`),
		cases("Decimal(38, 2)", "123456789012345678901.25", "-1.239", `"0.1"`, "1e3"),
		cases("Decimal(76, 38)", "-99999999999999999999999999999999999999.99999999999999999999999999999999999999"),
		cases("Bool", "true", "false", "1"),
		cases("String", "1776", `{"a": [1, "b"]}`, "[1, 2]", "true", `"\u0000\ud83d\ude00\/"`, `"`+strings.Repeat("long", 5000)+`"`),
		cases("FixedString(4)", `"ab"`, `"éé"`),
		cases("UUID", `"00112233-4455-6677-8899-AABBCCDDEEFF"`, `"00112233445566778899aabbccddeeff"`),
		cases("IPv4", `"1.2.3.4"`, `"255.255.255.255"`),
		cases("IPv6", `"1.2.3.4"`, `"2001:db8::1"`),
		cases("Date", `"1970-01-01"`, `"2149-06-06"`, `"20240402"`, "19815"),
		cases("Date32", `"1900-01-01"`, `"2299-12-31"`),
		cases("DateTime", `"2024-04-02 03:59:00"`, "4294967295", `"20240402035900"`, `"2024/04/02 03:59"`),
		cases("DateTime('Europe/Berlin')", `"2024-10-27 02:30:00"`, `"2024-03-31 03:00:00"`, `"2100-07-01 12:00:00"`, `"2024-04-02"`),
		cases("DateTime('America/New_York')", `"2024-11-03 01:30:00"`),
		cases("DateTime64(9, 'UTC')", `"2024-04-02 03:59:00.072229523"`, `"2024-04-02T05:59:00+02:00"`, `"2262-04-11 23:47:16.854775807"`),
		cases("DateTime64(1, 'Asia/Tokyo')", `"1969-12-31 23:59:58.77"`, `"1900-01-01 00:00:00"`, `"2299-12-31 23:59:59.99"`),
		cases("DateTime64(3)", "1712030340072"),
		// Without null, for which the server stores a 0 that it then cannot print.
		{`Enum8('it\'s, (odd)\n' = 5, 'b' = -3)`, []string{`"it's, (odd)\n"`, "5", ""}},
		cases("Nullable(Enum16('a' = 1000))", `"a"`),
		cases("Nullable(Int32)", "0"),
		cases("LowCardinality(Nullable(String))", `""`, `"a"`),
		cases("Array(Nullable(String))", "[]", "[null]"),
		cases("Array(Array(LowCardinality(String)))", "[[]]"),
		cases("Map(String, UInt8)", `{"a":1,"a":2}`, "{}"),
		cases("Tuple(`a b` Int8, `from` String)", `{"from":"x","other":1}`),
		cases("Tuple()", "[]"),
		cases("Nested(a Int8, b LowCardinality(String))", `[{"a":1,"b":"x"},{"a":2}]`),
		cases("BFloat16", "1.0078", "-1.012", "3", "3.4e38", `"nan"`),
		cases("Time", `"01:02:03"`, `"-999:59:59"`, "5"),
		cases("Time64(3)", `"01:02:03.45678"`, `"-00:00:01.5678"`),
		cases("IntervalDay", "-3"),
		cases("Point", "[1.5,2]"),
		cases("Tuple(Ring, LineString, MultiLineString, Polygon, MultiPolygon)", "[[[1,2]],[[3,4]],[[[5,6]]],[[[7,8]],[]],[[[[9,0]]]]]"),
		cases("Geometry", "[1,2]", "[[1,2]]", "[[[1,2]]]", "[[[[1,2]]]]", "[]"),
		cases("QBit(Float32, 9)", "[1,-2,3.5,4,5,6,7,8,1e-9]"),
		cases("Array(QBit(Int8, 16, 8))", "[[1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,-128],[0,0,0,0,0,0,0,1,0,0,0,0,0,0,0,0]]"),
		cases("Nullable(QBit(BFloat16, 2))", "[1,2]"),
		cases("Nullable(Tuple(a Int8, b String))", `{"a":1}`),
		cases("Nullable(JSON)", "{}", `{"a":1}`),
		cases("JSON(max_dynamic_paths = 1, SKIP s)", `{"a":{"b":[1,"x",{"c":null}]},"s":1,"a.c":18446744073709551615,"":"é\n"}`),
		cases("JSON(a.b UInt8, c Array(Nullable(Int256)), d Decimal(38, 2), e Enum8('y' = 0, 'x' = 1), f Float32, i IPv4, j IPv6, k Tuple(x Int8, y String), "+
			"m Map(String, Dynamic), n JSON(z Date32), o Bool, s FixedString(3), t DateTime64(3, 'Asia/Tokyo'), u UUID)",
			`{"a":{"b":"7","x":1},"c":[null,"-123456789012345678901234"],"d":"-0.05","e":"x","f":0.1,"i":"1.2.3.4","j":"::1","k":{"y":"\"\n"}}`,
			`{"a.b":7,"m":{"k":[1],"l":null,"o":"x"},"n":{"z":"1900-01-01","y":1},"o":true,"s":"a","t":"1960-04-02 03:59:00"}`,
			`{"u":"00112233-4455-6677-8899-aabbccddeeff","t":null}`),
		cases("JSON(v Variant(Int8, String))", `{"v":"x"}`, `{"v":1}`),
		cases("JSON(w Time64(3))", `{"w":"-100:00:00.5"}`),
		cases("Dynamic", dynamicValues()...),
		cases("Dynamic(max_types = 2)", dynamicValues()...),
		cases("Dynamic(max_types = 0)", "1", `"a"`),
		cases("Variant(Int64, String)", strings.Fields(`1 "1" 1.5 1.0 1e3 true "a" [1] {"a":1} "+1" "01"`)...),
		cases("Variant(UInt8, Int64, Float64)", strings.Fields(`1 300 -1 1.0 true "1" 1e2 "nan"`)...),
		cases("Variant(Int8, UInt8, Bool)", strings.Fields(`1 200 true 0 2`)...),
		cases("Variant(Bool, String)", strings.Fields(`1 "true" "yes" 2 "1"`)...),
		cases("Variant(Float32, Float64, Decimal(9, 2))", strings.Fields(`0.1 0.123 1e30 1`)...),
		cases("Variant(Date, DateTime, String)", strings.Fields(`"2024-04-02" "2024-04-02T03:59:00Z" 1712030340 "1712030340" 5 1.5 "20240402" "x"`)...),
		cases("Variant(UUID, IPv4, IPv6, String)", strings.Fields(`1 "1" "1.2.3.4" "::1" "00112233445566778899aabbccddeeff"`)...),
		cases("Variant(Enum8('a' = 1), Int8, FixedString(2), LowCardinality(String))", strings.Fields(`1 2 "a" "1" "b" "abc" 1.5`)...),
		cases("Variant(Array(String), Array(Int64), Array(Float64), String)", strings.Fields(`[1] [1.0] ["1"] ["a"] [] [null] "[1]"`)...),
		cases("Variant(Map(String, Int64), Tuple(a Int64), JSON, Array(Int8))", strings.Fields(`{"a":1} {"a":"x"} {} [1] []`)...),
		cases("SimpleAggregateFunction(sum, UInt64)", "7"),
		cases("SimpleAggregateFunction(anyLast, LowCardinality(Nullable(String)))", `"a"`),
	}
}

func dynamicValues() []string {
	var wide []string
	for i := range 999 {
		wide = append(wide, fmt.Sprintf(`"k%d":1`, i))
	}
	return strings.Fields(`1 -1 9223372036854775808 18446744073709551616 1.0 1e3 -0 true "1" "true" "" "2024-04-02" "2024/4/2" "20240402" "1900-01-01"
		"2024-13-45" "2024-04-02T03:59" "2024-04-02T03:59:00+02:00" "2024-04-02T03:59:00.000" "1960-04-02T03:59:00" "2290-04-02T03:59:00" "03:59:00"
		[] [null] [1,null] [1,2.5] [1,18446744073709551615] [-1,18446744073709551615] [-1,18446744073709551615,1.5]
		[1,true] [1,"a",null] [true,"a"] ["2024-04-02","a"] ["2024-04-02",1] ["2024-04-02","2024-04-02T03:59:00"] [[1],[]] [[],[]] [[1],null]
		[[1],["a"]] [[1],[1,"a"]] [[1],2] [[1],[2.5]] [[1,null],[2]] [[1,"a"],2] [[[1],["a"]],[[2]]] [{},1] [{}] {} {"b":1,"a":"x"} {"a":null} {"a":{}}
		{"a":{"b":[1]}} {"a.b":1,"é,)":2} {"a":1,"A":2} [{"a":1},{"b":2}] [{"a":1},{"a":2.5}] [{"a":1},null,{}] [{"a":1},{"a":null}] [{"a":"x"},{"a":1}]
		[{"a":1},1] {"a":[1,"a"]} {"a":"2024-04-02"} [{"a":[]},{"a":[1]}] {` + strings.Join(wide, ",") + "}")
}

// valuesCompare stores the cases, a column each, once through chute's columns on node and
// once through the JSON parser of reader, and compares the bytes of the two.
func valuesCompare(t *testing.T, node, reader *testcluster.Node, compression string, cases []valuesCase) {
	definitions, rows := []string{"id UInt32"}, 0
	for i, c := range cases {
		definitions = append(definitions, fmt.Sprintf("c%d %s", i, c.typeName))
		rows = max(rows, len(c.values))
	}
	var lines strings.Builder
	for row := range rows {
		fmt.Fprintf(&lines, `{"id":%d`, row)
		for i, c := range cases {
			if value := c.values[row%len(c.values)]; value != "" {
				fmt.Fprintf(&lines, `,"c%d":%s`, i, value)
			}
		}
		lines.WriteString("}\n")
	}
	homes := map[string]*testcluster.Node{"ours": node, "theirs": reader}
	for table, home := range homes {
		createWithAnyType(t, home, "SET flatten_nested = 0", "DROP TABLE IF EXISTS "+table,
			fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = MergeTree ORDER BY id", table, strings.Join(definitions, ", ")))
	}
	if err := reader.Insert(t.Context(), "INSERT INTO theirs SETTINGS "+valuesSettings(reader.Version)+" FORMAT JSONEachRow", strings.NewReader(lines.String())); err != nil {
		t.Fatal(err)
	}
	valuesInsert(t, node, compression, lines.String())

	read := func(table string) []string {
		var cells []string
		for i := range cases {
			cells = append(cells, valuesBytes(fmt.Sprint("c", i)))
		}
		home := homes[table]
		return strings.Split(home.MustQuery(t, "SELECT "+strings.Join(cells, ", ")+" FROM "+table+" ORDER BY id SETTINGS "+valuesSettings(home.Version)), "\n")
	}
	ours, theirs := read("ours"), read("theirs")
	if len(ours) != rows || len(theirs) != rows {
		t.Fatalf("chute stored %d rows and the server %d, of %d", len(ours), len(theirs), rows)
	}
	reported := map[int]bool{}
	for row := range rows {
		got, want := strings.Split(ours[row], "\t"), strings.Split(theirs[row], "\t")
		for i, c := range cases {
			if got[i] != want[i] && !reported[i] {
				reported[i] = true
				t.Errorf("%s: %.300s\n chute %.300s\nserver %.300s", c.typeName, c.values[row%len(c.values)], got[i], want[i])
			}
		}
	}
}

// valuesBytes is an expression that differs for any two values of a column, also in the types inside a Dynamic.
func valuesBytes(column string) string { return "hex(formatRow('RowBinary', " + column + "))" }

// valuesInsert takes lines the way of real records: decoded, gathered, and sent as one block.
func valuesInsert(t *testing.T, node *testcluster.Node, compression, lines string) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	conn, err := chconn.Dial(t.Context(), node.Address(), chconn.Options{User: "default", Compression: compression})
	must(err)
	defer conn.Close()
	described, err := conn.Select(t.Context(), "SELECT name, type, timezone() FROM system.columns WHERE table = 'ours' ORDER BY position")
	must(err)
	zone, err := time.LoadLocation(described[0][2])
	must(err)
	var options decode.Options
	for _, row := range described {
		typ, err := chtype.Parse(row[1])
		must(err)
		// Older servers do not quote this word.
		if printed := typ.String(); printed != row[1] && printed != strings.Replace(row[1], ", from ", ", `from` ", 1) {
			t.Errorf("the server's %s prints as %s", row[1], typ)
		}
		options.Columns = append(options.Columns, column.Spec{Name: row[0], Type: typ, Zone: zone})
		options.Sources = append(options.Sources, decode.Source{Path: row[:1]})
	}
	plan, err := decode.Compile(options)
	must(err)
	decoder := plan.NewDecoder()
	for line := range strings.Lines(lines) {
		if refusal := decoder.Decode(&kgo.Record{Value: []byte(line)}); refusal != nil {
			t.Fatalf("%+v", refusal)
		}
	}
	order := make([]uint32, decoder.Block().Rows())
	for i, row := range rand.New(rand.NewPCG(1, 1)).Perm(len(order)) {
		order[i] = uint32(row)
	}
	block, err := column.NewBlock(options.Columns)
	must(err)
	var input proto.Input
	for i, c := range block.Columns {
		c.AppendRows(decoder.Block().Columns[i], order[:len(order)/2])
		c.AppendRows(decoder.Block().Columns[i], order[len(order)/2:])
		input = append(input, proto.InputColumn{Name: c.Name, Data: c.Input()})
	}
	_, err = conn.Insert(t.Context(), chconn.Insert{Query: "INSERT INTO default.ours VALUES", Block: input, Settings: chconn.Settings{Required: map[string]string{"date_time_input_format": "best_effort"}}})
	must(err)
}
