package integration

import (
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.yaml.in/yaml/v4"

	"github.com/chute-ingest/chute/integration/testcluster"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
)

const (
	formatsColumns, formatsRows = 6, 8
	formatsPerProcess           = 10 // schemas, each with a pipeline a format
)

// formatsSchema is a random table, which the server holds as source and chute fills as target.
type formatsSchema struct {
	*scenario
	seed           int
	source, target string
	types          []string
	trips          []formatsTrip
	protobufTurn   *sync.Mutex
}

// formatsTrip is the way of some of a schema's columns through one format.
type formatsTrip struct {
	format, topic string
	columns       []int
	records       int64
	pipeline      map[string]any
}

func TestRandomSchemasSurviveEveryFormat(t *testing.T) {
	cluster := testcluster.New(t, withKfake(testcluster.Options{TimeZone: "Asia/Kathmandu"}))
	schemas := 4 * formatsPerProcess
	if fullSize() {
		schemas = 1000
	}
	var protobufTurn sync.Mutex
	for first := 0; first < schemas; first += formatsPerProcess {
		t.Run(fmt.Sprint("from seed ", first), func(t *testing.T) {
			t.Parallel()
			formatsRound(newScenario(t, cluster, 1), first, &protobufTurn)
		})
	}
}

// formatsRound sends some schemas through one process.
func formatsRound(s *scenario, firstSeed int, protobufTurn *sync.Mutex) {
	var schemas []*formatsSchema
	var pipelines []any
	topics, carried := []string{s.name}, map[string]int{}
	for seed := firstSeed; seed < firstSeed+formatsPerProcess; seed++ {
		schema := newFormatsSchema(s, seed)
		schema.protobufTurn = protobufTurn
		for _, format := range []string{"json", "csv", "tsv", "avro", "protobuf"} {
			trip := schema.produce(format)
			schema.trips, pipelines = append(schema.trips, trip), append(pipelines, trip.pipeline)
			topics = append(topics, trip.topic, "chute."+trip.topic+".dead-letters")
			carried[format] += len(trip.columns)
		}
		schemas = append(schemas, schema)
	}
	if s.Log("columns by format:", carried); min(carried["avro"], carried["protobuf"]) < carried["json"]/3 {
		s.Error("the server wrote too few columns in one of the formats")
	}
	config, err := yaml.Marshal(keys{
		"kafka": keys{"brokers": []string{s.broker.Address()}}, "clickhouse": keys{"addresses": s.cluster.Addresses()},
		"memory_limit": "2GiB", "pipelines": pipelines,
	})
	s.must(err)
	chute := s.startWith(testcluster.ChuteOptions{Config: string(config)})
	for _, schema := range schemas {
		schema.verify()
	}
	s.stop(chute)
	s.exec("DROP DATABASE @ SYNC")
	s.must(s.broker.Admin(func(admin *kadm.Client) error {
		_, err := admin.DeleteTopics(s.Context(), topics...)
		return err
	}))
}

func newFormatsSchema(s *scenario, seed int) *formatsSchema {
	f := &formatsSchema{scenario: s, seed: seed, source: fmt.Sprintf("%s.source%d", s.name, seed), target: fmt.Sprintf("%s.target%d", s.name, seed)}
	// The server writes a DateTime as a bare number: an earlier one needs a stated unit, and a later one wraps in Avro.
	generator := valuesGenerator{rand.New(rand.NewPCG(uint64(seed), 5)), s.version(), 1.1e8, 2e9}
	lines := make([]string, formatsRows)
	for i := range formatsColumns {
		name, value := generator.anyType(i % 4)
		// Text cannot tell the two passes through the hour that summer time repeats.
		f.types = append(f.types, strings.ReplaceAll(name, "America/New_York", "America/Bogota"))
		for row := range lines {
			lines[row] += fmt.Sprintf(`,"c%d":%s`, i, value())
		}
	}
	var data strings.Builder
	for row, line := range lines {
		fmt.Fprintf(&data, "{\"id\":%d%s}\n", row, line)
	}
	structure, node := f.structure(f.allColumns()), s.cluster.Nodes[0]
	createWithAnyType(s, node, "SET flatten_nested = 0", fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = Memory", f.source, structure),
		fmt.Sprintf("CREATE TABLE %s (%s, _topic String) ENGINE = %s", f.target, structure, s.engine("", "ORDER BY id")))
	s.must(node.Insert(s.Context(), "INSERT INTO "+f.source+" "+f.settings()+" FORMAT JSONEachRow", strings.NewReader(data.String())))
	return f
}

