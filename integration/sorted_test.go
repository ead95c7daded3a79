package integration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
)

// keyValues has, for each type that blocks are sorted by, values whose order a sort of their bytes would miss.
func keyValues() [][2]string {
	const signed, unsigned = "-128 -1 0 1 127", "0 1 127 128 255"
	const wide, wider = " 256 32767", " 256 4294967296 9223372036854775807"
	const beyondAWord = " 18446744073709551616 36893488147419103231"
	const texts = `"" "\u0000" "a" "a\u0000" "é" "abcdefg" "abcdefg\u0000" "abcdefgh" "abcdefgé" "b"`
	return [][2]string{
		{"Int8", signed}, {"Int16", signed + wide}, {"Int32", signed + wide + " -65536"}, {"Int64", signed + wider},
		{"Int128", signed + wider + beyondAWord + " -18446744073709551617"}, {"Int256", signed + wider + beyondAWord + " -18446744073709551617"},
		{"UInt8", unsigned}, {"UInt16", unsigned + wide + " 65535"}, {"UInt32", unsigned + wide + " 4294967295"}, {"UInt64", unsigned + wider + " 18446744073709551615"},
		{"UInt128", unsigned + wider + beyondAWord}, {"UInt256", unsigned + wider + beyondAWord},
		{"Decimal(9, 2)", signed + " -0.01"}, {"Decimal(18, 2)", signed + wide}, {"Decimal(38, 2)", signed + beyondAWord}, {"Decimal(76, 2)", signed + beyondAWord},
		{"Bool", "true false"},
		{"Enum8('a' = 1, 'b' = -1, 'c' = 0)", `"a" "b" "c"`}, {"Enum16('a' = 256, 'b' = -300, 'c' = 1)", `"a" "b" "c"`},
		{"Date", `"1970-01-02" "1970-09-14" "2100-01-01"`}, {"Date32", `"1950-01-01" "1970-01-02" "2200-01-01"`},
		{"DateTime", `"1970-01-02T00:00:00Z" "2024-01-01T00:00:00Z" "2100-01-01T00:00:00Z"`},
		{"DateTime64(3)", `"1950-01-01T00:00:00Z" "2024-01-01T00:00:00.001Z" "2024-01-01T00:00:00.256Z"`},
		{"UUID", `"00000000-0000-0001-0000-000000000002" "00000000-0000-0002-0000-000000000001" "ff000000-0000-0000-0000-000000000001" "00000000-0000-0000-ff00-000000000000"`},
		{"IPv4", `"0.0.0.2" "1.0.0.1" "255.0.0.0"`},
		{"String", texts}, {"FixedString(9)", texts}, {"LowCardinality(String)", texts}, {"LowCardinality(FixedString(9))", texts},
	}
}

// storeAsOneBlock sends records of the given fields, padded so that their block is
// large enough to be sorted, and reports whether the server found it in order.
func (s *scenario) storeAsOneBlock(fields []string) (sorted bool) {
	s.Helper()
	records := make([]string, len(fields))
	for i := range records {
		records[i] = fmt.Sprintf(`{%s,"id":%d,"pad":"%s"}`, fields[i], i, strings.Repeat(".", 3<<19/len(fields)))
	}
	s.send(records...)
	const unsortedBlocks = `SELECT sumIf(value, event = 'MergeTreeDataWriterBlocks') - sumIf(value, event = 'MergeTreeDataWriterBlocksAlreadySorted') FROM system.events`
	before := s.query(unsortedBlocks)
	chute := s.start(keys{"pipeline.batch.max_wait": "1m", "pipeline.batch.max_rows": len(records)})
	s.awaitCommitted()
	s.stop(chute)
	s.expect("SELECT count() FROM system.parts WHERE database = '@' AND table = 'local'", "1")
	return s.query(unsortedBlocks) == before
}

// The cases take turns on a server of their own, since it counts the blocks of all tables together.
func TestBlocksArriveSortedWhereThatChangesNothing(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, withKfake(testcluster.Options{Shards: 1}))
	random := rand.New(rand.NewPCG(5, 6))

	t.Run("every type of key", func(t *testing.T) {
		s := newScenario(t, cluster, 1)
		columns, key := "id UInt32, pad String, varied UInt8", "varied"
		var fields []string
		// The rows of one value of varied differ in one column alone.
		for i, typed := range keyValues() {
			columns, key = fmt.Sprintf("%s, k%d %s", columns, i, typed[0]), fmt.Sprintf("%s, k%d", key, i)
			for values, n := strings.Fields(typed[1]), 0; n < 40; n++ {
				fields = append(fields, fmt.Sprintf(`"varied":%d,"k%[1]d":%s`, i, values[random.IntN(len(values))]))
			}
		}
		s.createTables(columns, "ORDER BY ("+key+")", "id")
		if !s.storeAsOneBlock(fields) {
			t.Error("the server had to sort the block")
		}
		s.expect("SELECT count() FROM @.local", fmt.Sprint(len(fields)))
	})

	const rows, distinct = 1000, 100
	fields := make([]string, rows)
	for i := range fields {
		fields[i] = fmt.Sprintf(`"k":%d`, i*37%distinct)
	}
	lastOfEach := fmt.Sprintf("SELECT count() = %d AND min(id) = %d AND min(k = id * 37 %% %[1]d) FROM @.local FINAL", distinct, rows-distinct)
	for _, c := range []struct {
		name, extra, key, view, holds string
		sorted                        bool
	}{
		{name: "the last record of a key stays", key: "k", holds: lastOfEach, sorted: true},
		{name: "an expression as key", key: "k + 1", holds: lastOfEach},
		{name: "a column that numbers the rows", extra: ", n UInt64 MATERIALIZED rowNumberInBlock()", key: "k", holds: "SELECT min(n = id) FROM @.local"},
		{name: "a view", key: "k", view: "SELECT groupArray(id) AS ids FROM @.local", holds: fmt.Sprintf("SELECT ids = range(%d) FROM @.seen", rows)},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScenario(t, cluster, 1)
			s.exec(
				fmt.Sprintf("CREATE TABLE @.local (id UInt32, pad String, k UInt32%s) ENGINE = Replacing%s", c.extra, s.engine("local", "ORDER BY "+c.key)),
				"CREATE TABLE @.events AS @.local ENGINE = Distributed(main, @, local, k)",
			)
			if c.view != "" {
				s.exec("CREATE TABLE @.seen (ids Array(UInt32)) ENGINE = "+s.engine("seen", "ORDER BY ids"), "CREATE MATERIALIZED VIEW @.seeing TO @.seen AS "+c.view)
			}
			if sorted := s.storeAsOneBlock(fields); sorted != c.sorted {
				t.Errorf("sorted is %t", sorted)
			}
			s.expect(c.holds, "1")
		})
	}
}
