package expr

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chute-ingest/chute/batcher/column"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// Trial compares the evaluator with a server, over rows that it makes up. Its
// SELECTs read no table and need no grant.
type Trial struct {
	// Query runs a SELECT whose columns are all Strings.
	Query func(ctx context.Context, sql string) ([][]string, error)
	Seed  uint64
	Rows  int
	// Refused, if it is set, is given a SELECT with a row that fails because the
	// server is expected to throw, once for each cause. Such rows are not compared.
	// Only a trial with Refused may make Query fail while all is well.
	Refused func(sql, cause string)
}

// Run compares an expression, and returns over how many rows. Columns take
// made-up values whatever their defaults are, and so do random functions
// and the clock.
func (t Trial) Run(ctx context.Context, sql string, table Table) (int, error) {
	s, err := newSubject(sql, table)
	if err != nil {
		return 0, err
	}
	if err := t.askFor(ctx, s.program.changes); err != nil {
		return 0, err
	}
	if err := s.evaluate(t.Seed, t.Rows); err != nil {
		return 0, err
	}
	var clean, spared []int
	refused := map[fault]int{}
	for row := range t.Rows {
		switch why := s.result().faults.at(row); {
		case !slices.ContainsFunc(s.evaluator.steps, func(done step) bool { return done.mayThrow(row) }):
			clean = append(clean, row)
		case why == noFault:
			spared = append(spared, row)
		case t.Refused != nil && serverThrows(why):
			refused[why] = row
		}
	}
	for why, row := range refused { // not alone: the server skips some functions for a block of nothing but NULLs
		t.Refused(s.query(s.outcome(), append([]int{row}, clean...)), cause(why))
	}
	// A spared row fails only under a NULL or in a branch that it does not take. The server computes
	// a few functions there too, and throws; that misplaces nothing, so it must not stop a start.
	if t.Refused != nil && len(spared) > 0 {
		if rows, err := s.compare(ctx, t, slices.Concat(spared, clean)); !errors.Is(err, errNoAnswer) {
			return rows, err
		}
	}
	return s.compare(ctx, t, clean)
}

// mayThrow counts a float under a computed NULL, where the server may hold an infinity that it cannot convert.
func (s step) mayThrow(row int) bool {
	return s.out.faults.at(row)|s.out.excused.at(row) != noFault || isFloat(s.typ) && s.arbitraryUnderNull && s.out.isNull(row)
}

var errNoAnswer = errors.New("asking the server to compute it for made-up rows")

func (s *subject) compare(ctx context.Context, t Trial, rows []int) (int, error) {
	// The server skips some functions for a column of nothing but NULLs.
	if len(rows) == 0 || slices.ContainsFunc(s.values, func(v *vector) bool { return every(rows, v.isNull) }) {
		return 0, nil
	}
	query := s.query(s.outcome(), rows)
	if len(query) > maxLength && len(rows) > 1 {
		return s.compare(ctx, t, rows[:len(rows)/2])
	}
	theirs, err := t.Query(ctx, query)
	if err != nil {
		return 0, fmt.Errorf("%w: %.400w", errNoAnswer, err)
	}
	if len(theirs) != len(rows) || len(theirs[0]) != 2 {
		return 0, fmt.Errorf("the server answered %d made-up rows with %d", len(rows), len(theirs))
	}
	if typ, err := chtype.Parse(theirs[0][0]); err != nil || !sameType(bare(plain(typ), s.table), bare(s.typ, s.table)) {
		return 0, fmt.Errorf("chute gives it the type %s, but the server %s", s.typ, theirs[0][0])
	}
	for i, row := range rows {
		if got := printed(s.result(), row); got != theirs[i][1] {
			return 0, s.difference(ctx, t, row, got, theirs[i][1])
		}
	}
	return len(rows), nil
}

// bare takes from a type what changes no value, and versions spell differently:
// the names in a tuple, and a zone that is the server's.
func bare(t *chtype.Type, table Table) *chtype.Type {
	stripped := *t
	stripped.Names, stripped.Elems = nil, nil
	for _, elem := range t.Elems {
		stripped.Elems = append(stripped.Elems, bare(elem, table))
	}
	if t.Zone == table.Zone.String() {
		stripped.Zone = ""
	}
	return &stripped
}

// RunDefault is Run for the expression of a column, converted to the column's type.
func (t Trial) RunDefault(ctx context.Context, c Input, table Table) (int, error) {
	to := *plain(c.Type).Unwrap()
	// A column drops the zone of its value, so it does not matter whether this server's CAST would keep it.
	if value, err := Compile(c.Expression, table); err == nil && isInstant(&to) && to.Zone == "" {
		to.Zone = value.Type().Unwrap().Zone
	}
	rows, err := t.Run(ctx, fmt.Sprintf("CAST((%s\n), %s)", c.Expression, chsql.QuoteInHex(nullableIf(c.Type.IsNullable(), &to).String(), '\'')), table)
	if err != nil {
		return 0, c.describe(err)
	}
	return rows, nil
}

func printed(v *vector, row int) string {
	switch {
	case v.isNull(row):
		return "NULL"
	case isSigned(v.typ):
		return strconv.FormatInt(int64(v.words[row]), 10)
	}
	return strconv.FormatUint(v.words[row], 10)
}

// A subject is an expression made repeatable, with the rows that it is tried on.
type subject struct {
	sql   string
	typ   *chtype.Type
	table Table
	// probe is an integer that stands for the value: itself, or its hash.
	probe     string
	program   *Program
	evaluator *Evaluator
	columns   []Input // all that it names: the server wants them even where their values play no part
	values    []*vector
}

