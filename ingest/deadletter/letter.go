// Package deadletter turns a refused record into the record that the
// dead-letter topic keeps of it. docs/dead-letters.md describes the format.
package deadletter

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/decode"
)

// The headers that chute adds, after the record's own.
const (
	HeaderVersion        = "chute.version"
	HeaderPipeline       = "chute.pipeline"
	HeaderTopic          = "chute.topic"
	HeaderTopicID        = "chute.topic_id"
	HeaderPartition      = "chute.partition"
	HeaderOffset         = "chute.offset"
	HeaderTimestamp      = "chute.timestamp"
	HeaderColumn         = "chute.column"
	HeaderReason         = "chute.reason"
	HeaderValue          = "chute.value"
	HeaderPossiblyStored = "chute.possibly_stored"
	HeaderReplays        = "chute.replays"
)

const version = "1"

// Letter is a refused record with its circumstances.
type Letter struct {
	Pipeline string
	Origin   *kgo.Record
	TopicID  [16]byte
	Refusal  *decode.Refusal
	// PossiblyStored marks a record that was accepted in an earlier attempt at its batch.
	PossiblyStored bool
	// Replays is how often the record has been replayed from a letter and refused again.
	Replays int
}

// Record returns the letter as a record for topic. It shares no memory with Origin.
// Its Partition is a hash of the origin, so that repeats of a letter stand in one partition.
func (l Letter) Record(topic string) *kgo.Record {
	record := &kgo.Record{Topic: topic, Key: bytes.Clone(l.Origin.Key), Value: bytes.Clone(l.Origin.Value)}
	record.Partition = int32(crc32.ChecksumIEEE(fmt.Appendf(nil, "%s/%d/%d", l.Origin.Topic, l.Origin.Partition, l.Origin.Offset)) >> 1)
	for _, header := range l.Origin.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: header.Key, Value: bytes.Clone(header.Value)})
	}
	for _, header := range [][2]string{
		{HeaderVersion, version},
		{HeaderPipeline, l.Pipeline},
		{HeaderTopic, l.Origin.Topic},
		{HeaderTopicID, base64.RawURLEncoding.EncodeToString(l.TopicID[:])},
		{HeaderPartition, strconv.Itoa(int(l.Origin.Partition))},
		{HeaderOffset, strconv.FormatInt(l.Origin.Offset, 10)},
		{HeaderTimestamp, strconv.FormatInt(l.Origin.Timestamp.UnixMilli(), 10)},
		{HeaderColumn, l.Refusal.Column},
		{HeaderReason, l.Refusal.Cause},
		{HeaderValue, l.Refusal.Value},
		{HeaderPossiblyStored, strconv.FormatBool(l.PossiblyStored)},
		{HeaderReplays, strconv.Itoa(l.Replays)},
	} {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: header[0], Value: []byte(header[1])})
	}
	return record
}
