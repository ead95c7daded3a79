package expr

import (
	"slices"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// A kernel fills out, which is empty, from that many rows of args. It is shared
// among goroutines, so all that it changes is in out.
type kernel func(out *vector, args []*vector, rows int)

type source uint8

const (
	computed source = iota
	fromConstant
	fromColumn
	fromClock // nanoseconds
	fromSeeds
)

// A node is one step of a typed expression. It does not change once it is compiled.
type node struct {
	typ      *chtype.Type // never Nullable
	nullable bool
	source   source

	value  *vector // of a constant: one row
	column string

	run  kernel
	args []*node
	// ownNulls says that the kernel decides which rows are NULL. Otherwise a row
	// is NULL wherever an argument is.
	ownNulls bool
	// ownFaults says that the kernel picks the arguments' faults that count.
	ownFaults bool
	// arbitraryUnderNull says that the value which the server holds in a NULL row is not known.
	arbitraryUnderNull bool
}

func (n *node) fullType() *chtype.Type { return nullableIf(n.nullable, n.typ) }

func isNullable(n *node) bool { return n.nullable }
func isConstant(n *node) bool { return n.source == fromConstant }

// arbitraryUnderNull marks a node that is being compiled, and passes nil on.
func arbitraryUnderNull(n *node) *node {
	if n != nil {
		n.arbitraryUnderNull = true
	}
	return n
}

func anyNullable(nodes []*node) bool { return slices.ContainsFunc(nodes, isNullable) }

func (n *node) compute(out *vector, args []*vector, rows int) {
	out.reset()
	n.run(out, args, rows)
	if !n.ownNulls {
		for _, arg := range args {
			out.nulls.overlay(arg.nulls)
		}
		for row, why := range out.faults {
			if why != noFault && args[len(args)-1].isNull(row) { // the server skips a NULL divisor, but not a NULL dividend
				out.faults[row] = noFault
				out.excused.set(row, why)
				if !serverThrows(why) {
					out.nulls.set(row, nullOverUnknown)
				}
			}
		}
	}
	if !n.ownFaults {
		for _, arg := range args {
			out.faults.overlay(arg.faults)
		}
	}
}

func constantWord(t *chtype.Type, value uint64) *node {
	v := newVector(t)
	v.words = []uint64{value}
	return &node{typ: t, source: fromConstant, value: v}
}

func constantText(text string) *node {
	v := newVector(typeOf(chtype.String))
	v.texts = [][]byte{[]byte(text)}
	return &node{typ: v.typ, source: fromConstant, value: v}
}

// constantZero is NULL if t is Nullable.
func constantZero(t *chtype.Type) *node {
	v := newVector(t)
	v.appendZero(t)
	return &node{typ: v.typ, nullable: t.IsNullable(), source: fromConstant, value: v, arbitraryUnderNull: true}
}

// text returns the value of a constant String.
func (n *node) text() (string, bool) {
	if !isConstant(n) || n.nullable || n.typ.Kind != chtype.String {
		return "", false
	}
	return string(n.value.texts[0]), true
}

// integer returns the value of a constant integer that an int64 holds.
func (n *node) integer() (int64, bool) {
	if !isConstant(n) || n.nullable || !isInteger(n.typ) {
		return 0, false
	}
	value := int64(n.value.words[0])
	return value, value >= 0 || isSigned(n.typ)
}

func copyFirst(out *vector, args []*vector, rows int) { out.appendAll(args[0], rows) }

func mapWords(f func(x uint64) uint64) kernel {
	return func(out *vector, args []*vector, rows int) {
		words := out.makeWords(rows)
		for row, x := range args[0].words[:rows] {
			words[row] = f(x)
		}
	}
}

// wordRows is the kernel of a function that makes a word from a row of its arguments.
func wordRows(f func(args []*vector, row int) (uint64, fault)) kernel {
	return func(out *vector, args []*vector, rows int) {
		words := out.makeWords(rows)
		for row := range words {
			var why fault
			words[row], why = f(args, row)
			out.fail(row, why)
		}
	}
}

func tryWords(f func(x uint64) (uint64, fault)) kernel {
	return wordRows(func(args []*vector, row int) (uint64, fault) { return f(args[0].words[row]) })
}

func zipWords(f func(a, b uint64) (uint64, fault)) kernel {
	return wordRows(func(args []*vector, row int) (uint64, fault) { return f(args[0].words[row], args[1].words[row]) })
}

func readTexts(f func(text []byte) (uint64, fault)) kernel {
	return wordRows(func(args []*vector, row int) (uint64, fault) { return f(args[0].texts[row]) })
}

// textRows is the kernel of a function that appends a text for a row of its
// arguments. A result of fixed width is cut or padded with zeros.
func textRows(f func(dst []byte, args []*vector, row int) ([]byte, fault)) kernel {
	return func(out *vector, args []*vector, rows int) {
		for row := range rows {
			grown, why := f(out.arena, args, row)
			if end := len(out.arena) + out.width; out.width > 0 {
				grown = appendZeros(grown, end-len(grown))[:end]
			}
			out.endText(grown)
			out.fail(row, why)
		}
	}
}

// sliceTexts is the kernel of a function that returns a part of its first argument.
func sliceTexts(f func(text []byte, args []*vector, row int) []byte) kernel {
	return func(out *vector, args []*vector, rows int) {
		for row, text := range args[0].texts[:rows] {
			out.texts = append(out.texts, f(text, args, row))
		}
	}
}

func truth(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}
