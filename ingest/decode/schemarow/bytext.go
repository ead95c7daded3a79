package schemarow

import (
	"slices"
	"strconv"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode/format"
	"github.com/chute-ingest/chute/ingest/decode/jsonrow"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/internal/spell"
)

// The steps that work through a value's JSON text.

func textStep(t *Type, take func(text []byte) *format.Fault) *Step {
	s := newStep(OpText, t)
	s.take = take
	return s
}

// refusal returns a step that refuses every value, and quotes it.
func refusal(t *Type, cause string) *Step {
	return textStep(t, func(text []byte) *format.Fault { return &format.Fault{Cause: cause, Value: text} })
}

func (b *binder) wholeByText(t *Type, u use) *Step {
	c, r := u.column, b.reader
	var s *Step
	if c.Kind() == chtype.String && t.Kind != Document {
		s = textStep(t, func(text []byte) *format.Fault {
			c.AppendRaw(text)
			c.MarkPresent()
			return nil
		})
	} else {
		value := jsonrow.NewValue(c)
		s = textStep(t, func(text []byte) *format.Fault { return value.Append(text, &r.room) })
	}
	isJSON := c.Kind() == chtype.JSON
	// Text that is stored as such must be UTF-8, whatever bytes it holds.
	s.rawBytes = t.Kind.isScalar() || c.Kind() != chtype.String && !isJSON
	s.Column, s.name, s.TakesNoBlank = c, u.name, c.Kind() != chtype.Variant && c.Kind() != chtype.Dynamic
	return s
}

// partsByText has JSON follow paths into a value. The value's key is its name, so that
// faults and unmatched fields are named in full.
func (b *binder) partsByText(t *Type, uses []use, at place) *Step {
	// JSON refuses a row in which no column finds its field, and this one always does.
	anchor, _ := column.New(column.Spec{Type: &chtype.Type{Kind: chtype.UInt8}})
	layout := format.Layout{Fields: []format.Field{{Column: anchor, Path: []string{""}}}}
	for _, u := range uses {
		layout.Fields = append(layout.Fields, format.Field{Column: u.column, Path: slices.Concat([]string{at.name()}, u.path)})
	}
	if at.watched {
		layout.Unmatched = b.reader.layout.Unmatched
	}
	s := b.decodeText(t, layout, func(int) { anchor.Reset() })
	s.opening, s.name = `{"":0,`+string(spell.JSONString(nil, at.name()))+":", uses[0].name
	return s
}

// rowsByText has JSON find the rows at path inside a value.
func (b *binder) rowsByText(t *Type, path []string) *Step {
	const key = "root"
	r := b.reader
	layout := r.layout
	layout.Root = slices.Concat([]string{key}, path)
	s := b.decodeText(t, layout, func(rows int) { r.Rows += rows })
	s.opening = "{" + strconv.Quote(key) + ":"
	return s
}

func (b *binder) decodeText(t *Type, layout format.Layout, done func(rows int)) *Step {
	r := b.reader
	decoder := jsonrow.NewDecoder(layout)
	var filled column.Block
	for _, f := range layout.Fields {
		filled.Columns = append(filled.Columns, f.Column)
	}
	s := textStep(t, func(text []byte) *format.Fault {
		before := filled.Size()
		rows, fault := decoder.Decode(text, r.room)
		decoder.CatchUp()
		done(rows)
		if fault == nil && !r.Spend(1, max(0, filled.Size()-before)) {
			return &r.Fault
		}
		return fault
	})
	s.rawBytes = true
	return s
}
