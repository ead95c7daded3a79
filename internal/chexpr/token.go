package chexpr

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Limits on an expression. The server's defaults are 256 KiB for a query, and 1,000 levels of its parser.
const (
	maxLength = 256 << 10
	maxDepth  = 250
)

var errTooDeep = fmt.Errorf("the expression is nested more than %d deep", maxDepth)

type tokenKind uint8

const (
	symbolToken tokenKind = iota
	wordToken
	quotedNameToken
	literalToken
)

// A token is a piece of SQL. Tokens serve where any expression must be handled,
// also one whose syntax the parser lacks.
type token struct {
	kind     tokenKind
	text     string // a quoted name without its quotes and escapes
	from, to int
	depth    int // brackets open around the token; a bracket is outside itself
}

type tokens []token

func scan(sql string) (tokens, error) {
	if len(sql) > maxLength {
		return nil, fmt.Errorf("the expression is longer than %d bytes", maxLength)
	}
	var list tokens
	depth := 0
	for at := 0; at < len(sql); {
		blank, err := blankLength(sql[at:])
		if err != nil {
			return nil, err
		}
		if blank > 0 {
			at += blank
			continue
		}
		kind, length := firstToken(sql[at:])
		if length < 0 {
			return nil, errors.New("a quote is not closed")
		}
		t := token{kind: kind, text: sql[at : at+length], from: at, to: at + length, depth: depth}
		switch {
		case kind == quotedNameToken:
			t.text = unescape(t.text[1:length-1], t.text[0])
		case t.text == "(" || t.text == "[":
			depth++
		case t.text == ")" || t.text == "]":
			depth--
			t.depth--
		}
		if depth < 0 {
			return nil, errors.New("a bracket is closed that was not opened")
		}
		if depth > maxDepth {
			return nil, errTooDeep
		}
		list, at = append(list, t), t.to
	}
	if depth > 0 {
		return nil, errors.New("a bracket is not closed")
	}
	return list, nil
}

// blankLength returns the length of the space or comment that text starts with.
func blankLength(text string) (int, error) {
	const byteOrderMark = "\ufeff"
	switch {
	case strings.IndexByte(" \t\r\n\f\v", text[0]) >= 0:
		return 1, nil
	case strings.HasPrefix(text, byteOrderMark):
		return len(byteOrderMark), nil
	case strings.HasPrefix(text, "--"):
		line, _, _ := strings.Cut(text, "\n")
		return len(line), nil
	case strings.HasPrefix(text, "/*"):
		comment, _, closed := strings.Cut(text[2:], "*/")
		if !closed {
			return 0, errors.New("a comment is not closed")
		}
		return len(comment) + 4, nil
	}
	return 0, nil
}

// firstToken gives a negative length for a quote that is not closed.
func firstToken(text string) (kind tokenKind, length int) {
	switch c := text[0]; {
	case c == '\'':
		return literalToken, quotedLength(text)
	case c == '`' || c == '"':
		return quotedNameToken, quotedLength(text)
	case strings.HasPrefix(text, "->"), strings.HasPrefix(text, "::"):
		return symbolToken, 2
	case !isWordByte(c):
		return symbolToken, 1
	}
	for length < len(text) && isWordByte(text[length]) {
		length++
	}
	if isDigit(text[0]) {
		return literalToken, length
	}
	return wordToken, length
}

func quotedLength(text string) int {
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '\\', text[i] == text[0] && i+1 < len(text) && text[i+1] == text[0]:
			i++
		case text[i] == text[0]:
			return i + 1
		}
	}
	return -1
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isWordByte(c byte) bool {
	return isDigit(c) || c == '_' || c == '$' || c|0x20 >= 'a' && c|0x20 <= 'z'
}

// unescape reads the inside of a quoted string or name.
func unescape(text string, mark byte) string {
	const letters, meanings = "abefnrtv0\\'\"`/=", "\a\b\x1b\f\n\r\t\v\x00\\'\"`/="
	var out []byte
	for i := 0; i < len(text); i++ {
		c := text[i]
		if i+1 == len(text) || c != '\\' && c != mark {
			out = append(out, c)
			continue
		}
		i++
		code, err := strconv.ParseUint(text[i+1:min(i+3, len(text))], 16, 8)
		switch letter := strings.IndexByte(letters, text[i]); {
		case text[i] == 'x' && err == nil && i+2 < len(text):
			out = append(out, byte(code))
			i += 2
		case letter >= 0:
			out = append(out, meanings[letter])
		case text[i] < ' ':
			out = append(out, text[i])
		case text[i] != 'N':
			out = append(out, c, text[i]) // the server keeps the backslash, for LIKE and regular expressions
		}
	}
	return string(out)
}

// quote writes any bytes as a string literal or, with a backtick, as a name.
func quote(text string, mark byte) string {
	out := []byte{mark}
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == mark || c == '\\' {
			const digits = "0123456789abcdef"
			out = append(out, '\\', 'x', digits[c>>4], digits[c&15])
		} else {
			out = append(out, c)
		}
	}
	return string(append(out, mark))
}

// is reports whether token i exists and is that symbol or unquoted word.
func (ts tokens) is(i int, text string) bool {
	return i >= 0 && i < len(ts) && ts[i].kind != quotedNameToken && strings.EqualFold(ts[i].text, text)
}

func (ts tokens) isName(i int) bool {
	return i >= 0 && i < len(ts) && (ts[i].kind == wordToken || ts[i].kind == quotedNameToken)
}

func (ts tokens) isCall(i int) bool { return ts.isName(i) && ts.is(i+1, "(") }

// closing returns the place of the bracket that closes the one at i.
func (ts tokens) closing(i int) int {
	end := i + 1
	for ts[end].depth > ts[i].depth {
		end++
	}
	return end
}

// rewrite offers each token to replace, which returns new text for that many
// tokens, or for none. Comments and line ends become single spaces.
func (ts tokens) rewrite(sql string, replace func(i int) (text string, count int)) string {
	var out strings.Builder
	for i := 0; i < len(ts); {
		if i > 0 && ts[i].from > ts[i-1].to {
			out.WriteByte(' ')
		}
		text, count := replace(i)
		if count == 0 {
			text, count = sql[ts[i].from:ts[i].to], 1
		}
		out.WriteString(text)
		i += count
	}
	return out.String()
}
