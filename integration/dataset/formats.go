package dataset

import (
	"iter"
	"slices"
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

// Has reports whether the data set can be written in a format. Published data,
// maps, and records whose fields come and go have only JSON.
func (d Dataset) Has(format string) bool {
	g := d.generator
	return format == JSON || slices.Contains(Formats(), format) && g != nil && g.choose == nil &&
		!slices.ContainsFunc(g.fields, func(f field) bool { return f.kind == kindJSON })
}

// Range yields rows from to to-1 in a format that the data set has, one record a
// row: a line without header or newline, a bare Avro datum, or a Protobuf message
// called Row. A record is valid until the next. Ranges may be read concurrently.
func (d Dataset) Range(format string, from, to int) iter.Seq[[]byte] {
	switch {
	case d.generator != nil:
		return d.generator.records(from, to, format)
	case d.published != nil:
		return slices.Values(d.published[from:to])
	default: // The caller has made the data set.
		return slices.Values(slices.Collect(d.Records)[from:to])
	}
}

// Schema returns the text of the records' schema, or "" if the format has none.
func (d Dataset) Schema(format string) string {
	switch format {
	case Avro:
		return avroSchema(d.generator.fields)
	case Protobuf:
		return protobufSchema(d.generator.fields)
	default:
		return ""
	}
}
