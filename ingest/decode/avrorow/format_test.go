package avrorow_test

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/chute-ingest/chute/ingest/decode/avrorow"
	"github.com/chute-ingest/chute/ingest/decode/schemarow/rowtest"
	"github.com/chute-ingest/chute/integration/testcluster/registryfake"
	"github.com/chute-ingest/chute/internal/registry"
)

func TestSchemaFiles(t *testing.T) {
	newTable(t, "\xef\xbb\xbf\r\n"+record("Row", "id", `"int"`)+"\r\n", "id Int8").Expect(t, longs(5), "5")
	if _, err := avrorow.FromFile(rowtest.File(t, "bad.avsc", record("Row", "id", `"nothing"`))); err == nil || !strings.Contains(err.Error(), "bad.avsc is not an Avro schema") {
		t.Errorf("got %v", err)
	}
}

func TestMalformedDatums(t *testing.T) {
	schema := record("Row", "id", `"int"`, "s", `["null","string"]`, "ok", `"boolean"`)
	for _, columns := range []string{"id Int8", "id Int8; s String; ok Bool"} {
		table := newTable(t, schema, columns)
		good := encode(schema, object{"id": 1, "s": "text", "ok": true})
		for size := range good {
			table.Expect(t, good[:size], "!malformed Avro")
		}
		table.Expect(t, append(good, 0), "!bytes are left over")
		table.Expect(t, longs(1, 2, 0), "!no such member")
		table.Expect(t, longs(1, 1, -1), "!ends inside a value")
		table.Expect(t, longs(1, 0, 1), "!neither 0 nor 1")
		table.Expect(t, bytes.Repeat([]byte{0xff}, 11), "!more than 64 bits")
		table.Expect(t, registryfake.Frame(7, good), "!set schema_registry and remove schema.file: schema id 7")
	}
}

func TestArraysInSeveralBlocks(t *testing.T) {
	schema := record("Row", "xs", array(`"int"`), "id", `"int"`)
	datum := longs(1, 5, -2, 2, 6, 7, 0, 9)
	newTable(t, schema, "xs Array(Int8); text String <- xs").Expect(t, datum, `[5,6,7] "[5,6,7]"`)
	newTable(t, schema, "id Int8").Expect(t, datum, "9")
}

func TestLimits(t *testing.T) {
	chain := record("Node", "id", `"int"`, "next", `["null","Node"]`)
	nest := func(depth int) []byte { return append(bytes.Repeat(longs(1, 1), depth), longs(1, 0)...) }
	for _, columns := range []string{"id Int8", "next String"} {
		table := newTable(t, chain, columns)
		table.Expect(t, nest(100_000), "!nested more than 256 deep")
		if got := table.Outcome(t, nest(256)); strings.HasPrefix(got, "!") {
			t.Errorf("256 deep: %s", got)
		}
	}

	for _, columns := range []string{"id Int8", "xs String", "xs Array(Nullable(String))"} {
		for _, count := range []int64{1e9, -1e9, math.MinInt64} {
			newTable(t, record("Row", "id", `"int"`, "xs", array(`"int"`)), columns).Expect(t, longs(1, count, 1, 0), "!more items are declared")
			newTable(t, record("Row", "id", `"int"`, "xs", array(`"null"`)), columns).Expect(t, longs(1, count, 0), "!take no bytes")
		}
		newTable(t, record("Row", "id", `"int"`, "xs", array(record("Void"))), columns).Expect(t, longs(1, 60_000, 60_000, 0), "!take no bytes")
	}

	// Each record holds the last one twice, so a datum of no bytes has 2^60 parts.
	doubling := record("R0", "n", `"null"`)
	for i := 1; i <= 60; i++ {
		doubling = record(fmt.Sprint("R", i), "a", doubling, "b", fmt.Sprintf(`"R%d"`, i-1))
	}
	newTable(t, record("Row", "id", `"int"`, "v", doubling), "id Int8").Expect(t, longs(1), "1")
	newTable(t, record("Row", "v", doubling), "v String").Expect(t, []byte{}, "!v: the record's rows would take too much memory")

	many := slices.Concat(longs(100_000), make([]byte, 100_001))
	newTable(t, record("Row", "xs", array(`"string"`)), "xs Array(FixedString(1000))").Expect(t, many, "!too much memory")
	newTable(t, array(record("Row", "s", `"string"`)), "s FixedString(1000)").Expect(t, many, "!too much memory")
}

func container(schema string, options []ocf.WriterOpt, rows ...any) []byte {
	var file bytes.Buffer
	w := rowtest.Must(ocf.NewWriter(&file, avro.MustParse(schema), options...))
	for _, row := range rows {
		rowtest.Must(0, w.Encode(row))
	}
	rowtest.Must(0, w.Close())
	return file.Bytes()
}

