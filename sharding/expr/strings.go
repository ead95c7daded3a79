package expr

import (
	"bytes"
	"crypto/md5"
	"math/bits"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

func buildConcat(c *call) *node {
	t := typeOf(chtype.String)
	if len(c.args) == 1 {
		return c.convert(c.args[0], t)
	}
	parts := make([]*node, len(c.args))
	for i, arg := range c.args {
		if parts[i] = arg; !isString(arg.typ) { // a FixedString keeps its padding
			parts[i] = c.convert(arg, t)
		}
	}
	return c.apply(t, textRows(func(dst []byte, args []*vector, row int) ([]byte, fault) {
		for _, arg := range args {
			dst = append(dst, arg.texts[row]...)
		}
		return dst, noFault
	}), parts...)
}

// buildCase flips the case of the 26 ASCII letters from first on.
func buildCase(first byte) builder {
	return func(c *call) *node {
		if !c.allArgs(isString) {
			return nil
		}
		return c.apply(c.args[0].typ, textRows(func(dst []byte, args []*vector, row int) ([]byte, fault) {
			for _, b := range args[0].texts[row] {
				if b-first < 26 {
					b ^= 'a' - 'A'
				}
				dst = append(dst, b)
			}
			return dst, noFault
		}), c.args...)
	}
}

// position reads an offset or a length, and caps it far beyond any text.
func position(v *vector, row int) int {
	const far = 1 << 30
	if x := v.words[row]; isSigned(v.typ) {
		return int(max(min(int64(x), far), -far))
	}
	return int(min(v.words[row], far))
}

func takesPositions(c *call) bool {
	return isString(c.args[0].typ) && every(c.args[1:], func(n *node) bool {
		value, constant := n.integer()
		return n.typ.Kind.IsInteger() && isInteger(n.typ) && (!isConstant(n) || constant && value == int64(int32(value)))
	})
}

func buildSubstring(c *call) *node {
	if offset, constant := c.args[1].integer(); !takesPositions(c) || constant && offset == 0 {
		return nil
	}
	slice := sliceTexts(func(text []byte, args []*vector, row int) []byte {
		offset := position(args[1], row)
		from, to := offset-1, len(text)
		switch {
		case offset == 0:
			return nil
		case offset < 0:
			from = len(text) + offset
		}
		if len(args) == 3 {
			if length := position(args[2], row); length < 0 {
				to += length
			} else {
				to = min(to, from+length)
			}
		}
		if from = max(from, 0); from >= to {
			return nil
		}
		return text[from:to]
	})
	return c.apply(typeOf(chtype.String), withSmallPositions(slice), c.args...)
}

// withSmallPositions fails the rows whose offset or length is so large that the server's sums may overflow.
func withSmallPositions(slice kernel) kernel {
	return func(out *vector, args []*vector, rows int) {
		slice(out, args, rows)
		for _, arg := range args[1:] {
			for row, x := range arg.words[:rows] {
				if magnitude(x, isSigned(arg.typ)) >= 1<<30 {
					out.fail(row, unsureNumber)
				}
			}
		}
	}
}

// buildEnd is left or right, for a constant length that is not negative.
func buildEnd(left bool) builder {
	return func(c *call) *node {
		length, ok := c.args[1].integer()
		if !ok || length < 0 || !takesPositions(c) {
			return nil
		}
		return c.apply(typeOf(chtype.String), sliceTexts(func(text []byte, _ []*vector, _ int) []byte {
			kept := min(len(text), int(length))
			if left {
				return text[:kept]
			}
			return text[len(text)-kept:]
		}), c.args[0])
	}
}

func buildTrim(trim func([]byte, string) []byte) builder {
	return func(c *call) *node {
		if c.args[0].typ.Kind != chtype.String {
			return nil
		}
		return c.apply(c.args[0].typ, sliceTexts(func(text []byte, _ []*vector, _ int) []byte { return trim(text, " ") }), c.args...)
	}
}

func buildAffix(has func(text, affix []byte) bool) builder {
	return func(c *call) *node {
		if !c.allArgs(func(t *chtype.Type) bool { return t.Kind == chtype.String }) {
			return nil
		}
		return c.apply(typeOf(chtype.UInt8), wordRows(func(args []*vector, row int) (uint64, fault) {
			return truth(has(args[0].texts[row], args[1].texts[row])), noFault
		}), c.args...)
	}
}

func buildReplaceAll(c *call) *node {
	pattern, _ := c.args[1].text()
	replacement, ok := c.args[2].text()
	if pattern == "" || !ok || c.args[0].typ.Kind != chtype.String {
		return nil
	}
	separator := []byte(pattern)
	return c.apply(c.args[0].typ, textRows(func(dst []byte, args []*vector, row int) ([]byte, fault) {
		for text := args[0].texts[row]; ; dst = append(dst, replacement...) {
			before, after, found := bytes.Cut(text, separator)
			if dst, text = append(dst, before...), after; !found {
				return dst, noFault
			}
		}
	}), c.args[0])
}

func buildHex(c *call) *node {
	t := c.args[0].typ
	if !isString(t) && (!isInteger(t) || isSigned(t)) {
		return nil
	}
	const digits = "0123456789ABCDEF"
	return c.apply(typeOf(chtype.String), textRows(func(dst []byte, args []*vector, row int) ([]byte, fault) {
		if args[0].layout == textLayout {
			for _, b := range args[0].texts[row] {
				dst = append(dst, digits[b>>4], digits[b&15])
			}
			return dst, noFault
		}
		x := args[0].words[row]
		for shift := (bits.Len64(x|1)+7)&^7 - 4; shift >= 0; shift -= 4 {
			dst = append(dst, digits[x>>shift&15])
		}
		return dst, noFault
	}), c.args...)
}

func buildMD5(c *call) *node {
	if !c.allArgs(isString) {
		return nil
	}
	return c.apply(fixedString(md5.Size), textRows(func(dst []byte, args []*vector, row int) ([]byte, fault) {
		sum := md5.Sum(args[0].texts[row])
		return append(dst, sum[:]...), noFault
	}), c.args...)
}
