package sharding

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chute-ingest/chute/batcher/column"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/sharding/expr"
)

const absent = "(absent)"

func noon() time.Time { return time.Date(2024, 4, 2, 12, 0, 0, 123456789, time.UTC) }

// tableOf takes columns as "name Type" or "name Type KIND expression".
func tableOf(t testing.TB, definitions ...string) expr.Table {
	t.Helper()
	var table expr.Table
	for _, definition := range definitions {
		parts := append(strings.SplitN(definition, " ", 4), "", "")
		typ, err := chtype.Parse(parts[1])
		if err != nil {
			t.Fatal(err)
		}
		table.Columns = append(table.Columns, expr.Input{Name: parts[0], Type: typ, Kind: parts[2], Expression: parts[3]})
	}
	return table
}

// A fixture is a key with a block of all its table's stored columns.
type fixture struct {
	testing.TB
	key    *Key
	router *Router
	block  *column.Block
	seeds  []uint64
}

func newFixture(t testing.TB, key string, definitions ...string) *fixture {
	t.Helper()
	table, f := tableOf(t, definitions...), &fixture{TB: t}
	var specs []column.Spec
	for _, c := range table.Columns {
		if c.Kind != "ALIAS" {
			specs = append(specs, column.Spec{Name: c.Name, Type: c.Type, HasDefault: c.Kind != ""})
		}
	}
	var err error
	if f.key, err = Compile(key, table); err != nil {
		t.Fatal(err)
	}
	if f.router, err = f.key.NewRouter(specs); err != nil {
		t.Fatal(err)
	}
	if f.block, err = column.NewBlock(specs); err != nil {
		t.Fatal(err)
	}
	return f
}

// add appends a record of one row.
func (f *fixture) add(values ...string) {
	f.Helper()
	for i, value := range values {
		c := f.block.Columns[i]
		if value == absent {
			c.AppendAbsent()
			continue
		}
		if err := c.AppendText([]byte(value)); err != nil {
			f.Fatal(err)
		}
		c.MarkPresent()
	}
	f.seeds = append(f.seeds, NewSeeder("events", 3).Seed(int64(len(f.seeds))))
}

func slotsOf(t testing.TB, weights ...uint32) Slots {
	t.Helper()
	slots, err := NewSlots(weights)
	if err != nil {
		t.Fatal(err)
	}
	return slots
}

func (f *fixture) route(weights ...uint32) ([]uint16, []Failure) {
	shards := make([]uint16, f.block.Rows())
	return shards, f.router.Route(f.block, f.seeds, noon(), slotsOf(f, weights...), shards)
}

// stored returns the bytes of a column's rows, in hexadecimal.
func (f *fixture) stored(place int) (rows []string) {
	for row := range f.block.Rows() {
		rows = append(rows, fmt.Sprintf("%x", f.block.Columns[place].Raw(row)))
	}
	return rows
}

func wantEqual[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func TestWeightsGiveConsecutiveSlots(t *testing.T) {
	f := newFixture(t, "id", "id UInt64")
	for id := range 10 {
		f.add(fmt.Sprint(id))
	}
	shards, _ := f.route(1, 2, 5)
	wantEqual(t, "1:2:5", shards, 0, 1, 1, 2, 2, 2, 2, 2, 0, 1)
	shards, _ = f.route(0, 2, 0, 1, 0)
	wantEqual(t, "0:2:0:1:0", shards, 1, 1, 3, 1, 1, 3, 1, 1, 3, 1)
}

func TestTheSlotIsTheRemainderOfTheKey(t *testing.T) {
	source := rand.New(rand.NewPCG(1, 1))
	for _, total := range []uint64{1, 2, 3, 7, 8, 641, 65535, 65536} {
		keys := []uint64{0, total - 1, total, 1 << 63, math.MaxUint64, math.MaxUint64 / total * total, math.MaxUint64/total*total - 1}
		for range 1000 {
			keys = append(keys, source.Uint64()>>source.IntN(3))
		}
		shards := make([]uint16, len(keys))
		slotsOf(t, slices.Repeat([]uint32{1}, int(total))...).place(keys, math.MaxUint64, shards)
		for i, key := range keys {
			if uint64(shards[i]) != key%total {
				t.Errorf("%d of %d slots: got %d, want %d", key, total, shards[i], key%total)
			}
		}
	}
}

func TestNegativeKeysAreWidenedAsTheServerDoes(t *testing.T) {
	for _, c := range []struct {
		key, typ string
		bits     uint64
	}{
		{"id", "Int8", 1<<32 - 1}, {"id", "Int16", 1<<32 - 1}, {"id", "Int32", 1<<32 - 1}, {"id", "Int64", 1<<64 - 1},
		{"-1", "Int8", 1<<8 - 1},
	} {
		f := newFixture(t, c.key, "id "+c.typ)
		f.add("-1")
		shards, _ := f.route(slices.Repeat([]uint32{1}, 1000)...)
		wantEqual(t, c.key+" "+c.typ, shards, uint16(c.bits%1000))
	}
}

func TestHashesPlaceAsTheServerComputes(t *testing.T) {
	for key, want := range map[string]uint64{
		"intHash64(id)":          3399187585220786570,
		"cityHash64(id)":         5877560787935003687,
		"cityHash64(name)":       14086444966905015169,
		"cityHash64(name, id)":   14984317848194622672,
		"cityHash64(id, id, id)": 4585191061986770858,
	} {
		f := newFixture(t, key, "id Int16", "name LowCardinality(String)")
		f.add("-2", "tenant")
		shards, _ := f.route(slices.Repeat([]uint32{1}, 65521)...)
		wantEqual(t, key, shards, uint16(want%65521))
	}
}