func codecs() map[string][]ocf.WriterOpt {
	return map[string][]ocf.WriterOpt{
		"null": nil, "deflate": {ocf.WithCodec(ocf.DeflateCodec(1))},
		"snappy": {ocf.WithCodec(ocf.SnappyCodec())}, "zstandard": {ocf.WithCodec(ocf.MustZstdCodec(nil, nil))},
	}
}

func TestContainerFiles(t *testing.T) {
	own := record("Own", "s", `"string"`, "id", `"long"`)
	for name := range codecs() {
		t.Run(name, func(t *testing.T) {
			table := newTable(t, record("Row", "id", `"int"`), "id Int8")
			write := func(rows ...any) []byte {
				return container(own, append(codecs()[name], ocf.WithBlockCount(2)), rows...)
			}
			row := func(id int) any { return object{"s": "text", "id": id} }
			file := write(row(1), row(2), row(3))
			table.Expect(t, file, "1 | 2 | 3")
			table.Expect(t, write(), "")
			table.Expect(t, write(row(1), row(2), row(300)), "!id: ")
			table.Expect(t, file[:len(file)-1], "!marker")
			table.Expect(t, bytes.Replace(file, []byte(`"long"`), []byte(`"lung"`), 1), "!valid Avro schema")
			if name != "null" {
				table.Expect(t, bytes.Replace(file, []byte(name), bytes.ToUpper([]byte(name)), 1), "!codec is not one of")
			}
			switch empty := write(); name {
			case "snappy":
				table.Expect(t, bytes.Replace(file, []byte("text"), []byte("test"), 1), "!corrupt")
				table.Expect(t, slices.Concat(empty, longs(1, 9), []byte("\x80\x80\x80\x80\x04crc."), empty[len(empty)-16:]), "!too much memory")
			case "deflate", "zstandard":
				table.Expect(t, write(object{"s": strings.Repeat("a", 40<<20), "id": 1}), "!too much memory")
			}
			table.ExpectNoAllocation(t, file)
		})
	}
}

func TestSchemasThatRecordsBringAreBounded(t *testing.T) {
	table := newTable(t, record("Row", "id", `"int"`), "id Int8")
	file := func(schema string, count int64) []byte {
		marker := make([]byte, 16)
		return slices.Concat([]byte("Obj\x01"), longs(1, 11), []byte("avro.schema"), longs(int64(len(schema))), []byte(schema), longs(0), marker, longs(count, 1, 5), marker)
	}
	plain := record("Row", "id", `"int"`)
	table.Expect(t, file(plain, 1), "5")
	table.Expect(t, file(plain, 1e9), "!more items are declared")
	table.Expect(t, file(`"null"`, 1e9), "!take no bytes")
	table.Expect(t, file(plain+strings.Repeat(" ", 1<<20), 1), "!at most 1 MiB")
	table.Expect(t, file(strings.Repeat("[", 100_000)+strings.Repeat("]", 100_000), 1), "!valid Avro schema")
	table.Expect(t, file(strings.Repeat(`{"type":"array","items":`, 30_000)+`"int"`+strings.Repeat("}", 30_000), 1), "!valid Avro schema")
}

func registryTable(tb testing.TB, fake *registryfake.Registry, columns string) *rowtest.Table {
	client := rowtest.Must(registry.New(registry.Options{URL: fake.URL, User: registryfake.User, Password: registryfake.Password}))
	return rowtest.New(tb, rowtest.Must(avrorow.FromRegistry(client)), columns)
}

