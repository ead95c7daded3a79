package types_test

import (
	"reflect"
	"strings"
	"testing"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

var printedNames = []string{
	"UInt8", "Int256", "Float32", "Bool", "String", "FixedString(16)", "UUID", "IPv6", "Date32", "Nullable(Nothing)",
	"DateTime", "DateTime('Europe/Berlin')", "DateTime64(0)", "DateTime64(9, 'America/Argentina/Buenos_Aires')",
	"Decimal(76, 76)", `Enum8('' = -128, 'a, b) = 1' = 0, 'it\'s \\ \n\t\0' = 127)`, "Enum16('é' = 32767)",
	"LowCardinality(Nullable(String))", "Map(String, Map(UInt8, Array(Tuple(Int8, Decimal(9, 2)))))",
	"Tuple()", "Tuple(String String, `a b` Int8, `x\\`y` Date, `from` UUID, `1st` Bool)", "Nested(a UInt8, b Array(String))",
	"SimpleAggregateFunction(sum, UInt64)", "SimpleAggregateFunction(groupUniqArrayArray(10), Array(String))",
	"JSON", `JSON(max_dynamic_paths=8, a.b UInt32, SKIP REGEXP '\\)')`, "Array(Variant(String, UInt8))", "Point",
	"AggregateFunction(quantiles(0.5, 0.9), Float64)", "Dynamic(max_types=4)", "Time64(3)",
	"Dynamic", "Time", "BFloat16", "IntervalDay", "QBit(Float32, 16)", "QBit(Int8, 16, 8)", "Geometry", "Array(MultiPolygon)",
	"JSON(`x y` Array(Int8), `skip` Int8, SKIP `p q`, SKIP z.y)",
}

func parse(t *testing.T, name string) *chtype.Type {
	t.Helper()
	typ, err := chtype.Parse(name)
	if err != nil {
		t.Fatal(err)
	}
	return typ
}

func TestNamesPrintAsTheyWereRead(t *testing.T) {
	for _, name := range printedNames {
		if got := parse(t, name).String(); got != name {
			t.Errorf("%s prints as %s", name, got)
		}
	}
}

func TestOtherSpellings(t *testing.T) {
	for name, want := range map[string]string{
		"Decimal32(2)": "Decimal(9, 2)", "Decimal64(2)": "Decimal(18, 2)", "Decimal128(2)": "Decimal(38, 2)",
		"Decimal256(2)": "Decimal(76, 2)", "Decimal": "Decimal(10, 0)", "Decimal(5)": "Decimal(5, 0)", "NUMERIC(5,1)": "Decimal(5, 1)",
		"Variant(UInt8, Point, Date)": "Variant(Date, Point, UInt8)", "Time64": "Time64(3)",
		"DateTime64":                       "DateTime64(3)",
		"Tuple(\n    a Int8,\n    b Int8)": "Tuple(a Int8, b Int8)",
		`Enum8('b''\x41'=2,'a'=-1)`:        `Enum8('a' = -1, 'b\'A' = 2)`,
	} {
		if got := parse(t, name).String(); got != want {
			t.Errorf("%s prints as %s, want %s", name, got, want)
		}
	}
}

func TestParts(t *testing.T) {
	got := parse(t, "Tuple(`a,b` Enum8('x\\'\\n' = -1), at DateTime64(6, 'UTC'), j JSON(a Int8))")
	want := &chtype.Type{Kind: chtype.Tuple, Names: []string{"a,b", "at", "j"}, Elems: []*chtype.Type{
		{Kind: chtype.Enum8, Members: []chtype.Member{{Name: "x'\n", Value: -1}}},
		{Kind: chtype.DateTime64, Scale: 6, Zone: "UTC"},
		{Kind: chtype.JSON, Text: "JSON(a Int8)", Names: []string{"a"}, Elems: []*chtype.Type{{Kind: chtype.Int8}}},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
	wrapped := parse(t, "SimpleAggregateFunction(any, LowCardinality(Nullable(Decimal(19, 1))))")
	if !wrapped.IsNullable() || !wrapped.IsLowCardinality() || wrapped.Unwrap().Width() != 16 {
		t.Errorf("wrappers of %s are misread", wrapped)
	}
	if parse(t, "Array(Nullable(Int8))").IsNullable() {
		t.Error("an array of nullable items is not itself nullable")
	}
}

func TestMalformedNamesAreRefused(t *testing.T) {
	for _, name := range []string{
		"", "8", "Array", "Array()", "Array(Int8", "Array(Int8))", "Map(String)", "Int8 Int8", "FixedString(0)", "Decimal(77, 0)",
		"Decimal(4, 5)", "DateTime64(10)", "Enum8()", "Enum8('a' = 128)", "Enum8('a = 1)", "Tuple(a Int8, Int8)", "Nested(Int8)", "JSON(",
		strings.Repeat("Array(", 1000) + "Int8" + strings.Repeat(")", 1000),
	} {
		if typ, err := chtype.Parse(name); err == nil {
			t.Errorf("%.40q was read as %.40s", name, typ)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, name := range printedNames {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if typ, err := chtype.Parse(name); err == nil && !reflect.DeepEqual(typ, parse(t, typ.String())) {
			t.Errorf("%q changes when printed as %q", name, typ)
		}
	})
}