func (f *formatsSchema) settings() string {
	return "SETTINGS flatten_nested = 0, " + valuesSettings(f.version())
}

func (f *formatsSchema) allColumns() (columns []int) {
	for i := range f.types {
		columns = append(columns, i)
	}
	return columns
}

// list gives id and then what spell makes of each column.
func (f *formatsSchema) list(id string, columns []int, spell func(name, typeName string) string) string {
	items := []string{id}
	for _, i := range columns {
		items = append(items, spell(fmt.Sprint("c", i), f.types[i]))
	}
	return strings.Join(items, ", ")
}

func (f *formatsSchema) structure(columns []int) string {
	return f.list("id UInt32", columns, func(name, typeName string) string { return name + " " + typeName })
}

// takeTurn keeps older servers from using the Protobuf schema that they made up for another query.
func (f *formatsSchema) takeTurn(format string) (end func()) {
	if format != "Protobuf" || f.version() == testcluster.Newest {
		return func() {}
	}
	f.protobufTurn.Lock()
	if err := f.cluster.Nodes[0].Exec(f.Context(), "SYSTEM DROP FORMAT SCHEMA CACHE"); err != nil {
		f.Error(err)
	}
	return f.protobufTurn.Unlock
}

func (f *formatsSchema) write(format string, columns []int) ([]byte, error) {
	defer f.takeTurn(format)()
	if format == "CSVWithNames" && f.version() != testcluster.Newest { // whose header has one cell for a tuple in any case
		format += " SETTINGS output_format_csv_serialize_tuple_into_separate_columns = 0"
	}
	names := f.list("id", columns, func(name, _ string) string { return name })
	stream, err := f.cluster.Nodes[0].Stream(f.Context(), "SELECT "+names+" FROM "+f.source+" ORDER BY id FORMAT "+format)
	if err != nil {
		return nil, err
	}
	defer func() { _ = stream.Close() }()
	return io.ReadAll(stream)
}

func (f *formatsSchema) read(from string, columns []int) (string, error) {
	cells := f.list("id", columns, func(name, _ string) string { return valuesBytes(name) })
	return f.cluster.Nodes[0].Query(f.Context(), "SELECT "+cells+" FROM "+from+" ORDER BY id "+f.settings())
}

// carried returns the columns that the server can write in a binary format and read back unchanged.
func (f *formatsSchema) carried(format string) []int {
	return slices.DeleteFunc(f.allColumns(), func(i int) bool {
		data, err := f.write(format, []int{i})
		if err != nil {
			return true
		}
		defer f.takeTurn(format)()
		cells := fmt.Sprintf("(SELECT arraySort(groupArray((id, %s))) FROM ", valuesBytes(fmt.Sprint("c", i)))
		same, err := f.cluster.Nodes[0].Query(f.Context(), fmt.Sprintf("SELECT %s%s) = %[1]sformat(%[3]s, %s, unhex('%x'))) %s",
			cells, f.source, format, chsql.Literal(f.structure([]int{i})), data, f.settings()))
		return err != nil || same != "1"
	})
}

