package csvrow

import (
	"bytes"

	"github.com/chute-ingest/chute/ingest/decode/format"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// readRow appends the line. cells says which of its cells each field is in.
func (d *decoder) readRow(cells []int) bool {
	if d.room -= d.rowSize; d.room < 0 {
		return d.refuse(format.TooLarge, nil)
	}
	for i := range d.targets {
		t := &d.targets[i]
		// The usual cell: one that holds a single value, as it stands.
		if place := cells[t.field]; place != nowhere && t.style == asScalar {
			at := &d.cells[place]
			if text := d.data[at.from:at.to]; len(text) > 0 && text[0] != '\\' && !at.escaped && t.column.AppendText(text) == nil {
				t.column.MarkPresent()
				continue
			}
		}
		if !d.readField(t, cells) {
			d.fault.Column = t.column.Name
			return false
		}
	}
	return true
}

func (d *decoder) readField(t *target, cells []int) bool {
	c := t.column
	if cells[t.field] == nowhere {
		return d.readParts(t, cells)
	}
	at := d.cells[cells[t.field]]
	text := d.data[at.from:at.to]
	switch {
	case len(text) == 0 && !d.isEmptyString(t, at):
		c.AppendAbsent()
		return true
	case len(text) == 2 && string(text) == `\N` && (!at.quoted || !t.takesText):
		c.AppendNull()
		return true
	case t.style != asScalar:
		return d.readNested(t, at)
	case at.escaped:
		text = d.textOf(at)
	}
	if err := c.AppendText(text); err != nil {
		return !t.takesText && appendIfBlank(t, text) || d.refuse(c.Refusal(err), text)
	}
	c.MarkPresent()
	return true
}

// isEmptyString is for a cell without text. TSV has no other way to write an empty string.
func (d *decoder) isEmptyString(t *target, at cell) bool {
	return t.takesText && (at.quoted || d.TSV && t.column.Absent == nil)
}

// appendIfBlank is for a column that holds no text, where spaces and the word NULL can only mean no value.
func appendIfBlank(t *target, text []byte) bool {
	switch text = bytes.TrimSpace(text); {
	case len(text) == 0:
		t.column.AppendAbsent()
	case len(text) == len("null") && bytes.EqualFold(text, []byte("null")):
		t.column.AppendNull()
	default:
		return false
	}
	return true
}

// textOf returns a cell without its escapes, valid until the next call.
func (d *decoder) textOf(c cell) []byte {
	if !c.escaped {
		return d.data[c.from:c.to]
	}
	d.text = d.unescape(d.text[:0], d.data[c.from:c.to])
	return d.text
}

// readParts reads a field that has no cell: a Tuple from those of its elements, or nothing.
func (d *decoder) readParts(t *target, cells []int) bool {
	if !d.hasParts(t, cells) {
		t.column.AppendAbsent()
		return true
	}
	for i := range t.parts {
		if !d.readField(&t.parts[i], cells) {
			return false
		}
	}
	t.column.EndRow()
	t.column.MarkPresent()
	return true
}

func (d *decoder) hasParts(t *target, cells []int) bool {
	for i := range t.parts {
		part := &t.parts[i]
		if at := cells[part.field]; at != nowhere && !d.cells[at].isEmpty() || d.hasParts(part, cells) {
			return true
		}
	}
	return false
}

func (d *decoder) readNested(t *target, at cell) bool {
	// In TSV, the escapes of a literal are those of the strings inside it.
	text := d.data[at.from:at.to]
	if !d.TSV || t.style == asDocument {
		text = d.textOf(at)
	}
	if t.style == asAnything {
		return d.readAnything(t, at, text)
	}
	if appendIfBlank(t, text) {
		return true
	}
	json := text
	if t.style == asLiteral {
		json = d.literal.toJSON(text)
	}
	if fault := t.value.Append(json, &d.room); fault != nil {
		return d.refuse(fault.Cause, text)
	}
	return true
}

// readAnything reads a Variant or Dynamic: as a literal if the cell is one that it takes, else as text.
func (d *decoder) readAnything(t *target, at cell, literal []byte) bool {
	c := t.column
	if looksLikeLiteral(literal, at.quoted, c.Kind()) {
		row, json := c.Rows(), d.literal.toJSON(literal)
		switch fault := t.value.Append(json, &d.room); {
		case fault != nil && fault.Cause == format.TooLarge:
			return d.refuse(fault.Cause, nil)
		case fault == nil:
			// A String must get the cell, not its translation.
			if member, place := c.Member(row); member.Kind() != chtype.String || !bytes.Equal(member.Raw(place), json) {
				return true
			}
		}
		c.Truncate(row)
	}
	text := d.textOf(at)
	if err := c.AppendText(text); err != nil {
		return appendIfBlank(t, text) || d.refuse(c.Refusal(err), text)
	}
	c.MarkPresent()
	return true
}

func looksLikeLiteral(text []byte, quoted bool, kind chtype.Kind) bool {
	switch {
	case len(text) == 0:
		return false
	case text[0] == '[' || text[0] == '{' || text[0] == '(' && kind == chtype.Variant:
		return true
	case quoted:
		return false
	}
	return string(text) == "true" || string(text) == "false" || len(bytes.TrimLeft(text, "0123456789+-.eE")) == 0 && bytes.Count(text[1:], []byte("-")) < 2
}
