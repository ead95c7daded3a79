//go:build !purego

package column

import "golang.org/x/sys/cpu"

// moveSpans writes the spans of from end to end. to holds them and moveSlack more.
func moveSpans(to, from []byte, spans []span) {
	if cpu.X86.HasAVX2 {
		moveVectors(to, from, spans[:len(spans)+spansAhead][:len(spans)], len(to)-moveSlack > 20*len(spans))
	} else {
		copySpans(to, from, spans)
	}
}

// moveVectors moves whole strides of 32 bytes, or if wide of 96, whose excess the next
// string overwrites. Most strings take one, so no branch depends on their lengths.
//
//go:noescape
func moveVectors(to, from []byte, spans []span, wide bool)
