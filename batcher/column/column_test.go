package column_test

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/chute-ingest/chute/batcher/column"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

func specOf(t testing.TB, name string) column.Spec {
	t.Helper()
	typ, err := chtype.Parse(name)
	if err != nil {
		t.Fatal(err)
	}
	return column.Spec{Name: "v", Type: typ, HasDefault: true}
}

func newColumn(t testing.TB, name string) *column.Column {
	t.Helper()
	c, err := column.New(specOf(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// native returns what the server would be sent, having checked that both ways to send agree.
func native(t *testing.T, c *column.Column) []byte {
	t.Helper()
	var copied proto.Buffer
	c.Input().EncodeColumn(&copied)
	var chained bytes.Buffer
	writer := proto.NewWriter(&chained, new(proto.Buffer))
	c.Input().WriteColumn(writer)
	if _, err := writer.Flush(); err != nil || !bytes.Equal(chained.Bytes(), copied.Buf) {
		t.Errorf("WriteColumn differs from EncodeColumn (%v)", err)
	}
	return copied.Buf
}

// appendSeeded appends a value that depends on the seed alone.
func appendSeeded(c *column.Column, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	switch kind := c.Kind(); {
	case random.IntN(8) == 0:
		c.AppendNull()
		return
	case kind == chtype.String:
		c.AppendRaw([]byte(strings.Repeat(strconv.Itoa(random.IntN(600)), []int{0, 1, 1, 2, 5, 6, 60}[random.IntN(7)])))
	case len(c.Elems()) == 0:
		raw := make([]byte, c.Type.Unwrap().Width())
		raw[random.IntN(len(raw))] = byte(random.Uint32())
		c.AppendRaw(raw)
	default:
		items := 1
		if kind != chtype.Tuple {
			items = random.IntN(4)
		}
		for range items {
			for _, elem := range c.Elems() {
				appendSeeded(elem, random.Uint64())
			}
		}
		c.EndRow()
	}
	c.MarkPresent()
}

func seededColumn(t *testing.T, name string, seeds []uint64) *column.Column {
	c := newColumn(t, name)
	for _, seed := range seeds {
		appendSeeded(c, seed)
	}
	return c
}

func requireSameRows(t *testing.T, got, want *column.Column) {
	t.Helper()
	if got.Rows() != want.Rows() || !bytes.Equal(native(t, got), native(t, want)) {
		t.Fatalf("the %d rows differ from the %d wanted", got.Rows(), want.Rows())
	}
	if !bytes.Equal(native(t, got.Absent), native(t, want.Absent)) {
		t.Fatal("the absent rows differ")
	}
}

func forEachLayout(t *testing.T, test func(t *testing.T, name string, seeds []uint64)) {
	seeds := make([]uint64, 1500)
	for i := range seeds {
		seeds[i] = uint64(i)
	}
	for _, name := range []string{
		"UInt8", "Int16", "Nullable(Float32)", "UInt64", "UUID", "Int256", "FixedString(3)", "String", "Nullable(String)",
		"LowCardinality(String)", "LowCardinality(Nullable(String))", "LowCardinality(UInt32)", "LowCardinality(UInt8)",
		"Array(Array(Nullable(Int8)))", "Map(LowCardinality(String), Array(String))", "Nested(a Int8, b String)",
		"Nullable(Tuple(String, LowCardinality(Nullable(UUID))))",
	} {
		t.Run(name, func(t *testing.T) { test(t, name, seeds) })
	}
}

func TestGatherEqualsAppendingThoseRows(t *testing.T) {
	forEachLayout(t, func(t *testing.T, name string, seeds []uint64) {
		sources := []*column.Column{seededColumn(t, name, seeds[:40]), seededColumn(t, name, seeds)}
		var shards [2]*column.Column
		var picked [2][]uint64
		var group sync.WaitGroup
		for shard := range shards {
			shards[shard] = newColumn(t, name)
			group.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(shard)))
				for i, count := range []int{30, 3, 0, 2000, 50} {
					source, rows := sources[i%2], make([]uint32, count)
					for j := range rows {
						rows[j] = uint32(random.IntN(source.Rows()))
						picked[shard] = append(picked[shard], seeds[rows[j]])
					}
					shards[shard].AppendRows(source, rows)
				}
			})
		}
		group.Wait()
		for shard, c := range shards {
			requireSameRows(t, c, seededColumn(t, name, picked[shard]))
		}
	})
}

func TestTruncateLeavesNoTrace(t *testing.T) {
	forEachLayout(t, func(t *testing.T, name string, seeds []uint64) {
		c := seededColumn(t, name, seeds[700:])
		c.Reset()
		for _, seed := range seeds[:30] {
			rows := c.Rows()
			c.AppendAbsent()
			appendSeeded(c, seed+1e6)
			if len(c.Elems()) > 0 {
				appendSeeded(c.Elems()[0], seed) // half a row
			}
			c.Truncate(rows)
			appendSeeded(c, seed)
		}
		requireSameRows(t, c, seededColumn(t, name, seeds[:30]))
	})
}

