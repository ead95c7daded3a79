package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
)

func TestProtobufAsTheServerWritesIt(t *testing.T) {
	s := newScenario(t, testcluster.New(t, withKfake(testcluster.Options{Shards: 1})), 1)
	const rows = 4
	s.createWithOriginals(rows, append(schemaColumns(), "most UInt64 := 18446744073709551615 - id")...)
	schema := s.query(`SELECT structureToProtobufSchema(assumeNotNull((SELECT arrayStringConcat(groupArray(name || ' ' || type), ', ')
		FROM system.columns WHERE database = '@' AND table = 'originals')), 'Row') FORMAT RawBLOB`)
	for id := range rows {
		s.send(s.written(fmt.Sprintf("SELECT * FROM @.originals WHERE id = %d FORMAT ProtobufSingle", id)))
	}
	// The server leaves a NULL out, which only a field with presence can tell from "".
	schema = strings.Replace(schema, "bytes word", "optional bytes word", 1)
	s.start(keys{"pipeline.format": "protobuf", "pipeline.schema.file": s.schemaFile("row.proto", schema), "pipeline.schema.message": "Row"})
	s.expectOriginals()
}
