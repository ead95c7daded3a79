// Package jsonrow reads JSON straight into columns. It does no I/O and knows
// nothing of Kafka.
//
// The functions that read take the record and a position in it, and return the
// position after what they read, or failed once they have set the decoder's fault.
package jsonrow

import (
	"bytes"
	"fmt"

	"golang.org/x/sys/cpu"

	"github.com/chute-ingest/chute/ingest/decode/format"
	"github.com/chute-ingest/chute/internal/marks"
)

const (
	failed = -1
	// maxDepth is how deep arrays and objects may nest.
	maxDepth = 256

	byteOrderMark = "\xef\xbb\xbf"
)

// Format is JSON: an object, several, or an array of them in a record.
type Format struct{}

// Decoder appends the rows of records to columns. It is for one goroutine.
type Decoder struct {
	row     group
	rowSize int   // of a row without values
	root    *node // leads to the rows; nil if a record's own objects are the rows

	unmatched func(name []byte)
	name      []byte // what unmatched was last given

	// The state of the record being read.
	specials marks.Marks
	rows     int
	rootSeen bool
	depth    int
	room     int
	fault    format.Fault

	visits   uint64    // numbers every object read, so that no mark ever needs clearing
	variants []variant // a stack, for the objects being read
	text     []byte    // the last string that had escapes, without them

	shapes shapes // for Dynamic

	_ cpu.CacheLinePad // from another core's, which is written for every row too
}

// NewDecoder never fails.
func (Format) NewDecoder(l format.Layout) (format.Decoder, error) { return NewDecoder(l), nil }

// NewDecoder returns a decoder that fills the columns of l.
func NewDecoder(l format.Layout) *Decoder {
	d := &Decoder{unmatched: l.Unmatched}
	for _, f := range l.Fields {
		d.row.add(f.Column, f.Path)
		d.rowSize += f.Column.ZeroSize()
	}
	d.row.addStandbys(l.Fields)
	if l.Unmatched != nil && len(l.Fields) > 0 {
		d.row.top.watch("")
	}
	if len(l.Root) > 0 {
		d.root = &node{}
		d.root.descend(l.Root, true).holdsRows = true
	}
	return d
}

// Decode implements format.Decoder.
func (d *Decoder) Decode(record []byte, room int) (int, *format.Fault) {
	d.rows, d.depth, d.room, d.variants = 0, 0, room, d.variants[:0]
	d.markSpecials(record)
	pos := skipFiller(record, 0)
	if pos == len(record) {
		return 0, &format.Fault{Cause: "the record is empty"}
	}
	for pos < len(record) {
		if c := record[pos]; c != '{' && c != '[' {
			d.refuse(describeStranger(record[pos:]), record[pos:])
			return 0, &d.fault
		}
		if pos = d.readObjects(record, pos, d.root); pos == failed {
			return 0, &d.fault
		}
		pos = skipFiller(record, pos)
	}
	return d.rows, nil
}

// Room implements format.Decoder.
func (d *Decoder) Room() int { return d.room }

// CatchUp implements format.Deferrer.
func (d *Decoder) CatchUp() { d.row.catchUp() }

// skipFiller skips what may stand between documents. Joined files leave their
// byte-order marks there.
func skipFiller(data []byte, pos int) int {
	for pos = skipSpace(data, pos); peek(data, pos) == byteOrderMark[0] && hasWord(data, pos, byteOrderMark); {
		pos = skipSpace(data, pos+len(byteOrderMark))
	}
	return pos
}

func describeStranger(text []byte) string {
	const expected = "expected a JSON object or an array of objects"
	switch {
	case bytes.HasPrefix(text, []byte("\xff\xfe")), bytes.HasPrefix(text, []byte("\xfe\xff")):
		return expected + " in UTF-8, found UTF-16"
	case text[0] == 0:
		return expected + ", found a zero byte, as at the start of a Schema Registry record"
	case text[0] == '"':
		return expected + ", found a string; was the JSON encoded twice?"
	}
	return expected
}

// readObjects reads an object or an array of them: rows, or with a root what holds rows.
func (d *Decoder) readObjects(data []byte, pos int, root *node) int {
	if peek(data, pos) != '[' {
		return d.readOne(data, pos, root)
	}
	pos, more := d.open(data, pos, ']')
	for more {
		pos, more = d.next(data, d.readOne(data, pos, root), ']')
	}
	return pos
}

func (d *Decoder) readOne(data []byte, pos int, root *node) int {
	if peek(data, pos) != '{' {
		return d.refuseValue(data, pos, "a row must be an object, not "+describe(data, pos))
	}
	if root != nil {
		d.rootSeen = false
		end := d.readObject(data, pos, root)
		if end != failed && !d.rootSeen {
			return d.refuse("the record has nothing at the root path", data[pos:end])
		}
		return end
	}
	if d.room -= d.rowSize; d.room < 0 {
		return d.refuseSize()
	}
	d.rows++
	end := d.readGroup(data, pos, &d.row)
	if end != failed && d.row.filled == 0 && len(d.row.targets) > 0 {
		return d.refuse("no field of the record matches a column", data[pos:end])
	}
	return end
}

func (d *Decoder) refuse(cause string, value []byte) int {
	d.fault = format.Fault{Cause: cause, Value: value}
	return failed
}

// refuseValue refuses the value at pos for cause, unless it is not even JSON.
func (d *Decoder) refuseValue(data []byte, pos int, cause string) int {
	end := d.skip(data, pos)
	if end == failed {
		return failed
	}
	return d.refuse(cause, data[pos:end])
}

func (d *Decoder) refuseSize() int { return d.refuse(format.TooLarge, nil) }

func (d *Decoder) malformed(data []byte, pos int, expected string) int {
	if pos >= len(data) {
		return d.refuse("malformed JSON: the record ends where "+expected+" should be", data[max(len(data)-32, 0):])
	}
	return d.refuse(fmt.Sprintf("malformed JSON at byte %d: expected %s", pos, expected), data[pos:])
}

// describe names the kind of the value at pos.
func describe(data []byte, pos int) string {
	switch peek(data, pos) {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return "a string"
	case 't', 'f':
		return "a boolean"
	case 'n':
		return "null"
	}
	return "a number"
}
