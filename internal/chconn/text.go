package chconn

import (
	"fmt"
	"strings"
)

// Table names a table in a database.
type Table struct{ Database, Name string }

// String is the name for people.
func (t Table) String() string { return t.Database + "." + t.Name }

// SQL is the name for a query.
func (t Table) SQL() string { return Identifier(t.Database) + "." + Identifier(t.Name) }

// Literal quotes text as a string literal.
func Literal(text string) string { return quote(text, '\'') }

// Identifier quotes the name of a database, table or column.
func Identifier(name string) string { return quote(name, '`') }

func quote(text string, mark byte) string {
	quoted := append(make([]byte, 0, len(text)+2), mark)
	for i := range len(text) {
		if text[i] == mark || text[i] == '\\' {
			quoted = append(quoted, '\\')
		}
		quoted = append(quoted, text[i])
	}
	return string(append(quoted, mark))
}

func bind(query string, args []string) (string, error) {
	if len(args) == 0 {
		return query, nil
	}
	var bound strings.Builder
	var openQuote byte
	used := 0
	for i := 0; i < len(query); i++ {
		switch c := query[i]; {
		case openQuote == 0 && c == '?':
			if used < len(args) {
				bound.WriteString(Literal(args[used]))
			}
			used++
			continue
		case openQuote == 0 && (c == '\'' || c == '`' || c == '"'):
			openQuote = c
		case openQuote != 0 && c == '\\' && i+1 < len(query):
			bound.WriteByte(c)
			i++
		case c == openQuote:
			openQuote = 0
		}
		bound.WriteByte(query[i])
	}
	if used != len(args) {
		return "", fmt.Errorf("the query takes %d arguments, not %d", used, len(args))
	}
	return bound.String(), nil
}

// firstLine drops the exception's class and the advice that follows its cause.
func firstLine(message, class string) string {
	line, _, _ := strings.Cut(strings.TrimPrefix(message, class+":"), "\n")
	return strings.TrimSpace(line)
}
