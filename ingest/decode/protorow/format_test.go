package protorow_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/chute-ingest/chute/ingest/decode/protorow"
	"github.com/chute-ingest/chute/ingest/decode/schemarow/rowtest"
	"github.com/chute-ingest/chute/integration/testcluster/registryfake"
	"github.com/chute-ingest/chute/internal/registry"
)

func TestSchemaFiles(t *testing.T) {
	shared := rowtest.File(t, "shared.proto", `syntax = "proto3"; package shop; message Id { int32 n = 1; }`)
	path := filepath.Join(filepath.Dir(shared), "shop", "row.proto")
	rowtest.Must(0, os.Mkdir(filepath.Dir(path), 0o700))
	rowtest.Must(0, os.WriteFile(path, []byte("\xef\xbb\xbfsyntax = \"proto3\";\r\n"+`package shop; import "shared.proto"; import "buf/validate/validate.proto";
		import "google/type/money.proto"; option (gogo.fast) = true;
		message Row { Id id = 1 [(buf.validate.field).required = true, json_name = "key"]; message Part { google.type.Money price = 1; } }
		message Other { message Part {} }`), 0o600))
	for _, name := range []string{"Row", "shop.Row", ".shop.Row"} {
		rowtest.New(t, rowtest.Must(protorow.FromFile(path, name)), "n Int8 <- key.n").Expect(t, []byte("\x0a\x02\x08\x05"), "5")
	}
	rowtest.New(t, rowtest.Must(protorow.FromFile(shared, "")), "n Int8").Expect(t, []byte("\x08\x05"), "5")

	for _, c := range [][3]string{
		{path, "", "set schema.message to one of shop.Row, shop.Other"},
		{path, "Part", `"Part" is not exactly one of`},
		{path + "x", "Row", "no such file"},
		{rowtest.File(t, "a.proto", "syntax = \"proto3\";\nmessage {"), "", "a.proto:2:"},
		{rowtest.File(t, "a.proto", `syntax = "proto3"; import "lost.proto"; message A { Lost l = 1; }`), "", "imports not found: lost.proto"},
		{rowtest.File(t, "a.proto", `syntax = "proto3"; message A { int32 a = 1; string b = 1; }`), "", "is not a Protobuf schema"},
	} {
		if _, err := protorow.FromFile(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("got %v, want %s", err, c[2])
		}
	}
}

func TestMalformedMessages(t *testing.T) {
	s := proto3("int32 id = 1; string s = 2; repeated sint32 xs = 3; uint32 u = 4; double d = 5;")
	table := s.table(t, "id Int64; xs Array(Int8); u Int64")
	good := s.encode(`id: 1 s: "text"`)
	for record, want := range map[string]string{
		string(good[:len(good)-1]):               "!cut short",
		"\x08":                                   "!cut short",
		"\x29\x01":                               "!cut short",
		"\x08" + strings.Repeat("\xff", 10):      "!more than 64 bits",
		"\x12\x80\x94\xeb\xdc\x03a":              "!cut short",
		"\x1a\x01\x80":                           "!cut short",
		"\x08\x01\x00":                           "!number is not valid",
		"\x0f":                                   "!wire type is not valid",
		"\x0a\x00":                               "!not written as its type is",
		"\x1d\x00\x00\x00\x00":                   "!not written as its type is",
		"\x08\x80\x80\x80\x80\x10":               "!id: a field of 32 bits holds a larger number",
		"\x20\x80\x80\x80\x80\x10":               "!u: a field of 32 bits holds a larger number",
		"\x78\x01":                               "!no field of the record is in the schema",
		`{"id":1}`:                               "!",
		string(registryfake.Frame(7, good)):      "!set schema_registry and remove schema.file: schema id 7",
		string(protowire.AppendBytes(nil, good)): "!it seems to have its length in front",
	} {
		table.Expect(t, []byte(record), want)
	}
}

func TestUnmatchedFields(t *testing.T) {
	s := proto3("message Pair { int32 a = 1; int32 b = 2; } int32 id = 1; int32 lost = 2; int32 zero = 3; Pair pair = 4;")
	table := s.table(t, "id Int8; pair.a Int8")
	table.Expect(t, append(s.encode("id: 1 lost: 2 pair {a: 3 b: 4}"), "\x78\x01"...), "1 3")
	if want := []string{"#15", "lost", "pair.b"}; !slices.Equal(table.Unmatched, want) {
		t.Errorf("got %q, want %q", table.Unmatched, want)
	}
}

// nest returns so many messages, each in the field of the next that tag opens.
func nest(depth int, tags ...byte) []byte {
	var reversed []byte
	for i := range depth {
		head := protowire.AppendVarint([]byte{tags[i%len(tags)]}, uint64(len(reversed)))
		slices.Reverse(head)
		reversed = append(reversed, head...)
	}
	slices.Reverse(reversed)
	return reversed
}

