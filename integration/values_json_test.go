package integration

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/internal/chtype"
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

func TestServerTakesAllJSONThatChuteDoes(t *testing.T) {
	node := testcluster.New(t, testcluster.Options{}).Nodes[0]
	for i, name := range []string{"JSON", "JSON(a.b Nullable(DateTime64(3)), b Array(Dynamic), A Variant(Array(String), Int8, String))", "Dynamic"} {
		typ, err := chtype.Parse(name)
		testcluster.Check(t, err)
		plan, err := decode.Compile(decode.Options{Columns: []column.Spec{{Name: "v", Type: typ}}, Sources: []decode.Source{{Path: []string{"v"}}}})
		testcluster.Check(t, err)
		generator, decoder := valuesGenerator{Rand: rand.New(rand.NewPCG(uint64(i), 7))}, plan.NewDecoder()
		values := []string{strings.Repeat("[", 250) + strings.Repeat("]", 250), strings.Repeat(`[{"a":`, 120) + "1" + strings.Repeat("}]", 120)}
		for range 2000 {
			values = append(values, generator.oddJSON(4))
		}
		var lines strings.Builder
		for _, value := range values {
			line := fmt.Sprintf("{\"v\":{%s:%s}}\n", generator.oneOf(`"a" "b" "A"`)(), value)
			if decoder.Decode(&kgo.Record{Value: []byte(line)}) == nil {
				lines.WriteString(line)
			}
		}
		node.MustExec(t, "CREATE OR REPLACE TABLE ours (v "+name+") ENGINE = MergeTree ORDER BY ()")
		valuesInsert(t, node, "none", lines.String())
		taken := decoder.Block().Rows()
		if got := node.MustQuery(t, "SELECT count() FROM ours WHERE toJSONString(v) != ''"); got != strconv.Itoa(taken) || taken < len(values)/4 {
			t.Errorf("%s: chute took %d of %d values, and the server has %s", name, taken, len(values), got)
		}
	}
}
