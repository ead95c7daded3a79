package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFormatAndMappingKeysReachTheirFields(t *testing.T) {
	dir := t.TempDir()
	load := func(schema string) *Config {
		t.Helper()
		if err := os.WriteFile(filepath.Join(dir, "row.proto"), []byte(schema), 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := parse(filepath.Join(dir, "chute.yaml"), []byte(`
kafka: {brokers: k}
clickhouse: {addresses: c}
schema_registry: {url: "https://r:8081", user: u, password: secret}
pipelines:
- {name: a, topics_pattern: "a|b.*", table: t, format: TSV, csv: {header: absent, separator: ";"}, filter: "n > 1",
   columns: {host: {sql: domain(url)}, at: {unit: ms}, day: {path: d, layout: "%d.%m.%Y"}}}
- {name: b, topics: t, table: t, format: protobuf, schema: {file: row.proto, message: Row}}
`))
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	c := load("one")
	a, b := c.Pipelines[0], c.Pipelines[1]
	assertEqual(t, c.SchemaRegistry, SchemaRegistry{URL: "https://r:8081", User: "u", Password: "secret"})
	assertEqual(t, []any{a.TopicsPattern, a.Format, a.CSV, a.Filter}, []any{"^(?:a|b.*)$", FormatTSV, CSV{"absent", ';'}, "n > 1"})
	assertEqual(t, a.Columns, map[string]ColumnMapping{"host": {SQL: "domain(url)"}, "at": {Unit: "ms"}, "day": {Path: "d", Layout: "%d.%m.%Y"}})
	assertEqual(t, []string{b.Schema.File, b.Schema.Message}, []string{filepath.Join(dir, "row.proto"), "Row"})
	if load("two").Pipelines[1].Schema == b.Schema {
		t.Error("a changed schema file gives the same configuration")
	}
}

func TestKeysThatDoNotFitTheFormatAreFaults(t *testing.T) {
	for more, want := range map[string]string{
		"  format: avro": "needs schema.file in the pipeline, or schema_registry.url",
		"  format: protobuf\n  schema: {message: Row}": "needs schema.file in the pipeline, or schema_registry.url",
		"  csv: {header: absent}":                      "needs format: csv or tsv",
		"  format: csv\n  csv: {separator: ab}":        "must be one character",
		"  format: avro\n  schema: {file: none.avsc}":  "cannot be read",
		"  topics_pattern: a.*":                        "cannot stand with topics",
		"  columns: {a: {sql: b, unit: s}}":            "cannot stand with sql",
		"schema_registry: {url: 'http://u:hunter2@r'}": "may not hold a login",
	} {
		_, err := parse("f", []byte(minimal+more+"\n"))
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "\n") || strings.Contains(text, "hunter2") {
			t.Errorf("%s\ngave %v, not only %q", more, err, want)
		}
	}
}
