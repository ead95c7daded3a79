package schema

import (
	"errors"
	"strconv"
	"strings"
)

// The server's definitions are cut into tokens and never parsed as a whole.
// Only a few names and numbers are wanted from them, and a TTL or a view's
// SELECT may use syntax that no parser but the server's own knows.

type tokenKind int

const (
	word       tokenKind = iota // a keyword, a bare name or a number
	quotedName                  // in backticks or double quotes
	literal                     // in single quotes
	symbol                      // any other byte
)

type token struct {
	kind       tokenKind
	value      string // without quotes and escapes
	start, end int    // in the source
	depth      int    // of the brackets around it; a bracket stands outside itself
}

func (t token) is(kind tokenKind, value string) bool { return t.kind == kind && t.value == value }

func (t token) isName() bool { return t.kind == word || t.kind == quotedName }

func tokenize(sql string) ([]token, error) {
	var tokens []token
	depth := 0
	for at := 0; at < len(sql); {
		c := sql[at]
		t := token{kind: symbol, value: sql[at : at+1], start: at, end: at + 1, depth: depth}
		switch {
		case strings.IndexByte(" \t\r\n", c) >= 0:
			at++
			continue
		case c == '\'' || c == '`' || c == '"':
			value, length, err := unquote(sql[at:])
			if err != nil {
				return nil, err
			}
			t.kind, t.value, t.end = quotedName, value, at+length
			if c == '\'' {
				t.kind = literal
			}
		case isWordByte(c):
			for t.end < len(sql) && isWordByte(sql[t.end]) {
				t.end++
			}
			t.kind, t.value = word, sql[at:t.end]
		case c == '(' || c == '[' || c == '{':
			depth++
		case c == ')' || c == ']' || c == '}':
			depth--
			t.depth = depth
		}
		tokens = append(tokens, t)
		at = t.end
	}
	return tokens, nil
}

func isWordByte(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

// unquote reads the quoted text at the start of sql, and returns its length there.
func unquote(sql string) (value string, length int, err error) {
	mark := sql[0]
	var text []byte
	for at := 1; at < len(sql); at++ {
		c, more := sql[at], at+1 < len(sql)
		switch {
		case c == '\\' && more:
			unescaped, used := unescape(sql[at+1:])
			text = append(text, unescaped...)
			at += used
		case c == mark && more && sql[at+1] == mark:
			text = append(text, mark)
			at++
		case c == mark:
			return string(text), at + 1, nil
		default:
			text = append(text, c)
		}
	}
	return "", 0, errors.New("a quote is not closed")
}

// unescape reads what follows a backslash.
func unescape(rest string) (text string, used int) {
	const letters, controls = "0abefnrtv", "\x00\a\b\x1b\f\n\r\t\v"
	if i := strings.IndexByte(letters, rest[0]); i >= 0 {
		return controls[i : i+1], 1
	}
	if rest[0] == 'x' && len(rest) >= 3 {
		if b, err := strconv.ParseUint(rest[1:3], 16, 8); err == nil {
			return string([]byte{byte(b)}), 3
		}
	}
	if strings.IndexByte("\\'\"`/=", rest[0]) >= 0 {
		return rest[:1], 1
	}
	return `\` + rest[:1], 1
}
