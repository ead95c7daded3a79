package catalog

import (
	"errors"
	"fmt"
	"slices"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
)

// The server's definitions are cut into tokens and never parsed as a whole:
// only a few names and numbers are wanted from them.

// distribution is the arguments of a Distributed engine.
type distribution struct {
	cluster string      // may hold macros
	local   chsql.Table // its Database may be empty
	key     string
}

func parseDistributed(engineFull string) (distribution, error) {
	tokens, err := chsql.Scan(engineFull)
	if err != nil {
		return distribution{}, err
	}
	end := slices.IndexFunc(tokens, func(t chsql.Token) bool { return t.Depth == 0 && t.Is(")") })
	if end < 2 || !tokens[1].Is("(") {
		return distribution{}, errors.New("the engine has no arguments")
	}
	args := chsql.Split(tokens[2:end], func(t chsql.Token) bool { return t.Depth == 1 && t.Is(",") })
	if len(args) < 3 {
		return distribution{}, errors.New("the engine has fewer than three arguments")
	}
	var names [3]string
	for i := range names {
		if len(args[i]) != 1 {
			return distribution{}, fmt.Errorf("argument %d of the engine is not a name", i+1)
		}
		names[i] = args[i][0].Text
	}
	d := distribution{cluster: names[0], local: chsql.Table{Database: names[1], Name: names[2]}}
	if len(args) > 3 {
		d.key = chsql.Source(engineFull, args[3])
	}
	return d, nil
}

// parseSettings returns the SETTINGS that end an engine's definition.
func parseSettings(engineFull string) (map[string]string, error) {
	tokens, err := chsql.Scan(engineFull)
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	clauses := chsql.Split(tokens, func(t chsql.Token) bool { return t.Depth == 0 && t.Is("SETTINGS") })
	if len(clauses) == 1 {
		return settings, nil
	}
	for _, pair := range chsql.Split(clauses[len(clauses)-1], func(t chsql.Token) bool { return t.Depth == 0 && t.Is(",") }) {
		if len(pair) < 3 || !pair[1].Is("=") {
			continue
		}
		settings[pair[0].Text] = chsql.Source(engineFull, pair[2:])
		if len(pair) == 3 {
			settings[pair[0].Text] = pair[2].Text
		}
	}
	return settings, nil
}

// parseColumnList returns nil for a list that holds anything but names.
func parseColumnList(list string) (names []string) {
	tokens, _ := chsql.Scan(list) // what cannot be read names no column
	for _, item := range chsql.Split(tokens, func(t chsql.Token) bool { return t.Is(",") }) {
		if len(item) != 1 || !item[0].IsName() {
			return nil
		}
		names = append(names, item[0].Text)
	}
	return names
}

// parseViewTarget returns the table after TO in a materialized view's CREATE
// query. found is false if the view keeps its rows in an inner table.
func parseViewTarget(create string) (target chsql.Table, found bool, err error) {
	tokens, err := chsql.Scan(create)
	if err != nil {
		return chsql.Table{}, false, err
	}
	const nameAt = 3 // after CREATE MATERIALIZED VIEW
	if _, ok := qualifiedName(tokens, nameAt); !ok {
		return chsql.Table{}, false, errors.New("the definition does not start with the view's name")
	}
	for at := nameAt + 3; at < len(tokens); at++ {
		t := tokens[at]
		if t.Is("(") || t.Is("ENGINE") || t.Is("AS") {
			break
		}
		if target, ok := qualifiedName(tokens, at+1); ok && t.Is("TO") {
			return target, true, nil
		}
	}
	return chsql.Table{}, false, nil
}

func qualifiedName(tokens []chsql.Token, at int) (chsql.Table, bool) {
	if at+2 >= len(tokens) || !tokens[at].IsName() || !tokens[at+1].Is(".") || !tokens[at+2].IsName() {
		return chsql.Table{}, false
	}
	return chsql.Table{Database: tokens[at].Text, Name: tokens[at+2].Text}, true
}
