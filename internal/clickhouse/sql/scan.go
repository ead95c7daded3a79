package sql

import (
	"errors"
	"strings"
)

// Kind is a class of tokens.
type Kind uint8

// The kinds.
const (
	Symbol     Kind = iota // one byte, or -> or ::
	Word                   // a keyword or a bare name
	Number                 // a word that starts with a digit
	QuotedName             // in backticks or double quotes
	String
)

// Token is a piece of SQL. Tokens serve where any statement or expression must be
// handled, also one whose syntax no parser but the server's own knows.
type Token struct {
	Kind Kind
	// Text is without quotes and escapes.
	Text string
	// From and To are its place in the source.
	From, To int
	// Depth counts the brackets around it. A bracket is outside itself.
	Depth int
}

// Is reports whether t is that symbol or unquoted word, in that letter case.
func (t Token) Is(text string) bool { return (t.Kind == Symbol || t.Kind == Word) && t.Text == text }

// IsName reports whether t may name something.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == QuotedName }

// Scan leaves out spaces and comments. It fails unless quotes, comments and brackets
// are closed. With an open bracket it still returns the tokens.
func Scan(text string) ([]Token, error) {
	var tokens []Token
	depth := 0
	for at := 0; at < len(text); {
		blank, err := blankLength(text[at:])
		if err != nil {
			return nil, err
		}
		if blank > 0 {
			at += blank
			continue
		}
		t, err := firstToken(text[at:])
		if err != nil {
			return nil, err
		}
		if t.Is(")") || t.Is("]") || t.Is("}") {
			if depth--; depth < 0 {
				return nil, errors.New("a bracket is closed that was not opened")
			}
		}
		t.From, t.To, t.Depth = at, at+t.To, depth
		if t.Is("(") || t.Is("[") || t.Is("{") {
			depth++
		}
		tokens, at = append(tokens, t), t.To
	}
	if depth > 0 {
		return tokens, errors.New("a bracket is not closed")
	}
	return tokens, nil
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

func firstToken(text string) (t Token, err error) {
	switch c, word := text[0], WordLength(text); {
	case IsQuote(c):
		if t.Kind = QuotedName; c == '\'' {
			t.Kind = String
		}
		t.Text, t.To, err = Unquote(text)
		return t, err
	case strings.HasPrefix(text, "->"), strings.HasPrefix(text, "::"):
		t.To = 2
	case word == 0:
		t.To = 1
	case IsDigit(c):
		t.Kind, t.To = Number, word
	default:
		t.Kind, t.To = Word, word
	}
	t.Text = text[:t.To]
	return t, nil
}

// WordLength measures the bare name, keyword or run of digits that text starts with.
func WordLength(text string) int {
	for i := range len(text) {
		if c := text[i]; !IsDigit(c) && c != '_' && c != '$' && (c|0x20 < 'a' || c|0x20 > 'z') {
			return i
		}
	}
	return len(text)
}

// IsDigit reports whether c is a decimal digit.
func IsDigit(c byte) bool { return c >= '0' && c <= '9' }

// Split returns the runs between separators, empty ones too.
func Split(tokens []Token, isSeparator func(Token) bool) [][]Token {
	var runs [][]Token
	start := 0
	for i, t := range tokens {
		if isSeparator(t) {
			runs = append(runs, tokens[start:i])
			start = i + 1
		}
	}
	return append(runs, tokens[start:])
}

// Source returns the stretch of text that a run of its tokens covers.
func Source(text string, tokens []Token) string {
	if len(tokens) == 0 {
		return ""
	}
	return text[tokens[0].From:tokens[len(tokens)-1].To]
}
