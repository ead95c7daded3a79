package deadletter

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/decode"
)

// ErrNotALetter is for a record in the dead-letter topic that chute did not write.
var ErrNotALetter = errors.New("the record is not a dead letter")

// Open reads a letter from its record, whose memory it shares.
func Open(record *kgo.Record) (Letter, error) {
	// The origin's own headers come first, and may have any name.
	start := len(record.Headers) - 1
	for start >= 0 && record.Headers[start].Key != HeaderVersion {
		start--
	}
	if start < 0 {
		return Letter{}, ErrNotALetter
	}
	text := func(key string) string {
		if at := slices.IndexFunc(record.Headers[start:], func(h kgo.RecordHeader) bool { return h.Key == key }); at >= 0 {
			return string(record.Headers[start+at].Value)
		}
		return ""
	}
	if found := text(HeaderVersion); found != version {
		return Letter{}, fmt.Errorf("the dead letter has format version %.8q and this chute reads version %s: run the release that wrote it, or a later one", found, version)
	}
	damaged := false
	number := func(key string, bits int) int64 {
		n, err := strconv.ParseInt(text(key), 10, bits)
		damaged = damaged || err != nil
		return n
	}
	letter := Letter{
		Pipeline: text(HeaderPipeline),
		Origin: &kgo.Record{
			Topic: text(HeaderTopic), Partition: int32(number(HeaderPartition, 32)), Offset: number(HeaderOffset, 64),
			Timestamp: time.UnixMilli(number(HeaderTimestamp, 64)), Key: record.Key, Value: record.Value, Headers: record.Headers[:start:start],
		},
		Refusal:        &decode.Refusal{Column: text(HeaderColumn), Cause: text(HeaderReason), Value: text(HeaderValue)},
		PossiblyStored: text(HeaderPossiblyStored) != "false",
		Replays:        int(number(HeaderReplays, 32)),
	}
	id, err := base64.RawURLEncoding.DecodeString(text(HeaderTopicID))
	if damaged || err != nil || len(id) != len(letter.TopicID) {
		return Letter{}, ErrNotALetter
	}
	letter.TopicID = [16]byte(id)
	return letter, nil
}

// Unwrap returns the record that a letter keeps, or record itself if it is no letter.
func Unwrap(record *kgo.Record) *kgo.Record {
	if letter, err := Open(record); err == nil {
		return letter.Origin
	}
	return record
}

// Again is for a letter whose Origin is itself a letter, refused on its replay.
// It returns the next letter of the record inside.
func (l Letter) Again() Letter {
	if earlier, err := Open(l.Origin); err == nil {
		l.Origin, l.TopicID, l.Replays = earlier.Origin, earlier.TopicID, earlier.Replays+1
		l.PossiblyStored = l.PossiblyStored || earlier.PossiblyStored
	}
	return l
}
