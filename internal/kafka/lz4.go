package kafka

import (
	"encoding/binary"
	"errors"

	"github.com/pierrec/lz4/v4"
)

// The parts of an LZ4 frame's header that matter here.
const (
	lz4Magic         = 0x184D2204
	lz4VersionMask   = 0xC0
	lz4Version       = 0x40
	lz4Independent   = 0x20
	lz4BlockChecksum = 0x10
	lz4ContentSize   = 0x08
	lz4FrameChecksum = 0x04
	lz4Dictionary    = 0x01
	lz4StoredBlock   = 1 << 31
)

var errUnusualFrame = errors.New("not a single LZ4 frame of independent blocks that fits the buffer")

// expandLZ4 decodes the kind of frame that Kafka's producers write straight into
// dst's capacity. The library's stream reader would copy it, and verify checksums
// of what the record batch's CRC has already covered; it is left to judge all else.
func expandLZ4(dst, src []byte) ([]byte, error) {
	// The library's block decoder writes through a nil buffer.
	if cap(dst) == 0 || len(src) < 7 || binary.LittleEndian.Uint32(src) != lz4Magic ||
		src[4]&(lz4VersionMask|lz4Independent|lz4Dictionary) != lz4Version|lz4Independent {
		return nil, errUnusualFrame
	}
	sizeIf := func(flag byte, size int) int { return size * int(min(src[4]&flag, 1)) }
	dst = dst[:cap(dst)]
	for at, filled := 7+sizeIf(lz4ContentSize, 8), 0; at+4 <= len(src); {
		header := binary.LittleEndian.Uint32(src[at:])
		size := int(header &^ lz4StoredBlock)
		if at += 4; header == 0 && at+sizeIf(lz4FrameChecksum, 4) == len(src) {
			return dst[:filled], nil
		}
		if size == 0 || size > len(src)-at {
			break
		}
		n, err := size, error(nil)
		if header&lz4StoredBlock == 0 {
			n, err = lz4.UncompressBlock(src[at:at+size], dst[filled:])
		} else if copy(dst[filled:], src[at:at+size]) < size {
			break
		}
		if err != nil {
			break
		}
		at, filled = at+size+sizeIf(lz4BlockChecksum, 4), filled+n
	}
	return nil, errUnusualFrame
}
