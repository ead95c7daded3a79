package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/sharding"
	"github.com/chute-ingest/chute/sharding/expr"
)

// compileKeys compiles the key and the filter. It returns the columns that they
// read, each with the name that they know it by.
func (p *Plan) compileKeys(filter string) (map[string]string, error) {
	table, wireNames, err := p.keyTable()
	if err != nil {
		return nil, err
	}
	var names []string
	if p.target.Key != "" {
		if p.Key, err = sharding.Compile(p.target.Key, table); err != nil {
			return nil, err
		}
		names = p.Key.Inputs()
	}
	if filter != "" {
		if p.Filter, err = sharding.CompileFilter(filter, table); err != nil {
			return nil, err
		}
		names = append(names, p.Filter.Inputs()...)
	}
	inputs := map[string]string{}
	for _, name := range names {
		c := wireNames[name]
		if d := c.definition; (isComputed(d.Kind) || isComputed(d.LocalKind)) && d.LocalExpression != "" && d.Expression != d.LocalExpression {
			return nil, fmt.Errorf("column %s, which the sharding key or the filter reads, is computed otherwise in %s than in %s: give both the same definition",
				c.Name, p.target.Table, p.target.Local)
		}
		inputs[c.Name] = name
	}
	return inputs, nil
}

// keyTable is the Distributed table as the key sees it. A block holds the local
// table's types, so a column whose type differs becomes an ALIAS of a hidden one.
func (p *Plan) keyTable() (expr.Table, map[string]*tableColumn, error) {
	table := expr.Table{Zone: p.target.Zone}
	wireNames := map[string]*tableColumn{}
	for _, c := range p.columns[:len(p.target.Columns)] {
		d := c.definition
		keyType, err := chtype.Parse(d.KeyType)
		if err != nil {
			return table, nil, fmt.Errorf("column %s: %w", d.Name, err)
		}
		seen := expr.Input{Name: d.Name, Type: keyType, Kind: d.Kind, Expression: d.Expression}
		if d.Kind != alias && keyType.String() != c.Type.String() {
			wire := seen
			wire.Name, wire.Type = p.freeName("local_"+d.Name), c.Type
			seen.Kind, seen.Expression = alias, chsql.Identifier(wire.Name)
			table.Columns, wireNames[wire.Name] = append(table.Columns, wire), c
		}
		table.Columns, wireNames[d.Name] = append(table.Columns, seen), c
	}
	return table, wireNames, nil
}

// NewRouter returns a router of the plan's Key or Filter, for the plan's blocks.
func (p *Plan) NewRouter(key *sharding.Key) (*sharding.Router, error) {
	return key.NewRouter(p.keySpecs)
}

// describeRouting writes down all that a replay relies on. The server keeps a
// token for each table partition, so that includes whatever PARTITION BY reads.
func (p *Plan) describeRouting(mapping Mapping) error {
	p.storage = fmt.Sprintf("%q %q %t %q %q", p.target.Local, p.target.PartitionKey, p.target.Broadcast, mapping.Root, mapping.FormatName)
	local := expr.Table{Zone: p.target.Zone}
	for _, c := range p.columns {
		local.Columns = append(local.Columns, c.Input)
	}
	if p.target.PartitionKey != "" {
		usage, err := expr.Analyze(p.target.PartitionKey, local)
		if err != nil {
			return fmt.Errorf("PARTITION BY %s: %w", p.target.PartitionKey, err)
		}
		if usage.Random && !mapping.AtLeastOnce {
			return fmt.Errorf("PARTITION BY %s depends on a random default, so a block that is sent again would be stored again: "+
				"partition by something else, or set `delivery: at_least_once`", p.target.PartitionKey)
		}
		p.storage += p.describeColumns(usage.Columns, mapping)
		if usage.Clock {
			if err := p.supplyClock(usage.Columns, local); err != nil {
				return err
			}
		}
	}
	filter, err := p.describeKey(mapping.Filter, mapping)
	if err != nil {
		return err
	}
	p.storage += filter
	p.placement, err = p.describeKey(p.target.Key, mapping)
	return err
}

func (p *Plan) describeKey(sql string, mapping Mapping) (string, error) {
	if sql == "" {
		return "", nil
	}
	usage, err := p.usage(sql)
	return fmt.Sprintf("%q", sql) + p.describeColumns(usage.Columns, mapping), err
}

// usage says what a key or filter depends on.
func (p *Plan) usage(sql string) (expr.Usage, error) {
	table, wireNames, err := p.keyTable()
	if err != nil {
		return expr.Usage{}, err
	}
	usage, err := expr.Analyze(sql, table)
	for i, name := range usage.Columns {
		usage.Columns[i] = wireNames[name].Name
	}
	usage.Columns = slices.Compact(usage.Columns)
	return usage, err
}

// supplyClock takes the named columns that depend on now() out of the server's
// hands: a retry after midnight would land in another partition.
func (p *Plan) supplyClock(names []string, local expr.Table) error {
	for _, c := range p.columns {
		if c.Expression == "" || !slices.Contains(names, c.Name) {
			continue
		}
		usage, err := expr.Analyze(c.Expression, local)
		if err != nil {
			return fmt.Errorf("column %s: %w", c.Name, err)
		}
		if usage.Clock {
			c.serverFills, c.clockScope = false, &local
		}
	}
	return nil
}

func (p *Plan) describeColumns(names []string, mapping Mapping) string {
	var descriptions []string
	position := 0
	for _, c := range p.columns {
		if mapping.Positional && c.source.Path != nil {
			position++
		}
		if d := c.definition; slices.Contains(names, c.Name) {
			descriptions = append(descriptions, fmt.Sprintf("%q", []string{
				d.Name, d.Type, d.KeyType, d.Expression, c.Expression, strings.Join(c.source.Path, "\x00"), c.source.Kafka, p.target.Zone.String(),
				c.mapped.Unit, c.mapped.Layout, strconv.Itoa(position),
			}))
		}
	}
	slices.Sort(descriptions)
	return strings.Join(descriptions, "")
}

// Routing is equal for two plans that, in a batch over n shards, put every row
// in the same block and table partition. Intents hold a hash of it, so its form
// is as fixed as theirs.
func (p *Plan) Routing(n int) string {
	if n == 1 {
		return p.storage
	}
	return p.storage + p.placement
}