func TestLimits(t *testing.T) {
	s := proto3("Row next = 1; google.protobuf.Value v = 2; repeated string xs = 3; repeated Row rows = 4;")
	s.table(t, "next String").Expect(t, nest(100_000, 0x0a), "!next: values are nested more than 256 deep")
	if got := s.table(t, "next String").Outcome(t, nest(200, 0x0a)); strings.HasPrefix(got, "!") {
		t.Errorf("200 deep: %s", got)
	}
	s.table(t, "v JSON").Expect(t, protowire.AppendBytes([]byte{0x12}, nest(100_000, 0x0a, 0x32)), "!v: values are nested more than 256 deep")
	s.table(t, "xs Array(String)").Expect(t, slices.Concat(bytes.Repeat([]byte{0x7b}, 100_000), bytes.Repeat([]byte{0x7c}, 100_000)), "!nested too deep")
	s.table(t, "xs Array(FixedString(1000))").Expect(t, bytes.Repeat([]byte{0x1a, 0}, 100_000), "!too much memory")
	s.table(t, "v FixedString(1000)", "rows").Expect(t, bytes.Repeat([]byte{0x22, 0}, 100_000), "!too much memory")
}

func registryTable(tb testing.TB, fake *registryfake.Registry, columns string, message ...string) *rowtest.Table {
	client := rowtest.Must(registry.New(registry.Options{URL: fake.URL, User: registryfake.User, Password: registryfake.Password}))
	return rowtest.New(tb, rowtest.Must(protorow.FromRegistry(client, cmp.Or(message...))), columns)
}

// frame has franz-go write the id and the message indexes.
func frame(id int, message []byte, indexes ...int) []byte {
	return append(rowtest.Must(new(sr.ConfluentHeader).AppendEncode(nil, id, indexes)), message...)
}

func TestRegistry(t *testing.T) {
	fake := registryfake.New(t)
	fake.Register("city", sr.TypeProtobuf, `syntax = "proto3"; package geo; message City { int32 zip = 1; }`)
	fake.Register("home", sr.TypeProtobuf, `syntax = "proto3"; package geo; import "geo/city.proto"; message Home { City city = 1; }`,
		sr.SchemaReference{Name: "geo/city.proto", Subject: "city", Version: 1})
	id := fake.Register("rows", sr.TypeProtobuf, `syntax = "proto3"; import "geo/home.proto"; import "confluent/meta.proto";
		message First { int32 id = 1 [(confluent.field_meta) = {params: [{key: "connect.type", value: "int8"}]}]; }
		message Second { map<string, int32> m = 1; message Inner { geo.Home home = 1; int32 id = 2; } }`,
		sr.SchemaReference{Name: "geo/home.proto", Subject: "home", Version: 1})
	// As Confluent's Java client spells a map.
	java := fake.Register("java", sr.TypeProtobuf, `syntax = "proto3";
		message Row { repeated MEntry m = 1; message MEntry { option map_entry = true; string key = 1; int32 value = 2; } }`)
	broken := fake.Register("broken", sr.TypeProtobuf, `syntax = "proto3"; message Row { Lost l = 1; }`)

	table := registryTable(t, fake, "id Int8; zip Int8 DEFAULT <- home.city.zip; k Int8 <- m.k")
	inner, entry := []byte("\x0a\x04\x0a\x02\x08\x06\x10\x02"), []byte("\x0a\x05\x0a\x01k\x10\x03")
	records := [][]byte{frame(id, []byte("\x08\x01"), 0), frame(id, nil, 0), frame(id, inner, 1, 1), frame(id, inner, 1, 0), frame(id, entry, 1), frame(java, entry, 0)}
	for i, want := range []string{"1 DEFAULT 0", "0 DEFAULT 0", "2 6 0", "2 6 0", "0 DEFAULT 3", "0 DEFAULT 3"} {
		table.Expect(t, records[i], want)
	}
	for _, record := range [][]byte{frame(id, nil, 2), frame(id, nil, 0, 0), frame(id, nil, -1), frame(id, nil), append(frame(id, nil), "\x80\xa8\xd6\xb9\x07"...)} {
		table.Expect(t, record, "!lead to no message")
	}
	table.Expect(t, frame(broken, nil, 0), "!unknown type Lost")
	table.Expect(t, []byte("\x08\x01"), "!does not start with a zero byte")
	table.ExpectNoAllocation(t, records...)
}

