package schemarow

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chute-ingest/chute/batcher/column"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// use is a column's interest in a value: it reads what path leads to from there.
type use struct {
	column *column.Column
	name   string // of the table's column that it is, or is inside
	path   []string
	// dotted says that the path is the column's name, which may be split at its dots.
	// lenient says that it has been, so that meeting a scalar is no fault.
	dotted, lenient bool
}

// inside returns the use of one of the columns that u's column is made of.
func (u use) inside(c *column.Column, path ...string) use {
	return use{column: c, name: u.name, path: path}
}

// place is where in a row a value is.
type place struct {
	// prefix is the names that lead to it, each with a dot after it.
	prefix string
	// watched says that its fields are lost unless a column reads them.
	watched bool
}

func (p place) name() string { return strings.TrimSuffix(p.prefix, ".") }

type binder struct {
	reader *Reader
	// bound keeps the work from multiplying where unions lead to the same types.
	bound map[binding]*Step
}

type binding struct {
	t    *Type
	uses string
}

func compile(r *Reader, t *Type) *Step {
	b := binder{reader: r, bound: map[binding]*Step{}}
	return b.root(t, r.layout.Root, true)
}

func newStep(op Op, t *Type, steps ...*Step) *Step {
	return &Step{Op: op, Type: t, Wire: t.Wire, Steps: steps}
}

func (b *binder) once(key binding, build func() *Step) *Step {
	if b.bound[key] == nil {
		b.bound[key] = build()
	}
	return b.bound[key]
}

func union(t *Type, bind func(branch *Type) *Step) *Step {
	s := newStep(OpUnion, t)
	for _, branch := range t.Elems {
		s.Steps = append(s.Steps, bind(branch))
	}
	return s
}

// root binds a value from which path leads to a row, or with lists to an array of them.
func (b *binder) root(t *Type, path []string, lists bool) *Step {
	return b.once(binding{t, fmt.Sprint(len(path), lists)}, func() *Step {
		var s *Step
		switch {
		case t.Kind == Union:
			s = union(t, func(branch *Type) *Step { return b.root(branch, path, lists) })
		case t.Kind == Record && len(path) == 0:
			s = b.row(t)
		case t.Kind == Record:
			s = b.rootField(t, path)
		case t.Kind == Array && lists && (len(path) == 0 || len(path) == len(b.reader.layout.Root) && !isIndex(path[0])):
			s = newStep(OpList, t, b.root(t.Elems[0], path, len(path) > 0))
			s.Size = 1
		case t.Kind == Null && len(b.reader.layout.Root) > 0:
			s = refusal(t, nothingAtRoot)
		case t.Kind.isScalar():
			s = refusal(t, "a row must be a record, not a single value")
		default:
			s = b.rowsByText(t, path)
		}
		s.leadsToRows = true
		return s
	})
}

func isIndex(step string) bool {
	_, err := strconv.ParseUint(step, 10, 31)
	return err == nil
}

func (b *binder) rootField(t *Type, path []string) *Step {
	index := newMatcher(t, path[:1]).find(path[0])
	switch index {
	case missing:
		return refusal(t, nothingAtRoot)
	case ambiguous:
		return refuseAmbiguous(t, path[0])
	}
	s := newStep(OpRecord, t)
	for _, f := range t.Fields {
		s.Steps = append(s.Steps, newStep(OpSkip, f.Type))
	}
	s.Steps[index] = b.root(t.Fields[index].Type, path[1:], true)
	return s
}

func (b *binder) row(t *Type) *Step {
	layout := b.reader.layout
	s := newStep(OpRow, t)
	s.Size = 1
	var uses []use
	for _, f := range layout.Fields {
		dotted := len(f.Path) == 1 && f.Path[0] == f.Column.Name && strings.Contains(f.Path[0], ".")
		uses = append(uses, use{column: f.Column, name: f.Column.Name, path: f.Path, dotted: dotted})
		s.Size += f.Column.ZeroSize()
	}
	record := b.record(t, uses, place{watched: layout.Unmatched != nil && len(uses) > 0})
	if len(uses) > 0 && len(record.missing) == len(uses) {
		record = refusal(t, "no field of the record matches a column")
	}
	s.Steps = []*Step{record}
	return s
}

// value binds a value inside a row.
func (b *binder) value(t *Type, uses []use, at place) *Step {
	var key []byte
	for _, u := range uses {
		key = fmt.Appendf(key, "%p %d %t ", u.column, len(u.path), at.watched)
	}
	return b.once(binding{t, string(key)}, func() *Step {
		s := b.newValue(t, uses, at)
		s.columns = columnsOf(uses)
		return s
	})
}

func columnsOf(uses []use) (columns []*column.Column) {
	for _, u := range uses {
		columns = append(columns, u.column)
	}
	return columns
}

func split(uses []use, first func(use) bool) (those, others []use) {
	return slices.DeleteFunc(slices.Clone(uses), func(u use) bool { return !first(u) }), slices.DeleteFunc(slices.Clone(uses), first)
}

func (b *binder) newValue(t *Type, uses []use, at place) *Step {
	if t.Kind == Union {
		return union(t, func(branch *Type) *Step { return b.value(branch, uses, at) })
	}
	whole, deeper := split(uses, func(u use) bool { return len(u.path) == 0 })
	if t.Kind == Null {
		return null(t, whole, deeper)
	}
	at.watched = at.watched && (len(whole) == 0 || len(uses) == 1)
	var steps []*Step
	for _, u := range whole {
		steps = append(steps, b.whole(t, u, at))
	}
	if len(deeper) > 0 {
		steps = append(steps, b.parts(t, deeper, at, len(whole) > 0)...)
	}
	if len(steps) == 1 {
		return steps[0]
	}
	return newStep(OpEach, t, steps...)
}

func null(t *Type, whole, deeper []use) *Step {
	s := newStep(OpNull, t)
	s.nulls, s.missing = columnsOf(whole), columnsOf(deeper)
	return s
}

// parts binds a value into which paths lead. isRead says that a column reads all of it.
func (b *binder) parts(t *Type, uses []use, at place, isRead bool) []*Step {
	isLenient := func(u use) bool { return u.lenient }
	switch {
	case t.Kind == Record:
		return []*Step{b.record(t, uses, at)}
	case t.Kind.isScalar() && (isRead || !slices.ContainsFunc(uses, func(u use) bool { return !u.lenient })):
		return []*Step{null(t, nil, uses)}
	case t.Kind.isScalar():
		return []*Step{refusal(t, fmt.Sprintf("a path leads into field %q, which is a single value", at.name()))}
	case t.Kind != Array || !slices.ContainsFunc(uses, isLenient):
		return []*Step{b.partsByText(t, uses, at)}
	}
	// The columns n.a and n.b of a flattened Nested each take one field of every item of n.
	flattened, others := split(uses, func(u use) bool { return u.lenient && u.column.Kind() == chtype.Array })
	var steps []*Step
	if len(flattened) > 0 {
		items := slices.Clone(flattened)
		for i := range items {
			items[i].column = items[i].column.Elems()[0]
		}
		steps = append(steps, list(t, columnsOf(flattened), b.value(t.Elems[0], items, at)))
	}
	if len(others) > 0 {
		steps = append(steps, b.partsByText(t, others, at))
	}
	return steps
}
