// Package dataset supplies JSON records, each set with the table that holds it:
// real flights and earthquakes, which are downloaded on first use, and generated
// events, which also come in other formats. It knows nothing of how chute reads them.
package dataset

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Field is one column of a data set's table.
type Field struct {
	Name, Type string
	Path       string // chute's mapping, if the value is not in the field called Name
	Default    string // the DEFAULT expression, if any
}

// Dataset is a fixed sequence of records.
type Dataset struct {
	Name    string
	Credit  string // who published the data; empty if it is generated
	Columns []Field
	Layout  string // the table's PARTITION BY and ORDER BY clauses
	Rows    int
	// Records yields the same JSON objects each time, without newlines. The
	// caller may keep the slices and must not change them.
	Records iter.Seq[[]byte]

	serverMapping string     // the SELECT by which the server does what the paths ask for
	generator     *generator // nil for published data
	published     [][]byte
}

// First returns the data set cut to at most this many rows.
func (d Dataset) First(rows int) Dataset {
	all := d.Records
	d.Rows = min(rows, d.Rows)
	d.Records = func(yield func([]byte) bool) {
		left := rows
		for record := range all {
			if left <= 0 || !yield(record) {
				return
			}
			left--
		}
	}
	return d
}

// Structure returns the column list for CREATE TABLE, without its parentheses.
func (d Dataset) Structure() string {
	columns := make([]string, len(d.Columns))
	for i, column := range d.Columns {
		columns[i] = column.Name + " " + column.Type
		if column.Default != "" {
			columns[i] += " DEFAULT " + column.Default
		}
	}
	return strings.Join(columns, ", ")
}

// Mapping returns the value of a pipeline's "columns" key, as one line of YAML.
func (d Dataset) Mapping() string {
	var entries []string
	for _, column := range d.Columns {
		if column.Path != "" {
			entries = append(entries, fmt.Sprintf("%s: %q", column.Name, column.Path))
		}
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

// Server runs an "INSERT INTO t FORMAT f" on a stream of data.
type Server interface {
	Insert(ctx context.Context, sql string, data io.Reader) error
}

// Insert has the server itself parse the records into table. Through a
// Distributed table that gives the reference for values and placement.
func (d Dataset) Insert(ctx context.Context, server Server, table string) error {
	const rowsAStream = 500_000
	sql := "INSERT INTO " + table + " " + cmp.Or(d.serverMapping, "SETTINGS input_format_skip_unknown_fields = 0") + " FORMAT JSONEachRow"
	streams, ctx := errgroup.WithContext(ctx)
	streams.SetLimit(2)
	for from := 0; from < d.Rows; from += rowsAStream {
		streams.Go(func() error {
			reader, writer := io.Pipe()
			defer reader.Close()
			go func() { writer.CloseWithError(d.WriteLines(writer, from, min(from+rowsAStream, d.Rows))) }()
			return server.Insert(ctx, sql, reader)
		})
	}
	return streams.Wait()
}

// WriteLines writes rows from to end-1 as lines of JSON.
func (d Dataset) WriteLines(to io.Writer, from, end int) error {
	buffered := bufio.NewWriterSize(to, 1<<20)
	for record := range d.Range(JSON, from, end) {
		if _, err := buffered.Write(record); err != nil {
			return err
		}
		if err := buffered.WriteByte('\n'); err != nil {
			return err
		}
	}
	return buffered.Flush()
}
