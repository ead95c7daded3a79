package dataset

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"iter"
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
	kindProse // text that needs escapes
	kindJSON  // text that is a JSON value already, which no other format can hold
)

// value is one cell. Only kindProse holds text that a format must escape or quote.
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
	// choose, which only JSON can follow, says which fields a record has, and in
	// what order. It is given all their indexes, and may overwrite them.
	choose func(r *rand.Rand, all []int) []int
}

func generate(name, layout string, rows int, g generator) Dataset {
	d := Dataset{Name: name, Layout: layout, Rows: rows, generator: &g}
	d.Records = func(yield func([]byte) bool) {
		for record := range g.records(0, rows, JSON) {
			if !yield(bytes.Clone(record)) {
				return
			}
		}
	}
	for _, f := range g.fields {
		d.Columns = append(d.Columns, Field{Name: f.name, Type: f.columnType})
	}
	return d
}

// appendCell adds the cell of fields[i] to a record.
type appendCell func(record []byte, fields []field, i int, v value) []byte

// records seeds each row by its number, so that any range can be drawn alone.
func (g *generator) records(from, to int, format string) iter.Seq[[]byte] {
	add := map[string]appendCell{JSON: appendJSON, CSV: appendCSV, TSV: appendTSV, Avro: appendAvro, Protobuf: appendProtobuf}[format]
	return func(yield func([]byte) bool) {
		var source rand.PCG
		var record []byte
		random, all := rand.New(&source), make([]int, len(g.fields))
		for id := from; id < to; id++ {
			source.Seed(g.seed, uint64(id))
			source.Seed(source.Uint64(), source.Uint64()) // Neighbouring seeds give related streams.
			for i := range all {
				all[i] = i
			}
			chosen := all
			if g.choose != nil {
				chosen = g.choose(random, all)
			}
			record = record[:0]
			for _, i := range chosen {
				record = add(record, g.fields, i, g.fields[i].draw(random, id))
			}
			if format == JSON {
				record = append(record, '}')
			}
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
	var raw [16]byte
	var digits [32]byte
	binary.BigEndian.PutUint64(raw[:], r.Uint64())
	binary.BigEndian.PutUint64(raw[8:], r.Uint64())
	hex.Encode(digits[:], raw[:])
	d := string(digits[:])
	return value{text: d[:8] + "-" + d[8:12] + "-4" + d[13:16] + "-a" + d[17:20] + "-" + d[20:]}
}
