// Package plan compiles a table's definition and a pipeline's mapping, once,
// into what the data path runs: the block's columns, the decoder, the sharding
// key and the INSERT. It does no I/O.
package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/decode/format"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/internal/fieldpath"
	"github.com/chute-ingest/chute/sharding"
	"github.com/chute-ingest/chute/sharding/expr"
	"github.com/chute-ingest/chute/topology/catalog"
)

// The kinds of column, as system.columns names them.
const (
	materialized = "MATERIALIZED"
	alias        = "ALIAS"
	ephemeral    = "EPHEMERAL"
)

// Mapping is what the user says about the records.
type Mapping struct {
	// Root is the path of the row inside a record.
	Root string
	// Filter is an SQL condition for the rows to keep, or empty.
	Filter string
	// Columns lists those that do not read the field of their own name.
	Columns map[string]Source
	// Format is nil for JSON. FormatName tells it from formats that would read other values.
	Format     format.Format
	FormatName string
	// Positional says that a record may give its values in the order of the columns.
	Positional bool
	// AtLeastOnce accepts a table in which a replay would not be recognised.
	AtLeastOnce bool
}

// Source is a path inside the record, a piece of its Kafka metadata, or an SQL
// expression; without any, it is the field of the column's name.
type Source struct {
	Path, Kafka, SQL string
	// Unit and Layout say how a time is written.
	Unit, Layout string
}

// Plan may be used by any number of goroutines.
type Plan struct {
	// Specs are the columns of a block.
	Specs  []column.Spec
	Decode *decode.Plan
	// Key is nil with one shard, and for a broadcast.
	Key *sharding.Key
	// Filter is nil unless the mapping has one.
	Filter *sharding.Key
	// Order is the places of the columns that a block is best sorted by, if any.
	Order []int
	// Envelope, set on a copy of the plan, gives the record to decode in place of the one that was read.
	Envelope func(*kgo.Record) *kgo.Record

	target *catalog.Target
	// keySpecs are Specs under the names that the key knows.
	keySpecs []column.Spec
	columns  []*tableColumn
	renames  []*rename
	// What a replay relies on: always, and in addition where the key is used.
	storage, placement string
}

// tableColumn is a column of the local table, with the default that an insert
// through the configured table would give it.
type tableColumn struct {
	expr.Input
	definition catalog.Definition
	mapped     Source
	source     decode.Source
	// index is its place in a block, or -1.
	index int
	// serverFills says that leaving the column out of the INSERT gives it Expression.
	serverFills bool
	// clockScope is the table that Expression reads, if its now() must be the time of the batch.
	clockScope *expr.Table
}

// Compile fails for a table or a mapping that chute cannot serve exactly.
func Compile(target *catalog.Target, mapping Mapping) (*Plan, error) {
	p := &Plan{target: target}
	if err := p.readColumns(mapping); err != nil {
		return nil, err
	}
	keyInputs, err := p.compileKeys(mapping.Filter)
	if err != nil {
		return nil, err
	}
	options := decode.Options{Format: mapping.Format}
	if p.findRenames(mapping); len(p.renames) > 0 {
		options.Unmatched = p.noteUnmatched
	}
	if mapping.Root != "" {
		if options.Root, err = fieldpath.Split(mapping.Root); err != nil {
			return nil, fmt.Errorf("root: %w", err)
		}
	}
	var keySpecs []column.Spec
	for _, c := range p.columns {
		name, forKey := keyInputs[c.Name]
		if !forKey && c.source.Path == nil && c.source.Kafka == "" {
			continue
		}
		c.index = len(options.Columns)
		spec := column.Spec{Name: c.Name, Type: c.Type, Zone: target.Zone, HasDefault: c.Expression != "" || forKey && c.definition.Expression != "",
			TimeUnit: c.mapped.Unit, TimeLayout: c.mapped.Layout}
		options.Columns, options.Sources = append(options.Columns, spec), append(options.Sources, c.source)
		if forKey {
			spec.Name = name
		}
		keySpecs = append(keySpecs, spec)
	}
	p.Specs, p.keySpecs, p.Order = options.Columns, keySpecs, p.order()
	if p.Decode, err = decode.Compile(options); err != nil {
		return nil, err
	}
	if err := p.describeRouting(mapping); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Plan) readColumns(mapping Mapping) error {
	unused := maps.Clone(mapping.Columns)
	for i, definition := range slices.Concat(p.target.Columns, p.target.LocalOnly) {
		columnType, err := chtype.Parse(definition.Type)
		if err != nil {
			return fmt.Errorf("column %s: %w", definition.Name, err)
		}
		c := &tableColumn{definition: definition, index: -1, Input: expr.Input{
			Name: definition.Name, Type: columnType, Kind: definition.Kind, Expression: definition.Expression,
		}}
		p.columns = append(p.columns, c)
		// A Distributed table does not pass these on.
		leftToLocal := i >= len(p.target.Columns) || isComputed(definition.Kind) || isComputed(definition.LocalKind) && c.Kind != ephemeral
		if leftToLocal {
			c.Kind, c.Expression = definition.LocalKind, definition.LocalExpression
		}
		source, mapped := mapping.Columns[c.Name]
		c.mapped = source
		delete(unused, c.Name)
		switch {
		case leftToLocal && mapped:
			return fmt.Errorf("columns: %s cannot be mapped, as an INSERT into %s cannot set it", c.Name, p.target.Table)
		case leftToLocal:
		case source.SQL != "":
			// To all that follows, it is a default that every row takes.
			c.Kind, c.Expression = "DEFAULT", source.SQL
			c.definition.Kind, c.definition.Expression = c.Kind, c.Expression
		case source.Kafka != "":
			c.source.Kafka = source.Kafka
		case source.Path == "":
			c.source = defaultSource(c.Name)
		default:
			if c.source.Path, err = fieldpath.Split(source.Path); err != nil {
				return fmt.Errorf("columns: %s: %w", c.Name, err)
			}
		}
		c.serverFills = c.Expression == definition.LocalExpression
	}
	if len(unused) > 0 {
		return fmt.Errorf("columns: %s has no column %q", p.target.Table, slices.Sorted(maps.Keys(unused)))
	}
	return nil
}

func isComputed(kind string) bool { return kind == materialized || kind == alias }

// defaultSource knows the virtual columns of ClickHouse's Kafka engine.
func defaultSource(name string) decode.Source {
	switch name {
	case "_topic", "_partition", "_offset", "_timestamp", "_key":
		return decode.Source{Kafka: name[1:]}
	case "_timestamp_ms":
		return decode.Source{Kafka: "timestamp"}
	default:
		return decode.Source{Path: []string{name}}
	}
}

// NewBatch returns the blocks for a batch over the first n shards: one for all
// of them where there is no key.
func (p *Plan) NewBatch(n int) (*batcher.Batch, error) {
	if p.Key == nil {
		n = 1
	}
	return batcher.New(p.Specs, n)
}
