package decode_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/decode/avrorow"
	"github.com/chute-ingest/chute/ingest/decode/schemarow/rowtest"
	"github.com/chute-ingest/chute/integration/testcluster/registryfake"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/internal/registry"
)

// A marker's value is six bytes that start as those of a record with schema 0 do.
func TestTransactionMarkersNeedNoSchema(t *testing.T) {
	fake := registryfake.New(t)
	fake.Fail(registryfake.HangUp)
	plan := rowtest.Must(decode.Compile(decode.Options{
		Format:  rowtest.Must(avrorow.FromRegistry(rowtest.Must(registry.New(registry.Options{URL: fake.URL})))),
		Columns: []column.Spec{{Name: "id", Type: rowtest.Must(chtype.Parse("Int64"))}},
		Sources: []decode.Source{{Path: []string{"id"}}},
	}))
	marker := &kgo.Record{Value: make([]byte, 6), Attrs: kgo.NewRecordAttrs(kgo.RecordAttrsOpts{Transactional: true, Control: true})}
	if err := plan.Prepare(t.Context(), []*kgo.Record{marker}); err != nil || fake.Requests() > 0 {
		t.Errorf("%d requests, and %v", fake.Requests(), err)
	}
}
