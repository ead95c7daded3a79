package jsonrow

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// An object remembers so many keys that no column wants, each so long at most,
// to pass them as quickly as those that are wanted.
const (
	maxLearnedKeys   = 512
	maxLearnedLength = 128
)

const headSize = 16

// key is a key that objects at one place in the records have had, or should have.
type key struct {
	// The first headSize bytes of literal, and which of them count.
	head, mask [2]uint64
	// literal is the name in quotes and a colon; empty if that would need escapes.
	literal string
	// follower is the key that came next the last time, and the guess for this time.
	follower *key
	node     *node  // nil if no column wants the key
	visit    uint64 // the last object that had it

	name string
	// alike is the wanted keys that differ from this unwanted one in letter case alone.
	alike []*key
	// variantVisit is the last object in which such a key stood in for this one.
	variantVisit uint64

	_ cpu.CacheLinePad // from another core's, which is written for every row too
}

// keyTable is the keys of one place in the records.
type keyTable struct {
	start    key // its follower is the guess for the first key
	stranger key // stands for any key that cannot be remembered

	// recent is a second guess, by a hash that is quick to take and may collide.
	recent []*key

	slots   []*key // open addressing; a power of two of them
	count   int
	learned int
	seed    maphash.Seed

	byFoldedName map[string][]*key
	folded       []byte
}

func newKeyTable() *keyTable {
	t := &keyTable{slots: make([]*key, 16), seed: maphash.MakeSeed(), byFoldedName: map[string][]*key{}}
	t.start.follower, t.stranger.follower = &t.stranger, &t.stranger
	t.stranger.name = "(others)"
	t.stranger.head[0] = 1 // outside its mask, so it matches nothing
	t.forgetRecent()
	return t
}

// isAt reports whether data goes on at pos as the key's literal starts. Near its end it says no.
func (k *key) isAt(data []byte, pos int) bool {
	if pos > len(data)-headSize {
		return false
	}
	text := (*[headSize]byte)(unsafe.Pointer(&data[pos]))
	return binary.LittleEndian.Uint64(text[:8])&k.mask[0] == k.head[0] && binary.LittleEndian.Uint64(text[8:])&k.mask[1] == k.head[1]
}

// recentSlot returns where to remember the key that is spelt text, which has room for
// eight bytes. Only its length and its first and last eight bytes count.
func (t *keyTable) recentSlot(text []byte) **key {
	le := binary.LittleEndian
	mask := uint64(1)<<(8*uint(min(len(text), 8))) - 1
	head, tail := le.Uint64(text[:8])&mask, le.Uint64(text[max(len(text)-8, 0):][:8])&mask
	hash := (head*0x9e3779b97f4a7c15 + uint64(len(text)) ^ bits.RotateLeft64(tail, 29)) * 0xd6e8feb86659fd93
	high, _ := bits.Mul64(hash, uint64(len(t.recent)))
	return &t.recent[high]
}

func (t *keyTable) find(name []byte) *key {
	for slot := maphash.Bytes(t.seed, name); ; slot++ {
		if k := t.slots[slot&uint64(len(t.slots)-1)]; k == nil || k.name == string(name) {
			return k
		}
	}
}

func (t *keyTable) addWanted(name string, n *node) *key {
	k := t.add(name)
	k.node = n
	folded := string(t.fold([]byte(name)))
	t.byFoldedName[folded] = append(t.byFoldedName[folded], k)
	return k
}

// learn returns a key for a name that find does not know.
func (t *keyTable) learn(name []byte) *key {
	k := &t.stranger
	if t.learned < maxLearnedKeys && len(name) <= maxLearnedLength {
		t.learned++
		k = t.add(string(name))
	}
	k.alike = t.byFoldedName[string(t.fold(name))]
	return k
}

func (t *keyTable) add(name string) *key {
	k := &key{name: name, follower: &t.stranger, head: t.stranger.head}
	if !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		k.literal = `"` + name + `":`
		k.head[0] = 0
		for i := range min(len(k.literal), headSize) {
			k.head[i/8] |= uint64(k.literal[i]) << (i % 8 * 8)
			k.mask[i/8] |= 0xff << (i % 8 * 8)
		}
	}
	if t.count++; 4*t.count > len(t.slots) {
		old := t.slots
		t.slots = make([]*key, 2*len(old))
		t.forgetRecent()
		for _, moved := range old {
			if moved != nil {
				t.place(moved)
			}
		}
	}
	t.place(k)
	return k
}

func (t *keyTable) forgetRecent() { t.recent = slices.Repeat([]*key{&t.stranger}, 4*len(t.slots)) }

func (t *keyTable) place(k *key) {
	slot, mask := maphash.String(t.seed, k.name), uint64(len(t.slots)-1)
	for t.slots[slot&mask] != nil {
		slot++
	}
	t.slots[slot&mask] = k
}

// fold returns name in lower case, valid until the next call.
func (t *keyTable) fold(name []byte) []byte {
	t.folded = t.folded[:0]
	for len(name) > 0 {
		r, size := utf8.DecodeRune(name)
		t.folded, name = utf8.AppendRune(t.folded, unicode.ToLower(r)), name[size:]
	}
	return t.folded
}
