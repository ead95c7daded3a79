package kafka

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// runBytes is about what a run expands to, so that it stays in a core's cache while it is decoded.
const runBytes = 512 << 10

var errDamagedBatch = errors.New("a record batch is damaged")

// packer cuts answers into runs. It reads only the headers of their record batches.
type packer struct {
	runs []*run
	// ratio is that of the compression in the run last unpacked, in sixteenths.
	ratio atomic.Int64
}

// pack adds an answer's whole batches from a position on, but for the aborted
// ones, and returns the position after them.
func (k *packer) pack(p Partition, from Position, answer *kmsg.FetchResponseTopicPartition) (Position, error) {
	aborted := newAborts(answer.AbortedTransactions)
	adjoins := false
	for rest := answer.RecordBatches; ; {
		batch, err := firstBatch(rest)
		if batch == nil {
			return from, err
		}
		rest = rest[len(batch):]
		isNew := batch.end() > from.Offset
		wanted := !aborted.covers(batch) && isNew
		if wanted {
			k.add(p, from.Offset, batch, adjoins)
		} else if !batch.isIntact() { // nothing else will look at it
			return from, errDamagedBatch
		}
		if adjoins = wanted; isNew {
			from = Position{Offset: batch.end(), LeaderEpoch: batch.leaderEpoch()}
		}
	}
}

// add puts batch in the last run or a new one. adjoins says that it follows the batch last added.
func (k *packer) add(p Partition, from int64, batch recordBatch, adjoins bool) {
	size := len(batch)
	if batch.attributes()&codecBits != 0 {
		size = size * int(max(k.ratio.Load(), 16)) / 16
	}
	size += batch.count() * recordOverhead
	if len(k.runs) == 0 || k.runs[len(k.runs)-1].size+size > runBytes {
		k.runs, adjoins = append(k.runs, &run{ratio: &k.ratio}), false
	}
	last := k.runs[len(k.runs)-1]
	last.size += size
	if adjoins {
		s := &last.segments[len(last.segments)-1]
		s.batches = s.batches[:len(s.batches)+len(batch)]
	} else {
		last.segments = append(last.segments, segment{p, from, batch})
	}
}

func (k *packer) take() []Run {
	runs := make([]Run, len(k.runs))
	for i, r := range k.runs {
		runs[i] = r
	}
	k.runs = nil
	return runs
}

// aborts holds the first offsets of each producer's aborted transactions, in order.
type aborts map[int64][]int64

func newAborts(transactions []kmsg.FetchResponseTopicPartitionAbortedTransaction) aborts {
	a := aborts{}
	for _, t := range transactions {
		a[t.ProducerID] = append(a[t.ProducerID], t.FirstOffset)
	}
	for _, firsts := range a {
		slices.Sort(firsts)
	}
	return a
}

// covers must see every batch in order. A producer has one transaction open at a
// time, so its next marker ends the aborted one, however often that is listed.
func (a aborts) covers(batch recordBatch) bool {
	if batch.attributes()&transactionalBit == 0 {
		return false
	}
	firsts := a[batch.producer()]
	if len(firsts) == 0 || firsts[0] >= batch.end() {
		return false
	}
	if batch.attributes()&controlBit != 0 {
		a[batch.producer()] = slices.DeleteFunc(firsts, func(first int64) bool { return first < batch.end() })
		return false
	}
	return true
}

// recordBatch is a batch as it is in the log, or a message of the formats before Kafka 0.11.
type recordBatch []byte

// Where a batch's header has what, and the bits of its attributes.
const (
	lengthAt, epochAt, magicAt, oldAttributesAt = 8, 12, 16, 17
	attributesAt, lastDeltaAt, producerAt       = 22, 23, 43
	checksumAt, countAt, headerSize             = 17, 57, 61

	codecBits, transactionalBit, controlBit = 0x07, 0x10, 0x20
)

// firstBatch returns nil if the batch is cut short, as an answer's last one may be.
func firstBatch(data []byte) (recordBatch, error) {
	if len(data) <= oldAttributesAt {
		return nil, nil
	}
	size := epochAt + int(int32(binary.BigEndian.Uint32(data[lengthAt:])))
	switch {
	case size <= oldAttributesAt, data[magicAt] >= 2 && size < headerSize:
		return nil, errDamagedBatch
	case size > len(data):
		return nil, nil
	}
	return data[:size], nil
}

func (b recordBatch) isOld() bool { return b[magicAt] < 2 }

// isIntact covers the parts of the header that decide whether a batch is wanted.
func (b recordBatch) isIntact() bool {
	return b.isOld() || binary.BigEndian.Uint32(b[checksumAt:]) == crc32.Checksum(b[checksumAt+4:], crc32.MakeTable(crc32.Castagnoli))
}

// field returns a number of the header, or what stands for it in the old formats.
func (b recordBatch) field(at int, old int32) int32 {
	if b.isOld() {
		return old
	}
	return int32(binary.BigEndian.Uint32(b[at:]))
}

// end is the offset after the batch.
func (b recordBatch) end() int64 {
	return int64(binary.BigEndian.Uint64(b)) + int64(b.field(lastDeltaAt, 0)) + 1
}

func (b recordBatch) leaderEpoch() int32 { return b.field(epochAt, -1) }

func (b recordBatch) count() int { return int(max(b.field(countAt, 1), 0)) }

func (b recordBatch) producer() int64 { return int64(binary.BigEndian.Uint64(b[producerAt:])) }

func (b recordBatch) attributes() byte {
	if b.isOld() {
		return b[oldAttributesAt] & codecBits
	}
	return b[attributesAt]
}
