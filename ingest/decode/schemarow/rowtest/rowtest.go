// Package rowtest is for the tests of the formats with a schema. It decodes records
// into a table that is written as text, and prints what became of them.
package rowtest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/decode/format"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/internal/fieldpath"
)

// Table is a decoder and its columns.
type Table struct {
	// Unmatched is the fields of the last record that no column read.
	Unmatched []string

	plan    *decode.Plan
	decoder *decode.Decoder
	columns string
	quiet   bool
}

// New reads columns written as "name Type [DEFAULT] [<- path]; ...". The server's zone is Tokyo's.
func New(tb testing.TB, f format.Format, columns string, root ...string) *Table {
	tb.Helper()
	table := &Table{columns: columns}
	o := decode.Options{Format: f, Root: root, Unmatched: func(name []byte) {
		if !table.quiet {
			table.Unmatched = append(table.Unmatched, string(name))
		}
	}}
	for definition := range strings.SplitSeq(columns, "; ") {
		definition, from, mapped := strings.Cut(definition, " <- ")
		definition, hasDefault := strings.CutSuffix(definition, " DEFAULT")
		name, typeName, _ := strings.Cut(definition, " ")
		path := []string{name}
		if mapped {
			path = Must(fieldpath.Split(from))
		}
		spec := column.Spec{Name: name, Type: Must(chtype.Parse(typeName)), HasDefault: hasDefault, Zone: time.FixedZone("Asia/Tokyo", 9*3600)}
		o.Columns, o.Sources = append(o.Columns, spec), append(o.Sources, decode.Source{Path: path})
	}
	table.plan = Must(decode.Compile(o))
	table.decoder = table.plan.NewDecoder()
	return table
}

// Must panics for a fault in the setting up of a test.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// File writes a file that ends with the test, and returns its path.
func File(tb testing.TB, name, text string) string {
	path := filepath.Join(tb.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

// Outcome prints the record's rows with | between them, or "!column: cause: value".
// It fails the test if a column is left out of step with the others.
func (t *Table) Outcome(tb testing.TB, value []byte) string {
	tb.Helper()
	record, block := &kgo.Record{Value: value}, t.decoder.Block()
	if err := t.plan.Prepare(tb.Context(), []*kgo.Record{record}); err != nil {
		tb.Fatal(err)
	}
	t.decoder.Reset()
	t.Unmatched = nil
	refusal := t.decoder.Decode(record)
	rows := block.Rows()
	if refusal != nil {
		rows = 0
	}
	for _, c := range block.Columns {
		if !holds(c, rows) {
			tb.Fatalf("column %s does not have %d whole rows after %q", c.Name, rows, value)
		}
	}
	if refusal != nil {
		return fmt.Sprintf("!%s: %s: %s", refusal.Column, refusal.Cause, refusal.Value)
	}
	var text []byte
	for row := range rows {
		text = append(text, " |"...)
		for _, c := range block.Columns {
			if text = append(text, ' '); c.Absent != nil && c.Absent.Raw(row)[0] == 1 {
				text = append(text, "DEFAULT"...)
			} else {
				text = c.AppendJSON(text, row)
			}
		}
	}
	return strings.TrimPrefix(string(text), " | ")
}

func holds(c *column.Column, rows int) bool {
	if c.Rows() != rows || c.Absent != nil && c.Absent.Rows() != rows {
		return false
	}
	switch c.Kind() {
	case chtype.Tuple:
	case chtype.Array, chtype.Map, chtype.Nested:
		if rows > 0 {
			_, rows = c.Span(rows - 1)
		}
	default:
		return true
	}
	for _, elem := range c.Elems() {
		if !holds(elem, rows) {
			return false
		}
	}
	return true
}

// Expect checks a record's outcome. Of a refusal, "!" and any part will do.
func (t *Table) Expect(tb testing.TB, value []byte, want string) {
	tb.Helper()
	got := t.Outcome(tb, value)
	if part, refused := strings.CutPrefix(want, "!"); got != want && (!refused || !strings.HasPrefix(got, "!") || !strings.Contains(got, part)) {
		tb.Errorf("%s, %.100q\n got %.300s\nwant %.300s", t.columns, value, got, want)
	}
}

// Damage checks that the record is good, and that no cut or changed byte leaves half a row.
func (t *Table) Damage(tb testing.TB, value []byte) {
	tb.Helper()
	if got := t.Outcome(tb, value); strings.HasPrefix(got, "!") {
		tb.Fatalf("%s refuses the whole record: %s", t.columns, got)
	}
	for i, was := range value {
		t.Outcome(tb, value[:i:i])
		for _, value[i] = range []byte{0, 1, 2, 0x7f, 0x80, 0xff, was + 1, was - 1, was + 2, was ^ 0x08, was ^ 0x10, was} {
			t.Outcome(tb, value)
		}
	}
}

// batch returns a function that decodes the records, as the pipeline does. It has run
// often enough for every buffer to have its full size.
func (t *Table) batch(tb testing.TB, values [][]byte) func() {
	t.quiet = true
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Value: value})
	}
	run := func() {
		t.decoder.Reset()
		if err := t.plan.Prepare(tb.Context(), records); err != nil {
			tb.Fatal(err)
		}
		for _, record := range records {
			if refusal := t.decoder.Decode(record); refusal != nil {
				tb.Fatalf("%+v", refusal)
			}
		}
	}
	for range 3 {
		run()
	}
	return run
}

// ExpectNoAllocation checks that decoding the records again allocates nothing.
func (t *Table) ExpectNoAllocation(tb testing.TB, values ...[]byte) {
	tb.Helper()
	if allocations := testing.AllocsPerRun(5, t.batch(tb, values)); allocations != 0 {
		tb.Errorf("%.100s: %v allocations for %d records", t.columns, allocations, len(values))
	}
}

// Benchmark times the decoding of records.
func (t *Table) Benchmark(b *testing.B, values [][]byte) {
	run := t.batch(b, values)
	// On a busy machine the best round says more than the mean.
	best := time.Hour
	for b.Loop() {
		start := time.Now()
		run()
		best = min(best, time.Since(start))
	}
	b.ReportMetric(float64(best.Nanoseconds())/float64(len(values)), "best-ns/row")
}
