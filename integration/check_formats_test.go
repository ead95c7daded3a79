package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/chute-ingest/chute/app/check"
	"github.com/chute-ingest/chute/app/explain"
	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/registryfake"
)

func TestCheckAndExplainReadEveryFormat(t *testing.T) {
	t.Parallel()
	cluster, fake := testcluster.New(t, withKfake(testcluster.Options{Shards: 1})), registryfake.New(t)
	avro := fake.Register("rows-value", sr.TypeAvro, `{"type":"record","name":"Row","fields":[
		{"name":"id","type":"long"},{"name":"zero","type":"int"},{"name":"town","type":"string"}]}`)
	proto := filepath.Join(t.TempDir(), "row.proto")
	testcluster.Check(t, os.WriteFile(proto, []byte(`syntax = "proto3"; message Row { int64 id = 1; int32 zero = 2; string town = 3; }`), 0o600))
	for format, c := range map[string]struct {
		record string
		keys   keys
	}{
		"json": {record: `{"id":7,"zero":0,"town":"x"}`},
		"csv":  {record: "town,id,zero\r\nx,7,0\r\n"},
		"avro": {string(registryfake.Frame(avro, []byte("\x0e\x00\x02x"))), keys{
			"schema_registry.url": fake.URL, "schema_registry.user": registryfake.User, "schema_registry.password": registryfake.Password,
		}},
		"protobuf": {"\x08\x07\x1a\x01x", keys{"pipeline.schema.file": proto}},
	} {
		t.Run(format, func(t *testing.T) {
			s := newScenario(t, cluster, 1)
			s.createTables("id UInt64, zero Int32, city String, n UInt64 DEFAULT id * 2, _offset UInt64", "ORDER BY id", "id")
			s.send(c.record, c.record)
			config := s.config(c.keys, keys{"pipeline.format": format, "pipeline.initial_offset": "earliest"})

			report := runCheck(t, config, 0)
			report.expect(check.OK, "records", "gives 2 rows")
			for text, want := range map[string][]string{"no column reads": {"town (2 times)"}, "no sampled record fills": {"city", "n (takes its default)"}} {
				if got := report.expect(check.Advice, "fields", text).Details; !slices.Equal(got, want) {
					t.Errorf("%s %q, want %q", text, got, want)
				}
			}

			for _, source := range []string{"--whole", "--count=1"} {
				out := runChuteCommand(t, config, c.record, "explain", "--json", source)
				var outcome explain.Outcome
				if err := json.Unmarshal([]byte(out.stdout), &outcome); err != nil || len(outcome.Rows) != 1 || *outcome.Rows[0].Columns[0].Value != "7" {
					t.Errorf("explain %s: %v\n%s%s", source, err, out.stdout, out.stderr)
				}
			}
		})
	}
}
