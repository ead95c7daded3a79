//go:build !purego

package marks

import "golang.org/x/sys/cpu"

// markBlocks writes a bit for each byte of text, which is whole blocks.
func markBlocks(out, text []byte, set Set) {
	if cpu.X86.HasAVX2 {
		markVectors(out, text, set)
	} else {
		markWords(out, text, set)
	}
}

//go:noescape
func markVectors(out, text []byte, set Set)