func TestFillAbsentReplacesOnlyAbsentRows(t *testing.T) {
	forEachLayout(t, func(t *testing.T, name string, seeds []uint64) {
		c, values := newColumn(t, name), seededColumn(t, name, seeds[:300])
		for range 2 {
			c.Reset()
			want := newColumn(t, name)
			for row := range uint32(300) {
				if row%7 < 3 {
					c.AppendAbsent()
				} else {
					appendSeeded(c, seeds[300+row])
				}
				if c.Absent.Raw(int(row))[0] == 1 {
					want.AppendRows(values, []uint32{row})
				} else {
					want.AppendRows(c, []uint32{row})
				}
			}
			c.FillAbsent(values)
			if c.AbsentRows() != 0 || c.Absent.Rows() != 300 || !bytes.Equal(native(t, c), native(t, want)) {
				t.Fatalf("wrong rows, of which %d are still absent", c.AbsentRows())
			}
		}
	})
}

func TestDictionaryKeysWiden(t *testing.T) {
	c := newColumn(t, "LowCardinality(String)")
	const distinct = 70000
	for i := range 2 * distinct {
		c.AppendRaw([]byte(strconv.Itoa(i % distinct)))
	}
	for i := range c.Rows() {
		if got := string(c.Raw(i)); got != strconv.Itoa(i%distinct) {
			t.Fatalf("row %d is %s", i, got)
		}
	}
	// Keys of four bytes, and a dictionary of 70,000.
	if got := hex.EncodeToString(native(t, c)[:16]); got != "0206000000000000"+"7011010000000000" {
		t.Errorf("the column starts with %s", got)
	}
}

func TestDictionaryTellsApartValuesThatDifferInOneByte(t *testing.T) {
	c := newColumn(t, "LowCardinality(String)")
	for length := range 40 {
		for changed := range length + 1 {
			value := make([]byte, length+1)
			value[changed] = 1
			if c.AppendRaw(value[:length]); !bytes.Equal(c.Raw(c.Rows()-1), value[:length]) {
				t.Fatalf("%x was stored as %x", value[:length], c.Raw(c.Rows()-1))
			}
		}
	}
}

func TestNativeBytes(t *testing.T) {
	c := newColumn(t, "Array(LowCardinality(Nullable(String)))")
	items := c.Elems()[0]
	items.AppendRaw([]byte("ab"))
	items.AppendNull()
	items.AppendRaw([]byte("ab"))
	c.EndRow()
	want := "0300000000000000" + "0006000000000000" + "0200000000000000" + "00" + "026162" + "0300000000000000" + "010001"
	if got := hex.EncodeToString(native(t, c)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAbsentRowsAtOnceEqualThoseOneByOne(t *testing.T) {
	check := func(t *testing.T, name string, seeds []uint64) {
		atOnce, oneByOne := newColumn(t, name), newColumn(t, name)
		for _, seed := range seeds {
			n := 1 + int(seed%19)
			atOnce.AppendAbsentRows(n)
			for range n {
				oneByOne.AppendAbsent()
			}
			if len(seeds) > 3 {
				appendSeeded(atOnce, seed)
				appendSeeded(oneByOne, seed)
			}
		}
		requireSameRows(t, atOnce, oneByOne)
		// Gathering also relies on where each row ends.
		gathered := newColumn(t, name)
		for row := range atOnce.Rows() {
			gathered.AppendRows(atOnce, []uint32{uint32(row)})
		}
		requireSameRows(t, gathered, oneByOne)
		if name == "String" {
			for row := range atOnce.Rows() {
				if !bytes.Equal(atOnce.Raw(row), oneByOne.Raw(row)) {
					t.Fatalf("row %d is %q", row, atOnce.Raw(row))
				}
			}
		}
	}
	forEachLayout(t, check)
	for _, name := range []string{"Enum16('a' = -300)", "JSON", "Dynamic", "Variant(String, UInt8)", "Tuple()"} {
		t.Run(name, func(t *testing.T) { check(t, name, []uint64{0, 7, 18}) })
	}
}

func TestReorderEqualsGatheringInThatOrder(t *testing.T) {
	var shuffler column.Shuffler
	forEachLayout(t, func(t *testing.T, name string, seeds []uint64) {
		order := make([]uint32, len(seeds))
		for i, row := range rand.New(rand.NewPCG(1, 2)).Perm(len(seeds)) {
			order[i] = uint32(row)
		}
		c, got, want := seededColumn(t, name, seeds), newColumn(t, name), newColumn(t, name)
		want.AppendRows(c, order)
		shuffler.Reorder(c, order)
		slices.Sort(order)
		got.AppendRows(c, order) // for a dictionary in the order of first use
		requireSameRows(t, got, want)
	})
}

func TestBlockAccountsForItsMemory(t *testing.T) {
	block, err := column.NewBlock([]column.Spec{specOf(t, "Array(LowCardinality(String))")})
	if err != nil {
		t.Fatal(err)
	}
	block.Columns[0].Elems()[0].AppendRaw(make([]byte, 5000))
	block.Columns[0].EndRow()
	if size := block.Size(); size < 5000 || size > 5100 || block.Rows() != 1 {
		t.Errorf("%d rows take %d bytes", block.Rows(), size)
	}
	block.Reset()
	if used, held := block.Footprint(); used != 0 || held < 5000 {
		t.Errorf("after Reset %d bytes are used of %d", used, held)
	}
}

func TestUnsupportedTypesAreAllNamed(t *testing.T) {
	_, err := column.NewBlock([]column.Spec{specOf(t, "Array(AggregateFunction(count))"), specOf(t, "Int8"), specOf(t, "DateTime('Mars/Olympus')")})
	for _, want := range []string{`column "v" of type Array(AggregateFunction(count)): AggregateFunction(count) is not supported`, "unknown time zone Mars/Olympus"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v lacks %s", err, want)
		}
	}
}
