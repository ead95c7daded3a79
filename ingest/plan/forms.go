package plan

import (
	"slices"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/chute-ingest/chute/batcher/column"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
)

// Forms returns, without rows, the statements for blocks in which all, none and some of
// the rows take their defaults. Every other statement of the plan is made of their pieces.
func (p *Plan) Forms() ([]chconn.Statement, error) {
	var forms []chconn.Statement
	for _, absent := range [][]bool{{false}, {true}, {false, true}} {
		block, err := p.blankRows(absent...)
		if err != nil {
			return nil, err
		}
		form, err := p.Insert(block, time.Now())
		if err != nil {
			return nil, err
		}
		block.Reset()
		if !slices.ContainsFunc(forms, func(f chconn.Statement) bool { return f.Query == form.Query }) {
			forms = append(forms, form)
		}
	}
	return forms, nil
}

// Blank returns the row of a record without fields.
func (p *Plan) Blank() (*column.Block, error) { return p.blankRows(true) }

// BlankColumns returns every column that the plan can send, with one row.
func (p *Plan) BlankColumns() (proto.Input, error) {
	block, err := p.Blank()
	if err != nil {
		return nil, err
	}
	var input proto.Input
	for _, c := range block.Columns {
		input = append(input, proto.InputColumn{Name: c.Name, Data: c.Input()})
	}
	return input, nil
}

// Doubts returns those of all columns, each with the column's name in its subject.
func (p *Plan) Doubts() (doubts []column.Doubt) {
	for _, spec := range p.Specs {
		for _, doubt := range column.Doubts(spec.Type) {
			doubt.Subject = "the column " + chsql.Identifier(spec.Name) + ", for " + doubt.Subject
			doubts = append(doubts, doubt)
		}
	}
	return doubts
}

// blankRows has a row for each of absent. Columns that no record fills are absent in all.
func (p *Plan) blankRows(absent ...bool) (*column.Block, error) {
	block, err := column.NewBlock(p.Specs)
	if err != nil {
		return nil, err
	}
	for _, c := range p.columns {
		for row := 0; c.index >= 0 && row < len(absent); row++ {
			if data := block.Columns[c.index]; c.source.Kafka == "" && (absent[row] || c.source.Path == nil) {
				data.AppendAbsent()
			} else {
				data.AppendZero()
				data.MarkPresent()
			}
		}
	}
	return block, nil
}
