package expr

import (
	"fmt"
	"slices"
	"time"

	"github.com/chute-ingest/chute/batcher/column"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// Program is a compiled expression. It never changes, so it may be shared.
type Program struct {
	steps   []*node // each after its arguments; the last is the result
	columns []Input
	changes []change
}

func (c *compiler) program(root *node) *Program {
	p := &Program{changes: c.changes}
	seen := map[*node]bool{}
	var visit func(*node)
	visit = func(n *node) {
		if seen[n] {
			return
		}
		seen[n] = true
		for _, arg := range n.args {
			visit(arg)
		}
		p.steps = append(p.steps, n)
		if input, ok := c.table.Column(n.column); ok && n.source == fromColumn {
			p.columns = append(p.columns, input)
		}
	}
	visit(root)
	return p
}

func (p *Program) root() *node { return p.steps[len(p.steps)-1] }

// Type returns the type of the result, without LowCardinality.
func (p *Program) Type() *chtype.Type { return p.root().fullType() }

// IsConstant reports whether the result was known when compiling.
func (p *Program) IsConstant() bool { return isConstant(p.root()) }

// Columns returns the columns that the program reads. The caller must not change them.
func (p *Program) Columns() []Input { return p.columns }

// UsesSeeds reports whether the program draws random numbers.
func (p *Program) UsesSeeds() bool { return p.reads(fromSeeds) }

// UsesClock reports whether the program reads the time.
func (p *Program) UsesClock() bool { return p.reads(fromClock) }

func (p *Program) reads(from source) bool {
	return slices.ContainsFunc(p.steps, func(n *node) bool { return n.source == from })
}

// Evaluator runs a program, and keeps its memory from block to block. It is for one goroutine.
type Evaluator struct{ steps []step }

type step struct {
	*node
	out    *vector
	inputs []*vector
	place  int // of a column in the block
}

// NewEvaluator returns an evaluator for blocks made from specs.
func (p *Program) NewEvaluator(specs []column.Spec) (*Evaluator, error) {
	e := &Evaluator{}
	vectors := map[*node]*vector{}
	for _, n := range p.steps {
		s := step{node: n, out: newVector(n.typ)}
		vectors[n] = s.out
		for _, arg := range n.args {
			s.inputs = append(s.inputs, vectors[arg])
		}
		if n.source == fromColumn {
			s.place = slices.IndexFunc(specs, func(spec column.Spec) bool { return spec.Name == n.column })
			if s.place < 0 {
				return nil, fmt.Errorf("the block lacks column %s", n.column)
			}
			if held := specs[s.place].Type; !sameType(plain(held), n.fullType()) {
				return nil, fmt.Errorf("column %s is written as %s, but the expression reads it as %s", n.column, held, n.fullType())
			}
		}
		e.steps = append(e.steps, s)
	}
	return e, nil
}

// Evaluate computes the expression for every row of b. Random numbers derive
// from seeds, one a row, which only a program that UsesSeeds reads; now is the
// clock. The result is valid until the next call, or until b changes.
func (e *Evaluator) Evaluate(b *column.Block, seeds []uint64, now time.Time) Result {
	rows := b.Rows()
	for i := range e.steps {
		s := &e.steps[i]
		switch s.source {
		case computed:
			s.compute(s.out, s.inputs, rows)
		case fromConstant:
			for have := s.out.rows(); have < rows; have++ {
				s.out.appendRow(s.value, 0)
			}
		case fromColumn:
			s.out.reset()
			s.out.load(b.Columns[s.place])
		case fromClock:
			words, nanoseconds := s.out.makeWords(rows), uint64(now.UnixNano())
			for row := range words {
				words[row] = nanoseconds
			}
		case fromSeeds:
			s.out.words = seeds[:rows]
		}
	}
	return Result{e.steps[len(e.steps)-1].out, rows}
}

// Result holds the value of an expression for each row of a block.
type Result struct {
	values *vector
	rows   int
}

// Integers returns the values of an integer type of at most 64 bits; signed ones are sign-extended.
func (r Result) Integers() []uint64 { return r.values.words[:r.rows] }

// Failures yields the rows that have no value, in order, each with a cause that holds no payload.
func (r Result) Failures(yield func(row int, cause string) bool) {
	for row, why := range r.values.faults {
		if why != noFault && !yield(row, cause(why)) {
			return
		}
	}
}

// AppendTo appends every row to a column of the result's type. A row that has no value gets the type's zero.
func (r Result) AppendTo(c *column.Column) {
	for row := range r.rows {
		if r.values.faults.at(row) != noFault {
			c.AppendZero()
		} else {
			r.values.store(c, row)
		}
	}
}
