package jsonrow

import (
	"encoding/binary"
	"math/bits"
	"strconv"
)

const (
	// eachByte times a byte repeats that byte through a word.
	eachByte = 0x0101010101010101
	topBits  = 0x80 * eachByte
)

// peek returns the byte at pos, or 0 if there is none.
func peek(data []byte, pos int) byte {
	if uint(pos) < uint(len(data)) {
		return data[pos]
	}
	return 0
}

func hasWord(data []byte, pos int, word string) bool {
	return len(data)-pos >= len(word) && string(data[pos:pos+len(word)]) == word
}

func isDigit(c byte) bool { return c-'0' < 10 }

func skipSpace(data []byte, pos int) int {
	const spaces = 1<<' ' | 1<<'\t' | 1<<'\r' | 1<<'\n'
	for uint(pos) < uint(len(data)) && data[pos] <= ' ' && uint64(spaces)>>(data[pos]&63)&1 != 0 {
		pos++
	}
	return pos
}

// open enters the array or object at pos and reports whether it has a first item.
func (d *Decoder) open(data []byte, pos int, closer byte) (int, bool) {
	if d.depth >= maxDepth {
		return d.refuse("arrays and objects are nested more than "+strconv.Itoa(maxDepth)+" deep", data[pos:]), false
	}
	if pos = skipSpace(data, pos+1); peek(data, pos) == closer {
		return pos + 1, false
	}
	d.depth++
	return pos, true
}

// next moves from the end of an item, which may be failed, to the next item or
// out of the array or object.
func (d *Decoder) next(data []byte, pos int, closer byte) (int, bool) {
	pos = skipSpace(data, pos)
	switch c := peek(data, pos); {
	case c == ',':
		return skipSpace(data, pos+1), true
	case c == closer:
		d.depth--
		return pos + 1, false
	case pos == failed:
		return failed, false
	}
	return d.malformed(data, pos, "a comma or "+string(closer)), false
}

// skip checks the value at pos and keeps nothing of it.
func (d *Decoder) skip(data []byte, pos int) int {
	var more bool
	switch c := peek(data, pos); {
	case c == '"':
		return d.skipString(data, pos)
	case isDigit(c) || c == '-':
		return d.skipNumber(data, pos)
	case c == '{':
		for pos, more = d.open(data, pos, '}'); more; {
			if peek(data, pos) != '"' {
				return d.malformed(data, pos, "a key in quotes")
			}
			if pos = d.skipColon(data, d.skipString(data, pos)); pos == failed {
				return failed
			}
			pos, more = d.next(data, d.skip(data, skipSpace(data, pos)), '}')
		}
		return pos
	case c == '[':
		for pos, more = d.open(data, pos, ']'); more; {
			pos, more = d.next(data, d.skip(data, pos), ']')
		}
		return pos
	case hasWord(data, pos, "null"), hasWord(data, pos, "true"):
		return pos + 4
	case hasWord(data, pos, "false"):
		return pos + 5
	}
	return d.malformed(data, pos, "a value")
}

// skipColon moves from the end of a key, which may be failed, past its colon.
func (d *Decoder) skipColon(data []byte, pos int) int {
	switch pos = skipSpace(data, pos); {
	case peek(data, pos) == ':':
		return pos + 1
	case pos == failed:
		return failed
	}
	return d.malformed(data, pos, "a colon")
}

func (d *Decoder) skipNumber(data []byte, pos int) int {
	if data[pos] == '-' {
		pos++
	}
	if peek(data, pos) == '0' {
		pos++
	} else {
		pos = d.skipDigits(data, pos)
	}
	if peek(data, pos) == '.' {
		pos = d.skipDigits(data, pos+1)
	}
	if peek(data, pos)|0x20 == 'e' {
		if sign := peek(data, pos+1); sign == '+' || sign == '-' {
			pos++
		}
		pos = d.skipDigits(data, pos+1)
	}
	return pos
}

func (d *Decoder) skipDigits(data []byte, pos int) int {
	start := pos
	for isDigit(peek(data, pos)) {
		pos++
	}
	if pos == start {
		return d.malformed(data, pos, "a digit")
	}
	return pos
}

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// wholeNumber reads a number of digits alone that fits in 64 bits. For anything
// else, valid or not, it returns failed without a fault.
func wholeNumber(data []byte, start int) (value uint64, end int) {
	for end = start; ; {
		var word uint64
		if len(data)-end >= 8 {
			word = binary.LittleEndian.Uint64(data[end:])
		} else {
			word = lastWord(data, end)
		}
		word ^= '0' * eachByte
		count := bits.TrailingZeros64((word|(word+0x76*eachByte))&topBits) / 8
		// With the digits at the top of the word, pairs, fours and all eight are summed in turn.
		word <<= 64 - 8*uint(count)
		word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
		word = (word*100 + word>>16) & 0x0000ffff0000ffff
		word = (word*10000 + word>>32) & 0xffffffff
		overflow, shifted := bits.Mul64(value, powersOfTen[count])
		if value = shifted + word; overflow != 0 || value < shifted {
			return 0, failed
		}
		if end += count; count < 8 {
			break
		}
	}
	if after := peek(data, end); end == start || after == '.' || after|0x20 == 'e' || data[start] == '0' && end > start+1 {
		return 0, failed
	}
	return value, end
}

// lastWord returns the fewer than 8 bytes from pos to the end, and then zeros.
func lastWord(data []byte, pos int) (word uint64) {
	for i := len(data) - 1; i >= pos; i-- {
		word = word<<8 | uint64(data[i])
	}
	return word
}
