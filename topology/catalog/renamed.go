package catalog

import (
	"context"
	"maps"
	"slices"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
)

// Succeed takes over the former names of an earlier description of the table, and adds the
// renames between the two: a new name at the place, and with the type, of one that is gone.
func (t *Target) Succeed(earlier *Target) {
	if earlier == nil || earlier.Table != t.Table {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(earlier.FormerNames)) {
		for _, former := range earlier.FormerNames[name] {
			t.addFormerName(name, former)
		}
	}
	gone := earlier.runsWithout(t)
	for before, added := range t.runsWithout(earlier) {
		for i, c := range added[:min(len(added), len(gone[before]))] {
			if former := gone[before][i]; former.KeyType == c.KeyType {
				t.noteRename(former.Name, c.Name)
			}
		}
	}
}

// runsWithout returns the columns that other lacks, by the last one before them that it has.
func (t *Target) runsWithout(other *Target) map[string][]Definition {
	runs, before := map[string][]Definition{}, ""
	for _, c := range t.Columns {
		if slices.ContainsFunc(other.Columns, func(o Definition) bool { return o.Name == c.Name }) {
			before = c.Name
		} else {
			runs[before] = append(runs[before], c)
		}
	}
	return runs
}

func (t *Target) noteRename(from, to string) {
	for _, former := range append(slices.Clone(t.FormerNames[from]), from) {
		t.addFormerName(to, former)
	}
}

func (t *Target) addFormerName(name, former string) {
	if t.FormerNames == nil {
		t.FormerNames = map[string][]string{}
	}
	if !slices.Contains(t.FormerNames[name], former) {
		t.FormerNames[name] = slices.Sorted(slices.Values(append(t.FormerNames[name], former)))
	}
}

// ReadRenames adds the renames that a server remembers, which is all that a new process can
// know of them. Without the grant on system.mutations it adds none.
func (t *Target) ReadRenames(ctx context.Context, o chconn.Options) error {
	answer := ask(ctx, t.Nodes[0].Replica.Address, o, func(c *systemTables) (*[][]string, error) {
		rows, err := c.selectIfGranted(ctx, "mutations",
			"SELECT command FROM system.mutations WHERE database = {p1:String} AND table = {p2:String} AND command LIKE '%RENAME COLUMN%' ORDER BY create_time, mutation_id",
			t.Local.Database, t.Local.Name)
		return &rows, err
	})
	if answer.err != nil {
		return answer.err
	}
	for _, row := range *answer.value {
		tokens, _ := chsql.Scan(row[0]) // the server has printed it
		for i, token := range tokens {
			if i > 0 && i+1 < len(tokens) && token.Is("TO") && tokens[i-1].IsName() && tokens[i+1].IsName() {
				t.noteRename(tokens[i-1].Text, tokens[i+1].Text)
			}
		}
	}
	return nil
}
