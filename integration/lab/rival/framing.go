package rival

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/url"
)

// framing is the cheapest way to make many records of a format into one insert.
type framing struct {
	serverFormat string
	settings     url.Values
	join         func(body, record []byte) []byte
	wrap         func(body []byte, rows int) net.Buffers
}

func newFraming(format, schema string) (framing, error) {
	f := framing{
		settings: url.Values{},
		join:     func(body, record []byte) []byte { return append(append(body, record...), '\n') },
		wrap:     func(body []byte, _ int) net.Buffers { return net.Buffers{body} },
	}
	switch format {
	case "json":
		f.serverFormat = "JSONEachRow"
	case "csv":
		f.serverFormat = "CSV"
		f.settings.Set("input_format_csv_detect_header", "0")
		f.settings.Set("input_format_csv_empty_as_default", "0")
		f.settings.Set("input_format_csv_trim_whitespaces", "0")
	case "tsv":
		f.serverFormat = "TabSeparated"
		f.settings.Set("input_format_tsv_detect_header", "0")
	case "avro":
		f.serverFormat = "Avro"
		f.join = func(body, record []byte) []byte { return append(body, record...) }
		f.wrap = func(body []byte, rows int) net.Buffers { return avroContainer(schema, body, rows) }
	case "protobuf":
		f.serverFormat = "Protobuf"
		// The server compiles a schema once and keeps it.
		f.settings.Set("format_schema_source", "string")
		f.settings.Set("format_schema", schema)
		f.settings.Set("format_schema_message_name", "Row")
		f.join = func(body, record []byte) []byte {
			return append(binary.AppendUvarint(body, uint64(len(record))), record...)
		}
	default:
		return framing{}, fmt.Errorf("unknown format %q", format)
	}
	return f, nil
}

// avroContainer makes datums the one uncompressed block of a file, without copying them.
func avroContainer(schema string, datums []byte, rows int) net.Buffers {
	const marker = "sixteen-byte-end"
	head := binary.AppendVarint([]byte("Obj\x01"), 1) // entries of metadata
	for _, text := range []string{"avro.schema", schema} {
		head = append(binary.AppendVarint(head, int64(len(text))), text...)
	}
	head = append(binary.AppendVarint(head, 0), marker...)
	head = binary.AppendVarint(binary.AppendVarint(head, int64(rows)), int64(len(datums)))
	return net.Buffers{head, datums, []byte(marker)}
}
