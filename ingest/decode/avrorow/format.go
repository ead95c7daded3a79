// Package avrorow reads Avro straight into columns: bare datums, those that name a
// schema of a registry, and object container files. It knows nothing of Kafka.
//
// The functions that read take the record and a position in it, and return the
// position after what they read, or failed once they have set the decoder's fault.
package avrorow

import (
	"bytes"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/sys/cpu"

	"github.com/chute-ingest/chute/ingest/decode/format"
	"github.com/chute-ingest/chute/ingest/decode/schemarow"
	"github.com/chute-ingest/chute/internal/registry"
)

type schemaCache = registry.Cache[*schemarow.Type]

// FromFile returns the format of bare datums whose schema is in a file.
func FromFile(path string) (format.Format, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t, err := parse(registry.Schema{Text: string(bytes.TrimPrefix(text, []byte("\xef\xbb\xbf")))})
	if err != nil {
		return nil, fmt.Errorf("%s is not an Avro schema: %w", path, err)
	}
	return fileFormat{t}, nil
}

// FromRegistry returns the format of datums that name their schemas. It is a format.Preparer.
func FromRegistry(client *registry.Client) (format.Format, error) {
	return registryFormat{registry.NewCache(client, sr.TypeAvro, parse)}, nil
}

type fileFormat struct{ schema *schemarow.Type }

func (f fileFormat) NewDecoder(layout format.Layout) (format.Decoder, error) {
	return &decoder{Reader: schemarow.NewReader(layout), schema: f.schema}, nil
}

type registryFormat struct{ *schemaCache }

func (f registryFormat) NewDecoder(layout format.Layout) (format.Decoder, error) {
	return &decoder{Reader: schemarow.NewReader(layout), schemas: f.schemaCache}, nil
}

type decoder struct {
	schemarow.Reader
	// One of these says what records are written with.
	schema  *schemarow.Type
	schemas *schemaCache

	emptyItems int // how many more the record may have
	containers containers

	_ cpu.CacheLinePad // from another core's, which is written for every row too
}

func (d *decoder) Decode(record []byte, room int) (int, *format.Fault) {
	d.Begin(room)
	d.emptyItems = maxEmptyItems
	if !d.readRecord(record) {
		return 0, &d.Fault
	}
	return d.Rows, nil
}

func (d *decoder) readRecord(record []byte) bool {
	switch {
	case isContainer(record):
		return d.readContainer(record)
	case d.schemas != nil:
		schema, datum, err := d.schemas.Lookup(record)
		if err != nil {
			return d.Refuse(err.Error(), registry.Excerpt(record))
		}
		return d.readDatums(datum, schema, 1)
	case d.readDatums(record, d.schema, 1):
		return true
	case registry.IsFramed(record) && d.isDatum(record[registry.HeaderSize:]) && !d.isDatum(record):
		d.Refuse(registry.FramedCause, registry.Excerpt(record))
	}
	return false
}

// isDatum reports whether data is one datum of the file's schema. It leaves the fault as it is.
func (d *decoder) isDatum(data []byte) bool {
	trial := decoder{emptyItems: maxEmptyItems}
	return trial.skip(data, 0, d.schema) == len(data)
}

// readDatums reads data, which is count datums and nothing else.
func (d *decoder) readDatums(data []byte, schema *schemarow.Type, count int) bool {
	pos := d.take(data, 0, []*schemarow.Step{d.Plan(schema)}, count)
	if pos != failed && pos < len(data) {
		return d.Refuse("malformed Avro: bytes are left over; was the record written with another schema?", data[pos:])
	}
	return pos != failed
}
