// Package sql handles ClickHouse's SQL as text: quotes, escapes and tokens. It
// knows no grammar, and talks to no server.
package sql

import (
	"errors"
	"strconv"
	"strings"
)

// The server reads all of these escapes, and writes those of the first printedEscapes.
const (
	escapeLetters  = "0bfnrt\\aev'\"`/="
	escapedBytes   = "\x00\b\f\n\r\t\\\a\x1b\v'\"`/="
	printedEscapes = 7
)

// Literal quotes text as a string literal, as the server prints one.
func Literal(text string) string { return quote(text, '\'') }

// Identifier quotes the name of a database, table or column, as the server does.
func Identifier(name string) string { return quote(name, '`') }

func quote(text string, mark byte) string {
	out := append(make([]byte, 0, len(text)+2), mark)
	for _, c := range []byte(text) {
		if i := strings.IndexByte(escapedBytes[:printedEscapes], c); i >= 0 {
			out = append(out, '\\', escapeLetters[i])
		} else if c == mark {
			out = append(out, '\\', c)
		} else {
			out = append(out, c)
		}
	}
	return string(append(out, mark))
}

// QuoteInHex quotes text between two marks, with \xNN for each byte that is a mark, a backslash or not
// printable ASCII. Any parser finds the end of that. The seeds of replays depend on its exact form.
func QuoteInHex(text string, mark byte) string {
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

// IsQuote reports whether c opens a string or a quoted name.
func IsQuote(c byte) bool { return c == '\'' || c == '`' || c == '"' }

// Unquote reads the string or quoted name that text starts with, and returns its length there.
func Unquote(text string) (value string, length int, err error) {
	mark := text[0]
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '\\', text[i] == mark && i+1 < len(text) && text[i+1] == mark:
			i++
		case text[i] == mark:
			return Unescape(text[1:i], mark), i + 1, nil
		}
	}
	return "", 0, errors.New("a quote is not closed")
}

// Unescape reads what stands between two marks.
func Unescape(text string, mark byte) string {
	var out []byte
	for i := 0; i < len(text); i++ {
		c := text[i]
		if i+1 == len(text) || c != '\\' && c != mark {
			out = append(out, c)
			continue
		}
		i++
		code, err := strconv.ParseUint(text[i+1:min(i+3, len(text))], 16, 8)
		switch letter := strings.IndexByte(escapeLetters, text[i]); {
		case text[i] == 'x' && err == nil && i+2 < len(text):
			out = append(out, byte(code))
			i += 2
		case letter >= 0:
			out = append(out, escapedBytes[letter])
		case text[i] < ' ':
			out = append(out, text[i])
		case text[i] != 'N':
			out = append(out, c, text[i]) // the server keeps the backslash, for LIKE and regular expressions
		}
	}
	return string(out)
}
