package expr

import (
	"fmt"
	"slices"
	"strings"
	"time"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
)

// Usage says what the value of an expression depends on.
type Usage struct {
	// Columns are those it names, and those that their own expressions name, in the table's order.
	Columns []string
	// Clock is set by the functions that PinClock replaces.
	Clock bool
	// Random is set by functions that draw a new value each time, such as rand and generateUUIDv7.
	Random bool
}

// Analyze finds what any SQL expression depends on, also one that cannot be compiled.
func Analyze(sql string, t Table) (Usage, error) {
	var usage Usage
	pending, err := usage.read(sql, t)
	if err != nil {
		return Usage{}, err
	}
	seen := map[string]bool{}
	for ; len(pending) > 0; pending = pending[1:] {
		column := pending[0]
		if seen[column.Name] {
			continue
		}
		seen[column.Name] = true
		named, err := usage.read(column.Expression, t)
		if err != nil {
			return Usage{}, column.describe(err)
		}
		pending = append(pending, named...)
	}
	for _, column := range t.Columns {
		if seen[column.Name] {
			usage.Columns = append(usage.Columns, column.Name)
		}
	}
	return usage, nil
}

// read notes the functions of one expression and returns the columns that it names.
func (u *Usage) read(sql string, t Table) ([]Input, error) {
	ts, err := scan(sql)
	if err != nil {
		return nil, err
	}
	var named []Input
	shadowedUntil := map[string]int{} // by the parameter of a lambda
	for i := 0; i < len(ts); i++ {
		if parameters, arrow := ts.lambdaAt(i); parameters != nil {
			end := ts.argumentEnd(arrow)
			for _, name := range parameters {
				shadowedUntil[name] = max(shadowedUntil[name], end)
			}
		}
		_, clockTokens := ts.clockAt(i, t, "")
		switch {
		case clockTokens > 0:
			u.Clock = true
		case ts.isCall(i):
			u.Random = u.Random || isRandom(ts[i].Text)
		case ts.isName(i) && !ts.is(i-1, ".") && !ts.is(i-1, "::") && !ts.is(i-1, "AS") && i >= shadowedUntil[ts[i].Text]:
			path := []string{ts[i].Text}
			for ; ts.is(i+1, ".") && ts.isName(i+2); i += 2 {
				path = append(path, ts[i+2].Text)
			}
			// The server also reads a quoted `a.b` as an element of a.
			if column, _, ok := t.columnAt(strings.Split(strings.Join(path, "."), ".")); ok {
				named = append(named, column)
			}
		}
	}
	return named, nil
}

// lambdaAt returns the parameters of a lambda that starts at token i, and the place of its arrow.
func (ts tokens) lambdaAt(i int) (parameters []string, arrow int) {
	if ts.isName(i) && ts.is(i+1, "->") {
		return []string{ts[i].Text}, i + 1
	}
	if !ts.is(i, "(") {
		return nil, 0
	}
	for ; ts.isName(i+1) && (parameters == nil || ts.is(i, ",")); i += 2 {
		parameters = append(parameters, ts[i+1].Text)
	}
	if ts.is(i, ")") && ts.is(i+1, "->") {
		return parameters, i + 1
	}
	return nil, 0
}

// argumentEnd returns the place of the comma or bracket that ends the argument around token i.
func (ts tokens) argumentEnd(i int) int {
	end := i + 1
	for ; end < len(ts) && ts[end].Depth >= ts[i].Depth; end++ {
		if ts[end].Depth == ts[i].Depth && (ts.is(end, ",") || ts.is(end, "->")) {
			break
		}
	}
	return end
}

func isRandom(function string) bool {
	name := strings.ToLower(function)
	return strings.HasPrefix(name, "rand") || strings.HasPrefix(name, "generate") || slices.Contains(
		[]string{"datetimetouuidv7", "fuzzbits", "arrayshuffle", "arraypartialshuffle", "arrayrandomsample"}, name)
}

// PinClock replaces now(), now64(), today() and their like by constants of the same type.
func PinClock(sql string, t Table, now time.Time) (string, error) {
	return expandClock(sql, t, fmt.Sprintf("fromUnixTimestamp64Nano(toInt64(%d))", now.UnixNano()))
}

// expandClock writes every clock function in terms of instant, which is SQL for a DateTime64(9).
func expandClock(sql string, t Table, instant string) (string, error) {
	ts, err := scan(sql)
	if err != nil {
		return "", err
	}
	return ts.rewrite(sql, func(i int) (string, int) { return ts.clockAt(i, t, instant) }), nil
}

// clockAt returns the replacement for a clock function at token i, and the number
// of tokens that it replaces. Arguments, if there are any, stay behind it.
func (ts tokens) clockAt(i int, t Table, instant string) (string, int) {
	if !ts.isName(i) || ts.is(i-1, ".") {
		return "", 0
	}
	name := strings.ToLower(ts[i].Text)
	var head, tail string // the tail stands in for absent arguments
	switch name {
	case "now", "nowinblock", "current_timestamp", "localtimestamp":
		head, tail = "toDateTime("+instant, ")"
	case "now64", "nowinblock64":
		head, tail = "toDateTime64("+instant, ", 3)"
	case "utctimestamp", "utc_timestamp":
		head, tail = "toDateTime("+instant, ", 'UTC')"
	case "today", "curdate", "current_date":
		head, tail = "toDate("+instant, ")"
	case "yesterday":
		head, tail = "minus(toDate("+instant, "), 1)"
	case "localtime":
		head, tail = "CAST(toDateTime("+instant, "), 'Time')"
	default:
		return "", 0
	}
	switch _, isColumn := t.Column(ts[i].Text); {
	case ts.isCall(i) && ts.is(i+2, ")"):
		return head + tail, 3
	case ts.isCall(i):
		return head + ", ", 2
	case !isColumn && ts[i].Kind == chsql.Word && (strings.HasPrefix(name, "current_") || strings.HasPrefix(name, "local")):
		return head + tail, 1 // standard SQL writes these without brackets
	}
	return "", 0
}
