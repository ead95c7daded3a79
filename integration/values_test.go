package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/ch-go/proto"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/internal/chconn"
	"github.com/chute-ingest/chute/internal/chtype"
)

// valuesSettings make the server take every type, and read floats and times exactly.
const valuesSettings = "SETTINGS allow_suspicious_low_cardinality_types = 1, flatten_nested = 0, " +
	"precise_float_parsing = 1, date_time_input_format = 'best_effort'"

// valuesCase is a type and JSON values for it, of which "" is an absent field.
type valuesCase struct {
	typeName string
	values   []string
}

func TestValuesEqualTheServersReadingOfTheSameJSON(t *testing.T) {
	node := testcluster.New(t, testcluster.Options{}).Nodes[0]
	t.Run("edges", func(t *testing.T) { valuesCompare(t, node, "none", valuesEdges()) })
	t.Run("large dictionaries", func(t *testing.T) {
		cases := []valuesCase{{typeName: "LowCardinality(Nullable(String))"}, {typeName: "Array(LowCardinality(UInt32))"}}
		for i := range 70000 {
			cases[0].values = append(cases[0].values, strconv.Quote(strconv.Itoa(i%300)))
			cases[1].values = append(cases[1].values, fmt.Sprintf("[%d,7]", i))
		}
		valuesCompare(t, node, "none", cases)
	})
	for seed, compression := range []string{"none", "lz4", "none", "zstd"} {
		t.Run(fmt.Sprint("random types ", seed), func(t *testing.T) {
			generator := valuesGenerator{rand.New(rand.NewPCG(uint64(seed), 0))}
			cases := make([]valuesCase, 60)
			for i := range cases {
				name, value := generator.anyType(3)
				cases[i].typeName = name
				for range 100 {
					cases[i].values = append(cases[i].values, value())
				}
			}
			valuesCompare(t, node, compression, cases)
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
		cases("SimpleAggregateFunction(sum, UInt64)", "7"),
		cases("SimpleAggregateFunction(anyLast, LowCardinality(Nullable(String)))", `"a"`),
	}
}

// valuesCompare stores the cases, a column each, once through chute's columns and
// once through the server's own JSON reader, and compares the bytes of the two.
func valuesCompare(t *testing.T, node *testcluster.Node, compression string, cases []valuesCase) {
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
	for _, table := range []string{"ours", "theirs"} {
		node.MustExec(t, "DROP TABLE IF EXISTS "+table,
			fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = Memory %s", table, strings.Join(definitions, ", "), valuesSettings))
	}
	if err := node.Insert(t.Context(), "INSERT INTO theirs "+valuesSettings+" FORMAT JSONEachRow", strings.NewReader(lines.String())); err != nil {
		t.Fatal(err)
	}
	valuesInsert(t, node, compression, lines.String())

	read := func(table string) []string {
		var cells []string
		for i := range cases {
			cells = append(cells, fmt.Sprintf("hex(formatRow('RowBinary', c%d))", i))
		}
		return strings.Split(node.MustQuery(t, "SELECT "+strings.Join(cells, ", ")+" FROM "+table+" ORDER BY id"), "\n")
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
		if typ.String() != row[1] {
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
	_, err = conn.Insert(t.Context(), chconn.Insert{Query: "INSERT INTO default.ours VALUES", Block: input})
	must(err)
}

// valuesGenerator makes type names, each with a source of JSON values for it.
type valuesGenerator struct{ *rand.Rand }

func (g valuesGenerator) anyType(depth int) (name string, value func() string) {
	if depth == 0 || g.IntN(4) == 0 {
		name, plain := g.scalar()
		value = plain
		dictionary := g.IntN(3) == 0 && !strings.HasPrefix(name, "Decimal") && !strings.HasPrefix(name, "Enum") && !strings.HasPrefix(name, "DateTime64")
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
	return "Tuple(a " + firstName + ", `b c` " + secondName + ")", func() string { return `{"b c":` + second() + `,"a":` + first() + "}" }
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
		return func() string { return strconv.Quote(time.Unix(1e5+g.Int64N(4e9), g.Int64N(1e9)).UTC().Format(layout)) }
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
	scalars := []struct {
		name  string
		value func() string
	}{
		{fmt.Sprint("UInt", bits), func() string { return g.digits(integerDigits) }},
		{fmt.Sprint("Int", bits), func() string { return g.sign() + g.digits(integerDigits) }},
		{fmt.Sprintf("Decimal(%d, %d)", precision, scale), func() string { return g.sign() + g.digits(precision-scale) + "." + g.digits(scale+2) }},
		{"Float32", func() string { return g.sign() + g.digits(5) + "." + g.digits(6) }},
		{"Float64", func() string { return g.sign() + g.digits(12) + "." + g.digits(12) }},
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
		{fmt.Sprintf("DateTime64(%d, 'America/New_York')", g.IntN(10)), moment(time.RFC3339Nano)},
		{"Enum8('a' = -128, 'b' = 0)", func() string { return []string{`"a"`, `"b"`}[g.IntN(2)] }},
		{"Enum16('a' = -300, 'b' = 300)", func() string { return []string{`"a"`, `"b"`}[g.IntN(2)] }},
	}
	chosen := scalars[g.IntN(len(scalars))]
	return chosen.name, chosen.value
}
