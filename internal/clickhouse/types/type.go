// Package types parses and prints the names of ClickHouse data types. It knows
// nothing of values or of how they travel.
package types

import (
	"slices"
	"strconv"
	"strings"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
)

// Kind is a family of types.
type Kind uint8

// The kinds. Other stands for every family without a kind of its own, such as
// AggregateFunction. The geometric types have the kinds that they are made of.
const (
	Other Kind = iota
	UInt8
	UInt16
	UInt32
	UInt64
	UInt128
	UInt256
	Int8
	Int16
	Int32
	Int64
	Int128
	Int256
	Float32
	Float64
	Bool
	String
	FixedString
	UUID
	IPv4
	IPv6
	Date
	Date32
	DateTime
	DateTime64
	Decimal
	Enum8
	Enum16
	Nothing
	Nullable
	LowCardinality
	Array
	Map
	Tuple
	Nested
	SimpleAggregateFunction
	BFloat16
	Time
	Time64
	Interval
	QBit
	JSON
	Variant
	Dynamic
	kindCount
)

var kinds = [kindCount]struct {
	name  string
	width int
}{
	Other: {"Other", 0},
	UInt8: {"UInt8", 1}, UInt16: {"UInt16", 2}, UInt32: {"UInt32", 4},
	UInt64: {"UInt64", 8}, UInt128: {"UInt128", 16}, UInt256: {"UInt256", 32},
	Int8: {"Int8", 1}, Int16: {"Int16", 2}, Int32: {"Int32", 4},
	Int64: {"Int64", 8}, Int128: {"Int128", 16}, Int256: {"Int256", 32},
	Float32: {"Float32", 4}, Float64: {"Float64", 8}, Bool: {"Bool", 1},
	String: {"String", 0}, FixedString: {"FixedString", 0},
	UUID: {"UUID", 16}, IPv4: {"IPv4", 4}, IPv6: {"IPv6", 16},
	Date: {"Date", 2}, Date32: {"Date32", 4}, DateTime: {"DateTime", 4}, DateTime64: {"DateTime64", 8},
	Decimal: {"Decimal", 0}, Enum8: {"Enum8", 1}, Enum16: {"Enum16", 2}, Nothing: {"Nothing", 0},
	Nullable: {"Nullable", 0}, LowCardinality: {"LowCardinality", 0},
	Array: {"Array", 0}, Map: {"Map", 0}, Tuple: {"Tuple", 0}, Nested: {"Nested", 0},
	SimpleAggregateFunction: {"SimpleAggregateFunction", 0},
	BFloat16:                {"BFloat16", 2}, Time: {"Time", 4}, Time64: {"Time64", 8}, Interval: {"Interval", 8},
	QBit: {"QBit", 0}, JSON: {"JSON", 0}, Variant: {"Variant", 0}, Dynamic: {"Dynamic", 0},
}

// String returns the family's name.
func (k Kind) String() string { return kinds[k].name }

// IsInteger reports whether k is one of UInt8 to UInt256 or Int8 to Int256.
func (k Kind) IsInteger() bool { return k >= UInt8 && k <= Int256 }

// IsSigned reports whether k is one of Int8 to Int256.
func (k Kind) IsSigned() bool { return k >= Int8 && k <= Int256 }

// Member is one symbol of an Enum.
type Member struct {
	Name  string
	Value int16
}

