package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/topology/catalog"
)

func TestARecordThatFilledAColumnUnderItsFormerNameMakesItWait(t *testing.T) {
	for _, c := range []struct{ former, record, want string }{
		{"cost", `{"cost":7}`, "columns: {now: cost}"},
		{"cost", `{"Cost":7}`, "columns: {now: cost}"},
		{"user.id", `{"user":{"id":7}}`, "columns: {now: user.id}"},
		{"user.id", `{"user.id":7}`, "columns: {now: user.id}"},
		{"_offset", `{"other":1}`, "columns: {now: {kafka: offset}}"},
		{"cost", `{"now":7,"co":1,"costs":1}`, "<nil>"},
	} {
		compiled, err := Compile(&catalog.Target{
			Zone: time.UTC, FormerNames: map[string][]string{"now": {c.former}},
			Columns: []catalog.Definition{{Name: "id", Type: "UInt8", KeyType: "UInt8"}, {Name: "now", Type: "UInt8", KeyType: "UInt8"}},
		}, Mapping{})
		if err != nil {
			t.Fatal(err)
		}
		if refusal := compiled.Decode.NewDecoder().Decode(&kgo.Record{Value: []byte(`{"id":1,` + c.record[1:])}); refusal != nil {
			t.Fatal(refusal)
		}
		if got := fmt.Sprint(compiled.CheckRenames()); !strings.Contains(got, c.want) {
			t.Errorf("%s after %s: %s", c.record, c.former, got)
		}
	}
}
