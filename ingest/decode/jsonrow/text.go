package jsonrow

import (
	"unicode/utf16"
	"unicode/utf8"

	"github.com/chute-ingest/chute/internal/marks"
)

// markSpecials finds what ends the plain text of a string: quotes, backslashes and
// control characters. It must precede any reading of data.
func (d *Decoder) markSpecials(data []byte) {
	d.specials.Find(data, marks.Set{A: '"', B: '\\', Below: ' '})
}

// readKey reads a key and its colon. The name is valid until the next string is read.
func (d *Decoder) readKey(data []byte, pos int) (name []byte, end int) {
	if peek(data, pos) != '"' {
		return nil, d.malformed(data, pos, "a key in quotes")
	}
	name, end = d.readString(data, pos)
	return name, d.skipColon(data, end)
}

// readString reads the string at pos. The text is valid until the next one is read.
func (d *Decoder) readString(data []byte, pos int) (text []byte, end int) {
	if end = d.specials.Next(pos + 1); peek(data, end) == '"' {
		return data[pos+1 : end], end + 1
	}
	return d.readEscaped(data, pos, end)
}

// readEscaped reads the string that opens at start and is plain up to pos.
func (d *Decoder) readEscaped(data []byte, start, pos int) ([]byte, int) {
	text := d.text[:0]
	text = append(text, data[start+1:pos]...)
	for peek(data, pos) != '"' {
		r, end := d.escape(data, pos)
		if end == failed {
			return nil, failed
		}
		if utf16.IsSurrogate(r) {
			var low rune
			if hasWord(data, end, `\u`) {
				if low, end = d.escape(data, end); end == failed {
					return nil, failed
				}
			}
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return nil, d.refuse("a string holds half of a surrogate pair, which is no character", data[pos:])
			}
		}
		pos = d.specials.Next(end)
		text = append(utf8.AppendRune(text, r), data[end:pos]...)
	}
	d.text = text
	return text, pos + 1
}

func (d *Decoder) skipString(data []byte, pos int) int {
	for pos = d.specials.Next(pos + 1); peek(data, pos) != '"'; pos = d.specials.Next(pos) {
		if _, pos = d.escape(data, pos); pos == failed {
			return failed
		}
	}
	return pos + 1
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// escape reads what ended a run of plain text and is not a quote.
func (d *Decoder) escape(data []byte, pos int) (r rune, end int) {
	letter := peek(data, pos+1)
	switch {
	case pos == len(data):
		return 0, d.malformed(data, pos, "a closing quote")
	case data[pos] != '\\':
		return 0, d.malformed(data, pos, "an escape in place of a control character")
	case escapes[letter] != 0:
		return rune(escapes[letter]), pos + 2
	case letter != 'u':
		return 0, d.malformed(data, pos+1, "an escape")
	}
	for end = pos + 2; end < pos+6; end++ {
		switch c := peek(data, end); {
		case isDigit(c):
			r = r<<4 | rune(c-'0')
		case (c|0x20)-'a' < 6:
			r = r<<4 | rune((c|0x20)-'a'+10)
		default:
			return 0, d.malformed(data, end, "a hexadecimal digit")
		}
	}
	return r, end
}
