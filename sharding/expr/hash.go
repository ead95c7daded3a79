package expr

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/dgryski/go-jump"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// A digest is a hash of up to 128 bits.
type digest struct{ low, high uint64 }

func (d digest) appendTo(dst []byte) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, d.low), d.high)
}

// A hasher is one of the server's functions that hash any number of values of any type.
type hasher struct {
	width int // of the result, in bytes
	bytes func([]byte) digest
	// mix joins the hashes of two values. Nil means to hash their bytes.
	mix func(a, b uint64) uint64
	// numbersAsIntegers says that integers, floats and dates go through intHash64.
	numbersAsIntegers bool
	// longest, if set, is the length beyond which the server's hash of a text depends on its processor.
	longest int
}

func (h *hasher) build(c *call) *node {
	if !c.allArgs(func(t *chtype.Type) bool { return !holds(t, chtype.Nothing, chtype.Other) }) {
		return nil
	}
	if !c.allArgs(func(t *chtype.Type) bool { return !holds(t, chtype.Nullable) }) {
		c.relyOn(hashOfNullableElements())
	}
	if h.width == 16 {
		return c.apply(fixedString(16), h.hashRows, c.args...)
	}
	if c.name == "cityHash64" && c.allArgs(isPlainNumber) {
		return c.apply(typeOf(chtype.UInt64), cityHashNumbers, c.args...)
	}
	return c.apply(integerType(false, h.width), h.hashRows, c.args...)
}

// isPlainNumber is true of the types that the server hashes as numbers rather than as bytes.
func isPlainNumber(t *chtype.Type) bool {
	return t.Width() <= 8 && t.Width() > 0 && !isKind(t, chtype.FixedString, chtype.Decimal, chtype.DateTime64)
}

// cityHashNumbers is hashRows for the commonest keys, a column at a time.
func cityHashNumbers(out *vector, args []*vector, rows int) {
	hashes, w := out.makeWords(rows), wordOf(args[0].typ)
	for row, x := range args[0].words[:rows] {
		hashes[row] = intHash64(w.bits(x))
	}
	for _, arg := range args[1:] {
		w = wordOf(arg.typ)
		for row, x := range arg.words[:rows] {
			hashes[row] = mixCity(hashes[row], intHash64(w.bits(x)))
		}
	}
}

func (h *hasher) hashRows(out *vector, args []*vector, rows int) {
	for row := range rows {
		s := hashState{hasher: h, out: out, row: row}
		for _, arg := range args {
			s.addValue(arg, row)
		}
		if h.width == 16 {
			out.endText(s.sum.appendTo(out.arena))
		} else {
			out.words = append(out.words, s.sum.low)
		}
	}
}

type hashState struct {
	*hasher
	out     *vector
	row     int
	sum     digest
	started bool
}

// hashScratch hashes what was appended to the arena, and leaves the arena as it was but for its capacity.
func (s *hashState) hashScratch(grown []byte) digest {
	used := len(s.out.arena)
	s.out.arena = grown[:used]
	return s.bytes(grown[used:])
}

func (s *hashState) add(d digest) {
	switch {
	case !s.started:
		s.sum, s.started = d, true
	case s.mix != nil:
		s.sum.low = s.mix(s.sum.low, d.low)
	case s.width == 16:
		s.sum = s.hashScratch(d.appendTo(s.sum.appendTo(s.out.arena)))
	default:
		s.sum = s.hashScratch(digest{s.sum.low, d.low}.appendTo(s.out.arena))
	}
}

// addElement adds a value inside an array or tuple, where NULL has a hash of its own.
func (s *hashState) addElement(v *vector, row int) {
	switch {
	case !v.isNull(row):
		s.addValue(v, row)
	case s.width == 4:
		s.add(digest{low: nullHashLow & math.MaxUint32})
	default:
		s.add(digest{nullHashLow, nullHashHigh})
	}
}