func newSubject(sql string, table Table) (*subject, error) {
	s := &subject{table: Table{Zone: table.Zone}}
	for _, c := range table.Columns {
		s.table.Columns = append(s.table.Columns, Input{Name: c.Name, Type: c.Type})
	}
	const clock = "value of the clock"
	s.table.Columns = append(s.table.Columns, Input{Name: clock, Type: buildClock(nil).typ})
	timeless, err := expandClock(sql, table, chsql.QuoteInHex(clock, '`'))
	if err != nil {
		return nil, err
	}
	if s.sql, err = s.randomAsColumns(timeless); err != nil {
		return nil, err
	}
	if s.program, err = Compile(s.sql, s.table); err != nil {
		return nil, err
	}
	usage, err := Analyze(s.sql, s.table)
	if err != nil {
		return nil, err
	}
	for _, name := range usage.Columns {
		c, _ := s.table.Column(name)
		s.columns = append(s.columns, c)
	}
	s.typ, s.probe = s.program.Type(), s.sql
	if t := s.typ.Unwrap(); !t.Kind.IsInteger() || !isInteger(t) {
		s.probe = "sipHash64(" + s.sql + ")"
		s.program, err = Compile(s.probe, s.table)
	}
	return s, err
}

// randomAsColumns replaces each call of a random function by a new column of its type.
func (s *subject) randomAsColumns(sql string) (string, error) {
	ts, err := scan(sql)
	if err != nil {
		return "", err
	}
	return ts.rewrite(sql, func(i int) (string, int) {
		if !ts.isCall(i) || !isRandom(ts[i].Text) {
			return "", 0
		}
		end := ts.closing(i + 1)
		text := sql[ts[i].From:ts[end].To]
		drawn, err := Compile(text, s.table)
		if err != nil {
			return "", 0 // compiling the whole reports it
		}
		name := "value of " + strings.ReplaceAll(text, ".", " ")
		if _, known := s.table.Column(name); !known {
			s.table.Columns = append(s.table.Columns, Input{Name: name, Type: drawn.Type()})
		}
		return chsql.QuoteInHex(name, '`'), end + 1 - i
	}), nil
}

// makeUp fills values, and returns them in a block, which is how real rows arrive.
func (s *subject) makeUp(seed uint64, rows int) ([]column.Spec, *column.Block, error) {
	zones := &call{compiler: newCompiler(s.table, "")}
	source := sampler{rand.New(rand.NewPCG(seed, 0)), zones.zone}
	var specs []column.Spec
	for _, c := range s.columns {
		specs = append(specs, column.Spec{Name: c.Name, Type: c.Type, Zone: s.table.Zone})
	}
	block, err := column.NewBlock(append(specs, column.Spec{Name: "row", Type: typeOf(chtype.UInt8)})) // a block needs a column
	if err != nil {
		return nil, nil, err
	}
	for i, spec := range specs {
		t := plain(spec.Type)
		s.values = append(s.values, newVector(t))
		for row := range rows {
			source.appendValue(s.values[i], t)
			s.values[i].store(block.Columns[i], row)
		}
	}
	for range rows {
		block.Columns[len(specs)].AppendZero()
	}
	return specs, block, nil
}

func (s *subject) evaluate(seed uint64, rows int) error {
	specs, block, err := s.makeUp(seed, rows)
	if err != nil {
		return err
	}
	if s.evaluator, err = s.program.NewEvaluator(specs); err != nil {
		return err
	}
	s.evaluator.Evaluate(block, nil, time.Time{})
	return nil
}

func (s *subject) result() *vector { return s.evaluator.steps[len(s.evaluator.steps)-1].out }

func (s *subject) outcome() string {
	return fmt.Sprintf("toString(materialize(toTypeName(%s))), CAST(ifNull(toString(%s), 'NULL'), 'String')", s.sql, s.probe)
}

// uncompiled keeps the server from compiling to machine code, which differs at the edges and is not done for a sharding key.
const uncompiled = "SETTINGS compile_expressions = 0"

func (s *subject) query(selected string, rows []int) string {
	arrays := []string{fmt.Sprintf("range(%d) AS `row of the trial`", len(rows))}
	for i, c := range s.columns {
		arrays = append(arrays, fmt.Sprintf("arrayPopBack(%s) AS %s", arraySQL(s.values[i], plain(c.Type), rows), chsql.QuoteInHex(c.Name, '`')))
	}
	return fmt.Sprintf("SELECT %s FROM (SELECT 1 AS `one of the trial`) ARRAY JOIN %s %s", selected, strings.Join(arrays, ", "), uncompiled)
}

// difference lets the server spell out the row, if it will.
func (s *subject) difference(ctx context.Context, t Trial, row int, ours, theirs string) error {
	parts := []string{"''", "''"}
	for _, c := range s.columns {
		parts = append(parts, fmt.Sprintf("%s, substring(toString(tuple(%s)), 2, -1)", chsql.QuoteInHex(", "+c.Name+" = ", '\''), chsql.QuoteInHex(c.Name, '`')))
	}
	where := ""
	answer, err := t.Query(ctx, s.query("concat("+strings.Join(parts, ", ")+")", []int{row}))
	if err == nil && len(answer) == 1 && len(answer[0]) == 1 && answer[0][0] != "" {
		where = fmt.Sprintf(", for the made-up row %.500s", strings.ToValidUTF8(strings.TrimPrefix(answer[0][0], ", "), "?"))
	}
	return fmt.Errorf("chute computes %s as %s, but the server as %s%s", s.probe, ours, theirs, where)
}
