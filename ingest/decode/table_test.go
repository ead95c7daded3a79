package decode_test

import (
	"strings"
	"testing"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/internal/chtype"
)

// optionsOf reads columns written as "name Type [DEFAULT] [<- path | <- @kafka]; ...".
func optionsOf(tb testing.TB, columns string) decode.Options {
	tb.Helper()
	var o decode.Options
	for definition := range strings.SplitSeq(columns, "; ") {
		definition, from, mapped := strings.Cut(definition, " <- ")
		definition, hasDefault := strings.CutSuffix(definition, " DEFAULT")
		name, typeName, _ := strings.Cut(definition, " ")
		typ, err := chtype.Parse(typeName)
		if err != nil {
			tb.Fatal(err)
		}
		source := decode.Source{Path: []string{name}}
		if kafka, ok := strings.CutPrefix(from, "@"); ok {
			source = decode.Source{Kafka: kafka}
		} else if mapped {
			if source.Path, err = decode.SplitPath(from); err != nil {
				tb.Fatal(err)
			}
		}
		o.Columns = append(o.Columns, column.Spec{Name: name, Type: typ, HasDefault: hasDefault})
		o.Sources = append(o.Sources, source)
	}
	return o
}

func compile(tb testing.TB, o decode.Options) *decode.Decoder {
	tb.Helper()
	plan, err := decode.Compile(o)
	if err != nil {
		tb.Fatal(err)
	}
	return plan.NewDecoder()
}
