package expr

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chute-ingest/chute/batcher/column"
)

func sampleTable(t testing.TB) Table {
	return tableOf(t, "u UInt64", "b UInt8", "i Int16", "f Float64", "s String", "fs FixedString(4)", "id UUID", "ip IPv6", "e Enum8('a'=1)",
		"dec Decimal(9,2)", "d Date", "t DateTime('Europe/Berlin')", "ms DateTime64(3)", "n Nullable(Int32)", "tags Array(Nullable(String))",
		"m Map(String,UInt8)", "pair Tuple(UInt8,String)")
}

// sampleBlock returns made-up rows, the same for the same seed.
func sampleBlock(t testing.TB, table Table, seed uint64, rows int) ([]column.Spec, *column.Block) {
	t.Helper()
	s := &subject{table: table, columns: table.Columns}
	specs, block, err := s.makeUp(seed, rows)
	if err != nil {
		t.Fatal(err)
	}
	return specs, block
}

func evaluatorOf(t testing.TB, sql string, table Table, specs []column.Spec) *Evaluator {
	t.Helper()
	program, err := Compile(sql, table)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	evaluator, err := program.NewEvaluator(specs)
	if err != nil {
		t.Fatal(err)
	}
	return evaluator
}

// everyKindOfKernel lists expressions that between them use each way of computing a vector.
func everyKindOfKernel() []string {
	list := []string{
		"u + i * 2", "f / 2 > u", "intDiv(u, b)", "toUInt128(id) % 7", "bitShiftLeft(u, i)", "least(b, i)", "dec * 10", "round(f)",
		"if(b > 1 AND n < 0 OR NOT b, s, 'x')", "coalesce(n, i)", "assumeNotNull(n + 1)", "nullIf(s, 'a')", "s IN ('a', 'b')", "e IN ('a')",
		"concat(s, u, i, f, fs, id, ip, e, dec, d, t, ms)", "toUInt32(s)", "toInt8OrNull(s)", "toUUIDOrZero(s)", "toDateTime(s)", "toInt64(f)",
		"toIPv4(toString(toIPv4(toUInt32(u))))", "toIPv6(toString(ip))", "CAST(s, 'Enum8(\\'a\\' = 1)')", "CAST([b, i], 'Array(String)')",
		"reinterpretAsUInt64(id)", "reinterpretAsString(u)", "toFixedString(s, 8)", "hex(MD5(upper(trim(s))))", "substring(s, i, 3)", "replaceAll(s, 'a', 'bb')",
		"tags[i]", "m[s]", "pair.2", "(length(tags), empty(s))", "toStartOfInterval(t, INTERVAL 2 HOUR)", "toStartOfMonth(ms)", "toISOWeek(d)", "toDateTime(d)",
		"generateUUIDv7()", "rand() + now()::UInt32", "CRC32(s)", "javaHash(f)", "jumpConsistentHash(u, 9)",
	}
	for _, f := range hashFunctions() {
		list = append(list, f.name+"(u, s, tags, m, pair)")
	}
	return list
}

func TestEvaluatingAllocatesNothing(t *testing.T) {
	table := sampleTable(t)
	specs, block := sampleBlock(t, table, 1, 200)
	seeds := make([]uint64, block.Rows())
	for _, sql := range everyKindOfKernel() {
		evaluator := evaluatorOf(t, sql, table, specs)
		evaluate := func() { evaluator.Evaluate(block, seeds, time.Unix(1712030340, 0)) }
		evaluate()
		if allocations := testing.AllocsPerRun(3, evaluate); allocations > 0 {
			t.Errorf("%s: %v allocations a block", sql, allocations)
		}
	}
}

func TestAnEvaluatorKeepsNothingFromEarlierBlocks(t *testing.T) {
	table, source := sampleTable(t), rand.New(rand.NewPCG(1, 1))
	specs, _ := sampleBlock(t, table, 0, 0)
	var blocks []*column.Block
	for _, rows := range []int{50, 3, 0, 80, 1, 20} {
		_, block := sampleBlock(t, table, source.Uint64(), rows)
		blocks = append(blocks, block)
	}
	outcome := func(e *Evaluator, block *column.Block) string {
		result := e.Evaluate(block, make([]uint64, block.Rows()), time.Unix(1712030340, 0))
		text := fmt.Sprint(result.Integers())
		for row, why := range result.Failures {
			text += fmt.Sprint(row, why)
		}
		return text
	}
	for _, sql := range everyKindOfKernel() {
		sql = "sipHash64(tuple(" + sql + "))"
		reused := evaluatorOf(t, sql, table, specs)
		for _, block := range blocks {
			if got, want := outcome(reused, block), outcome(evaluatorOf(t, sql, table, specs), block); got != want {
				t.Errorf("%s: got %s, but %s from a new evaluator", sql, got, want)
			}
		}
	}
}

func TestSpellingDoesNotChangeAValue(t *testing.T) {
	table := sampleTable(t)
	specs, block := sampleBlock(t, table, 1, 20)
	for clean, typed := range map[string]string{
		"cityHash64(lower(s), u)":           "\ufeff\r\n cityhash64( LCASE(\"s\"), -- the user\r\n\t`u` )\r\n",
		"toUInt8(d = toDate('2024-04-02'))": "CAST(d == DATE '2024-04-02' AS UInt8)",
		"CRC32('a\\'\\n\\\\%')":             "CRC32('a''\\x0A\\%')",
		"toYear(toDate('2024-04-02'))":      "year(date '2024-04-02')",
		"toHour(now()) + 16":                "HOUR(CURRENT_TIMESTAMP) + 0x10",
	} {
		want := evaluatorOf(t, clean, table, specs).Evaluate(block, nil, time.Unix(1712030340, 0)).Integers()
		if got := evaluatorOf(t, typed, table, specs).Evaluate(block, nil, time.Unix(1712030340, 0)).Integers(); !slices.Equal(got, want) {
			t.Errorf("%q gives %v, but %s gives %v", typed, got, clean, want)
		}
	}
}

func TestTheDocumentationListsEveryFunction(t *testing.T) {
	var order []string
	names := map[string][]string{}
	for _, f := range functions() {
		if names[f.takes] == nil {
			order = append(order, f.takes)
		}
		names[f.takes] = append(names[f.takes], "`"+f.name+"`")
	}
	want := "| Function | Arguments |\n|---|---|\n"
	for _, takes := range order {
		want += "| " + strings.Join(names[takes], ", ") + " | " + takes + " |\n"
	}
	page, err := os.ReadFile("../../docs/sharding.md")
	if err != nil || !strings.Contains(strings.ReplaceAll(string(page), "\r", ""), want+"\n") {
		t.Errorf("docs/sharding.md (%v) must hold this table:\n%s", err, want)
	}
}

func FuzzCompile(f *testing.F) {
	for _, sql := range everyKindOfKernel() {
		f.Add(sql)
	}
	table := sampleTable(f)
	specs, block := sampleBlock(f, table, 1, 8)
	f.Fuzz(func(t *testing.T, sql string) {
		_, analyzing := Analyze(sql, table)
		program, err := Compile(sql, table)
		if err != nil {
			return
		}
		evaluator, err := program.NewEvaluator(specs)
		if err != nil || analyzing != nil {
			t.Fatalf("%q compiles, but: %v, %v", sql, err, analyzing)
		}
		if result := evaluator.Evaluate(block, make([]uint64, 8), time.Unix(1, 0)); result.values.rows() < 8 {
			t.Errorf("%q gives %d rows of 8", sql, result.values.rows())
		}
	})
}
