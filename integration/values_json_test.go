package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/integration/testcluster"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// oddJSON returns a value of colliding keys, mixed arrays, and numbers and dates at their limits.
func (g valuesGenerator) oddJSON(depth int) string {
	if depth == 0 || g.IntN(3) == 0 {
		return g.oneOf(`null true 0 -1 300 1.5 1e300 1e999 18446744073709551615 18446744073709551616 -9223372036854775808 "" "7" "x" "\u0000" "\ud83d"
			"2024-04-02" "2140-01-01" "1900-01-01" "2024-04-02T03:59:00" "2290-04-02T03:59:00" "2024-04-02T03:59:00.5" "2023-02-30"
			"2024-04-02T25:00:00" "2024-04-00" "0000-00-00" "2024-04-02T23:59:60" "04/02/2024" [] {}`)()
	}
	items, isObject := make([]string, 1+g.IntN(3)), g.IntN(2) == 0
	for i := range items {
		if items[i] = g.oddJSON(depth - 1); isObject {
			items[i] = g.oneOf(`"a" "b" "A" "a.b" "b.a" "" "." "null" "size0" "é"`)() + ":" + items[i]
		}
	}
	if isObject {
		return "{" + strings.Join(items, ",") + "}"
	}
	return "[" + strings.Join(items, ",") + "]"
}

// mayTripOlderJSON finds what 25.8 can reject though it is sound: a key that comes again, a
// Bool beside a float, and a time out of range beside others. Its rejection makes a dead letter.
func mayTripOlderJSON(line string) bool {
	if strings.Contains(line, `"0000-`) || strings.Contains(line, `"2290-`) || strings.Contains(line, "true") && regexp.MustCompile(`1\.5|1e300`).MatchString(line) {
		return true
	}
	var parsed any
	_ = json.Unmarshal([]byte(line), &parsed) // a number out of range is left out, and the rest is read
	distinct, _ := json.Marshal(parsed)
	return strings.Count(string(distinct), `":`) < strings.Count(line, `":`)
}

func TestServerTakesAllJSONThatChuteDoes(t *testing.T) {
	node := testcluster.New(t, testcluster.Options{}).Nodes[0]
	for i, name := range []string{"JSON", "JSON(a.b Nullable(DateTime64(3)), b Array(Dynamic), A Variant(Array(String), Int8, String))", "Dynamic"} {
		if !hasType(node.Version, name) {
			continue
		}
		typ, err := chtype.Parse(name)
		testcluster.Check(t, err)
		plan, err := decode.Compile(decode.Options{Columns: []column.Spec{{Name: "v", Type: typ}}, Sources: []decode.Source{{Path: []string{"v"}}}})
		testcluster.Check(t, err)
		generator, decoder := valuesGenerator{Rand: rand.New(rand.NewPCG(uint64(i), 7))}, plan.NewDecoder()
		var values []string
		for _, depth := range []int{126, 250} {
			values = append(values, strings.Repeat("[", depth)+strings.Repeat("]", depth), strings.Repeat(`[{"a":`, depth/2)+"1"+strings.Repeat("}]", depth/2))
		}
		for range 2000 {
			values = append(values, generator.oddJSON(4))
		}
		var lines strings.Builder
		for _, value := range values {
			line := fmt.Sprintf("{\"v\":{%s:%s}}\n", generator.oneOf(`"a" "b" "A"`)(), value)
			if node.Version == testcluster.LongTerm && mayTripOlderJSON(line) {
				continue
			}
			if decoder.Decode(&kgo.Record{Value: []byte(line)}) == nil {
				lines.WriteString(line)
			}
		}
		createWithAnyType(t, node, "CREATE OR REPLACE TABLE ours (v "+name+") ENGINE = MergeTree ORDER BY ()")
		valuesInsert(t, node, "none", lines.String())
		taken := decoder.Block().Rows()
		if got := node.MustQuery(t, "SELECT count() FROM ours WHERE toJSONString(v) != ''"); got != strconv.Itoa(taken) || taken < len(values)/4 {
			t.Errorf("%s: chute took %d of %d values, and the server has %s", name, taken, len(values), got)
		}
	}
}

func TestTypedPathsHoldWhatColumnsDo(t *testing.T) {
	node := testcluster.New(t, testcluster.Options{}).Nodes[0]
	if !hasType(node.Version, "JSON") {
		t.Skip("JSON is refused at start on this version")
	}
	cases := append(valuesEdges(),
		valuesCase{"Float64", strings.Fields("1.14 2.28 -116.7948333 1e23 18446744073709552000")},
		valuesCase{"Float32", strings.Fields("1.18 3.3e38 7.038531e-26")},
		valuesCase{"DateTime64(3)", []string{`"1900-01-01 00:00:00"`, `"1969-12-31 23:59:58"`, `"2299-12-31 23:59:59.999"`}})
	generator := valuesGenerator{rand.New(rand.NewPCG(9, 9)), node.Version, 1e5, 4e9}
	for range 60 {
		name, value := generator.anyType(generator.IntN(3))
		cases = append(cases, valuesCase{name, []string{value(), value(), value(), value(), value(), value()}})
	}
	// The server chooses the type of an open value again, and early fractions are refused.
	unlike := regexp.MustCompile(`Dynamic|JSON|Variant|Geometry|SimpleAggregate|^DateTime64\(1, 'Asia/Tokyo`)
	var definitions, differences []string
	lines := make([]string, 8)
	for i, c := range cases {
		document := "JSON(p " + c.typeName + ")"
		typ, err := chtype.Parse(document)
		testcluster.Check(t, err)
		if _, err := column.New(column.Spec{Type: typ}); err != nil || !hasType(node.Version, document) || unlike.MatchString(c.typeName) {
			continue
		}
		plain, path := fmt.Sprint("c", i), fmt.Sprint("j", i)
		definitions = append(definitions, plain+" "+c.typeName+", "+path+" "+document)
		differences = append(differences, fmt.Sprintf("if(%s = %s, '', toString((toTypeName(%s), %[3]s, %s.p)))", valuesBytes(plain), valuesBytes(path+".p"), plain, path))
		for row := range lines {
			lines[row] += fmt.Sprintf(`,%q:%s,%q:{"p":%[2]s}`, plain, cmp.Or(c.values[row%len(c.values)], "null"), path)
		}
	}
	createWithAnyType(t, node, "SET flatten_nested = 0", "CREATE TABLE ours (id UInt8, "+strings.Join(definitions, ", ")+") ENGINE = Memory")
	valuesInsert(t, node, "none", `{"id":0`+strings.Join(lines, "}\n"+`{"id":0`)+"}")
	got := node.MustQuery(t, "SELECT concat("+strings.Join(differences, ", ")+") FROM ours")
	if got != strings.Repeat("\n", len(lines)-1) || len(differences) < len(cases)/2 {
		t.Errorf("among %d of %d types, these differ:\n%s", len(differences), len(cases), got)
	}
}
