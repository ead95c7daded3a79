// Package schemarow is what the formats with a schema share. It compiles a writer's
// schema and a layout into steps, and stores the values that a format reads as it
// takes them. It does no I/O and knows no wire encoding.
//
// Scalars, records, lists and unions go straight into columns. What is loosely typed
// at either end, such as a path into a map or a Dynamic column, passes through JSON
// text, so that its rules are those of JSON and are written once.
package schemarow

// Kind is what the values of a type mean.
type Kind uint8

// The kinds, with the parts of a Value that each scalar uses.
const (
	Null           Kind = iota
	Bool                // Int
	Int                 // Int
	Uint                // Int, as its bits
	Float32             // Int, as its bits
	Float64             // Int, as its bits
	String              // Bytes
	Bytes               // Bytes
	Enum                // Int
	UUID                // Bytes: 16 of them
	Decimal             // Bytes, big-endian and unscaled; Int, the scale
	Date                // Int, in days
	Timestamp           // Int, in ticks; or in seconds, with Nanos
	LocalTimestamp      // Int, in ticks
	TimeOfDay           // Int, in ticks
	Duration            // Int, in seconds; Nanos, of the same sign

	Record
	Array
	Map
	Union
	// Document is any JSON value.
	Document
)

func (k Kind) isScalar() bool { return k < Record }

// Type is a type of a writer's schema. It may hold itself. It is never changed once
// built, so it may be shared.
type Type struct {
	Kind Kind
	// Wire is the format's own code for how a value is written.
	Wire uint8
	// Empty says that a value takes no bytes.
	Empty bool
	// Scale is the digits after the point of a tick, or of a Decimal whose values do not say.
	Scale int
	// Size is the length of every value, if they have but one.
	Size int
	// Elems is the item of an Array, the key and the value of a Map, or the branches of a Union.
	Elems   []*Type
	Fields  []Field
	Symbols Numbered[[]byte]
	// Numbers leads from the number of a field to the field, where fields have numbers.
	Numbers Numbered[*Field]
}

// Field is a field of a Record.
type Field struct {
	Name string
	// Aliases are tried after every field's Name.
	Aliases []string
	Type    *Type

	// The rest is for formats that may leave a field out.

	// Wire is that of Type, closer at hand.
	Wire uint8
	// Index is the field's place in Fields.
	Index int
	// Optional says that a field which is left out is absent, not zero.
	Optional bool
	// Rivals are the places of the fields that this one displaces.
	Rivals []int
}

// Value is a scalar; its Type says which parts count.
type Value struct {
	Int   int64
	Nanos int32
	Bytes []byte
}

// Numbered is a map that is quickest for small numbers.
type Numbered[T any] struct {
	small []T
	rest  map[int64]T
}

// Set stores v under number.
func (n *Numbered[T]) Set(number int64, v T) {
	const smallNumbers = 1024
	if uint64(number) < smallNumbers {
		n.small = append(n.small, make([]T, max(0, int(number)+1-len(n.small)))...)
		n.small[number] = v
		return
	}
	if n.rest == nil {
		n.rest = map[int64]T{}
	}
	n.rest[number] = v
}

// Get returns what is under number, or the zero value.
func (n *Numbered[T]) Get(number int64) T {
	if uint64(number) < uint64(len(n.small)) {
		return n.small[number]
	}
	return n.rest[number]
}
