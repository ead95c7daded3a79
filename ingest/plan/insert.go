package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/chute-ingest/chute/batcher/column"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/sharding/expr"
)

// Insert returns the statement that stores a block in the local table.
// now is the time of the block's batch.
//
// A Native block cannot mark single rows as absent. So where only some rows of
// a column take its default, or the server would not give it the right one, the
// statement selects from input() and chooses row by row.
func (p *Plan) Insert(block *column.Block, now time.Time) (chconn.Statement, error) {
	return p.InsertInto(p.target.Local.SQL(), block, now)
}

// InsertInto is Insert for a copy of the local table, whose name is given as SQL.
func (p *Plan) InsertInto(table string, block *column.Block, now time.Time) (chconn.Statement, error) {
	var names []string
	var input proto.Input
	for _, c := range p.columns {
		switch absent := c.absentRows(block); {
		case absent == 0 && c.isInsertable():
			names = append(names, chsql.Identifier(c.Name))
			input = append(input, proto.InputColumn{Name: c.Name, Data: block.Columns[c.index].Input()})
		case absent == 0 && c.Kind == alias, absent == block.Rows() && c.serverFills:
		default:
			return p.insertSelect(table, block, now)
		}
	}
	if len(input) == 0 {
		return p.insertSelect(table, block, now)
	}
	return chconn.Statement{Query: fmt.Sprintf("INSERT INTO %s (%s) VALUES", table, strings.Join(names, ", ")), Columns: input}, nil
}

func (c *tableColumn) absentRows(block *column.Block) int {
	if c.index < 0 {
		return block.Rows()
	}
	return block.Columns[c.index].AbsentRows()
}

func (c *tableColumn) isInsertable() bool { return c.definition.LocalKind != alias }

// insertSelect gives every column's value the column's name, so that defaults
// can refer to one another as they do in the table.
func (p *Plan) insertSelect(table string, block *column.Block, now time.Time) (chconn.Statement, error) {
	var input proto.Input
	var structure, values, names []string
	types := map[string]string{}
	send := func(data *column.Column) string {
		name := p.freeName(fmt.Sprint("in", len(input)))
		input = append(input, proto.InputColumn{Name: name, Data: data.Input()})
		structure = append(structure, name+" "+data.Type.String())
		return name
	}
	for _, c := range p.columns {
		absent := c.absentRows(block)
		value, err := c.defaultValue(now)
		if err != nil {
			return chconn.Statement{}, err
		}
		switch {
		case absent == 0:
			value = send(block.Columns[c.index])
		case absent < block.Rows() || c.index == 0: // the rows must come with some column
			data := block.Columns[c.index]
			value = fmt.Sprintf("if(%s, %s, %s)", send(data.Absent), value, send(data))
		}
		values = append(values, value+" AS "+chsql.Identifier(c.Name))
		// What the server can compute from the other values is left to it.
		if c.isInsertable() && (c.Kind != materialized || absent < block.Rows() || !c.serverFills) {
			names, types[c.Name] = append(names, chsql.Identifier(c.Name)), c.definition.Type
		}
	}
	list := strings.Join(names, ", ")
	query := fmt.Sprintf("INSERT INTO %s (%s) WITH %s SELECT %s FROM input(%s) FORMAT Native",
		table, list, strings.Join(values, ", "), list, chsql.Literal(strings.Join(structure, ", ")))
	return chconn.Statement{Query: query, Columns: input, Unshown: types}, nil
}

func (c *tableColumn) defaultValue(now time.Time) (string, error) {
	expression := c.Expression
	switch {
	case expression == "":
		return "defaultValueOfTypeName(" + chsql.Literal(c.definition.Type) + ")", nil
	case c.clockScope != nil:
		var err error
		if expression, err = expr.PinClock(expression, *c.clockScope, now); err != nil {
			return "", fmt.Errorf("column %s: %w", c.Name, err)
		}
	}
	return cast(expression, c.definition.Type), nil
}

// MappingQuery returns a SELECT of no rows that the server refuses if an SQL
// mapping is wrong, or "" without any.
func (p *Plan) MappingQuery() string {
	var values, mapped []string
	for _, c := range p.columns {
		value := "materialize(defaultValueOfTypeName(" + chsql.Literal(c.definition.Type) + "))"
		if c.mapped.SQL != "" {
			value, mapped = cast(c.Expression, c.definition.Type), append(mapped, "toTypeName("+chsql.Identifier(c.Name)+")")
		}
		values = append(values, value+" AS "+chsql.Identifier(c.Name))
	}
	if len(mapped) == 0 {
		return ""
	}
	return fmt.Sprintf("WITH %s SELECT %s WHERE 0", strings.Join(values, ", "), strings.Join(mapped, ", "))
}

func cast(expression, typeName string) string {
	return fmt.Sprintf("CAST(%s, %s)", expression, chsql.Literal(typeName))
}

// freeName returns a name that no column has.
func (p *Plan) freeName(stem string) string {
	for slices.ContainsFunc(p.columns, func(c *tableColumn) bool { return c.Name == stem }) {
		stem = "_" + stem
	}
	return stem
}
