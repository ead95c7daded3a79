package expr

import (
	"bytes"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// bytesOf returns a value that is not made of others as the String of its bytes in memory.
func (c *call) bytesOf(n *node) *node {
	if n.typ.Kind == chtype.String {
		return n
	}
	return c.apply(typeOf(chtype.String), copyBytes, n)
}

func copyBytes(out *vector, args []*vector, rows int) {
	textRows(func(dst []byte, args []*vector, row int) ([]byte, fault) {
		return args[0].appendBytes(dst, row), noFault
	})(out, args, rows)
}

func trimPadding(text []byte) []byte { return bytes.TrimRight(text, "\x00") }

func canReinterpret(t *chtype.Type) bool {
	return isString(t) || isFloat(t) || t.Kind.IsInteger() || isKind(t, chtype.Bool, chtype.UUID, chtype.Date, chtype.DateTime)
}

func buildReinterpretAs(kind chtype.Kind) builder {
	return func(c *call) *node {
		to := typeOf(kind)
		if kind == chtype.FixedString {
			to.Length = c.args[0].typ.Width()
		}
		return c.reinterpret(c.args[0], to)
	}
}

func buildReinterpret(c *call) *node { return c.reinterpret(c.args[0], c.typeArgument(1)) }

func (c *call) reinterpret(n *node, to *chtype.Type) *node {
	switch {
	case to == nil || !canReinterpret(n.typ) || !canReinterpret(to) || to.Kind == chtype.Bool:
		return nil
	case to.Kind == chtype.FixedString && (to.Length == 0 || to.Length != n.typ.Width()):
		return nil
	case to.Kind == chtype.String && n.typ.Kind != chtype.String:
		return c.apply(to, sliceTexts(func(raw []byte, _ []*vector, _ int) []byte { return trimPadding(raw) }), c.bytesOf(n))
	case layoutOf(to) == textLayout:
		return c.apply(to, copyBytes, n)
	}
	w := wordOf(to)
	return c.apply(to, readTexts(func(raw []byte) (uint64, fault) { return w.wrap(littleEndian(raw)), noFault }), c.bytesOf(n))
}
