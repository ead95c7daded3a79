// Package decode turns Kafka records into rows of a column block. It does no I/O;
// the packages below it each read one format.
package decode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sys/cpu"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode/format"
	"github.com/chute-ingest/chute/ingest/decode/jsonrow"
)

const (
	// A record's rows may take baseRoom bytes, and roomPerByte more for each of its own.
	baseRoom    = 32 << 20
	roomPerByte = 16

	maxExcerpt = 100
)

// Source says where a column's values come from: a path or Kafka, or neither for a
// column that is always absent.
type Source struct {
	// Path is the keys that lead to the value. One of digits is also an index of an array.
	Path []string
	// Kafka is topic, partition, offset, timestamp, key, headers or value.
	Kafka string
}

// Options describes how records become rows.
type Options struct {
	Columns []column.Spec
	// Sources is parallel to Columns.
	Sources []Source
	// Root is the path to the row, or to an array of rows, inside a record.
	Root []string
	// Format is that of the records. Nil means JSON.
	Format format.Format
	// Unmatched, if set, is called for each field of a row that no column reads, by
	// every decoder of the plan. name is valid during the call.
	Unmatched func(name []byte)
}

// Plan is checked Options. Any number of goroutines may share it.
type Plan struct{ options Options }

// Compile checks that every column can be held and can take what its source gives.
// It reports all faults at once.
func Compile(o Options) (*Plan, error) {
	if len(o.Sources) != len(o.Columns) {
		return nil, fmt.Errorf("%d sources for %d columns", len(o.Sources), len(o.Columns))
	}
	o.Columns, o.Sources = slices.Clone(o.Columns), slices.Clone(o.Sources)
	_, err := column.NewBlock(o.Columns)
	faults := []error{err}
	for i, source := range o.Sources {
		spec := o.Columns[i]
		if source.Kafka == "" {
			continue
		}
		if len(source.Path) > 0 {
			faults = append(faults, fmt.Errorf("column %q has both a path and a Kafka source", spec.Name))
		} else if _, err := metadataWriter(source.Kafka, spec.Type); err != nil {
			faults = append(faults, fmt.Errorf("column %q of type %s: %w", spec.Name, spec.Type, err))
		}
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	if o.Format == nil {
		o.Format = jsonrow.Format{}
	}
	p := &Plan{o}
	if _, err := p.newDecoder(); err != nil {
		return nil, err
	}
	return p, nil
}

// Prepare fetches the schemas that the records name, if the format has such. An error
// means wait and ask again: no record is at fault.
func (p *Plan) Prepare(ctx context.Context, records []*kgo.Record) error {
	preparer, ok := p.options.Format.(format.Preparer)
	if !ok {
		return nil
	}
	var waiting [][]byte
	for _, r := range records {
		if HasValue(r) && !preparer.IsPrepared(r.Value) {
			waiting = append(waiting, r.Value)
		}
	}
	return preparer.Prepare(ctx, waiting)
}

// HasValue reports whether a record is to be decoded: it is no tombstone, and no marker of a transaction.
func HasValue(r *kgo.Record) bool { return r.Value != nil && !r.Attrs.IsControl() }

// Decoder appends records to its staging block. It is for one goroutine.
type Decoder struct {
	block      *column.Block
	format     format.Decoder
	rows, size int
	unmatched  int
	// others is the columns that the format does not fill.
	others     []metadataColumn
	othersSize int

	_ cpu.CacheLinePad // from another core's, which is written for every row too
}

type metadataColumn struct {
	column *column.Column
	write  writer
}

// NewDecoder returns a decoder with an empty block of its own.
func (p *Plan) NewDecoder() *Decoder {
	d, _ := p.newDecoder() // Compile has seen it succeed
	return d
}

func (p *Plan) newDecoder() (*Decoder, error) {
	block, err := column.NewBlock(p.options.Columns)
	if err != nil {
		return nil, err
	}
	d := &Decoder{block: block}
	var fields []format.Field
	for i, source := range p.options.Sources {
		c := block.Columns[i]
		if len(source.Path) > 0 {
			fields = append(fields, format.Field{Column: c, Path: source.Path})
			continue
		}
		write, _ := metadataWriter(source.Kafka, c.Type) // Compile has checked it
		d.others, d.othersSize = append(d.others, metadataColumn{c, write}), d.othersSize+c.ZeroSize()
	}
	report := p.options.Unmatched
	d.format, err = p.options.Format.NewDecoder(format.Layout{Fields: fields, Root: p.options.Root, Unmatched: func(name []byte) {
		if d.unmatched++; report != nil {
			report(name)
		}
	}})
	return d, err
}

// Unmatched returns how many fields have matched no column since the last call.
func (d *Decoder) Unmatched() int {
	count := d.unmatched
	d.unmatched = 0
	return count
}

// Block returns the rows so far, complete until the next Decode. Only Reset may drop any.
func (d *Decoder) Block() *column.Block {
	if deferrer, ok := d.format.(format.Deferrer); ok {
		deferrer.CatchUp()
	}
	return d.block
}

// Rows returns the number of rows so far.
func (d *Decoder) Rows() int { return d.rows }

// Size returns about how many bytes the rows so far take at most, without visiting a column.
func (d *Decoder) Size() int { return d.size }

// Reset drops every row and keeps the memory.
func (d *Decoder) Reset() {
	d.Block().Reset()
	d.rows, d.size = 0, 0
}

// Refusal is why a record gave no rows.
type Refusal struct {
	// Column, empty if the fault is not one column's, and Cause hold nothing of the
	// record and may be logged.
	Column, Cause string
	// Value is a short excerpt of the record, in valid UTF-8.
	Value string
}

// Decode appends all the rows of a record, or none and says why. An empty array is
// a record of no rows. It keeps no reference to r.
func (d *Decoder) Decode(r *kgo.Record) *Refusal {
	room := baseRoom + roomPerByte*len(r.Value)
	rows, fault := d.format.Decode(r.Value, room)
	if fault == nil && len(d.others) > 0 {
		fault = d.fillOthers(r, rows, room)
	}
	if fault == nil {
		d.rows, d.size = d.rows+rows, d.size+len(r.Value)+room-d.format.Room()
		return nil
	}
	d.Block().Truncate(d.rows)
	refusal := &Refusal{Column: fault.Column, Cause: fault.Cause, Value: excerpt(fault.Value)}
	fault.Value = nil
	return refusal
}

func (d *Decoder) fillOthers(r *kgo.Record, rows, room int) *format.Fault {
	d.size += d.othersSize
	var before int
	if rows > 1 {
		before = d.block.Size()
	}
	for row := range rows {
		// Every row repeats the first, so its size tells what all would take.
		if row == 1 {
			size := (d.block.Size() - before) * rows
			if size > room {
				return &format.Fault{Cause: format.TooLarge}
			}
			d.size += size
		}
		for _, other := range d.others {
			if value, err := other.write(other.column, r); err != nil {
				return &format.Fault{Column: other.column.Name, Cause: other.column.Refusal(err), Value: value}
			}
		}
	}
	return nil
}

func excerpt(value []byte) string {
	if len(value) > maxExcerpt {
		return excerpt(value[:maxExcerpt]) + "..."
	}
	return strings.ToValidUTF8(string(value), "\uFFFD")
}
