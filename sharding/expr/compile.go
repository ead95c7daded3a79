package expr

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// Compile types an expression over the columns of a table. ALIAS columns are
// inlined. The error names what cannot be evaluated.
func Compile(sql string, t Table) (*Program, error) {
	c := newCompiler(t, "")
	root, err := c.expression(sql)
	if err != nil {
		return nil, err
	}
	return c.program(root), nil
}

// CompileDefault compiles the expression of a column, converted to the column's type.
func CompileDefault(column Input, t Table) (*Program, error) {
	c := newCompiler(t, column.Name)
	root, err := c.valueOf(column)
	if err != nil {
		return nil, err
	}
	return c.program(root), nil
}

type compiler struct {
	table     Table
	functions map[string]function
	// scope keeps the random numbers of a key and of each default independent.
	scope   string
	columns map[string]*node // nil while an ALIAS is being inlined
	zones   map[string]*time.Location
	changes []change
}

func newCompiler(t Table, scope string) *compiler {
	zone := t.Zone
	if zone == nil {
		zone = time.UTC
	}
	return &compiler{
		table: t, functions: functionsByName(), scope: scope,
		columns: map[string]*node{}, zones: map[string]*time.Location{"": zone},
	}
}

func (c *compiler) expression(sql string) (*node, error) {
	sql, err := expandClock(sql, c.table, clockFunction+"()")
	if err != nil {
		return nil, err
	}
	tree, err := c.parse(sql)
	if err != nil {
		return nil, err
	}
	return c.compile(tree)
}

func (c *compiler) valueOf(column Input) (*node, error) {
	value, err := c.expression(column.Expression)
	if err == nil {
		value, err = c.invoke(callOf("CAST"), value, constantText(column.Type.String()))
	}
	if err != nil {
		return nil, column.describe(err)
	}
	// CAST keeps the zone of a time, but a column has its own.
	if t := plain(column.Type).Unwrap(); !sameType(value.typ, t) {
		value = (&call{compiler: c}).apply(t, copyFirst, value)
	}
	return value, nil
}

func (c *compiler) compile(s *syntax) (*node, error) {
	switch s.kind {
	case nameSyntax:
		return c.reference(s.text)
	case numberSyntax:
		return numberLiteral(s.text)
	case stringSyntax:
		return constantText(s.text), nil
	case nullSyntax:
		return constantZero(nullableIf(true, typeOf(chtype.Nothing))), nil
	case boolSyntax:
		return constantWord(typeOf(chtype.Bool), truth(s.text == "true")), nil
	case callSyntax:
	}
	if _, ok := c.functions[strings.ToLower(s.text)]; !ok {
		return nil, fmt.Errorf("function %s is not supported", s.text)
	}
	var args []*node
	if !isRandom(s.text) { // their arguments only tell calls apart
		for _, arg := range s.args {
			compiled, err := c.compile(arg)
			if err != nil {
				return nil, err
			}
			args = append(args, compiled)
		}
	}
	return c.invoke(s, args...)
}

func (c *compiler) invoke(s *syntax, args ...*node) (*node, error) {
	f := c.functions[strings.ToLower(s.text)]
	site := &call{compiler: c, name: f.name, syntax: s, args: args}
	var result *node
	if len(args) >= f.fewest && len(args) <= f.most {
		result = f.build(site)
	}
	if site.problem != nil {
		return nil, fmt.Errorf("function %s: %w", s.text, site.problem)
	}
	if result != nil {
		return result, nil
	}
	given := make([]string, len(args))
	for i, arg := range args {
		given[i] = arg.fullType().String()
		if text, ok := arg.text(); ok {
			given[i] = chsql.QuoteInHex(text, '\'')
		}
	}
	return nil, fmt.Errorf("function %s is not supported for the arguments (%s); it takes: %s", s.text, strings.Join(given, ", "), f.takes)
}

func (c *compiler) reference(name string) (*node, error) {
	column, elements, ok := c.table.columnAt(strings.Split(name, "."))
	if !ok {
		return nil, fmt.Errorf("the table has no column %s", name)
	}
	value, err := c.column(column)
	for _, element := range elements {
		if err == nil {
			value, err = c.invoke(callOf("tupleElement"), value, constantText(element))
		}
	}
	return value, err
}

