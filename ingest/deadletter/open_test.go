package deadletter

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/decode"
)

// storedLetter is format version 1 as topics hold it. Every later release must read it.
func storedLetter() *kgo.Record {
	record := &kgo.Record{Key: []byte("k"), Value: []byte("v")}
	for _, header := range [][2]string{
		{"chute.version", "the origin's own"}, {"chute.version", "1"}, {"chute.pipeline", "p"}, {"chute.topic", "t"},
		{"chute.topic_id", "AQIAAAAAAAAAAAAAAAAAAA"}, {"chute.partition", "3"}, {"chute.offset", "40"}, {"chute.timestamp", "1712030340072"},
		{"chute.column", "n"}, {"chute.reason", "out of range"}, {"chute.value", "300"}, {"chute.possibly_stored", "true"}, {"chute.replays", "2"},
	} {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: header[0], Value: []byte(header[1])})
	}
	return record
}

func TestVersionOneOpensWhole(t *testing.T) {
	record := storedLetter()
	want := Letter{
		Pipeline: "p", TopicID: [16]byte{1, 2}, PossiblyStored: true, Replays: 2,
		Refusal: &decode.Refusal{Column: "n", Cause: "out of range", Value: "300"},
		Origin: &kgo.Record{
			Topic: "t", Partition: 3, Offset: 40, Timestamp: time.UnixMilli(1712030340072), Key: record.Key, Value: record.Value, Headers: record.Headers[:1],
		},
	}
	if got, err := Open(record); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if written := want.Record("dead"); !reflect.DeepEqual(written.Headers, record.Headers) {
		t.Errorf("written as %q", written.Headers)
	}
}

func TestALetterThatIsRefusedAgainKeepsItsOriginAndItsMark(t *testing.T) {
	again, err := Open(Letter{Origin: storedLetter(), Refusal: &decode.Refusal{Cause: "new"}}.Again().Record("dead"))
	if err != nil || again.Origin.Offset != 40 || len(again.Origin.Headers) != 1 || again.Replays != 3 || !again.PossiblyStored || again.Refusal.Cause != "new" {
		t.Errorf("got %+v, %v", again, err)
	}
}

func TestALaterVersionIsAnErrorAndAnyOtherRecordIsNoLetter(t *testing.T) {
	later, damaged := storedLetter(), storedLetter()
	later.Headers[1].Value, damaged.Headers[6].Value = []byte("2"), []byte("forty")
	if _, err := Open(later); err == nil || !strings.Contains(err.Error(), `version "2"`) {
		t.Errorf("got %v", err)
	}
	for _, record := range []*kgo.Record{{}, damaged} {
		if _, err := Open(record); !errors.Is(err, ErrNotALetter) {
			t.Errorf("got %v", err)
		}
	}
}