const nullHashLow, nullHashHigh = 0xc58ad2da03d9a871, 0x5715f196cbea7a40

func (s *hashState) addValue(v *vector, row int) {
	switch v.layout {
	case textLayout:
		s.add(s.bytes(v.texts[row]))
		if s.longest > 0 && len(v.texts[row]) > s.longest {
			s.out.fail(s.row, unsureHash)
		}
	case wordLayout:
		if s.numbersAsIntegers && isPlainNumber(v.typ) {
			s.add(digest{low: intHash64(wordOf(v.typ).bits(v.words[row]))})
		} else {
			s.add(s.hashScratch(v.appendBytes(s.out.arena, row)))
		}
	case tupleLayout:
		for _, elem := range v.elems {
			s.addElement(elem, row)
		}
	case listLayout:
		items := v.spans[row]
		if count := uint64(items.to - items.from); s.width == 8 {
			s.add(digest{low: intHash64(count)})
		} else {
			s.add(digest{low: intHash32(count)})
		}
		for item := items.from; item < items.to; item++ {
			outer := s.sum // an item is hashed by itself first
			s.started = false
			for _, elem := range v.elems {
				s.addElement(elem, item)
			}
			inner := s.sum
			s.sum = outer
			s.add(inner)
		}
	}
}

func takesIntHash(t *chtype.Type) bool {
	return isInteger(t) || isSmallDecimal(t) || isKind(t, chtype.Date, chtype.Date32, chtype.DateTime, chtype.IPv4)
}

func buildIntHash32(c *call) *node {
	if !c.allArgs(takesIntHash) {
		return nil
	}
	return c.apply(typeOf(chtype.UInt32), mapWords(intHash32), c.args...)
}

func buildIntHash64(c *call) *node {
	if !c.allArgs(takesIntHash) {
		return nil
	}
	return c.apply(typeOf(chtype.UInt64), func(out *vector, args []*vector, rows int) {
		hashes := out.makeWords(rows)
		for row, x := range args[0].words[:rows] {
			hashes[row] = intHash64(x)
		}
	}, c.args...)
}

func buildCRC32(c *call) *node {
	if !c.allArgs(isString) {
		return nil
	}
	if c.args[0].typ.Kind == chtype.FixedString {
		c.relyOn(fixedStringCRC())
	}
	return c.apply(typeOf(chtype.UInt32), readTexts(func(text []byte) (uint64, fault) {
		return uint64(crc32.ChecksumIEEE(text)), noFault
	}), c.args...)
}

func buildJavaHash(c *call) *node {
	result, t := typeOf(chtype.Int32), c.args[0].typ
	switch {
	case t.Kind == chtype.Int64:
		return c.apply(result, mapWords(func(x uint64) uint64 { return uint64(int32(x ^ x>>32)) }), c.args...)
	case isSigned(t) && isPlainNumber(t):
		return c.apply(result, copyFirst, c.args...)
	case len(t.Elems) > 0 || t.Width() == 0 && !isString(t) || isPlainNumber(t) && !isFloat(t) && t.Kind != chtype.IPv4:
		return nil // the server refuses unsigned numbers, and more than one value
	}
	return c.apply(result, readTexts(func(text []byte) (uint64, fault) { return uint64(javaHash(text)), noFault }), c.bytesOf(c.args[0]))
}

func buildHiveHash(c *call) *node {
	if !c.allArgs(isString) {
		return nil
	}
	return c.apply(typeOf(chtype.Int32), mapWords(func(x uint64) uint64 { return x & math.MaxInt32 }), buildJavaHash(c))
}

func buildJumpHash(c *call) *node {
	buckets, ok := c.args[1].integer()
	if !ok || buckets < 1 || buckets > math.MaxInt32 || !isInteger(c.args[0].typ) {
		return nil
	}
	return c.apply(typeOf(chtype.Int32), mapWords(func(x uint64) uint64 { return uint64(jump.Hash(x, int(buckets))) }), c.args[0])
}
