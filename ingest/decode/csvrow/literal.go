package csvrow

import (
	"bytes"
	"encoding/hex"
)

// literal translates arrays, maps and tuples from the server's notation to JSON, which
// passes through unchanged. What is neither comes out as something that is not JSON.
type literal struct {
	out  []byte
	open []byte // the brackets around the present place
}

// pairs stands in literal.open for a map whose keys are containers, which becomes an array of pairs.
const pairs = 'p'

// toJSON returns a text that is valid until the next call.
func (l *literal) toJSON(text []byte) []byte {
	l.out, l.open = l.out[:0], append(l.open[:0], 0)
	isKey := false
	for pos := 0; pos < len(text); {
		c, inside := text[pos], l.open[len(l.open)-1]
		switch c {
		case '\'':
			pos = l.quoted(text, pos+1)
			continue
		case '"':
			pos = l.copyString(text, pos)
			continue
		case '[', '(':
			l.out, l.open, isKey = append(l.out, '['), append(l.open, c), false
		case '{':
			if isKey = pos+1 == len(text) || text[pos+1] != '[' && text[pos+1] != '('; isKey {
				l.out, l.open = append(l.out, c), append(l.open, c)
			} else {
				l.out, l.open = append(l.out, "[["...), append(l.open, pairs)
			}
		case ']', ')', '}':
			if !l.close(inside, c) {
				return append(l.out, '?')
			}
		case ',', ':':
			if isKey = c == ',' && inside == '{'; inside != pairs {
				l.out = append(l.out, c)
			} else if c == ',' {
				l.out = append(l.out, "],["...)
			} else {
				l.out = append(l.out, ',')
			}
		case ' ', '\t', '\r', '\n':
			l.out = append(l.out, c)
		default:
			pos = l.word(text, pos, isKey)
			continue
		}
		pos++
	}
	return l.out
}

func (l *literal) close(inside, closer byte) bool {
	switch {
	case inside == '[' && closer == ']', inside == '(' && closer == ')':
		l.out = append(l.out, ']')
	case inside == '{' && closer == '}':
		l.out = append(l.out, '}')
	case inside == pairs && closer == '}':
		l.out = append(l.out, "]]"...)
	default:
		return false
	}
	l.open = l.open[:len(l.open)-1]
	return true
}

// quoted translates a string from after its opening quote, and returns its end.
func (l *literal) quoted(text []byte, pos int) int {
	out := l.out
	out = append(out, '"')
	for pos < len(text) {
		c, length := text[pos], 1
		if c == '\\' {
			c, length = escape(text[pos:])
		} else if c == '\'' {
			if pos+1 == len(text) || text[pos+1] != c {
				out, pos = append(out, '"'), pos+1
				break
			}
			length = 2
		}
		if pos += length; c < ' ' || c == '"' || c == '\\' {
			out = hex.AppendEncode(append(out, `\u00`...), []byte{c})
		} else {
			out = append(out, c)
		}
	}
	l.out = out
	return pos
}

func (l *literal) copyString(text []byte, start int) int {
	end := start + 1
	for ; end < len(text) && text[end] != '"'; end++ {
		if text[end] == '\\' {
			end++
		}
	}
	end = min(end+1, len(text))
	l.out = append(l.out, text[start:end]...)
	return end
}

// word translates a number or a name, and returns its end.
func (l *literal) word(text []byte, start int, isKey bool) int {
	end := start + 1
	for end < len(text) && (text[end]-'0' < 10 || (text[end]|0x20)-'a' < 26 || text[end] == '.' || text[end] == '-' || text[end] == '+') {
		end++
	}
	word := text[start:end]
	is := func(name string) bool { return len(word) == len(name) && bytes.EqualFold(word, []byte(name)) }
	switch {
	case !isKey && text[end-1] <= '9':
		l.out = append(l.out, word...)
	case isKey, is("nan"), is("-nan"), is("inf"), is("-inf"), is("+inf"):
		l.out = append(append(append(l.out, '"'), word...), '"')
	default:
		l.out = fold(l.out, word) // NULL, True
	}
	return end
}