func (c *compiler) column(column Input) (*node, error) {
	if known, seen := c.columns[column.Name]; seen {
		if known == nil {
			return nil, fmt.Errorf("column %s is defined by itself", column.Name)
		}
		return known, nil
	}
	t := plain(column.Type)
	if !canHold(t) {
		return nil, fmt.Errorf("column %s has the type %s, which is not supported in an expression", column.Name, column.Type)
	}
	value := &node{typ: t.Unwrap(), nullable: t.IsNullable(), source: fromColumn, column: column.Name}
	if column.IsAlias() {
		c.columns[column.Name] = nil
		var err error
		if value, err = c.valueOf(column); err != nil {
			return nil, err
		}
	}
	c.columns[column.Name] = value
	return value, nil
}

// canHold reports whether a vector can hold a declared type.
func canHold(t *chtype.Type) bool {
	if t.Kind == chtype.Tuple && len(t.Elems) == 0 || t.Kind == chtype.Nullable && len(t.Elems[0].Elems) > 0 {
		return false
	}
	known := isNumber(t) || isWideInteger(t) || isString(t) || isEnum(t) || isDate(t) || isInstant(t) ||
		isKind(t, chtype.UUID, chtype.IPv4, chtype.IPv6, chtype.Decimal, chtype.Nullable, chtype.Array, chtype.Map, chtype.Tuple)
	return known && t.Text == "" && every(t.Elems, canHold) // a geometric type has a Text
}

// numberLiteral gives an integer the smallest type that holds it.
func numberLiteral(text string) (*node, error) {
	digits, negative := strings.CutPrefix(strings.TrimPrefix(text, "+"), "-")
	base := 10
	if hex, ok := strings.CutPrefix(digits, "0x"); ok {
		digits, base = hex, 16
	}
	magnitude, err := strconv.ParseUint(digits, base, 64)
	if err == nil && (!negative || magnitude <= 1<<63) {
		signed := negative && magnitude > 0
		size := bits.Len64(magnitude)
		if signed {
			size, magnitude = bits.Len64(magnitude-1)+1, -magnitude
		}
		width := 1
		for 8*width < size {
			width *= 2
		}
		return constantWord(integerType(signed, width), magnitude), nil
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) {
		return nil, fmt.Errorf("the number %s is not supported", text)
	}
	return constantWord(typeOf(chtype.Float64), math.Float64bits(value)), nil
}

// A call is a function being compiled. Its methods, like the builders that use
// them, return nil for what is not supported, and pass a nil argument on.
type call struct {
	*compiler
	name    string // as the table of functions spells it
	syntax  *syntax
	args    []*node
	problem error // set where there is more to say than that the arguments are not supported
}

// apply makes a node that is NULL wherever an argument is.
func (c *call) apply(t *chtype.Type, run kernel, args ...*node) *node {
	return c.finish(&node{typ: t, run: run, args: args})
}

// applyNullAware makes a node whose kernel decides which rows are NULL; t may be Nullable.
func (c *call) applyNullAware(t *chtype.Type, run kernel, args ...*node) *node {
	return c.finish(&node{typ: t, run: run, args: args, ownNulls: true})
}

// finish settles the node's nullability, and folds it if its arguments are constant.
func (c *call) finish(n *node) *node {
	if n.typ == nil || n.run == nil || slices.Contains(n.args, nil) {
		return nil
	}
	n.arbitraryUnderNull = n.typ.IsNullable() ||
		!n.ownNulls && slices.ContainsFunc(n.args, func(arg *node) bool { return arg.nullable && arg.arbitraryUnderNull })
	n.typ, n.nullable = n.typ.Unwrap(), n.typ.IsNullable() || !n.ownNulls && anyNullable(n.args)
	if !every(n.args, isConstant) {
		return n
	}
	values := make([]*vector, len(n.args))
	for i, arg := range n.args {
		values[i] = arg.value
	}
	folded := &node{typ: n.typ, nullable: n.nullable, source: fromConstant, value: newVector(n.typ), arbitraryUnderNull: true}
	n.compute(folded.value, values, 1)
	if why := folded.value.faults.at(0); why != noFault {
		c.problem = errors.New(cause(why))
		return nil
	}
	return folded
}

// with returns the call of another builder on other arguments.
func (c *call) with(build builder, args ...*node) *node {
	if slices.Contains(args, nil) {
		return nil
	}
	own := c.args
	defer func() { c.args = own }()
	c.args = args
	return build(c)
}

// allArgs reports whether the type of every argument passes a test.
func (c *call) allArgs(test func(*chtype.Type) bool) bool {
	return every(c.args, func(arg *node) bool { return test(arg.typ) })
}

// zone returns the time zone of that name; the server's for an empty one.
func (c *call) zone(name string) *time.Location {
	if zone, ok := c.zones[name]; ok {
		return zone
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		c.problem = fmt.Errorf("the time zone %q is not known", name)
		return time.UTC
	}
	c.zones[name] = zone
	return zone
}
