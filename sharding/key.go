// Package sharding finds the shard on which an INSERT into a Distributed table
// would put a row. It does no I/O, and knows shards only by their place and weight.
package sharding

import (
	"fmt"
	"math"
	"slices"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/sharding/expr"
)

// Key is a compiled sharding key. It never changes, so it may be shared.
type Key struct {
	// role and shown are for messages.
	role, shown string
	text        string
	table       expr.Table
	program     *expr.Program
	inputs      []input // each after those that its default reads
}

type input struct {
	expr.Input
	value *expr.Program // nil without a default
}

// Compile compiles the sharding key of a Distributed table, with the defaults of
// the columns that it needs. The error names what cannot be evaluated.
func Compile(key string, t expr.Table) (*Key, error) {
	k := &Key{role: "sharding key", text: key, shown: key, table: t}
	if err := k.compile(); err != nil {
		return nil, k.describe(err)
	}
	return k, nil
}

func (k *Key) describe(err error) error { return fmt.Errorf("%s %.200s: %w", k.role, k.shown, err) }

func (k *Key) compile() (err error) {
	if k.program, err = expr.Compile(k.text, k.table); err != nil {
		return err
	}
	if t := k.program.Type(); t.Kind != chtype.Bool && (!t.Kind.IsInteger() || t.Width() > 8) {
		return fmt.Errorf("its type is %s, but a Distributed table needs an integer of at most 64 bits that is not Nullable", t)
	}
	return k.addInputs(k.program, map[string]bool{})
}

// addInputs adds the columns that p reads. A column in finished is false while its own inputs are being added.
func (k *Key) addInputs(p *expr.Program, finished map[string]bool) (err error) {
	for _, column := range p.Columns() {
		if done, seen := finished[column.Name]; done {
			continue
		} else if seen {
			return fmt.Errorf("column %s is defined by itself", column.Name)
		}
		finished[column.Name] = false
		in := input{Input: column}
		if column.Expression != "" {
			if in.value, err = expr.CompileDefault(column, k.table); err != nil {
				return err
			}
			if err = k.addInputs(in.value, finished); err != nil {
				return err
			}
		}
		finished[column.Name] = true
		k.inputs = append(k.inputs, in)
	}
	return nil
}

// Inputs returns the columns that a block must hold: those that the key reads,
// and those that their defaults read. An ALIAS column is never among them.
func (k *Key) Inputs() []string {
	names := make([]string, len(k.inputs))
	for i, in := range k.inputs {
		names[i] = in.Name
	}
	return names
}

// UsesSeeds reports whether the key, or a default that it needs, draws random numbers.
func (k *Key) UsesSeeds() bool { return k.anyProgram((*expr.Program).UsesSeeds) }

// UsesClock reports whether the key, or a default that it needs, reads the time.
func (k *Key) UsesClock() bool { return k.anyProgram((*expr.Program).UsesClock) }

func (k *Key) anyProgram(holds func(*expr.Program) bool) bool {
	return holds(k.program) || slices.ContainsFunc(k.inputs, func(in input) bool { return in.value != nil && holds(in.value) })
}

// mask returns the bits of a sign-extended key that the server divides. It widens
// a narrow key to 32 bits first, unless the key is a constant.
func (k *Key) mask() uint64 {
	width := k.program.Type().Width()
	if !k.program.IsConstant() {
		width = max(width, 4)
	}
	return math.MaxUint64 >> (64 - 8*width)
}