func TestMessageIndexesThatMayMeanTwoMessagesAreRefused(t *testing.T) {
	const nested = "message Click { int64 id = 1; message Part { int32 id = 1; } } message Order { int64 amount = 1; } }"
	fake := registryfake.New(t)
	short := fake.Register("short", sr.TypeProtobuf, `syntax = "proto3"; message Outer { map<string, string> tags = 1; `+nested)
	long := fake.Register("long", sr.TypeProtobuf, `syntax = "proto3"; message Outer { repeated TagsEntry tags = 1;
		message TagsEntry { option map_entry = true; string key = 1; string value = 2; } `+nested)
	const columns, click, order = "id Int8; amount Int8", "7 0", "0 7"
	table, seven := registryTable(t, fake, columns), []byte("\x08\x07")
	for _, c := range []struct {
		id      int
		indexes []int
		want    string
	}{
		{short, []int{0, 0}, click},
		{short, []int{0, 1}, "!may mean Outer.Click or Outer.Order"},
		{short, []int{0, 2}, order},
		{short, []int{0, 1, 0}, click},
		{short, []int{0, 3}, "!lead to no message"},
		{long, []int{0, 0}, click},
		{long, []int{0, 1}, click},
		{long, []int{0, 2}, order},
	} {
		table.Expect(t, frame(c.id, seven, c.indexes...), c.want)
	}
	for message, want := range map[string]string{"Order": order, ".Outer.Click": click, "der": "!may mean"} {
		table = registryTable(t, fake, columns, message)
		table.Expect(t, frame(short, seven, 0, 1), want)
		table.Expect(t, frame(short, seven, 0, 2), order)
	}
	registryTable(t, fake, columns, "Order").ExpectNoAllocation(t, frame(short, seven, 0, 1))
}

func TestARegistryThatSaysNotFoundOnceIsAskedAgain(t *testing.T) {
	fake := registryfake.New(t)
	id := fake.Register("rows", sr.TypeProtobuf, `syntax = "proto3"; message Row { int64 id = 1; }`)
	fake.Fail(func(w http.ResponseWriter, request *http.Request) {
		fake.Fail(nil)
		registryfake.Answer(http.StatusNotFound, `{"error_code":40403}`)(w, request)
	})
	registryTable(t, fake, "id Int8").Expect(t, frame(id, []byte("\x08\x07"), 0), "7")
}

// everything returns a message with every sort of value, and tables that read it in every way.
func everything(tb testing.TB) (s schema, tables []*rowtest.Table, seed []byte) {
	s = proto3(`enum E { a = 0; b = 1; } int64 id = 1; oneof o { string s = 2; Row next = 3; } E e = 4; repeated sint32 xs = 5; map<string, Row> m = 6;
		repeated Row n = 7; google.protobuf.Timestamp t = 8; google.protobuf.Value v = 9; confluent.type.Decimal d = 10; google.type.Date day = 11;
		google.protobuf.Duration took = 12; google.protobuf.FloatValue w = 13; google.type.TimeOfDay clock = 14; repeated fixed64 ys = 2000;`)
	tables = []*rowtest.Table{
		s.table(tb, "id Int64; s Nullable(String); next Tuple(id Int8, next String); e Enum8('a' = 1, 'b' = 2); xs Array(Int16); m Map(String, Tuple(id Int64)); "+
			"n Nested(id Int8, xs Array(String)); t DateTime64(3) DEFAULT; v Dynamic; d Decimal(9, 2); day DateTime; took Time64(3); w Decimal(9, 1); clock Time; ys Array(UInt64)"),
		s.table(tb, "n.id Array(Int64); n.t Array(String); k Int64 <- m.k.id; v String; d String; took Float64; day String; x Int32 <- xs[1]"),
		s.table(tb, "id Int8; next JSON", "n"),
	}
	return s, tables, s.encode(`id: -7 next {id: 1 next {s: "x"}} e: b xs: [1, -2] m {key: "k" value {id: 3}} n {id: 4 xs: [5] next {t {seconds: 9}}} t {seconds: 1712030340 nanos: 5}
		v {list_value {values {struct_value {fields {key: "a" value {number_value: 1}}}}}} d {value: "\x7d" scale: 2} day {year: 2024 month: 4 day: 2}
		took {seconds: 3 nanos: 4} w {value: 1.5} clock {hours: 3} ys: [1]`)
}

func TestDamagedRecordsLeaveNoHalfRow(t *testing.T) {
	_, tables, record := everything(t)
	for _, table := range tables {
		table.Damage(t, record)
	}
	tables[0].Damage(t, slices.Concat(record, record))
}

func FuzzDecode(f *testing.F) {
	s, tables, seed := everything(f)
	fake := registryfake.New(f)
	id := fake.Register("rows", sr.TypeProtobuf, s.text)
	framed := registryTable(f, fake, "id Int64; next String")
	f.Add(seed)
	f.Add(slices.Concat([]byte{0}, seed, seed))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, table := range tables {
			table.Outcome(t, data)
		}
		framed.Outcome(t, registryfake.Frame(id, data))
	})
}

func workload(tb testing.TB, w rowtest.Workload, rows int) (*rowtest.Table, [][]byte) {
	var fields strings.Builder
	for i, f := range w.Fields {
		fmt.Fprintf(&fields, "%s %s = %d;", f.Protobuf, f.Name, i+1)
	}
	fake, s := registryfake.New(tb), proto3(fields.String())
	id := fake.Register("rows", sr.TypeProtobuf, s.text)
	return registryTable(tb, fake, w.Columns()), w.Records(rows, func(row map[string]any) []byte {
		message := dynamicpb.NewMessage(s.row)
		rowtest.Must(0, protojson.Unmarshal(rowtest.Must(json.Marshal(row)), message))
		return frame(id, rowtest.Must(proto.MarshalOptions{Deterministic: true}.Marshal(message)), 0)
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
