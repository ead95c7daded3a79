package column

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestMovingSpansEqualsCopyingThemAndStaysInsideItsSlack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		from, longest := make([]byte, 1+random.IntN(1000)), 1+random.IntN(300)
		for i := range from {
			from[i] = byte(random.Uint32())
		}
		count, size := random.IntN(40), 0
		spans := make([]span, count, count+spansAhead)
		for i := range spans {
			start := random.IntN(len(from))
			spans[i] = span{start, min(random.IntN(longest), len(from)-start)}
			size += spans[i].length
		}
		got, want := make([]byte, size+2*moveSlack), make([]byte, size)
		moveSpans(got[:size+moveSlack], from, spans)
		copySpans(want, from, spans)
		if !bytes.Equal(got[:size], want) || !bytes.Equal(got[size+moveSlack:], make([]byte, moveSlack)) {
			t.Fatalf("%v of %x:\n%x, not\n%x", spans, from, got, want)
		}
	}
}
