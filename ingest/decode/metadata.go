package decode

import (
	"errors"
	"fmt"
	"strconv"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher/column"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// writer appends one row from a record's metadata. With an error it returns the
// value that did not fit.
type writer func(c *column.Column, r *kgo.Record) (value []byte, err error)

// metadataWriter returns the writer of a source, if a column of type t can take it.
func metadataWriter(source string, t *chtype.Type) (writer, error) {
	t = t.Unwrap()
	isString := t.Kind == chtype.String
	isCounter := t.Kind.IsInteger() && t.Width() >= 8
	var (
		write writer
		fits  bool
		needs string
	)
	switch source {
	case "":
		return writeAbsent, nil
	case "topic":
		write, fits, needs = writeTopic, isString || t.Kind == chtype.FixedString || t.Members != nil, "a String, FixedString or Enum"
	case "partition":
		write, fits, needs = writePartition, isString || t.Kind.IsInteger(), "an integer or a String"
	case "offset":
		write, fits, needs = writeOffset, isString || isCounter, "an integer of 64 bits or more, or a String"
	case "timestamp":
		isTime := t.Kind >= chtype.Date && t.Kind <= chtype.DateTime64
		write, fits, needs = writeTimestamp, isTime || isCounter, "a date, a time, or an integer of 64 bits or more"
	case "key":
		write, fits, needs = writeKey, isString || t.Width() > 0, "a type that holds one value"
	case "value":
		write, fits, needs = writeValue, isString, "a String"
	case "headers":
		write, fits, needs = writeHeaders, holdsHeaders(t), "a Map(String, String) or an Array(Tuple(String, String))"
	default:
		return nil, errors.New(strconv.Quote(source) + " is not one of topic, partition, offset, timestamp, key, headers, value")
	}
	if !fits {
		return nil, fmt.Errorf("the Kafka %s needs %s", source, needs)
	}
	return write, nil
}

func holdsHeaders(t *chtype.Type) bool {
	if t.Kind == chtype.Array && t.Elems[0].Kind == chtype.Tuple {
		t = t.Elems[0]
	} else if t.Kind != chtype.Map && t.Kind != chtype.Nested {
		return false
	}
	return len(t.Elems) == 2 && t.Elems[0].Unwrap().Kind == chtype.String && t.Elems[1].Unwrap().Kind == chtype.String
}

func writeAbsent(c *column.Column, _ *kgo.Record) ([]byte, error) {
	c.AppendAbsent()
	return nil, nil
}

func writeTopic(c *column.Column, r *kgo.Record) ([]byte, error) { return writeText(c, view(r.Topic)) }

func writeKey(c *column.Column, r *kgo.Record) ([]byte, error) {
	if r.Key == nil {
		return writeAbsent(c, r)
	}
	return writeText(c, r.Key)
}

func writeValue(c *column.Column, r *kgo.Record) ([]byte, error) { return writeText(c, r.Value) }

func writePartition(c *column.Column, r *kgo.Record) ([]byte, error) {
	return writeInt(c, int64(r.Partition))
}

func writeOffset(c *column.Column, r *kgo.Record) ([]byte, error) { return writeInt(c, r.Offset) }

func writeTimestamp(c *column.Column, r *kgo.Record) ([]byte, error) {
	millis := r.Timestamp.UnixMilli()
	switch {
	case millis < 0: // Kafka's way to say that there is none
		return writeAbsent(c, r)
	case c.Kind().IsInteger():
		return writeInt(c, millis)
	}
	if err := c.AppendTime(r.Timestamp); err != nil {
		return strconv.AppendInt(nil, millis, 10), err
	}
	c.MarkPresent()
	return nil, nil
}

func writeHeaders(c *column.Column, r *kgo.Record) ([]byte, error) {
	pair := c
	if c.Kind() != chtype.Map {
		pair = c.Elems()[0]
	}
	names, values := pair.Elems()[0], pair.Elems()[1]
	for _, header := range r.Headers {
		names.AppendRaw(view(header.Key))
		if header.Value == nil {
			values.AppendNull()
		} else {
			values.AppendRaw(header.Value)
		}
		if pair != c {
			pair.EndRow()
		}
	}
	c.EndRow()
	c.MarkPresent()
	return nil, nil
}

func writeText(c *column.Column, text []byte) ([]byte, error) {
	if err := c.AppendText(text); err != nil {
		return text, err
	}
	c.MarkPresent()
	return nil, nil
}

func writeInt(c *column.Column, v int64) ([]byte, error) {
	if err := c.AppendInt(v); err != nil {
		return strconv.AppendInt(nil, v, 10), err
	}
	c.MarkPresent()
	return nil, nil
}

// view returns the bytes of text, which must only be read.
func view(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }
