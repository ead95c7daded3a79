package dataset

import (
	"fmt"
	"iter"
)

// The formats, by their names in chute's configuration.
const (
	JSON     = "json"
	CSV      = "csv"
	TSV      = "tsv"
	Avro     = "avro"
	Protobuf = "protobuf"
)

// Formats lists those that a generated data set can be written in.
func Formats() []string { return []string{JSON, CSV, TSV, Avro, Protobuf} }

// Encode returns one record a row: a line without header or newline, a bare Avro
// datum, or a Protobuf message called Row. The last two come with the text of their
// schema. Published data sets have only JSON.
func (d Dataset) Encode(format string) (records iter.Seq[[]byte], schema string, err error) {
	switch g := d.generator; {
	case format == JSON:
		return d.Records, "", nil
	case g == nil:
	case format == CSV:
		return g.records(d.Rows, appendCSV), "", nil
	case format == TSV:
		return g.records(d.Rows, appendTSV), "", nil
	case format == Avro:
		return g.records(d.Rows, appendAvro), avroSchema(g.fields), nil
	case format == Protobuf:
		return g.records(d.Rows, appendProtobuf), protobufSchema(g.fields), nil
	}
	return nil, "", fmt.Errorf("%s cannot be written as %s", d.Name, format)
}
