// Package feed gets records to a consumer at the least cost to the machine that
// is being measured: they are encoded and compressed once, and only copied after
// that. It knows nothing of what the records hold.
package feed

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// Places in a record batch, as Kafka's protocol lays it out.
const (
	lengthAt     = 8
	epochAt      = 12
	magicAt      = 16
	checksumAt   = 17
	attributesAt = 21
)

// Batch is one LZ4 record batch in a spool.
type Batch struct {
	Rows int

	file *os.File
	at   int64
	size int
}

// Spool is a file of record batches.
type Spool struct {
	Batches []Batch
	Bytes   int // of the records' values

	file *os.File
}

// NewSpool cuts rows records into batches of batchRows, on every core. records
// yields those from one number up to another, and is called concurrently.
func NewSpool(ctx context.Context, dir string, rows, batchRows int, records func(from, to int) iter.Seq[[]byte]) (*Spool, error) {
	compressor, err := kgo.DefaultCompressor(kgo.Lz4Compression())
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "spool-")
	if err != nil {
		return nil, err
	}
	s := &Spool{file: file, Batches: make([]Batch, (rows+batchRows-1)/batchRows)}
	var next, end, valueBytes atomic.Int64
	workers, ctx := errgroup.WithContext(ctx)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() error {
			var plain, framed []byte
			var scratch bytes.Buffer
			for i := int(next.Add(1) - 1); i < len(s.Batches) && ctx.Err() == nil; i = int(next.Add(1) - 1) {
				count, size := 0, 0
				plain = plain[:0]
				for value := range records(i*batchRows, min((i+1)*batchRows, rows)) {
					plain = appendRecord(plain, count, value)
					count, size = count+1, size+len(value)
				}
				valueBytes.Add(int64(size))
				scratch.Reset()
				compressed, codec := compressor.Compress(&scratch, plain)
				framed = frame(framed, count, codec, compressed)
				at := end.Add(int64(len(framed))) - int64(len(framed))
				s.Batches[i] = Batch{Rows: count, file: file, at: at, size: len(framed)}
				if _, err := file.WriteAt(framed, at); err != nil {
					return err
				}
			}
			return context.Cause(ctx)
		})
	}
	if err := workers.Wait(); err != nil {
		s.Close()
		return nil, err
	}
	s.Bytes = int(valueBytes.Load())
	return s, nil
}

// Close removes the file. No topic that was filled from it may be read afterwards.
func (s *Spool) Close() {
	s.file.Close()
	os.Remove(s.file.Name())
}

// appendRecord writes a record without key or headers, at its batch's time.
func appendRecord(b []byte, index int, value []byte) []byte {
	const noKey = -1
	head := append(make([]byte, 0, 32), 0, 0) // attributes, time
	head = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(head, int64(index)), noKey), int64(len(value)))
	b = binary.AppendVarint(b, int64(len(head)+len(value)+1))
	return append(append(append(b, head...), value...), 0)
}

// frame overwrites b with a batch around encoded records.
func frame(b []byte, rows int, codec kgo.CompressionCodecType, records []byte) []byte {
	now := time.Now().UnixMilli()
	b = (&kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, Attributes: int16(codec), LastOffsetDelta: int32(rows - 1),
		FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: int32(rows), Records: records,
	}).AppendTo(b[:0])
	binary.BigEndian.PutUint32(b[lengthAt:], uint32(len(b)-epochAt))
	binary.BigEndian.PutUint32(b[checksumAt:], crc32.Checksum(b[attributesAt:], crc32.MakeTable(crc32.Castagnoli)))
	return b
}
