package jsonrow

import (
	"strconv"

	"github.com/chute-ingest/chute/batcher/column"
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
	_, end, _ := column.WholeNumber(data, pos)
	if end == pos {
		return d.malformed(data, pos, "a digit")
	}
	return end
}
