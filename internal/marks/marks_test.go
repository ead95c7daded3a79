package marks

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func check(t *testing.T, m *Marks, text []byte, set Set) {
	t.Helper()
	m.Find(text, set)
	want := len(text)
	for pos := len(text); pos >= 0; pos-- {
		if pos < len(text) && (text[pos] == set.A || text[pos] == set.B || text[pos] < set.Below) {
			want = pos
		}
		if got := m.Next(pos); got != want {
			t.Fatalf("%+v in %q: from %d comes %d, not %d", set, text, pos, got, want)
		}
	}
	whole := text[:len(text)&^(blockSize-1)]
	fast, portable := make([]byte, len(whole)/8), make([]byte, len(whole)/8)
	markBlocks(fast, whole, set)
	if markWords(portable, whole, set); !bytes.Equal(fast, portable) {
		t.Fatalf("%+v in %q: %x, and without vectors %x", set, whole, fast, portable)
	}
}

func TestNextFindsWhatAPlainLoopDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var m Marks
	for range 3000 {
		memory, rarity := bytes.Repeat([]byte{0xff}, random.IntN(300)), 1+random.IntN(100)
		for i := range memory {
			if random.IntN(rarity) == 0 {
				memory[i] = byte(random.Uint32())
			}
		}
		set := Set{A: byte(random.Uint32()), B: byte(random.Uint32()), Below: byte(1 + random.IntN(128))}
		check(t, &m, memory[:max(len(memory)-random.IntN(40), 0)], set)
	}
}

func FuzzNext(f *testing.F) {
	f.Add([]byte(`{"a":"b\n","long enough for a block":1}`), byte('"'), byte('\\'), byte(31))
	f.Fuzz(func(t *testing.T, text []byte, a, b, below byte) { check(t, &Marks{}, text, Set{a, b, 1 + below%128}) })
}