func TestRegistry(t *testing.T) {
	fake := registryfake.New(t)
	refer := func(name string) sr.SchemaReference { return sr.SchemaReference{Name: name, Subject: name, Version: 1} }
	fake.Register("geo.City", sr.TypeAvro, record("geo.City", "zip", `"int"`))
	fake.Register("geo.Home", sr.TypeAvro, record("geo.Home", "city", `"City"`), refer("geo.City"))
	fake.Register("geo.Work", sr.TypeAvro, record("geo.Work", "city", `"geo.City"`), refer("geo.City"))
	first := fake.Register("first", sr.TypeAvro, record("Row", "id", `"int"`))
	second := fake.Register("second", sr.TypeAvro, record("Row", "home", `"geo.Home"`, "work", `"geo.Work"`, "id", `"long"`), refer("geo.Home"), refer("geo.Work"))
	either := fake.Register("either", sr.TypeAvro, `["geo.City","Row"]`, refer("geo.City"), sr.SchemaReference{Name: "Row", Subject: "first", Version: 1})
	other := fake.Register("other", sr.TypeProtobuf, `syntax = "proto3"; message M {}`)

	table := registryTable(t, fake, "id Int8; zip Int8 DEFAULT <- work.city.zip")
	records := [][]byte{registryfake.Frame(first, longs(1)), registryfake.Frame(second, longs(5, 6, 2)), registryfake.Frame(either, longs(1, 3))}
	for range 2 {
		for i, want := range []string{"1 DEFAULT", "2 6", "3 DEFAULT"} {
			table.Expect(t, records[i], want)
		}
	}
	table.Expect(t, registryfake.Frame(other, nil), "!it is of type PROTOBUF, not AVRO")
	table.Expect(t, registryfake.Frame(999, nil), "!does not have the record's schema, or one that it refers to: schema id 999")
	table.Expect(t, []byte(`{"id":1}`), "!does not start with a zero byte")
	table.Expect(t, container(record("Row", "id", `"int"`), nil, object{"id": 4}), "4 DEFAULT")
	table.ExpectNoAllocation(t, records...)
}

// everything returns records with every sort of value, and tables that read them in every way.
func everything(tb testing.TB) (tables []*rowtest.Table, records [][]byte) {
	schema := record("Row", "id", `"long"`, "s", `["null","string","double"]`, "e", `{"type":"enum","name":"E","symbols":["a","b"]}`,
		"d", `["null",{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}]`, "big", `["null",`+logical("bytes", "big-decimal")+"]",
		"t", logical("long", "local-timestamp-micros"), "day", logical("int", "date"), "m", mapOf(array(`["null","float"]`)),
		"n", array(record("Item", "a", `"boolean"`, "b", `["null","Row"]`)), "void", array(`"null"`))
	tables = []*rowtest.Table{
		newTable(tb, schema, "id Int64; s Variant(String, Float64); e Enum8('a' = 1); d Nullable(Decimal(9, 1)); big Float64 DEFAULT; t DateTime64(3); day DateTime; "+
			"m Map(String, Array(Nullable(Float64))); n Nested(a Bool, b Tuple(id Int8, n String)); void Array(Int8)"),
		newTable(tb, schema, "n.a Array(Bool); n.b Array(String); k Array(Float32) <- m.k; text String <- t; big String; d DateTime; first Dynamic <- n[0]"),
		newTable(tb, schema, "a Bool; b JSON", "n"),
	}
	leaf := object{"id": 1, "s": 1.5, "e": "a", "t": 5, "day": 3, "m": object{}, "n": []any{}, "void": []any{}}
	row := object{"id": -7, "s": "text", "e": "a", "d": 1.25, "big": 1.5, "t": 1712030340072000, "day": 19815,
		"m": object{"k": []any{nil, 2.5}}, "n": []any{object{"a": true, "b": leaf}}, "void": []any{nil}}
	records = append(records, encode(schema, row))
	for _, name := range slices.Sorted(maps.Keys(codecs())) {
		records = append(records, container(schema, codecs()[name], row, leaf))
	}
	return tables, records
}

func TestDamagedRecordsLeaveNoHalfRow(t *testing.T) {
	tables, records := everything(t)
	for _, table := range tables {
		table.Damage(t, records[0])
	}
	for _, options := range codecs() {
		tables[0].Damage(t, container(record("Row", "id", `"int"`), options, object{"id": 1}, object{"id": 2}))
	}
}

func FuzzDecode(f *testing.F) {
	tables, records := everything(f)
	for _, record := range records {
		f.Add(record)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, table := range tables {
			table.Outcome(t, data)
		}
	})
}

func workload(tb testing.TB, w rowtest.Workload, rows int) (*rowtest.Table, [][]byte) {
	var fields []string
	for _, f := range w.Fields {
		fields = append(fields, f.Name, f.Avro)
	}
	fake, schema := registryfake.New(tb), avro.MustParse(record("Row", fields...))
	id := fake.Register("rows", sr.TypeAvro, schema.String())
	return registryTable(tb, fake, w.Columns()), w.Records(rows, func(row object) []byte {
		return registryfake.Frame(id, rowtest.Must(schema.Encode(row)))
	})
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	for _, w := range rowtest.Workloads() {
		table, records := workload(t, w, 16)
		table.ExpectNoAllocation(t, records...)
	}
}

func BenchmarkDecode(b *testing.B) {
	for _, w := range rowtest.Workloads() {
		b.Run(w.Name, func(b *testing.B) {
			table, records := workload(b, w, 256)
			table.Benchmark(b, records)
		})
	}
}
