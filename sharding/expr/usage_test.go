package expr

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// tableOf takes columns as "name Type" or "name Type KIND expression".
func tableOf(t testing.TB, definitions ...string) Table {
	t.Helper()
	var table Table
	for _, definition := range definitions {
		parts := append(strings.SplitN(definition, " ", 4), "", "")
		typ, err := chtype.Parse(parts[1])
		if err != nil {
			t.Fatal(err)
		}
		table.Columns = append(table.Columns, Input{Name: parts[0], Type: typ, Kind: parts[2], Expression: parts[3]})
	}
	return table
}

func TestAnalyzeFindsWhatAnyExpressionDependsOn(t *testing.T) {
	table := tableOf(t, "x UInt8", "y UInt8", "tags Array(UInt8)", "n.a Array(UInt8)", "pair Tuple(UInt8,UInt8)", "today Date", "Date UInt8",
		"ts DateTime DEFAULT now()", "day Date MATERIALIZED toDate(ts)", "id UUID DEFAULT generateUUIDv7()", "loop UInt8 ALIAS loop")
	for sql, want := range map[string]Usage{
		"":                                    {},
		"toYYYYMM(day)":                       {Columns: []string{"ts", "day"}, Clock: true},
		"id":                                  {Columns: []string{"id"}, Random: true},
		"randUniform(0, 1) <=> `y`":           {Columns: []string{"y"}, Random: true},
		"today":                               {Columns: []string{"today"}},
		"CURRENT_DATE":                        {Clock: true},
		"'x now()' || x() -- y\r\n /* ts */":  {},
		"arrayMap(x -> x + y, tags)":          {Columns: []string{"y", "tags"}},
		"arrayMap((x, y) -> (x + y), [x], 1)": {Columns: []string{"x"}},
		"(n.a, pair.x, `pair.y`)":             {Columns: []string{"n.a", "pair"}},
		"CAST(1 AS Date) + 1::Date":           {},
		"loop":                                {Columns: []string{"loop"}},
	} {
		if got, err := Analyze(sql, table); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v; want %+v", sql, got, err, want)
		}
	}
}

func TestPinClockReplacesClockFunctionsAndNothingElse(t *testing.T) {
	for sql, want := range map[string]string{
		"localtimestamp + localtimestamp()":                    "localtimestamp + toDateTime(@)",
		"now() - 1":                                            "toDateTime(@) - 1",
		"NOW('UTC')":                                           "toDateTime(@, 'UTC')",
		"(now64(), now64(6, 'Asia/Tokyo'))":                    "(toDateTime64(@, 3), toDateTime64(@, 6, 'Asia/Tokyo'))",
		"current_date > yesterday( )":                          "toDate(@) > minus(toDate(@), 1)",
		"UTCTimestamp() -- now\r\n":                            "toDateTime(@, 'UTC')",
		"f('now()', now, t.localtime, `current_date`, 1.5e-3)": "f('now()', now, t.localtime, `current_date`, 1.5e-3)",
	} {
		want = strings.ReplaceAll(want, "@", "fromUnixTimestamp64Nano(toInt64(1712030340072229523))")
		if got, err := PinClock(sql, tableOf(t, "localtimestamp UInt8"), time.Unix(1712030340, 72229523)); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", sql, got, err, want)
		}
	}
}

func TestBrokenOrHugeExpressionsAreRefused(t *testing.T) {
	for sql, want := range map[string]string{
		"'a":                             "quote is not closed",
		"f(a":                            "bracket is not closed",
		"a /* b":                         "comment is not closed",
		strings.Repeat("(", 10000):       "nested more than 250 deep",
		strings.Repeat("a", maxLength+1): "longer than",
	} {
		_, analyzing := Analyze(sql, Table{})
		_, pinning := PinClock(sql, Table{}, time.Time{})
		_, compiling := Compile(sql, Table{})
		for _, err := range []error{analyzing, pinning, compiling} {
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%.20q: got %v, want %q", sql, err, want)
			}
		}
	}
	for _, sql := range []string{"1" + strings.Repeat("+1", 100000), strings.Repeat("NOT ", 60000) + "1"} {
		if _, err := Compile(sql, Table{}); !strings.Contains(fmt.Sprint(err), "nested more than") {
			t.Errorf("%.20q: got %v", sql, err)
		}
	}
}
