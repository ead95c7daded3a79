package plan

import (
	"github.com/chute-ingest/chute/sharding"
	"github.com/chute-ingest/chute/sharding/expr"
)

// Description is a column of the local table, with the default that chute's inserts give it.
type Description struct {
	expr.Input
	// Index is its place in a block, or -1 if it is left to the server.
	Index int
	// FromRecord says that a record can set it.
	FromRecord bool
}

// Columns lists the local table's columns: first those that the configured table has, in its order.
func (p *Plan) Columns() []Description {
	columns := make([]Description, len(p.columns))
	for i, c := range p.columns {
		columns[i] = Description{Input: c.Input, Index: c.index, FromRecord: c.source.Path != nil || c.source.Kafka != ""}
	}
	return columns
}

// KeyUsage says what the plan's key depends on. The plan must have one.
func (p *Plan) KeyUsage() (expr.Usage, error) { return p.usage(p.target.Key) }

// ByPartition returns a plan for reading only, whose key is equal for the rows of
// one table partition. It fails for a PARTITION BY that chute cannot evaluate.
func (p *Plan) ByPartition() (*Plan, error) {
	table := expr.Table{Zone: p.target.Zone}
	for _, c := range p.columns {
		seen := c.Input
		if c.index < 0 {
			seen.Kind = alias
		}
		table.Columns = append(table.Columns, seen)
	}
	key, err := sharding.Compile("sipHash64(tuple("+p.target.PartitionKey+"))", table)
	return &Plan{Specs: p.Specs, Decode: p.Decode, Key: key, keySpecs: p.Specs}, err
}
