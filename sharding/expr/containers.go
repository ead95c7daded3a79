package expr

import (
	"bytes"
	"slices"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

func buildTuple(c *call) *node {
	t := typeOf(chtype.Tuple)
	for _, arg := range c.args {
		t.Elems = append(t.Elems, arg.fullType())
	}
	return c.applyNullAware(t, func(out *vector, args []*vector, rows int) {
		for i, elem := range out.elems {
			elem.appendAll(args[i], rows)
		}
	}, c.args...)
}

func buildTupleElement(c *call) *node {
	t := c.args[0].typ
	position, _ := c.args[1].integer()
	if name, ok := c.args[1].text(); ok {
		position = int64(slices.Index(t.Names, name)) + 1
	}
	if t.Kind != chtype.Tuple || position < 1 || position > int64(len(t.Elems)) {
		return nil
	}
	return c.applyNullAware(t.Elems[position-1], func(out *vector, args []*vector, rows int) {
		out.appendAll(args[0].elems[position-1], rows)
	}, c.args[0])
}

func buildArray(c *call) *node {
	t, items := c.unify(c.args)
	if t == nil {
		return nil
	}
	array := &chtype.Type{Kind: chtype.Array, Elems: []*chtype.Type{t}}
	return c.applyNullAware(array, func(out *vector, args []*vector, rows int) {
		for row := range rows {
			for _, item := range args {
				out.elems[0].appendRow(item, row)
			}
			out.endList(len(args))
		}
	}, items...)
}

func buildEmptyMap(*call) *node {
	return constantZero(&chtype.Type{Kind: chtype.Map, Elems: []*chtype.Type{typeOf(chtype.Nothing), typeOf(chtype.Nothing)}})
}

func buildElement(c *call) *node {
	list, key := c.args[0], c.args[1]
	if layoutOf(list.typ) != listLayout || key.nullable {
		return nil
	}
	find := elementFinder(list.typ, key)
	last := len(list.typ.Elems) - 1
	t := list.typ.Elems[last]
	if find == nil || holds(t, chtype.Nothing) {
		return nil
	}
	// What the server gives for a missing element of these is not always their zero.
	missing := noFault
	if !t.IsNullable() && holds(t, chtype.Enum8, chtype.Enum16, chtype.Date32) {
		missing = unsureElement
	}
	return c.applyNullAware(t, func(out *vector, args []*vector, rows int) {
		for row := range rows {
			items := args[0].spans[row]
			if item := find(args[0], args[1], row); item >= items.from && item < items.to {
				out.appendRow(args[0].elems[last], item)
			} else {
				out.appendZero(t)
				out.fail(row, missing)
			}
		}
	}, list, key)
}

// elementFinder returns how to find an element's place; a place outside the row's span means that there is none.
func elementFinder(t *chtype.Type, key *node) func(list, keys *vector, row int) int {
	if t.Kind == chtype.Map {
		return keyFinder(t.Elems[0], key.typ)
	}
	if index, constant := key.integer(); !isInteger(key.typ) || constant && index == 0 {
		return nil
	}
	return func(list, indexes *vector, row int) int {
		items, index := list.spans[row], int64(indexes.words[row])
		switch count := int64(items.to - items.from); {
		case index > 0 && index <= count:
			return items.from + int(index) - 1
		case index < 0 && index >= -count && isSigned(key.typ):
			return items.to + int(index)
		}
		return -1
	}
}

func keyFinder(held, given *chtype.Type) func(list, keys *vector, row int) int {
	integers := isInteger(held) && isInteger(given) && (isSigned(held) || !isSigned(given)) && given.Width() < held.Width()
	if !integers && (!sameType(held, given) || !isInteger(held) && !isKind(held, chtype.String, chtype.UUID)) {
		return nil
	}
	return func(list, keys *vector, row int) int {
		for item := list.spans[row].from; item < list.spans[row].to; item++ {
			if keys.layout == wordLayout && list.elems[0].words[item] == keys.words[row] ||
				keys.layout == textLayout && bytes.Equal(list.elems[0].texts[item], keys.texts[row]) {
				return item
			}
		}
		return -1
	}
}

func buildLength(c *call) *node {
	switch t := c.args[0].typ; {
	case isString(t):
		return c.apply(typeOf(chtype.UInt64), readTexts(func(text []byte) (uint64, fault) { return uint64(len(text)), noFault }), c.args...)
	case layoutOf(t) == listLayout:
		return c.apply(typeOf(chtype.UInt64), wordRows(func(args []*vector, row int) (uint64, fault) {
			return uint64(args[0].spans[row].to - args[0].spans[row].from), noFault
		}), c.args...)
	}
	return nil
}

func buildEmpty(want bool) builder {
	return func(c *call) *node {
		if isKind(c.args[0].typ, chtype.FixedString, chtype.UUID) {
			return c.apply(typeOf(chtype.UInt8), readTexts(func(raw []byte) (uint64, fault) {
				return truth(len(trimPadding(raw)) == 0 == want), noFault
			}), c.args...)
		}
		return c.apply(typeOf(chtype.UInt8), mapWords(func(length uint64) uint64 { return truth(length == 0 == want) }), buildLength(c))
	}
}
