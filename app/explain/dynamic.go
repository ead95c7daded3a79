package explain

import (
	"encoding/binary"
	"slices"

	"github.com/chute-ingest/chute/batcher/column"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// isShared reports whether a row of a Dynamic is in its first String member, which
// holds values of any type, each after its type, in the server's binary forms.
func (v *Values) isShared(member *Values) bool {
	return v.is(chtype.Dynamic) && member == v.elems[slices.IndexFunc(v.elems, func(elem *Values) bool { return elem.is(chtype.String) })]
}

// sharedValue reads what column.AppendTyped has written.
type sharedValue struct {
	rest    []byte
	dynamic *Values
}

func (s *sharedValue) take(n int) (taken []byte) {
	taken, s.rest = s.rest[:n], s.rest[n:]
	return taken
}

func (s *sharedValue) count() int {
	n, size := binary.Uvarint(s.rest)
	s.take(size)
	return int(n)
}

// appendValue appends a value of type t as a literal or, if it is a single one and not quoted, as text.
func (s *sharedValue) appendValue(dst []byte, t *chtype.Type, quoted bool) []byte {
	switch t.Kind {
	case chtype.Dynamic:
		t, s.rest = chtype.ReadCode(s.rest)
		return s.appendValue(dst, t, quoted)
	case chtype.Nothing:
		return append(dst, "NULL"...)
	case chtype.Nullable:
		if s.take(1)[0] != 0 {
			return append(dst, "NULL"...)
		}
		return s.appendValue(dst, t.Elems[0], quoted)
	case chtype.Array, chtype.Tuple:
		brackets, items := "()", t.Elems
		if t.Kind == chtype.Array {
			brackets, items = "[]", slices.Repeat(t.Elems, s.count())
		}
		dst = append(dst, brackets[0])
		for i, item := range items {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = s.appendValue(dst, item, true)
		}
		return append(dst, brackets[1])
	default:
		return s.appendSingle(dst, t, quoted)
	}
}

func (s *sharedValue) appendSingle(dst []byte, t *chtype.Type, quoted bool) []byte {
	size := t.Width()
	if t.Kind == chtype.String {
		size = s.count()
	}
	// A Dynamic's members know the zone of its times.
	zone := s.dynamic.elems[slices.IndexFunc(s.dynamic.elems, func(elem *Values) bool { return elem.is(chtype.DateTime) })].column.Zone()
	single, err := column.New(column.Spec{Type: t, Zone: zone})
	var values *Values
	if err == nil {
		single.AppendRaw(s.take(size))
		values, err = NewValues(single)
	}
	switch {
	case err != nil:
		return append(dst, "("+err.Error()+")"...)
	case quoted:
		return values.appendLiteral(dst, 0)
	default:
		return append(dst, values.Text(0)...)
	}
}
