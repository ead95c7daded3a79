package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"
)

// recordOverhead is what franz-go spends on a record beside its bytes.
const recordOverhead = 176

// errFull makes franz-go return what it has so far.
var errFull = errors.New("the buffers are full")

// Buffers is the memory that runs are unpacked into, again and again. It is for
// one goroutine. Its exported methods are franz-go's to call.
type Buffers struct {
	limit int
	// compressed is the size of what has been expanded into bytes.
	compressed int
	bytes      arena[byte]
	records    arena[kgo.Record]
	listed     []*kgo.Record

	codecs kgo.Decompressor
	pools  []kgo.Pool
}

// NewBuffers returns buffers that take no further record batch once they hold limit bytes.
func NewBuffers(limit int) *Buffers {
	b := &Buffers{limit: limit}
	b.codecs, b.pools = kgo.DefaultDecompressor(b), []kgo.Pool{b}
	return b
}

func (b *Buffers) isFull() bool { return b.bytes.used+b.records.used*recordOverhead > b.limit }

func (b *Buffers) reset() {
	b.bytes.reset(2 * b.limit)
	b.records.reset(4 * b.limit / recordOverhead)
	b.compressed, b.listed = 0, b.listed[:0]
}

// Shrink lets go of the records that have outgrown the buffers. Those of the last Unpack are void afterwards.
func (b *Buffers) Shrink() {
	if b.records.used > len(b.records.memory) {
		clear(b.listed)
	}
}

// forgetUpTo clears what is left of an earlier, longer run. Each such record would
// keep a broker's whole answer in memory.
func (b *Buffers) forgetUpTo(records, listed int) {
	if end := min(records, len(b.records.memory)); b.records.used < end {
		clear(b.records.memory[b.records.used:end])
	}
	if len(b.listed) < listed {
		clear(b.listed[len(b.listed):listed])
	}
}

// Decompress implements kgo.Decompressor.
func (b *Buffers) Decompress(src []byte, codec kgo.CompressionCodecType) (out []byte, err error) {
	if b.isFull() {
		return nil, errFull
	}
	if codec == kgo.CodecLz4 {
		out, err = expandLZ4(b.bytes.free(), src)
	}
	if codec != kgo.CodecLz4 || err != nil {
		out, err = b.codecs.Decompress(src, codec)
	}
	b.compressed, b.bytes.used = b.compressed+len(src), b.bytes.used+len(out)
	return out, err
}

// GetDecompressBytes implements kgo.PoolDecompressBytes.
func (b *Buffers) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte { return b.bytes.free() }

// PutDecompressBytes implements kgo.PoolDecompressBytes.
func (*Buffers) PutDecompressBytes([]byte) {}

// GetRecords implements kgo.PoolRecords.
func (b *Buffers) GetRecords(n int) []kgo.Record {
	free := b.records.free()
	if b.records.used += n; cap(free) < n {
		clear(free[:cap(free)]) // forgetUpTo takes them for used
		return make([]kgo.Record, n)
	}
	return free[:n:n]
}

// PutRecords implements kgo.PoolRecords.
func (*Buffers) PutRecords([]kgo.Record) {}

// arena lends out one slice from the front. What does not fit is allocated by the
// borrower and still counted, so that it fits after the next reset.
type arena[T any] struct {
	memory []T
	used   int
}

func (a *arena[T]) free() []T {
	at := min(a.used, len(a.memory))
	return a.memory[at:at]
}

// reset keeps at most so many items, lest one huge batch hold memory for good.
func (a *arena[T]) reset(most int) {
	if a.used > most {
		a.memory = nil // the next is likely as large, and would leave it unused
	} else if a.used > len(a.memory) {
		a.memory = make([]T, min(a.used*5/4, most))
	}
	a.used = 0
}
