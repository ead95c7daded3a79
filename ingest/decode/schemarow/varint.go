package schemarow

import (
	"encoding/binary"
	"math/bits"
)

// Varint is binary.Uvarint, without a branch for each of the first eight bytes.
func Varint(data []byte) (value uint64, size int) {
	if len(data) < 8 {
		return binary.Uvarint(data)
	}
	word := binary.LittleEndian.Uint64(data)
	ends := ^word & 0x8080808080808080
	// Groups of seven bits close up in pairs, then fours, then all eight.
	word &= (ends ^ (ends - 1)) & 0x7f7f7f7f7f7f7f7f
	word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
	word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
	word = word&0x000000000fffffff | word&0x0fffffff00000000>>4
	switch {
	case ends != 0:
		return word, bits.TrailingZeros64(ends)/8 + 1
	case len(data) > 8 && data[8] < 0x80:
		return word | uint64(data[8])<<56, 9
	case len(data) > 9 && data[9] < 2:
		return word | uint64(data[8]&0x7f)<<56 | uint64(data[9])<<63, 10
	}
	return 0, 0
}
