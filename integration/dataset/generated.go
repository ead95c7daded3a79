package dataset

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// kind is how a generated column's values are written, in every format.
type kind int

const (
	kindUnsigned kind = iota
	kindSigned
	kindFloat
	kindDecimal
	kindBool
	kindDate
	kindTime
	kindUUID
	kindText
	kindList
)

// value is one cell. Its text holds nothing that any format must escape or quote.
type value struct {
	number int64 // hundredths for a float or a decimal, days for a date, milliseconds for a time
	text   string
	list   []string
	null   bool
}

// field is a generated column.
type field struct {
	name, columnType string
	kind             kind
	draw             func(r *rand.Rand, id int) value
}

func (f *field) nullable() bool { return strings.HasPrefix(f.columnType, "Nullable(") }

// generator draws the same rows from a seed, whatever their number and format.
type generator struct {
	seed   uint64
	fields []field
}

func generate(name, layout string, rows int, g generator) Dataset {
	d := Dataset{Name: name, Layout: layout, Rows: rows, Records: g.records(rows, appendJSON), generator: &g}
	for _, f := range g.fields {
		d.Columns = append(d.Columns, Column{Name: f.name, Type: f.columnType})
	}
	return d
}

// appendCell adds the cell of fields[i] to a record.
type appendCell func(record []byte, fields []field, i int, v value) []byte

func (g *generator) records(rows int, add appendCell) func(yield func([]byte) bool) {
	return func(yield func([]byte) bool) {
		random := rand.New(rand.NewPCG(g.seed, 0))
		longest := 0
		for id := range rows {
			record := make([]byte, 0, longest)
			for i := range g.fields {
				record = add(record, g.fields, i, g.fields[i].draw(random, id))
			}
			longest = max(longest, len(record))
			if !yield(record) {
				return
			}
		}
	}
}

func between(least, most int64) func(*rand.Rand, int) value {
	return func(r *rand.Rand, _ int) value { return value{number: least + r.Int64N(most-least+1)} }
}

func oneOf(choices ...string) func(*rand.Rand, int) value {
	return func(r *rand.Rand, _ int) value { return value{text: pick(r, choices...)} }
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func drawUUID(r *rand.Rand, _ int) value {
	return value{text: fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<12), r.Uint64N(1<<48))}
}
