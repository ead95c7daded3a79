package column

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/rand/v2"

	"github.com/chute-ingest/chute/internal/chtype"
)

const (
	// nullKey is the key of NULL in the dictionary of a nullable column.
	nullKey = 0
	// longHash marks the hash of a value too long to be its own hash.
	longHash = 1 << 63
)

// dictionary holds the distinct values of a LowCardinality column in the order of
// their first use, with an open-addressed table to find them.
type dictionary struct {
	values    *Column
	hashes    []uint64 // by key
	firstRows []uint32 // by key: the row that brought the value in
	slots     []uint32 // key+1, or 0 where free; a power of two of them
	reserved  int      // keys that no value may take: that of NULL
	// Random, so that no choice of values can crowd the table.
	seed       maphash.Seed
	multiplier uint64
}

func newDictionary(t *chtype.Type, nullable bool) *dictionary {
	d := &dictionary{values: newPlain(t), slots: make([]uint32, 64), seed: maphash.MakeSeed(), multiplier: rand.Uint64() | 1}
	if nullable {
		d.values.AppendZero()
		d.hashes, d.firstRows, d.reserved = []uint64{0}, []uint32{0}, 1
	}
	return d
}

// hash packs a value of under 8 bytes whole, so that equal hashes prove it equal.
func (d *dictionary) hash(value []byte) uint64 {
	n := len(value)
	switch {
	case n >= 8:
		return maphash.Bytes(d.seed, value) | longHash
	case n >= 4:
		head, tail := binary.LittleEndian.Uint32(value), binary.LittleEndian.Uint32(value[n-4:])
		return uint64(n)<<56 | uint64(head) | uint64(tail)<<(8*(n-4)&63)
	case n > 0:
		return uint64(n)<<56 | uint64(value[0]) | uint64(value[n/2])<<8 | uint64(value[n-1])<<16
	}
	return 0
}

func (d *dictionary) home(hash uint64) int {
	return int((hash * d.multiplier >> 32) * uint64(len(d.slots)) >> 32)
}

func (d *dictionary) next(slot int) int { return (slot + 1) & (len(d.slots) - 1) }

func (d *dictionary) find(value []byte) (key uint32, found bool) {
	hash := d.hash(value)
	for slot := d.home(hash); d.slots[slot] != 0; slot = d.next(slot) {
		key := d.slots[slot] - 1
		if d.hashes[key] == hash && (hash < longHash || bytes.Equal(d.values.Raw(int(key)), value)) {
			return key, true
		}
	}
	return 0, false
}

func (d *dictionary) add(value []byte, row int) uint32 {
	key := len(d.hashes)
	d.values.AppendRaw(value)
	d.hashes = append(d.hashes, d.hash(value))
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
	slot := d.home(d.hashes[key])
	for d.slots[slot] != 0 {
		slot = d.next(slot)
	}
	d.slots[slot] = uint32(key + 1)
}

// forgetFrom drops the values that row and later rows brought in. Keys leave in
// the reverse of the order they were placed in, so none breaks another's probe.
func (d *dictionary) forgetFrom(row int) {
	keep := len(d.hashes)
	for ; keep > d.reserved && int(d.firstRows[keep-1]) >= row; keep-- {
		slot := d.home(d.hashes[keep-1])
		for int(d.slots[slot]) != keep {
			slot = d.next(slot)
		}
		d.slots[slot] = 0
	}
	d.hashes, d.firstRows = d.hashes[:keep], d.firstRows[:keep]
	d.values.Truncate(keep)
}

// intern returns the key of value, adding it for the next row if it is new.
func (c *Column) intern(value []byte) uint32 {
	key, found := c.dict.find(value)
	if !found {
		if key = c.dict.add(value, c.Rows()); key>>(8*c.width) != 0 {
			c.widenKeys()
		}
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

func (c *Column) appendKey(key uint32) { c.put(uint64(key)) }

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
