package jsonrow

import (
	"bytes"
	"hash/maphash"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/chute-ingest/chute/batcher/column"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/internal/marks"
)

const (
	notJSON = "cannot be stored as JSON: "
	// ClickHouse 25.8 stores arrays that are 150 deep, and then cannot read the part.
	maxArrayDepth = 128
)

// document reads the values of a JSON column. The server parses their text, and would
// reject the block for a fault in one, so they are held to its rules here.
type document struct {
	// specials is for a document that comes inside a string.
	specials marks.Marks
	anyValue bool // not only an object: it is a Dynamic inside a typed path
	seed     maphash.Seed
	typed    map[uint64]*target // by the hash of the path

	// The state of the value being read.
	paths    []uint64 // hashes, to find any that comes twice
	scopes   uint64   // counts the items of arrays, in which paths start anew
	out      []byte   // the text with converted typed paths, up to copied
	copied   int
	unquoted []byte
}

// path is a place in a document.
type path struct {
	hash   uint64
	length int
}

func newDocument(c *column.Column) *document {
	t := c.Type.Unwrap()
	doc := &document{anyValue: t.Kind != chtype.JSON, seed: maphash.MakeSeed(), typed: map[uint64]*target{}}
	for i, typed := range c.Paths() {
		doc.typed[doc.below(path{}, []byte(t.Names[i])).hash] = newTarget(typed)
	}
	return doc
}

// below takes a dot in a key for a step down, as the server does.
func (doc *document) below(p path, key []byte) path {
	p.length += len(key) + 1
	for more := true; more; {
		var step []byte
		step, key, more = bytes.Cut(key, []byte("."))
		p.hash = maphash.Comparable(doc.seed, [2]uint64{p.hash, maphash.Bytes(doc.seed, step)})
	}
	return p
}

// readDocument reads an object, or a string that holds one.
func (d *Decoder) readDocument(data []byte, pos int, t *target) int {
	doc := t.document
	if peek(data, pos) != '"' || doc.anyValue {
		return d.readBareDocument(data, pos, t)
	}
	text, end := d.readString(data, pos)
	if end == failed {
		return failed
	}
	doc.unquoted = append(doc.unquoted[:0], text...)
	text = doc.unquoted
	start := skipSpace(text, 0)
	if peek(text, start) != '{' || t.inVariant {
		return d.refuse(notJSON+"text was found", data[pos:end])
	}
	d.specials, doc.specials = doc.specials, d.specials
	d.markSpecials(text)
	inner := d.readBareDocument(text, start, t)
	d.specials, doc.specials = doc.specials, d.specials
	switch {
	case inner == failed:
		return failed
	case skipSpace(text, inner) < len(text):
		return d.malformed(text, inner, "nothing more")
	}
	return end
}

func (d *Decoder) readBareDocument(data []byte, pos int, t *target) int {
	doc := t.document
	if peek(data, pos) != '{' && !doc.anyValue {
		return d.refuseValue(data, pos, notJSON+describe(data, pos)+" was found")
	}
	doc.paths, doc.out, doc.copied = doc.paths[:0], doc.out[:0], pos
	end := d.check(data, pos, doc, path{})
	if end == failed {
		return failed
	}
	text := data[pos:end]
	if doc.copied > pos {
		doc.out = append(doc.out, data[doc.copied:end]...)
		text = doc.out
	}
	slices.Sort(doc.paths)
	switch {
	case len(slices.Compact(doc.paths)) < len(doc.paths):
		return d.refuse(notJSON+"a path appears twice", data[pos:end])
	case !utf8.Valid(text):
		return d.refuse(notJSON+"the text is not UTF-8", data[pos:end])
	}
	t.column.AppendRaw(text)
	return end
}

func (d *Decoder) check(data []byte, pos int, doc *document, at path) int {
	var more bool
	switch first := peek(data, pos); {
	case first == '{':
		for pos, more = d.open(data, pos, '}'); more; {
			pos, more = d.next(data, d.checkField(data, pos, doc, at), '}')
		}
		return pos
	case first == '[' && d.depth >= maxArrayDepth:
		return d.refuse(notJSON+"an array is nested more than "+strconv.Itoa(maxArrayDepth)+" deep", data[pos:])
	case first == '[':
		for pos, more = d.open(data, pos, ']'); more; {
			doc.scopes++
			pos, more = d.next(data, d.check(data, pos, doc, path{hash: doc.scopes}), ']')
		}
		return pos
	case first == '"':
		text, end := d.readString(data, pos)
		if column.IsPastMonthEnd(text) {
			return d.refuse(notJSON+"a date does not exist; to keep it as text, give its path the type String", data[pos:end])
		}
		return end
	case first == '-' || isDigit(first):
		end := d.skipNumber(data, pos)
		if end != failed && kindOfNumber(data[pos:end]) == chtype.Other {
			return d.refuse(notJSON+"a number does not fit in 64 bits; put it in quotes", data[pos:end])
		}
		return end
	}
	return d.skip(data, pos)
}

func (d *Decoder) checkField(data []byte, pos int, doc *document, parent path) int {
	key, pos := d.readKey(data, pos)
	if pos == failed {
		return failed
	}
	pos = skipSpace(data, pos)
	at := doc.below(parent, key)
	// The server spells out the whole path of every value.
	if d.room -= at.length; d.room < 0 {
		return d.refuseSize()
	}
	t := doc.typed[at.hash]
	if t == nil && peek(data, pos) == '{' {
		// A path may have a value, and others below it too.
		doc.paths = append(doc.paths, ^at.hash)
	} else {
		doc.paths = append(doc.paths, at.hash)
	}
	if t == nil {
		return d.check(data, pos, doc, at)
	}
	t.column.Reset()
	end := d.readValue(data, pos, t)
	if end != failed {
		doc.out, doc.copied = t.column.AppendJSON(append(doc.out, data[doc.copied:pos]...), 0), end
	}
	return end
}

// kindOfNumber returns Int64, UInt64 or Float64 for a well-formed number, or Other if it is too large.
func kindOfNumber(text []byte) chtype.Kind {
	if bytes.ContainsAny(text, ".eE") {
		const digitsOfLargest = 309
		if len(text) >= digitsOfLargest || bytes.ContainsAny(text, "eE") {
			if _, err := strconv.ParseFloat(string(text), 64); err != nil {
				return chtype.Other
			}
		}
		return chtype.Float64
	}
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	switch magnitude, _, fits := column.WholeNumber(digits, 0); {
	case !fits, negative && magnitude > 1<<63:
		return chtype.Other
	case !negative && magnitude >= 1<<63:
		return chtype.UInt64
	}
	return chtype.Int64
}
