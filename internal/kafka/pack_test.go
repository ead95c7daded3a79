package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func batchOf(offset int64, values ...string) []byte { return batchWith(0, offset, values...) }

func batchWith(attributes int16, offset int64, values ...string) []byte {
	batch := kmsg.RecordBatch{Attributes: attributes, FirstOffset: offset, PartitionLeaderEpoch: 7, Magic: 2, LastOffsetDelta: int32(len(values) - 1), NumRecords: int32(len(values))}
	for i, value := range values {
		record := kmsg.Record{OffsetDelta: int32(i), Value: []byte(value)}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records = record.AppendTo(batch.Records)
	}
	return encodeBatch(batch)
}

func encodeBatch(batch kmsg.RecordBatch) []byte {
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

// Compaction keeps the header of a producer's last batch, and a batch's last offset.
func TestBatchesThatCompactionHasEmptiedArePassed(t *testing.T) {
	emptied := func(offset int64) []byte {
		return encodeBatch(kmsg.RecordBatch{FirstOffset: offset, Magic: 2, LastOffsetDelta: 4})
	}
	log := slices.Concat(emptied(0), batchOf(5, "a"), emptied(6))
	for from, want := range map[int64]string{0: "a", 3: "a", 6: "", 10: ""} {
		if got, next, err := valuesFrom(from, log); got != want || next != 11 || err != nil {
			t.Errorf("from %d: %q, %d, %v", from, got, next, err)
		}
	}
}

func TestATransactionListedTwiceAsAbortedDoesNotTakeTheNextWithIt(t *testing.T) {
	const marker = transactionalBit | controlBit
	records, _, err := unpackSome(Partition{}, 0, &kmsg.FetchResponseTopicPartition{
		AbortedTransactions: []kmsg.FetchResponseTopicPartitionAbortedTransaction{{FirstOffset: 4}, {FirstOffset: 0}, {FirstOffset: 0}},
		RecordBatches: slices.Concat(batchWith(transactionalBit, 0, "aborted"), batchWith(marker, 1, "|"),
			batchWith(transactionalBit, 2, "committed"), batchWith(marker, 3, "|"), batchWith(transactionalBit, 4, "aborted")),
	}, 1<<20)
	var got string
	for _, record := range records {
		got += string(record.Value)
	}
	if got != "|committed|" || err != nil {
		t.Errorf("%q, %v", got, err)
	}
}

func TestBuffersKeepNoEarlierAnswerInMemory(t *testing.T) {
	buffers := NewBuffers(1 << 20)
	var answers []weak.Pointer[byte]
	for _, records := range []int{50, 40, 30, 90, 20, 10} {
		answer := batchOf(0, slices.Repeat([]string{"value"}, records)...)
		answers = append(answers, weak.Make(&answer[0]))
		if got, err := (&run{segments: []segment{{batches: answer}}}).unpack(buffers); len(got) != records || err != nil {
			t.Fatalf("%d of %d records, %v", len(got), records, err)
		}
		runtime.GC()
		if held := slices.IndexFunc(answers[:len(answers)-1], func(p weak.Pointer[byte]) bool { return p.Value() != nil }); held >= 0 {
			t.Errorf("answer %d is still held after answer %d", held+1, len(answers))
		}
	}
	runtime.KeepAlive(buffers)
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
