package types_test

import "testing"

func TestATypeHoldsAnotherOnlyIfTheCastChangesNoValue(t *testing.T) {
	for _, c := range []struct {
		wide, narrow string
		want         bool
	}{
		{"UInt32", "UInt8", true}, {"UInt8", "UInt32", false},
		{"Int16", "UInt8", true}, {"Int8", "UInt8", false}, {"UInt64", "Int8", false},
		{"Nullable(Int16)", "Int8", true}, {"Int16", "Nullable(Int8)", false},
		{"LowCardinality(String)", "String", true}, {"FixedString(4)", "String", false},
		{"String", "Enum8('a' = 1)", true}, {"Int8", "Enum8('a' = 1)", false}, {"Float64", "Float32", true}, {"Float32", "Float64", false},
		{"Date32", "Date", true}, {"DateTime64(3)", "DateTime", true}, {"DateTime64(6)", "DateTime64(3)", true}, {"DateTime64(9)", "DateTime64(3)", false},
		{"Decimal(18, 4)", "Decimal(9, 2)", true}, {"Decimal(9, 4)", "Decimal(9, 2)", false}, {"Decimal(18, 1)", "Decimal(9, 2)", false},
		{"Float32", "UInt32", false}, {"Bool", "UInt8", false},
		{"DateTime64(3)", "DateTime64(6)", false}, {"DateTime('Asia/Tokyo')", "DateTime('UTC')", false},
		{"Enum8('a' = 1, 'b' = 2)", "Enum8('a' = 1)", true}, {"Enum8('a' = 2)", "Enum8('a' = 1)", false},
		{"Map(String, Array(UInt16))", "Map(String, Array(UInt8))", true}, {"Array(UInt8)", "Array(UInt16)", false},
		{"Tuple(a UInt8, b UInt8)", "Tuple(b UInt8, a UInt8)", false}, {"Tuple(UInt8, UInt8)", "Tuple(UInt8)", false},
	} {
		if got := parse(t, c.wide).Holds(parse(t, c.narrow)); got != c.want {
			t.Errorf("%s holds %s: %t", c.wide, c.narrow, got)
		}
	}
}
