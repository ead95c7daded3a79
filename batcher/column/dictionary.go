package column

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// nullKey is the key of NULL in the dictionary of a nullable column.
const nullKey = 0

// dictionary holds the distinct values of a LowCardinality column in the order of
// their first use, with an open-addressed table to find them.
type dictionary struct {
	values    *Column
	prints    []fingerprint // by key
	firstRows []uint32      // by key: the row that brought the value in
	slots     []uint32      // key+1, or 0 where free; a power of two of them
	reserved  int           // keys that no value may take: that of NULL
	// Random, so that no choice of values can crowd the table.
	seed maphash.Seed
	salt [2]uint64
}

func newDictionary(t *chtype.Type, nullable bool) *dictionary {
	d := &dictionary{values: newPlain(t), slots: make([]uint32, 64), seed: maphash.MakeSeed(), salt: [2]uint64{rand.Uint64(), rand.Uint64() | 1}}
	if nullable {
		d.values.AppendZero()
		d.prints, d.firstRows, d.reserved = []fingerprint{{}}, []uint32{0}, 1
	}
	return d
}

// fingerprint is equal for equal values. For values of up to 16 bytes, which it
// holds whole, the converse is true too.
type fingerprint struct {
	head, tail uint64
	length     int
}

const maxPacked = 16

func (d *dictionary) fingerprint(value []byte) fingerprint {
	if len(value) > maxPacked {
		return fingerprint{maphash.Bytes(d.seed, value), 0, len(value)}
	}
	return fingerprint{wordAt(value, 0), wordAt(value, min(len(value), 8)), len(value)}
}

func (d *dictionary) home(f fingerprint) int {
	high, low := bits.Mul64(f.head^d.salt[0], f.tail^d.salt[1]+uint64(f.length))
	return int((high ^ low) * d.salt[1] >> 32 & uint64(len(d.slots)-1))
}

func (d *dictionary) next(slot int) int { return (slot + 1) & (len(d.slots) - 1) }

func (d *dictionary) find(value []byte) (key uint32, found bool) {
	f := d.fingerprint(value)
	for slot := d.home(f); ; slot = d.next(slot) {
		if key = d.slots[slot]; key == 0 {
			return 0, false
		}
		if p := &d.prints[key-1]; (p.head^f.head)|(p.tail^f.tail)|uint64(p.length^f.length) == 0 &&
			(f.length <= maxPacked || bytes.Equal(d.values.Raw(int(key-1)), value)) {
			return key - 1, true
		}
	}
}

func (d *dictionary) add(value []byte, row int) uint32 {
	key := len(d.prints)
	d.values.AppendRaw(value)
	d.prints = append(d.prints, d.fingerprint(value))
	d.firstRows = append(d.firstRows, uint32(row))
	if 4*key > len(d.slots) {
		d.slots = make([]uint32, 2*len(d.slots))
		for old := d.reserved; old < key; old++ {
			d.place(old)
		}
	}
	d.place(key)
	return uint32(key)
}

func (d *dictionary) place(key int) {
	slot := d.home(d.prints[key])
	for d.slots[slot] != 0 {
		slot = d.next(slot)
	}
	d.slots[slot] = uint32(key + 1)
}

// forgetFrom drops the values that row and later rows brought in. Keys leave in
// the reverse of the order they were placed in, so none breaks another's probe.
func (d *dictionary) forgetFrom(row int) {
	keep := len(d.prints)
	for ; keep > d.reserved && int(d.firstRows[keep-1]) >= row; keep-- {
		slot := d.home(d.prints[keep-1])
		for int(d.slots[slot]) != keep {
			slot = d.next(slot)
		}
		d.slots[slot] = 0
	}
	d.prints, d.firstRows = d.prints[:keep], d.firstRows[:keep]
	d.values.Truncate(keep)
}

// useDictionary makes an empty column LowCardinality.
func (c *Column) useDictionary() {
	c.layout = dictionaryLayout
	c.storage = storage{width: 1, blank: nullKey, hasBlank: c.nullable, dict: newDictionary(c.Type.Unwrap(), c.nullable)}
}

// addValue returns a new key for the value of the next row.
func (c *Column) addValue(value []byte) uint32 {
	key := c.dict.add(value, c.Rows())
	if key>>(8*c.width) != 0 {
		c.widenKeys()
	}
	return key
}

func (c *Column) key(row int) uint32 { return keyAt(c.data, c.width, row) }

func keyAt(keys []byte, width, row int) uint32 {
	switch width {
	case 1:
		return uint32(keys[row])
	case 2:
		return uint32(binary.LittleEndian.Uint16(keys[2*row:]))
	}
	return binary.LittleEndian.Uint32(keys[4*row:])
}

// widenKeys doubles the size of every key, in place.
func (c *Column) widenKeys() {
	rows, narrow := c.Rows(), c.width
	c.width *= 2
	extend(&c.data, len(c.data))
	for row := rows - 1; row >= 0; row-- {
		var cell [4]byte
		binary.LittleEndian.PutUint32(cell[:], keyAt(c.data, narrow, row))
		copy(c.data[row*c.width:], cell[:c.width])
	}
}
