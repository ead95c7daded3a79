package audit

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/topology/catalog"
)

// table is what each shard is asked about.
type table struct {
	name chsql.Table
	// engine is without the prefix Replicated.
	engine     string
	replicated bool
	// expires says that a TTL deletes rows.
	expires    bool
	sortingKey []string
	columns    map[string]column
}

type column struct{ typ, kind string }

func chooseTable(target *catalog.Target, typed string) (chsql.Table, error) {
	stores := target.Shards[0].Stores
	if typed != "" {
		name, err := chsql.ParseTable(typed)
		if err == nil && !slices.Contains(stores, name) {
			err = fmt.Errorf("the pipeline's rows are kept in %v", stores)
		}
		if err != nil {
			return name, fmt.Errorf("--table %q: %w", typed, err)
		}
		return name, nil
	}
	if !slices.Contains(stores, target.Local) {
		return target.Local, fmt.Errorf("%s keeps no rows: with --table, name one of %v whose view passes every row on", target.Local, stores)
	}
	return target.Local, nil
}

func describeTable(ctx context.Context, n *node, name chsql.Table) (*table, error) {
	rows, err := n.ask(ctx, "SELECT engine, engine_full, sorting_key FROM system.tables WHERE database = {p1:String} AND name = {p2:String}", name.Database, name.Name)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("%s has no table %s", n.replica.Address, name)
	}
	t := &table{name: name, expires: deletesRows(rows[0][1]), sortingKey: strings.Split(rows[0][2], ", "), columns: map[string]column{}}
	t.engine, t.replicated = strings.CutPrefix(rows[0][0], "Replicated")
	rows, err = n.ask(ctx, "SELECT name, type, default_kind FROM system.columns WHERE database = {p1:String} AND table = {p2:String}", name.Database, name.Name)
	for _, row := range rows {
		t.columns[row[0]] = column{row[1], row[2]}
	}
	return t, err
}

// deletesRows reports whether an engine's definition, as the server prints it, has
// a TTL rule that does more than move or recompress parts.
func deletesRows(definition string) bool {
	definition = regexp.MustCompile("'(\\\\.|[^'\\\\])*'|`(\\\\.|[^`\\\\])*`").ReplaceAllString(definition, "_")
	for brackets := regexp.MustCompile(`\([^()]*\)`); brackets.MatchString(definition); {
		definition = brackets.ReplaceAllString(definition, "_")
	}
	_, rules, found := strings.Cut(definition, " TTL ")
	rules, _, _ = strings.Cut(rules, " SETTINGS ")
	keeps := regexp.MustCompile(` (TO DISK|TO VOLUME|RECOMPRESS) `)
	return found && slices.ContainsFunc(strings.Split(rules, ","), func(rule string) bool { return !keeps.MatchString(rule) })
}

func (t *table) keeps(name string) bool {
	c, found := t.columns[name]
	return found && c.kind != "EPHEMERAL"
}

// findColumns completes the given columns with those named as the Kafka engine's.
func (t *table) findColumns(given Columns) (Columns, error) {
	for _, name := range []string{given.Topic, given.Partition, given.Offset} {
		if name != "" && !t.keeps(name) {
			return given, fmt.Errorf("%s keeps no column %s", t.name, chsql.Identifier(name))
		}
	}
	ifKept := func(name string) string {
		if t.keeps(name) {
			return name
		}
		return ""
	}
	found := Columns{cmp.Or(given.Topic, ifKept("_topic")), cmp.Or(given.Partition, ifKept("_partition")), cmp.Or(given.Offset, ifKept("_offset"))}
	if found.Partition == "" || found.Offset == "" {
		return found, cannot("%s does not store the partition and the offset; if it does, name them with --partition-column and --offset-column", t.name)
	}
	return found, nil
}

// source returns what to select from so that each stored record shows once.
func (t *table) source(c Columns) (string, error) {
	sorts := func(name string) bool {
		return name == "" || slices.Contains(t.sortingKey, name) || slices.Contains(t.sortingKey, chsql.Identifier(name))
	}
	switch {
	case t.engine == "MergeTree", !strings.HasSuffix(t.engine, "MergeTree"):
		return t.name.SQL(), nil
	case t.engine == "ReplacingMergeTree" && sorts(c.Topic) && sorts(c.Partition) && sorts(c.Offset):
		return t.name.SQL() + " FINAL", nil
	default:
		return "", cannot("a %s merges the rows of different records, so their offsets prove nothing", t.engine)
	}
}

// integer is SQL for a column's value as an Int64, and -1 where it has none.
func (t *table) integer(name string) string {
	switch typ, quoted := t.columns[name].typ, chsql.Identifier(name); {
	case strings.Contains(typ, "String"):
		return "ifNull(toInt64OrNull(" + quoted + "), -1)"
	case strings.Contains(typ, "Nullable"):
		return "ifNull(toInt64(" + quoted + "), -1)"
	default:
		return "toInt64(" + quoted + ")"
	}
}

// condition encloses a user's SQL, which may end in a comment.
func condition(where string) string { return "(" + cmp.Or(where, "1") + "\n)" }
