package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func batchOf(offset int64, values ...string) []byte {
	batch := kmsg.RecordBatch{FirstOffset: offset, PartitionLeaderEpoch: 7, Magic: 2, LastOffsetDelta: int32(len(values) - 1), NumRecords: int32(len(values))}
	for i, value := range values {
		record := kmsg.Record{OffsetDelta: int32(i), Value: []byte(value)}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records = record.AppendTo(batch.Records)
	}
	batch.Length = int32(headerSize - epochAt + len(batch.Records))
	data := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(data[17:], crc32.Checksum(data[21:], crc32.MakeTable(crc32.Castagnoli)))
	return data
}

func oldMessage(offset int64, value string) []byte {
	data := (&kmsg.MessageV1{Offset: offset, Magic: 1, Value: []byte(value)}).AppendTo(nil)
	binary.BigEndian.PutUint32(data[lengthAt:], uint32(len(data)-epochAt))
	binary.BigEndian.PutUint32(data[12:], crc32.ChecksumIEEE(data[magicAt:]))
	return data
}

func valuesFrom(offset int64, log []byte) (values string, next int64, err error) {
	records, next, err := unpackSome(Partition{}, offset, &kmsg.FetchResponseTopicPartition{RecordBatches: log}, 1<<20)
	for _, record := range records {
		values += string(record.Value)
	}
	return values, next, err
}

func TestAnswersAreReadFromTheOffsetToTheLastWholeBatch(t *testing.T) {
	log := slices.Concat(oldMessage(0, "a"), oldMessage(1, "b"), batchOf(2, "c", "d"), batchOf(6, "e", "f"))
	for _, c := range []struct {
		from, cut int
		want      string
		next      int64
	}{{0, 0, "abcdef", 8}, {1, 1, "bcd", 4}, {3, 0, "def", 8}, {4, 0, "ef", 8}, {7, 30, "", 7}} {
		if got, next, err := valuesFrom(int64(c.from), log[:len(log)-c.cut]); got != c.want || next != c.next || err != nil {
			t.Errorf("%+v: %q, %d, %v", c, got, next, err)
		}
	}
}

func TestADamagedBatchIsAnErrorAndIsNeverSkipped(t *testing.T) {
	first := batchOf(0, "a", "b")
	for _, at := range []int{lengthAt, attributesAt, lastDeltaAt, lastDeltaAt + 3, countAt, len(first) - 2} {
		log := slices.Concat(first, batchOf(2, "c"))
		log[at] ^= 0x80
		if got, next, err := valuesFrom(0, log); err == nil {
			t.Errorf("with byte %d changed: %q, and on from %d", at, got, next)
		}
	}
}

func FuzzPackingAgreesWithReadingTheAnswerWhole(f *testing.F) {
	f.Add(slices.Concat(oldMessage(0, "a"), batchOf(1, "b", "c"), batchOf(5, "d")), int64(2))
	f.Fuzz(func(t *testing.T, log []byte, from int64) {
		got, _, err := valuesFrom(from, log)
		whole, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: from},
			&kmsg.FetchResponseTopicPartition{RecordBatches: log}, kgo.DefaultDecompressor(), nil)
		var want string
		for _, record := range whole.Records {
			want += string(record.Value)
		}
		if err == nil && whole.Err == nil && got != want {
			t.Errorf("%q in place of %q", got, want)
		}
	})
}
