package ingest

import (
	"testing"
	"time"

	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/plan"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/topology/catalog"
)

// Open intents hold fingerprints, so a release that computed others could not replay them.
func TestFingerprintsStayAsTheyAre(t *testing.T) {
	compiled, err := plan.Compile(&catalog.Target{
		Local: chsql.Table{Database: "db", Name: "local"}, Key: "intHash64(id)", PartitionKey: "toYYYYMM(at)", Zone: time.UTC,
		Columns: []catalog.Definition{
			{Name: "id", Type: "UInt64", KeyType: "UInt64"},
			{Name: "at", Type: "DateTime", KeyType: "DateTime", Kind: "DEFAULT", Expression: "now()", LocalKind: "DEFAULT", LocalExpression: "now()"},
		},
	}, plan.Mapping{Root: "after", Filter: "id > 0", FormatName: "json", Columns: map[string]plan.Source{"id": {Path: "user.id"}, "at": {Unit: "ms"}}})
	if err != nil {
		t.Fatal(err)
	}
	d := &Destination{Plan: compiled, Shards: make([]deliver.Options, 2)}
	if got, want := [2]uint64{d.fingerprint(1), d.fingerprint(2)}, ([2]uint64{0x66b18902d059123, 0xdfde0d86a6f572b4}); got != want {
		t.Errorf("got %#x, want %#x", got, want)
	}
}