// Type is a ClickHouse data type. It is never changed once built, so it may be shared.
type Type struct {
	Kind Kind
	// Elems holds the types inside: one for Nullable, LowCardinality, Array, QBit and
	// SimpleAggregateFunction, key and value for Map, any number for Tuple and Nested,
	// the members of a Variant in the server's order, and the typed paths of a JSON.
	Elems []*Type
	// Names is parallel to Elems for Nested, JSON and a named Tuple, else nil.
	Names []string
	// Length is the size of a FixedString in bytes, the dimension of a QBit, or the
	// max_types of a Dynamic.
	Length int
	// Stride is how many of a QBit's dimensions are stored together.
	Stride int
	// Precision is the number of digits of a Decimal.
	Precision int
	// Scale is the number of digits after the point of a Decimal, DateTime64 or Time64.
	Scale int
	// Zone is the time zone that a DateTime or DateTime64 names, if any.
	Zone string
	// Members are the symbols of an Enum, by rising value.
	Members []Member
	// Text is the whole name of an Other, Interval, JSON or geometric type, or the
	// function of a SimpleAggregateFunction.
	Text string
}

// Unwrap returns the type of t's values: t without the Nullable, LowCardinality
// and SimpleAggregateFunction around it.
func (t *Type) Unwrap() *Type {
	for t.isWrapper() {
		t = t.Elems[0]
	}
	return t
}

// IsNullable reports whether a value of t may be NULL.
func (t *Type) IsNullable() bool { return t.wrappedIn(Nullable) }

// IsLowCardinality reports whether t is stored as a dictionary.
func (t *Type) IsLowCardinality() bool { return t.wrappedIn(LowCardinality) }

func (t *Type) isWrapper() bool {
	return t.Kind == Nullable || t.Kind == LowCardinality || t.Kind == SimpleAggregateFunction
}

func (t *Type) wrappedIn(wrapper Kind) bool {
	for ; t.isWrapper(); t = t.Elems[0] {
		if t.Kind == wrapper {
			return true
		}
	}
	return false
}

// Width returns the size of a value in bytes, or 0 for String and for types made of others.
func (t *Type) Width() int {
	switch {
	case t.Kind == FixedString:
		return t.Length
	case t.Kind != Decimal:
		return kinds[t.Kind].width
	case t.Precision <= decimal32Digits:
		return 4
	case t.Precision <= decimal64Digits:
		return 8
	case t.Precision <= decimal128Digits:
		return 16
	}
	return 32
}

// String returns the name as the server prints it.
func (t *Type) String() string {
	if t.Text != "" && t.Kind != SimpleAggregateFunction {
		return t.Text
	}
	var args []string
	switch t.Kind {
	case Dynamic:
		if t.Length != defaultMaxTypes {
			args = append(args, "max_types="+strconv.Itoa(t.Length))
		}
	case FixedString:
		args = append(args, strconv.Itoa(t.Length))
	case Decimal:
		args = append(args, strconv.Itoa(t.Precision), strconv.Itoa(t.Scale))
	case DateTime64, Time64:
		args = append(args, strconv.Itoa(t.Scale))
	case SimpleAggregateFunction:
		args = append(args, t.Text)
	default:
	}
	if t.Zone != "" {
		args = append(args, chsql.Literal(t.Zone))
	}
	for _, m := range t.Members {
		args = append(args, chsql.Literal(m.Name)+" = "+strconv.Itoa(int(m.Value)))
	}
	for i, elem := range t.Elems {
		if t.Names != nil {
			args = append(args, identifier(t.Names[i])+" "+elem.String())
		} else {
			args = append(args, elem.String())
		}
	}
	if t.Kind == QBit {
		if args = append(args, strconv.Itoa(t.Length)); t.Stride != t.Length {
			args = append(args, strconv.Itoa(t.Stride))
		}
	}
	if args == nil && t.Kind != Tuple {
		return t.Kind.String()
	}
	return t.Kind.String() + "(" + strings.Join(args, ", ") + ")"
}

// The characters that the server writes after a backslash, and what they stand for.
func identifier(name string) string {
	keywords := []string{"null", "distinct", "all", "table", "select", "from", "values"}
	if name == "" || chsql.IsDigit(name[0]) || chsql.WordLength(name) < len(name) || strings.Contains(name, "$") || slices.Contains(keywords, strings.ToLower(name)) {
		return chsql.Identifier(name)
	}
	return name
}
