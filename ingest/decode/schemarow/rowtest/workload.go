package rowtest

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Field is a column of a workload, with its type in each format.
type Field struct {
	Name, Column, Avro, Protobuf string
	Draw                         func(*rand.Rand) any
}

// Workload is a table to time.
type Workload struct {
	Name   string
	Fields []Field
}

// Workloads returns a narrow table of events and one of 200 columns.
func Workloads() []Workload {
	number := func(name, typeName string, least, most int64) Field {
		return Field{name, typeName, `"long"`, "int64", func(r *rand.Rand) any { return least + r.Int64N(most-least) }}
	}
	text := func(name, typeName, pattern string, choices int) Field {
		return Field{name, typeName, `"string"`, "string", func(r *rand.Rand) any { return fmt.Sprintf(pattern, r.IntN(choices)) }}
	}
	amount := func(r *rand.Rand) any { return r.Float64() * 500 }
	when := number("event_time", "DateTime64(3)", 1712030340072, 1712033940072)
	when.Avro = `{"type":"long","logicalType":"timestamp-millis"}`
	narrow := []Field{
		number("event_id", "UInt64", 1e6, 4e6), when, number("tenant_id", "UInt32", 0, 1000), number("user_id", "UInt64", 0, 5e6),
		text("session_id", "UUID", "00112233-4455-4000-8000-%012x", 1<<30),
		text("event", "LowCardinality(String)", "event_%d", 5), text("country", "LowCardinality(String)", "C%d", 8),
		text("device", "LowCardinality(String)", "device%d", 3),
		text("url", "String", "https://shop.example.com/catalog/item/%d?ref=campaign-12", 1e6),
		text("user_agent", "String", "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/%d.0", 130),
		number("status", "UInt16", 200, 500), number("duration_ms", "UInt32", 0, 5000), {"amount", "Float64", `"double"`, "double", amount},
		{"tags", "Array(String)", `{"type":"array","items":"string"}`, "repeated string", func(*rand.Rand) any { return []string{"sale", "web"} }},
	}
	var wide []Field
	for i := range 200 {
		name := fmt.Sprint("attribute_", i)
		wide = append(wide, []Field{
			number(name, "UInt32", 0, 1e5), text(name, "String", "text %d", 1e6),
			{name, "Nullable(Float64)", `["null","double"]`, "optional double", amount}, text(name, "LowCardinality(String)", "kind%d", 100),
		}[i%4])
	}
	return []Workload{{"narrow", narrow}, {"200 columns", wide}}
}

// Columns returns the table, for New.
func (w Workload) Columns() string {
	var columns []string
	for _, f := range w.Fields {
		columns = append(columns, f.Name+" "+f.Column)
	}
	return strings.Join(columns, "; ")
}

// Records returns so many rows, each as encode writes it.
func (w Workload) Records(count int, encode func(row map[string]any) []byte) (records [][]byte) {
	random := rand.New(rand.NewPCG(1, 2))
	for range count {
		row := map[string]any{}
		for _, f := range w.Fields {
			row[f.Name] = f.Draw(random)
		}
		records = append(records, encode(row))
	}
	return records
}
