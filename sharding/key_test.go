package sharding

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/batcher/column"
)

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func TestWhatCannotBeEvaluatedIsRefusedByName(t *testing.T) {
	table := tableOf(t, "id UInt64", "name String", "parent Nullable(UInt64)", "day Date", "wide UInt128", "doc JSON", "times Array(Time)", "spot Point",
		"looked UInt64 DEFAULT dictGet('d', 'x', id)", "a UInt8 DEFAULT b", "b UInt8 DEFAULT a", "loop UInt8 ALIAS loop + 1")
	for key, want := range map[string]string{
		"wyHash64(id)":           "sharding key wyHash64(id): function wyHash64 is not supported",
		"intHash64(name)":        "function intHash64 is not supported for the arguments (String); it takes: an integer",
		"intHash64(id, id)":      "function intHash64 is not supported for the arguments (UInt64, UInt64)",
		"name":                   "its type is String",
		"cityHash64(parent)":     "its type is Nullable(UInt64)",
		"day":                    "its type is Date",
		"wide":                   "its type is UInt128",
		"cityHash64(doc)":        "column doc has the type JSON",
		"cityHash64(times)":      "column times has the type Array(Time)",
		"cityHash64(spot)":       "column spot has the type Point",
		"missing + 1":            "the table has no column missing",
		"looked":                 "column looked DEFAULT dictGet('d', 'x', id): function dictGet is not supported",
		"a":                      "column a is defined by itself",
		"loop":                   "column loop is defined by itself",
		"id + intDiv(1, 0)":      "function intDiv: division by zero",
		"toHour(now('No/Such'))": `the time zone "No/Such" is not known`,
		"name LIKE 'a%'":         "function like is not supported",
		"id, id":                 "not one expression",
		"id) + (id":              "a bracket is closed that was not opened",
		"id +":                   "cannot read the expression",
		" ":                      "the expression is empty",
	} {
		_, err := Compile(key, table)
		wantError(t, err, want)
	}
}

func TestABlockThatDoesNotFitTheKeyIsRefused(t *testing.T) {
	table := tableOf(t, "id UInt64", "narrow UInt32", "b UInt64 DEFAULT id")
	key, err := Compile("b", table)
	if err != nil {
		t.Fatal(err)
	}
	wide, narrow := table.Columns[0].Type, table.Columns[1].Type
	for want, specs := range map[string][]column.Spec{
		"the block lacks column b":      {{Name: "id", Type: wide}},
		"the block lacks column id":     {{Name: "b", Type: wide, HasDefault: true}},
		"column b is written as UInt32": {{Name: "id", Type: wide}, {Name: "b", Type: narrow}},
		"column id may be absent":       {{Name: "id", Type: wide, HasDefault: true}, {Name: "b", Type: wide}},
	} {
		_, err := key.NewRouter(specs)
		wantError(t, err, want)
	}
}

func TestWeightsThatCannotPlaceARowAreRefused(t *testing.T) {
	for want, weights := range map[string][]uint32{
		"no shard has a weight": {0, 0},
		"add up to 8589934590":  {1<<32 - 1, 1<<32 - 1},
		"there are 65537":       make([]uint32, 65537),
	} {
		_, err := NewSlots(weights)
		wantError(t, err, want)
	}
}

func TestVerifyKeepsTheErrorOfItsQuery(t *testing.T) {
	down := errors.New("the server is down")
	err := newFixture(t, "id", "id UInt8").key.Verify(t.Context(), func(context.Context, string) ([][]string, error) { return nil, down })
	if !errors.Is(err, down) {
		t.Errorf("got %v, want it to wrap %v", err, down)
	}
}
