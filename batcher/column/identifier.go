package column

import (
	"bytes"
	"encoding/binary"
	"net/netip"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

func (c *Column) appendUUID(text []byte) error {
	le := binary.LittleEndian
	var a, b, d, e uint64 // eight digits each
	switch {
	case len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-':
		a, e = le.Uint64(text), le.Uint64(text[28:])
		b = uint64(le.Uint32(text[9:])) | uint64(le.Uint32(text[14:]))<<32
		d = uint64(le.Uint32(text[19:])) | uint64(le.Uint32(text[24:]))<<32
	case len(text) == 32:
		a, b, d, e = le.Uint64(text), le.Uint64(text[8:]), le.Uint64(text[16:]), le.Uint64(text[24:])
	case len(text) == 38 && text[0] == '{' && text[37] == '}':
		return c.appendUUID(text[1:37])
	default:
		return errNotUUID
	}
	if hexDigits(a)&hexDigits(b)&hexDigits(d)&hexDigits(e)&(0x80*eachByte) != 0x80*eachByte {
		return errNotUUID
	}
	le.PutUint64(c.cell[:], hexValue(a)<<32|hexValue(b))
	le.PutUint64(c.cell[8:], hexValue(d)<<32|hexValue(e))
	c.AppendRaw(c.cell[:16])
	return nil
}

// eachByte times a byte repeats that byte through a word.
const eachByte = 0x0101010101010101

// hexDigits sets the top bit of every byte of word that is a hexadecimal digit.
// A byte above 127 may disturb its neighbour, but is itself never set.
func hexDigits(word uint64) uint64 {
	lower := word | 0x20*eachByte
	digit := (word + (0x80-'0')*eachByte) &^ (word + (0x7f-'9')*eachByte)
	letter := (lower + (0x80-'a')*eachByte) &^ (lower + (0x7f-'f')*eachByte)
	return (digit | letter) &^ word
}

// hexValue returns the number that eight hexadecimal digits spell, lowest byte first.
func hexValue(word uint64) uint64 {
	word = word&(0x0f*eachByte) + word>>6&eachByte*9
	word = (word<<4 | word>>8) & 0x00ff00ff00ff00ff
	word = (word<<8 | word>>16) & 0x0000ffff0000ffff
	return (word<<16 | word>>32) & 0xffffffff
}

func (c *Column) appendAddress(text []byte) error {
	if c.kind == chtype.IPv4 && allDigits(text) {
		return c.AppendNumber(text)
	}
	if bytes.IndexByte(text, '%') >= 0 {
		// A zone has no place in the column, and netip would keep the borrowed text.
		return errNotAddress
	}
	address, err := netip.ParseAddr(borrow(text))
	switch {
	case err != nil:
		return errNotAddress
	case c.kind == chtype.IPv6:
		*(*[16]byte)(c.cell[:]) = address.As16()
		c.AppendRaw(c.cell[:16])
	case address.Unmap().Is4():
		octets := address.As4()
		c.AppendBits(uint64(binary.BigEndian.Uint32(octets[:])))
	default:
		return errNotAddress
	}
	return nil
}
