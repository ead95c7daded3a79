// Package explain says what would become of records: their rows, key values,
// shards and replicas, or why they are refused. It asks no server but a schema registry.
package explain

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/ingest/stage"
	"github.com/chute-ingest/chute/sharding"
	"github.com/chute-ingest/chute/topology/catalog"
)

// Record is a record to explain.
type Record struct {
	*kgo.Record
	// Line is where it starts in a text, or 0 for one from Kafka.
	Line int
}

// Outcome is what becomes of a record. Its JSON form is what scripts get.
type Outcome struct {
	Line      int    `json:"line,omitempty"`
	Topic     string `json:"topic,omitempty"`
	Partition *int32 `json:"partition,omitempty"`
	Offset    *int64 `json:"offset,omitempty"`

	Tombstone bool     `json:"tombstone,omitempty"`
	Refusal   *Refusal `json:"refusal,omitempty"`
	Rows      []Row    `json:"rows"`
}

// Refusal is what a record's dead letter would say.
type Refusal struct {
	Column string `json:"column,omitempty"`
	Cause  string `json:"reason"`
	Value  string `json:"value,omitempty"`
}

// Row is a row and where it goes.
type Row struct {
	Columns []Cell `json:"columns"`
	// Filtered says that the pipeline's filter drops the row, which then has no key and no shard.
	Filtered bool `json:"filtered,omitempty"`
	// Key is empty where no key is evaluated.
	Key    string  `json:"key,omitempty"`
	Shards []Place `json:"shards"`
}

// Cell is a column of a row.
type Cell struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Value is nil for NULL, and for a value that only the server will know.
	Value *string `json:"value"`
	// Default is the clause that gives the value, if the record does not.
	Default string `json:"default,omitempty"`
	// ByServer says that the server computes the value.
	ByServer  bool `json:"by_server,omitempty"`
	Ephemeral bool `json:"ephemeral,omitempty"`

	values *Values
	row    int
}

// Place is a shard, and the replicas that chute inserts on while all are healthy.
type Place struct {
	Shard    int      `json:"shard"`
	Replicas []string `json:"replicas"`
}

// Explainer explains the records of one pipeline. It is for one goroutine.
type Explainer struct {
	plan    *plan.Plan
	key     string
	stage   *stage.Stage
	slots   sharding.Slots
	places  []Place
	columns []shownColumn
}

type shownColumn struct {
	plan.Description
	typeName, clause string
}

// New returns an explainer for an instance in datacenter.
func New(target *catalog.Target, p *plan.Plan, datacenter string) (*Explainer, error) {
	e := &Explainer{plan: p, key: target.Key}
	var err error
	if e.stage, err = stage.New(p); err != nil {
		return nil, err
	}
	if p.Key != nil {
		if e.slots, err = sharding.NewSlots(target.Cluster.Weights()); err != nil {
			return nil, err
		}
	}
	for i, shard := range target.Cluster.Shards {
		place := Place{Shard: shard.Number}
		for _, replica := range shard.Preferred(datacenter) {
			if place.Replicas = append(place.Replicas, replica.Address); target.Shards[i].Replicated {
				break
			}
		}
		e.places = append(e.places, place)
	}
	for _, c := range p.Columns() {
		shown := shownColumn{Description: c, typeName: c.Type.String(), clause: "type's default"}
		if c.Expression != "" {
			shown.clause = c.Kind + " " + c.Expression
		}
		if c.Kind != "ALIAS" {
			e.columns = append(e.columns, shown)
		}
	}
	return e, nil
}

// explain passes the outcome of each record to show, as in a batch of the time
// now. An outcome is valid until show returns.
func (e *Explainer) explain(ctx context.Context, records []Record, now time.Time, show func(Outcome) error) error {
	plain := make([]*kgo.Record, len(records))
	for i, r := range records {
		plain[i] = r.Record
	}
	if err := e.plan.Decode.Prepare(ctx, plain); err != nil {
		return err
	}
	for done := 0; done < len(records); done += len(e.stage.Records()) {
		run, err := e.stageRun(plain[done:], now)
		if err != nil {
			return err
		}
		for i := range e.stage.Records() {
			if err := show(e.outcome(run, i, records[done+i])); err != nil {
				return err
			}
		}
	}
	return nil
}

// run is what the stage holds, by column of its block.
type run struct {
	// absent is as decoded: routing fills in the defaults that the key reads.
	absent [][]byte
	values []*Values
	keys   []uint64
}

func (e *Explainer) stageRun(records []*kgo.Record, now time.Time) (*run, error) {
	e.stage.Decode(records)
	columns := e.stage.Block().Columns
	r := &run{absent: make([][]byte, len(columns)), values: make([]*Values, len(columns))}
	for i, c := range columns {
		if c.Absent != nil {
			marks, _ := c.Absent.Fixed()
			r.absent[i] = append(r.absent[i], marks...)
		}
	}
	e.stage.Route(now, e.slots)
	r.keys = e.stage.Keys(now)
	for i, c := range columns {
		var err error
		if r.values[i], err = NewValues(c); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (e *Explainer) outcome(r *run, i int, record Record) Outcome {
	o := Outcome{Line: record.Line, Tombstone: record.Value == nil, Rows: []Row{}}
	if record.Line == 0 {
		o.Topic, o.Partition, o.Offset = record.Topic, &record.Partition, &record.Offset
	}
	if refusal := e.stage.Refusals()[i]; refusal != nil {
		o.Refusal = (*Refusal)(refusal)
		return o
	}
	for row, end := e.stage.Rows(i); row < end; row++ {
		shown := Row{Shards: e.places, Columns: make([]Cell, len(e.columns))}
		if shard := int(e.stage.Shards()[row]); shard == batcher.Dropped {
			shown.Filtered, shown.Shards = true, []Place{}
		} else if r.keys != nil {
			shown.Key, shown.Shards = e.plan.Key.Format(r.keys[row]), e.places[shard:shard+1]
		}
		for k, c := range e.columns {
			shown.Columns[k] = r.cell(c, row)
		}
		o.Rows = append(o.Rows, shown)
	}
	return o
}

func (r *run) cell(c shownColumn, row int) Cell {
	cell := Cell{Name: c.Name, Type: c.typeName, Ephemeral: c.Kind == "EPHEMERAL", row: row}
	if c.Index < 0 {
		cell.Default, cell.ByServer = c.clause, true
		return cell
	}
	values := r.values[c.Index]
	if absent := r.absent[c.Index]; absent != nil && absent[row] != 0 {
		if cell.Default, cell.ByServer = c.clause, values.column.Absent.Raw(row)[0] != 0; cell.ByServer {
			return cell
		}
	}
	cell.values = values
	return cell
}

// spellValues sets each cell's Value, which only the JSON form needs.
func (o Outcome) spellValues() {
	for _, row := range o.Rows {
		for i, c := range row.Columns {
			if c.values != nil && !c.values.column.IsNull(c.row) {
				row.Columns[i].Value = new(c.values.Text(c.row))
			}
		}
	}
}
