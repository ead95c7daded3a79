package kafka

import (
	"errors"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// errOverBudget makes franz-go keep what it has of an answer and fetch the rest again.
var errOverBudget = errors.New("the fetch buffers are full")

// buffers reuses a reader's memory, and bounds what one poll yields when records
// suddenly compress far better than the fetch size was chosen for.
//
// It counts what is handed out and not what is still held, because franz-go
// drops fetched records unrecycled when a leader moves.
type buffers struct {
	limit int64
	// spent is what batches have expanded to since the last renew.
	spent atomic.Int64
	// ratio is about the highest compression ratio of late, in sixteenths.
	ratio atomic.Int64

	codecs  kgo.Decompressor
	bytes   slicePool[byte]
	records slicePool[kgo.Record]
}

func newBuffers(limit int) *buffers {
	b := &buffers{limit: int64(limit)}
	b.ratio.Store(4 * 16)
	b.codecs = kgo.DefaultDecompressor(b)
	return b
}

// renew grants the limit afresh, and returns what was spent.
func (b *buffers) renew() int64 { return b.spent.Swap(0) }

// Decompress always admits a first batch, however large.
func (b *buffers) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if b.spent.Load() > b.limit {
		return nil, errOverBudget
	}
	out, err := b.expand(src, codec)
	if err != nil {
		return nil, err
	}
	b.spent.Add(int64(cap(out)))
	// A buffer that is too small costs far more than one that is too large.
	b.ratio.Store(max(int64(len(out))*16/int64(max(len(src), 1))+1, b.ratio.Load()*15/16))
	return out, nil
}

func (b *buffers) expand(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if codec == kgo.CodecLz4 {
		dst := b.GetDecompressBytes(src, codec)
		if out, err := expandLZ4(dst, src); err == nil {
			return out, nil
		}
		b.PutDecompressBytes(dst)
	}
	return b.codecs.Decompress(src, codec)
}

func (b *buffers) GetDecompressBytes(compressed []byte, _ kgo.CompressionCodecType) []byte {
	return b.bytes.get(int(min(int64(len(compressed))*b.ratio.Load()/15, b.limit/2)))
}

func (b *buffers) PutDecompressBytes(used []byte) { b.bytes.put(used) }

func (b *buffers) GetRecords(n int) []kgo.Record {
	records := b.records.get(n)
	b.spent.Add(int64(cap(records)) * recordOverhead)
	return records
}

func (b *buffers) PutRecords(used []kgo.Record) { b.records.put(used) }

// slicePool keeps slices by size, four classes to a doubling: franz-go clears a
// slice's whole capacity, so a large one must not serve a small batch.
type slicePool[T any] [4 * bits.UintSize]sync.Pool

func (p *slicePool[T]) get(n int) []T {
	class := sizeClass(max(n, 5)-1) + 1
	if kept, ok := p[class].Get().(*[]T); ok {
		return (*kept)[:0]
	}
	return make([]T, 0, (4+class%4)<<(class/4))
}

func (p *slicePool[T]) put(s []T) {
	if cap(s) >= 4 {
		p[sizeClass(cap(s))].Put(&s)
	}
}

// sizeClass is the largest class whose slices hold no more than n, which is at least 4.
func sizeClass(n int) int {
	shift := bits.Len(uint(n)) - 3
	return 4*shift + n>>shift - 4
}