// produce has the server write the rows, and puts them in a topic of their own.
func (f *formatsSchema) produce(format string) formatsTrip {
	trip := formatsTrip{format: format, topic: fmt.Sprintf("%s-%d-%s", f.name, f.seed, format), columns: f.allColumns()}
	trip.pipeline = map[string]any{
		"name": trip.topic, "topics": []string{trip.topic}, "table": f.target, "format": format, "initial_offset": "earliest", "batch": keys{"max_wait": "100ms"},
	}
	written := map[string]string{"json": "JSONEachRow", "csv": "CSV", "tsv": "TSV", "avro": "Avro", "protobuf": "Protobuf"}[format]
	switch {
	case format == "avro" || format == "protobuf":
		trip.columns = f.carried(written)
	case format != "json" && f.seed%2 == 1:
		written += "WithNames"
	}
	data, err := f.write(written, trip.columns)
	f.must(err)
	values := [][]byte{data}
	switch format {
	case "avro":
		// The server writes a container, which has its schema inside.
		trip.pipeline["schema"] = keys{"file": f.saved("row.avsc", `{"type":"record","name":"row","fields":[{"name":"id","type":"int"}]}`)}
	case "protobuf":
		text := f.cluster.Nodes[0].MustQuery(f, "SELECT structureToProtobufSchema("+chsql.Literal(f.structure(trip.columns))+", 'Row') "+f.settings()+" FORMAT RawBLOB")
		trip.pipeline["schema"] = keys{"file": f.saved("row.proto", withPresence(text)), "message": "Row"}
		for values = nil; len(data) > 0; {
			length, size := binary.Uvarint(data)
			values, data = append(values, data[size:size+int(length)]), data[size+int(length):]
		}
	}
	f.must(f.broker.CreateTopic(f.Context(), trip.topic, 1, nil))
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: trip.topic, Value: value})
	}
	trip.records = int64(len(records))
	f.must(f.broker.Produce(f.Context(), records...))
	return trip
}

// withPresence makes every field optional, also in maps. The server writes a NULL by leaving
// the field out, which in the schema that it gives would mean zero.
func withPresence(schema string) string {
	schema = regexp.MustCompile(`map<(\S+), (\S+)> (\w+) =`).ReplaceAllString(schema, "message PairOf$3 {\n$1 key = 1;\n$2 value = 2;\n}\nrepeated PairOf$3 $3 =")
	return regexp.MustCompile(`(?m)^\s*(\S+ \w+ = \d+;)`).ReplaceAllString(schema, "optional $1")
}

func (f *formatsSchema) saved(name, text string) string {
	path := filepath.Join(f.TempDir(), name)
	f.must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (f *formatsSchema) verify() {
	for _, trip := range f.trips {
		f.await("the commit of "+trip.topic, func() bool {
			offsets, err := f.broker.GroupOffsets(f.Context(), "chute."+trip.topic)
			return err == nil && offsets[trip.topic][0].At >= trip.records
		})
		want, err := f.read(f.source, trip.columns)
		f.must(err)
		got, err := f.read(f.target+" WHERE _topic = "+chsql.Literal(trip.topic), trip.columns)
		f.must(err)
		if got != want {
			f.Errorf("seed %d as %s: %s", f.seed, trip.format, f.difference(trip, strings.Fields(got), strings.Fields(want)))
		}
	}
}

func (f *formatsSchema) difference(trip formatsTrip, got, want []string) string {
	letters, err := f.broker.ReadTopic(f.Context(), "chute."+trip.topic+".dead-letters")
	f.must(err)
	if len(letters) > 0 {
		headers := deadLetter{}
		for _, header := range letters[0].Headers {
			headers[header.Key] = string(header.Value)
		}
		return fmt.Sprintf("%s %q: %s, in %s", headers["chute.column"], headers["chute.value"], headers["chute.reason"], f.structure(trip.columns))
	}
	for i := range min(len(got), len(want)) {
		if place := i % (len(trip.columns) + 1); got[i] != want[i] && place > 0 {
			return fmt.Sprintf("%s\n got %.300s\nwant %.300s", f.types[trip.columns[place-1]], got[i], want[i])
		}
	}
	return fmt.Sprintf("%d cells, not %d", len(got), len(want))
}
