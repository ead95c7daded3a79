// Package protorow reads Protobuf straight into columns: bare messages, and those
// that name a schema of a registry. It knows nothing of Kafka.
//
// A function that reads and reports false has set the decoder's fault.
package protorow

import (
	"encoding/binary"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/sys/cpu"

	"github.com/chute-ingest/chute/ingest/decode/format"
	"github.com/chute-ingest/chute/ingest/decode/schemarow"
	"github.com/chute-ingest/chute/internal/registry"
)

// FromFile returns the format of bare messages of one type, which is declared in a
// .proto file. message may be empty if the file declares but one at its top.
func FromFile(path, message string) (format.Format, error) {
	t, err := loadMessage(path, message)
	if err != nil {
		return nil, err
	}
	return fileFormat{t}, nil
}

// FromRegistry returns the format of messages that name their schemas. It is a format.Preparer.
// message, unless empty, is the one to take where a record's indexes may mean several.
func FromRegistry(client *registry.Client, message string) (format.Format, error) {
	return registryFormat{registry.NewCache(client, sr.TypeProtobuf, parse), strings.TrimPrefix(message, ".")}, nil
}

type fileFormat struct{ message *schemarow.Type }

func (f fileFormat) NewDecoder(layout format.Layout) (format.Decoder, error) {
	return &decoder{Reader: schemarow.NewReader(layout), message: f.message}, nil
}

type registryFormat struct {
	*registry.Cache[*scope]
	wanted string
}

func (f registryFormat) NewDecoder(layout format.Layout) (format.Decoder, error) {
	return &decoder{Reader: schemarow.NewReader(layout), schemas: f.Cache, wanted: f.wanted}, nil
}

type decoder struct {
	schemarow.Reader
	// One of these says what records are written with.
	message *schemarow.Type
	schemas *registry.Cache[*scope]
	wanted  string

	slots  []slot // a stack, for the messages being read
	merged []byte // the messages of this record that came in pieces

	_ cpu.CacheLinePad // from another core's, which is written for every row too
}

func (d *decoder) Decode(record []byte, room int) (int, *format.Fault) {
	d.Begin(room)
	d.slots, d.merged = d.slots[:0], schemarow.Emptied(d.merged)
	read := d.readBare
	if d.schemas != nil {
		read = d.readFramed
	}
	if !read(record) {
		return 0, &d.Fault
	}
	return d.Rows, nil
}

func (d *decoder) readBare(record []byte) bool {
	// No message starts with a zero byte.
	if registry.IsFramed(record) {
		return d.Refuse(registry.FramedCause, registry.Excerpt(record))
	}
	if d.take(d.Plan(d.message), cell{data: record}, false) {
		return true
	}
	if length, size := binary.Uvarint(record); size > 0 && length == uint64(len(record)-size) && d.Fault.Column == "" {
		d.Fault.Cause += "; it seems to have its length in front, which a record must not"
	}
	return false
}

func (d *decoder) readFramed(record []byte) bool {
	file, body, err := d.schemas.Lookup(record)
	if err != nil {
		return d.Refuse(err.Error(), registry.Excerpt(record))
	}
	message, body, cause := file.follow(body, d.wanted)
	if message == nil {
		return d.Refuse(cause, registry.Excerpt(record))
	}
	return d.take(d.Plan(message), cell{data: body}, false)
}
