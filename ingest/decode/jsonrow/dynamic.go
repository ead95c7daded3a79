package jsonrow

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode/format"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

const (
	notDynamic = "cannot be stored as Dynamic: "

	// An array of mixed items is read again at each level, so its depth must be small.
	maxDynamicDepth = 32
	// maxTypeParts is the server's default limit on the types that it decodes.
	maxTypeParts = 1000
	// maxShapes bounds the memory that finding a type takes.
	maxShapes = 100 * maxTypeParts
	// The columns of the types met so far are dropped when they have taken about this many bytes.
	maxRemembered = 4 << 20
	bytesPerPart  = 2 << 10
)

// shapes finds the types that the server gives arrays and objects in a Dynamic.
type shapes struct {
	pool []*shape
	used int
	keys []byte // the names of all fields
	// tooLarge is set by a whole number beyond 64 bits, which makes the value a String.
	tooLarge bool

	name  []byte // of the type
	parts int

	level      int // how many values are being read, one inside the other
	targets    map[string]*rememberedType
	remembered int
}

// rememberedType is a column that converts one value at a time.
type rememberedType struct {
	*target
	longest int // of the values that it has held
}

// readDynamic finds the type of an array or an object, reads it into a column of that type, and moves it to c.
func (d *Decoder) readDynamic(data []byte, pos int, c *column.Column) int {
	s := &d.shapes
	s.used, s.keys, s.tooLarge, s.parts = 0, s.keys[:0], false, 0
	found, end := d.infer(data, pos, c, s.level)
	if end == failed {
		return failed
	}
	if s.tooLarge || found.seen == seenObject && len(found.fields) == 0 {
		_ = c.AppendText(data[pos:end]) // a Dynamic takes any text
		return end
	}
	// Each level needs a column of its own.
	s.name = append(append(append(s.name[:0], byte(s.level)), c.Zone().String()...), 0)
	prefix := len(s.name)
	if s.spell(found); s.parts > maxTypeParts {
		return d.refuse(notDynamic+"the value's type has more than "+strconv.Itoa(maxTypeParts)+" parts", data[pos:end])
	}
	t := s.targets[string(s.name)]
	if t == nil {
		// Types are remembered within a limit, so a record pays for those that it brings.
		if d.room -= s.parts * bytesPerPart / 8; d.room < 0 {
			return d.refuseSize()
		}
		if t = s.remember(prefix, c); t == nil {
			return d.refuse(notDynamic+"the value has no type", data[pos:end])
		}
	}
	s.remembered += 8 * max(end-pos-t.longest, 0)
	t.longest = max(t.longest, end-pos)

	t.column.Reset()
	s.level++
	read := d.readValue(data, pos, t.target)
	s.level--
	if s.remembered > maxRemembered {
		s.targets, s.remembered = nil, 0
	}
	if read == failed {
		return failed
	}
	c.AppendTyped(t.column, 0)
	return end
}

func (s *shapes) remember(prefix int, c *column.Column) *rememberedType {
	typ, err := chtype.Parse(string(s.name[prefix:]))
	if err != nil {
		return nil
	}
	scratch, err := column.New(column.Spec{Type: typ, Zone: c.Zone()})
	if err != nil {
		return nil
	}
	if s.targets == nil {
		s.targets = map[string]*rememberedType{}
	}
	t := &rememberedType{target: newTarget(scratch)}
	s.targets[string(s.name)] = t
	s.remembered += s.parts*bytesPerPart + 4*len(s.name)
	return t
}

// infer returns the shape of the value at pos.
func (d *Decoder) infer(data []byte, pos int, c *column.Column, depth int) (*shape, int) {
	s, first := &d.shapes, peek(data, pos)
	if s.used >= maxShapes {
		return nil, d.refuse(format.TooLarge, nil)
	}
	if depth == maxDynamicDepth && (first == '[' || first == '{') {
		return nil, d.refuse(notDynamic+"it is nested more than "+strconv.Itoa(maxDynamicDepth)+" deep", data[pos:])
	}
	found := s.fresh()
	switch first {
	case '[':
		return found, d.inferItems(data, pos, c, depth, found)
	case '{':
		return found, d.inferFields(data, pos, c, depth, found)
	case '"':
		text, end := d.readString(data, pos)
		found.seen = seenKind(c.Guess(text))
		return found, end
	}
	end := d.skip(data, pos)
	switch {
	case end == failed:
	case first == 'n':
		found.seen = seenNull
	case first == 't' || first == 'f':
		found.seen = seenBool
	default:
		kind := kindOfNumber(data[pos:end])
		s.tooLarge = s.tooLarge || kind == chtype.Other
		if found.seen = seenKind(kind); first == '-' {
			found.seen |= seenNegative
		}
	}
	return found, end
}

func (d *Decoder) inferItems(data []byte, pos int, c *column.Column, depth int, array *shape) int {
	s := &d.shapes
	array.seen, array.item = seenArray, s.fresh()
	pos, more := d.open(data, pos, ']')
	for more {
		used, keys := s.used, len(s.keys)
		item, end := d.infer(data, pos, c, depth+1)
		if end != failed && !s.merge(array.item, item) {
			s.used, s.keys = used, s.keys[:keys]
		}
		pos, more = d.next(data, end, ']')
	}
	if array.item.isMixed(false) {
		array.item.seen = seenDynamic
	}
	return pos
}

func (d *Decoder) inferFields(data []byte, pos int, c *column.Column, depth int, object *shape) int {
	s := &d.shapes
	object.seen = seenObject
	pos, more := d.open(data, pos, '}')
	for more {
		key, end := d.readKey(data, pos)
		if end == failed {
			return failed
		}
		f := field{from: len(s.keys), to: len(s.keys) + len(key)}
		s.keys = append(s.keys, key...)
		place, repeated := s.find(object, f)
		switch {
		case repeated || len(key) == 0 || bytes.Equal(key, []byte("null")):
			return d.refuse(notDynamic+`a key appears twice, is empty or is "null", and cannot name a part of a Tuple`, data[pos:end])
		case len(object.fields) == maxTypeParts:
			return d.refuse(notDynamic+"an object has more than "+strconv.Itoa(maxTypeParts)+" keys", data[pos:])
		}
		f.shape, end = d.infer(data, skipSpace(data, end), c, depth+1)
		object.fields = slices.Insert(object.fields, place, f)
		pos, more = d.next(data, end, '}')
	}
	return pos
}
