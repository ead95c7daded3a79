package expr

import (
	"fmt"
	"slices"
	"strings"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
)

// Limits on an expression. The server's defaults are 256 KiB for a query, and 1,000 levels of its parser.
const (
	maxLength = 256 << 10
	maxDepth  = 250
)

var errTooDeep = fmt.Errorf("the expression is nested more than %d deep", maxDepth)

type tokens []chsql.Token

func scan(sql string) (tokens, error) {
	if len(sql) > maxLength {
		return nil, fmt.Errorf("the expression is longer than %d bytes", maxLength)
	}
	list, err := chsql.Scan(sql)
	if slices.ContainsFunc(list, func(t chsql.Token) bool { return t.Depth > maxDepth }) {
		return nil, errTooDeep
	}
	return list, err
}

// is reports whether token i exists and is that symbol or unquoted word.
func (ts tokens) is(i int, text string) bool {
	return i >= 0 && i < len(ts) && (ts[i].Kind == chsql.Symbol || ts[i].Kind == chsql.Word) && strings.EqualFold(ts[i].Text, text)
}

func (ts tokens) isName(i int) bool {
	return i >= 0 && i < len(ts) && ts[i].IsName()
}

func (ts tokens) isCall(i int) bool { return ts.isName(i) && ts.is(i+1, "(") }

// closing returns the place of the bracket that closes the one at i.
func (ts tokens) closing(i int) int {
	end := i + 1
	for ts[end].Depth > ts[i].Depth {
		end++
	}
	return end
}

// rewrite offers each token to replace, which returns new text for that many
// tokens, or for none. Comments and line ends become single spaces.
func (ts tokens) rewrite(sql string, replace func(i int) (text string, count int)) string {
	var out strings.Builder
	for i := 0; i < len(ts); {
		if i > 0 && ts[i].From > ts[i-1].To {
			out.WriteByte(' ')
		}
		text, count := replace(i)
		if count == 0 {
			text, count = sql[ts[i].From:ts[i].To], 1
		}
		out.WriteString(text)
		i += count
	}
	return out.String()
}
