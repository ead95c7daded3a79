package avrorow

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/chute-ingest/chute/ingest/decode/format"
	"github.com/chute-ingest/chute/ingest/decode/schemarow"
	"github.com/chute-ingest/chute/internal/registry"
)

const (
	containerMagic = "Obj\x01"
	syncSize       = 16

	maxSchemaSize = 1 << 20
	// maxSchemaBytes is the length of all the schemas that a decoder keeps from containers.
	maxSchemaBytes = 4 << 20
	maxZstdWindow  = 32 << 20
)

// containers is what reading object container files needs from one record to the next.
type containers struct {
	metadata    *schemarow.Type
	schemas     map[string]*schemarow.Type // nil for a text that is no schema
	schemaBytes int

	source  bytes.Reader
	block   []byte
	deflate io.ReadCloser
	zstd    *zstd.Decoder
}

var (
	errCodec    = errors.New("the container's codec is not one of null, deflate, snappy and zstandard")
	errCorrupt  = errors.New("a compressed block of the container is corrupt")
	errTooLarge = errors.New(format.TooLarge)
)

func isContainer(record []byte) bool {
	return len(record) >= len(containerMagic) && string(record[:len(containerMagic)]) == containerMagic
}

func (d *decoder) readContainer(data []byte) bool {
	c := &d.containers
	if c.metadata == nil {
		c.metadata = &schemarow.Type{Kind: schemarow.Map, Elems: []*schemarow.Type{{Kind: schemarow.String}}}
		c.schemas = map[string]*schemarow.Type{}
	}
	defer c.release()
	text, codec, pos := d.readMetadata(data)
	if pos == failed {
		return false
	}
	sync, pos := d.fixed(data, pos, syncSize)
	if pos == failed {
		return false
	}
	schema := d.containerSchema(text)
	if schema == nil {
		return d.Refuse("the container does not hold a valid Avro schema of at most 1 MiB", text)
	}
	for pos < len(data) {
		if pos = d.readBlock(data, pos, schema, codec, sync); pos == failed {
			return false
		}
	}
	return true
}

func (d *decoder) readMetadata(data []byte) (schema, codec []byte, pos int) {
	pos = d.items(data, len(containerMagic), d.containers.metadata, func(pos int) int {
		key, pos := d.bytes(data, pos)
		if pos == failed {
			return failed
		}
		value, pos := d.bytes(data, pos)
		switch string(key) {
		case "avro.schema":
			schema = value
		case "avro.codec":
			codec = value
		}
		return pos
	})
	return schema, codec, pos
}

func (d *decoder) readBlock(data []byte, pos int, schema *schemarow.Type, codec, sync []byte) int {
	count, pos := d.long(data, pos)
	if pos == failed {
		return failed
	}
	block, pos := d.bytes(data, pos)
	if pos == failed {
		return failed
	}
	if !bytes.HasPrefix(data[pos:], sync) {
		d.Refuse("malformed Avro: a block of the container does not end with its marker", data[pos:])
		return failed
	}
	datums, err := d.containers.expand(block, codec, d.Room())
	if err != nil {
		d.Refuse(err.Error(), codec)
		return failed
	}
	if !d.Spend(1, len(datums)) || !d.admit(count, schema, datums) || !d.readDatums(datums, schema, int(count)) {
		return failed
	}
	return pos + syncSize
}

func (d *decoder) containerSchema(text []byte) *schemarow.Type {
	c := &d.containers
	t, known := c.schemas[string(text)]
	if known || len(text) > maxSchemaSize {
		return t
	}
	if c.schemaBytes += len(text); c.schemaBytes > maxSchemaBytes {
		clear(c.schemas)
		d.ForgetPlans()
		c.schemaBytes = len(text)
	}
	// The parser's error would quote the record.
	t, _ = parse(registry.Schema{Text: string(text)})
	c.schemas[string(text)] = t
	return t
}

// release lets go of the record, and of a buffer that it has made large.
func (c *containers) release() {
	c.source.Reset(nil)
	c.block = schemarow.Emptied(c.block)
}

// expand returns the datums of a block, valid until the next call, if they fit in room.
func (c *containers) expand(block, codec []byte, room int) ([]byte, error) {
	c.source.Reset(block)
	switch string(codec) {
	case "", "null":
		return block, nil
	case "snappy":
		return c.expandSnappy(block, room)
	case "deflate":
		if c.deflate == nil {
			c.deflate = flate.NewReader(&c.source)
		} else if c.deflate.(flate.Resetter).Reset(&c.source, nil) != nil {
			return nil, errCorrupt
		}
		return c.readAll(c.deflate, room)
	case "zstandard":
		if c.zstd == nil {
			var err error
			// Without concurrency it starts no goroutine, and so needs no closing.
			if c.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow)); err != nil {
				return nil, err
			}
		}
		if c.zstd.Reset(&c.source) != nil {
			return nil, errCorrupt
		}
		return c.readAll(c.zstd, room)
	}
	return nil, errCodec
}

func (c *containers) expandSnappy(block []byte, room int) ([]byte, error) {
	end := len(block) - crc32.Size
	size, err := s2.DecodedLen(block[:max(end, 0)])
	switch {
	case err != nil:
		return nil, errCorrupt
	case size > room:
		return nil, errTooLarge
	}
	c.block = slices.Grow(c.block[:0], size)
	datums, err := s2.Decode(c.block[:size], block[:end])
	if err != nil || crc32.ChecksumIEEE(datums) != binary.BigEndian.Uint32(block[end:]) {
		return nil, errCorrupt
	}
	return datums, nil
}

func (c *containers) readAll(r io.Reader, room int) ([]byte, error) {
	for c.block = c.block[:0]; len(c.block) <= room; {
		c.block = slices.Grow(c.block, bytes.MinRead)
		size, err := r.Read(c.block[len(c.block):cap(c.block)])
		c.block = c.block[:len(c.block)+size]
		if errors.Is(err, io.EOF) {
			return c.block, nil
		} else if err != nil {
			return nil, errCorrupt
		}
	}
	return nil, errTooLarge
}
