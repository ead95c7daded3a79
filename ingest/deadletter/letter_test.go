package deadletter

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/decode"
)

func TestALetterKeepsItsRecordAfterTheBuffersAreReused(t *testing.T) {
	buffer := []byte("keyvalueabc")
	record := Letter{
		Pipeline: "pipe", TopicID: [16]byte{0xfb, 0xff}, PossiblyStored: true,
		Refusal: &decode.Refusal{Column: "n", Cause: "out of range", Value: "300"},
		Origin: &kgo.Record{
			Topic: "events", Partition: 3, Offset: 42, Timestamp: time.UnixMilli(1712030340072),
			Key: buffer[:3], Value: buffer[3:8], Headers: []kgo.RecordHeader{{Key: "trace", Value: buffer[8:]}},
		},
	}.Record("letters")
	clear(buffer)

	got := []string{record.Topic, string(record.Key), string(record.Value)}
	for _, header := range record.Headers {
		got = append(got, fmt.Sprintf("%s=%s", header.Key, header.Value))
	}
	want := []string{
		"letters", "key", "value", "trace=abc", "chute.version=1", "chute.pipeline=pipe", "chute.topic=events",
		"chute.topic_id=-_8AAAAAAAAAAAAAAAAAAA", "chute.partition=3", "chute.offset=42", "chute.timestamp=1712030340072",
		"chute.column=n", "chute.reason=out of range", "chute.value=300", "chute.possibly_stored=true", "chute.replays=0",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestALetterTellsAnAbsentKeyFromAnEmptyOne(t *testing.T) {
	for _, key := range [][]byte{nil, {}} {
		record := Letter{Origin: &kgo.Record{Key: key}, Refusal: &decode.Refusal{}}.Record("letters")
		if (record.Key == nil) != (key == nil) {
			t.Errorf("%#v became %#v", key, record.Key)
		}
	}
}
