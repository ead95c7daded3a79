package integration

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
)

// written returns what the server writes for a query, byte for byte.
func (s *scenario) written(sql string) string {
	s.Helper()
	stream, err := s.cluster.Nodes[0].Stream(s.Context(), s.sql(sql))
	s.must(err)
	defer stream.Close()
	data, err := io.ReadAll(stream)
	s.must(err)
	return string(data)
}

// schemaFile writes a file that ends with the test, and returns its path.
func (s *scenario) schemaFile(name, text string) string {
	path := filepath.Join(s.TempDir(), name)
	s.must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// createWithOriginals makes the pipeline's tables, and @.originals with so many rows. Each
// column is written as "name Type := expression of id".
func (s *scenario) createWithOriginals(rows int, columns ...string) {
	s.Helper()
	definitions, values := []string{"id UInt64"}, []string{"number AS id"}
	for _, c := range columns {
		definition, value, _ := strings.Cut(c, " := ")
		definitions, values = append(definitions, definition), append(values, value)
	}
	s.createTablesOfAnyType(strings.Join(definitions, ", "), "id")
	createWithAnyType(s, s.cluster.Nodes[0], s.sql("CREATE TABLE @.originals AS @.local"),
		s.sql(fmt.Sprintf("INSERT INTO @.originals SELECT %s FROM numbers(%d)", strings.Join(values, ", "), rows)))
}

func (s *scenario) expectOriginals() {
	s.Helper()
	s.awaitCommitted()
	if letters := s.deadLetters(); len(letters) > 0 {
		delete(letters[0], "")
		s.Fatalf("%d dead letters, the first being %q", len(letters), letters[0])
	}
	cells := func(table string) []string {
		return strings.FieldsFunc(s.query("SELECT * FROM @."+table+" ORDER BY id FORMAT TSKV"), func(r rune) bool { return r == '\t' || r == '\n' })
	}
	got, want := cells("local"), cells("originals")
	if len(got) != len(want) {
		s.Fatalf("got %q\nnot %q", got, want)
	}
	for i := range got {
		if got[i] != want[i] {
			s.Errorf("got %q, not %q", got[i], want[i])
		}
	}
}

// schemaColumns are those that the server can write as both Avro and Protobuf.
func schemaColumns() []string {
	return []string{
		"small Int8 := id - 2", "large Int64 := -9223372036854775807 + id", "huge Int128 := toInt128('-170141183460469231731687303715884105727') + id",
		"half Float32 := id / 3", "whole Float64 := id / 7", "flag Bool := id % 2",
		"text String := repeat('é\\0\\xff', id)", "code FixedString(3) := toString(id)", "word LowCardinality(Nullable(String)) := if(id = 1, NULL, 'w')",
		"money Decimal(38, 2) := toDecimal128('123456789012345678901.25', 2) * (toInt8(id) - 1)",
		"day Date := 19815 + id", "second DateTime := 1712030340 + id",
		"key UUID := reinterpretAsUUID(MD5(toString(id)))", "v4 IPv4 := '192.168.0.1'", "v6 IPv6 := '2001:db8::1'",
		"kind Enum8('a' = 0, 'b' = 5) := ['a', 'b'][id % 2 + 1]", "list Array(Int32) := range(id)", "lists Array(Array(String)) := [[], [toString(id)]]",
		"pairs Map(String, Int32) := map('k', id)", "point Tuple(x Int32, y String) := (id, 'y')", "points Array(Tuple(x Int32, y String)) := [(id, 'y')]",
	}
}

func TestAvroAsTheServerWritesIt(t *testing.T) {
	s := newScenario(t, testcluster.New(t, withKfake(testcluster.Options{Shards: 1})), 1)
	codecs := []string{"null", "deflate", "snappy", "zstd"}
	columns := append(schemaColumns(),
		"old Date32 := toDate32('1900-01-01') + id", "milli DateTime64(3) := toDateTime64(id - 1.5, 3)", "nano DateTime64(9) := '2024-04-02 03:59:00.072229523'",
		"holes Array(Nullable(Int8)) := [NULL, id]", "byNumber Map(Int8, String) := map(id, 'v')", "unnamed Tuple(Int8, String) := (id, 'y')",
		"`n.a` Array(Int8) := [id]")
	if s.version() != testcluster.Oldest { // which writes no Variant as Avro
		columns = append(columns, "either Variant(Int64, String) := if(id % 2, toInt64(id)::Variant(Int64, String), 'text'::Variant(Int64, String))")
	}
	s.createWithOriginals(2*len(codecs), columns...)
	for i, codec := range codecs {
		s.send(s.written(fmt.Sprintf("SELECT * FROM @.originals WHERE intDiv(id, 2) = %d SETTINGS output_format_avro_codec = '%s' FORMAT Avro", i, codec)))
	}
	// A container names its own schema. This one is for the bare datum.
	s.send("\xc8\x01")
	s.exec("INSERT INTO @.originals (id, old) VALUES (100, '1970-01-01')")
	s.start(keys{"pipeline.format": "avro", "pipeline.schema.file": s.schemaFile("row.avsc", `{"type":"record","name":"Row","fields":[{"name":"id","type":"long"}]}`)})
	s.expectOriginals()
}
