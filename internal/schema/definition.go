package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chute-ingest/chute/internal/chconn"
)

const defaultDatabase = "default"

// ParseTable reads a table's name as people type it: db.table or table, each
// part bare or quoted. A bare part may hold anything but dots, quotes and spaces.
func ParseTable(text string) (chconn.Table, error) {
	tokens, err := tokenize(text)
	if err != nil {
		return chconn.Table{}, err
	}
	var parts []string
	for _, part := range split(tokens, func(t token) bool { return t.is(symbol, ".") }) {
		name := sourceOf(text, part)
		if len(part) == 1 && part[0].kind != symbol {
			name = part[0].value
		} else if strings.ContainsAny(name, "'`\" \t\r\n") {
			name = ""
		}
		parts = append(parts, name)
	}
	if len(parts) == 1 {
		parts = []string{defaultDatabase, parts[0]}
	}
	if len(parts) != 2 || slices.Contains(parts, "") {
		return chconn.Table{}, errors.New("write database.table, with backticks around a name that holds a dot, a quote or a space")
	}
	return chconn.Table{Database: parts[0], Name: parts[1]}, nil
}

// distribution is the arguments of a Distributed engine.
type distribution struct {
	cluster string       // may hold macros
	local   chconn.Table // its Database may be empty
	key     string
}

func parseDistributed(engineFull string) (distribution, error) {
	tokens, err := tokenize(engineFull)
	if err != nil {
		return distribution{}, err
	}
	end := slices.IndexFunc(tokens, func(t token) bool { return t.depth == 0 && t.is(symbol, ")") })
	if end < 2 || !tokens[1].is(symbol, "(") {
		return distribution{}, errors.New("the engine has no arguments")
	}
	args := split(tokens[2:end], func(t token) bool { return t.depth == 1 && t.is(symbol, ",") })
	if len(args) < 3 {
		return distribution{}, errors.New("the engine has fewer than three arguments")
	}
	var names [3]string
	for i := range names {
		if len(args[i]) != 1 {
			return distribution{}, fmt.Errorf("argument %d of the engine is not a name", i+1)
		}
		names[i] = args[i][0].value
	}
	d := distribution{cluster: names[0], local: chconn.Table{Database: names[1], Name: names[2]}}
	if len(args) > 3 {
		d.key = sourceOf(engineFull, args[3])
	}
	return d, nil
}

// parseSettings returns the SETTINGS that end an engine's definition.
func parseSettings(engineFull string) (map[string]string, error) {
	tokens, err := tokenize(engineFull)
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	clauses := split(tokens, func(t token) bool { return t.depth == 0 && t.is(word, "SETTINGS") })
	if len(clauses) == 1 {
		return settings, nil
	}
	for _, pair := range split(clauses[len(clauses)-1], func(t token) bool { return t.depth == 0 && t.is(symbol, ",") }) {
		if len(pair) < 3 || !pair[1].is(symbol, "=") {
			continue
		}
		settings[pair[0].value] = sourceOf(engineFull, pair[2:])
		if len(pair) == 3 {
			settings[pair[0].value] = pair[2].value
		}
	}
	return settings, nil
}

// parseColumnList returns nil for a list that holds anything but names.
func parseColumnList(list string) (names []string) {
	tokens, _ := tokenize(list) // what cannot be read names no column
	for _, item := range split(tokens, func(t token) bool { return t.is(symbol, ",") }) {
		if len(item) != 1 || !item[0].isName() {
			return nil
		}
		names = append(names, item[0].value)
	}
	return names
}

// parseViewTarget returns the table after TO in a materialized view's CREATE
// query. found is false if the view keeps its rows in an inner table.
func parseViewTarget(create string) (target chconn.Table, found bool, err error) {
	tokens, err := tokenize(create)
	if err != nil {
		return chconn.Table{}, false, err
	}
	const nameAt = 3 // after CREATE MATERIALIZED VIEW
	if _, ok := qualifiedName(tokens, nameAt); !ok {
		return chconn.Table{}, false, errors.New("the definition does not start with the view's name")
	}
	for at := nameAt + 3; at < len(tokens); at++ {
		t := tokens[at]
		if t.is(symbol, "(") || t.is(word, "ENGINE") || t.is(word, "AS") {
			break
		}
		if target, ok := qualifiedName(tokens, at+1); ok && t.is(word, "TO") {
			return target, true, nil
		}
	}
	return chconn.Table{}, false, nil
}

func qualifiedName(tokens []token, at int) (chconn.Table, bool) {
	if at+2 >= len(tokens) || !tokens[at].isName() || !tokens[at+1].is(symbol, ".") || !tokens[at+2].isName() {
		return chconn.Table{}, false
	}
	return chconn.Table{Database: tokens[at].value, Name: tokens[at+2].value}, true
}

// split returns the runs between separators, empty ones too.
func split(tokens []token, isSeparator func(token) bool) [][]token {
	var runs [][]token
	start := 0
	for i, t := range tokens {
		if isSeparator(t) {
			runs = append(runs, tokens[start:i])
			start = i + 1
		}
	}
	return append(runs, tokens[start:])
}

func sourceOf(sql string, tokens []token) string {
	if len(tokens) == 0 {
		return ""
	}
	return sql[tokens[0].start:tokens[len(tokens)-1].end]
}
