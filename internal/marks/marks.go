// Package marks finds the few bytes of a text that give it structure, in one pass,
// so that a parser can then step from one to the next. It knows no format.
package marks

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

const (
	// blockSize is how many bytes are looked at together.
	blockSize = 32
	// keptSize bounds the memory that one large text leaves behind.
	keptSize = 256 << 10
)

// Set is the bytes that are marked: A, B, and all below Below, which is 1 to 128.
type Set struct{ A, B, Below byte }

// Marks has a bit for each byte of a text. It keeps its memory for the next text.
type Marks struct{ bits []byte }

// Find marks the bytes of text that are in set, and the place after its end.
func (m *Marks) Find(text []byte, set Set) {
	size := len(text)/8 + 16
	if cap(m.bits) < size || cap(m.bits) > max(keptSize, size) {
		m.bits = make([]byte, max(size, min(2*size, keptSize)))
	}
	m.bits = m.bits[:size-8]
	// The bytes up to a whole block are most often there to be read, and their marks are overwritten.
	whole := min(len(text)+blockSize-1, cap(text)) &^ (blockSize - 1)
	markBlocks(m.bits, text[:whole], set)
	if whole < len(text) {
		var last [blockSize]byte
		copy(last[:], text[whole:])
		markBlocks(m.bits[whole/8:], last[:], set)
	}
	end, bit := m.bits[len(text)/8:size], uint64(1)<<(len(text)%8)
	binary.LittleEndian.PutUint64(end, uint64(end[0])&(bit-1)|bit)
}

// Next returns the first marked place from pos on. pos is at most the text's length.
func (m *Marks) Next(pos int) int {
	for ; ; pos += 56 {
		// The slice ends a word before its memory does.
		if word := binary.LittleEndian.Uint64((*[8]byte)(unsafe.Pointer(&m.bits[pos>>3]))[:]) >> (pos & 7); word != 0 {
			return pos + bits.TrailingZeros64(word)
		}
	}
}

// markWords is markBlocks for any processor.
func markWords(out, text []byte, set Set) {
	const eachByte, lowBits = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	// atLeast sets the top bit of each byte that is n or more.
	atLeast := func(word uint64, n byte) uint64 { return (word&lowBits + (0x80-uint64(n))*eachByte) | word }
	for i := range len(text) / 8 {
		word := binary.LittleEndian.Uint64(text[8*i:])
		plain := atLeast(word^uint64(set.A)*eachByte, 1) & atLeast(word^uint64(set.B)*eachByte, 1) & atLeast(word, set.Below)
		// The product gathers the eight top bits in its highest byte.
		out[i] = byte(^plain &^ lowBits >> 7 * 0x0102040810204080 >> 56)
	}
}
