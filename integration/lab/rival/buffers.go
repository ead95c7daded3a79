package rival

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// buffers lets franz-go unpack into the memory of recycled records, as chute
// reuses its own. Its methods implement kgo.PoolDecompressBytes and kgo.PoolRecords.
type buffers struct {
	bytes   stack[byte]
	records stack[kgo.Record]
}

func (b *buffers) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	const batchBytes = 1 << 20 // what a producer sends by default
	return b.bytes.pop(batchBytes)
}

func (b *buffers) PutDecompressBytes(used []byte) { b.bytes.push(used) }

func (b *buffers) GetRecords(n int) []kgo.Record { return b.records.pop(n) }

func (b *buffers) PutRecords(used []kgo.Record) { b.records.push(used) }

// stack, unlike a sync.Pool, keeps its slices through a garbage collection.
type stack[T any] struct {
	mu   sync.Mutex
	free [][]T
}

// pop returns the slice that was used last, or else a new one of that size.
func (s *stack[T]) pop(size int) []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.free) == 0 {
		return make([]T, size)
	}
	top := s.free[len(s.free)-1]
	s.free = s.free[:len(s.free)-1]
	return top
}

func (s *stack[T]) push(used []T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free = append(s.free, used)
}
