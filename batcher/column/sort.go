package column

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// IsSortable reports whether a Sorter orders values of t as the server does, and
// takes the same ones for equal.
func IsSortable(t *chtype.Type) bool {
	kind := t.Unwrap().Kind
	return !t.IsNullable() && (kind.IsInteger() || isSignedOnWire(kind) || slices.Contains([]chtype.Kind{
		chtype.Bool, chtype.Date, chtype.DateTime, chtype.UUID, chtype.IPv4, chtype.String, chtype.FixedString,
	}, kind))
}

func isSignedOnWire(kind chtype.Kind) bool {
	return kind.IsSigned() || kind == chtype.Decimal || kind == chtype.Date32 || kind == chtype.DateTime64 || kind == chtype.Enum8 || kind == chtype.Enum16
}

// Sorter finds the order of rows, and keeps its memory for the next time. It is for one goroutine.
//
// A row's key is a sequence of words. Rows are sorted by the leading bits in which
// their first words differ, and each run that this leaves tied is sorted in turn.
type Sorter struct {
	keys []*Column
	// items hold a row in their low half, and what it is being sorted by in the high one.
	items, words []uint64
	counts       [2][1 << digitBits]uint32
}

const (
	digitBits = 12
	// Fewer rows are compared, not counted.
	leastCounted = 256
	// textPerWord leaves a word's last byte for the number of bytes that were left.
	textPerWord = 7
)

// Order returns the rows in the order of keys, which are IsSortable, with equal ones
// as they stand. It reuses the memory of order.
func (s *Sorter) Order(order []uint32, keys []*Column) []uint32 {
	rows := keys[0].Rows()
	s.keys, s.items, s.words, order = keys, s.items[:0], s.words[:0], order[:0]
	extend(&s.words, rows)
	for row := range extend(&s.items, rows) {
		s.items[row] = uint64(row)
	}
	s.sort(s.items, s.words, 0, 0)
	for i := range extend(&order, rows) {
		order[i] = uint32(s.items[i])
	}
	s.keys = nil
	return order
}

// Held returns the bytes that are kept for the next time.
func (s *Sorter) Held() int { return 8 * (cap(s.items) + cap(s.words)) }

// sort orders items, which are equal before the given word of the given key. words is as much room.
func (s *Sorter) sort(items, words []uint64, key, depth int) {
	if len(items) < 2 || key == len(s.keys) {
		return
	}
	c := s.keys[key]
	least, most := c.sortWords(words, items, depth)
	for ; least == most; least, most = c.sortWords(words, items, depth) {
		if key, depth = c.wordAfter(key, depth, least); key == len(s.keys) {
			return
		}
		c = s.keys[key]
	}
	width := min(bits.Len64(most-least), 2*digitBits)
	shift := bits.Len64(most-least) - width
	for i, word := range words {
		items[i] = (word-least)>>shift<<32 | items[i]&math.MaxUint32
	}
	if len(items) < leastCounted {
		slices.Sort(items)
	} else {
		s.count(items, words, (width+1)/2)
	}
	for from := 0; from < len(items); {
		to, lead := from+1, items[from]>>32
		for to < len(items) && items[to]>>32 == lead {
			to++
		}
		switch {
		case to-from == 1:
		case shift > 0:
			s.sort(items[from:to], words[from:to], key, depth)
		default:
			nextKey, nextDepth := c.wordAfter(key, depth, least+lead)
			s.sort(items[from:to], words[from:to], nextKey, nextDepth)
		}
		from = to
	}
}

// count is a radix sort of items by two digits of the given size.
func (s *Sorter) count(items, spare []uint64, size int) {
	mask := uint64(1)<<size - 1
	low, high := s.counts[0][:mask+1], s.counts[1][:mask+1]
	clear(low)
	clear(high)
	for _, item := range items {
		low[item>>32&mask]++
		high[item>>(32+size)&mask]++
	}
	for pass, places := range [][]uint32{low, high} {
		var at uint32
		for digit, n := range places {
			places[digit], at = at, at+n
		}
		shift := (32 + pass*size) & 63
		for _, item := range items {
			place := &places[item>>shift&mask]
			spare[*place] = item
			*place++
		}
		items, spare = spare, items
	}
}

func (c *Column) isText() bool { return c.kind == chtype.String || c.kind == chtype.FixedString }

// sortWords gives each item's row a word that sorts as that part of its value does.
func (c *Column) sortWords(words, items []uint64, depth int) (least, most uint64) {
	var sign uint64
	if depth == 0 && isSignedOnWire(c.kind) {
		sign = 1 << (8*min(c.size, 8) - 1)
	}
	least, isText := uint64(math.MaxUint64), c.isText()
	for i, item := range items {
		var word uint64
		switch value := c.Raw(int(uint32(item))); {
		case isText:
			value = value[textPerWord*depth:]
			word = bits.ReverseBytes64(wordAt(value, 0))&^0xff | uint64(min(len(value), textPerWord+1))
		case len(value) > 8:
			word = binary.LittleEndian.Uint64(value[len(value)-8*(depth+1):]) ^ sign
		default:
			word = wordAt(value, 0) ^ sign
		}
		words[i], least, most = word, min(least, word), max(most, word)
	}
	return least, most
}

// wordAfter says which word decides between rows that are tied in the given one.
func (c *Column) wordAfter(key, depth int, tied uint64) (nextKey, nextDepth int) {
	if c.isText() && byte(tied) > textPerWord || !c.isText() && 8*(depth+1) < c.size {
		return key, depth + 1
	}
	return key + 1, 0
}
