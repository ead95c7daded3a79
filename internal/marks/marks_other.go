//go:build !amd64 || purego

package marks

// markBlocks writes a bit for each byte of text, which is whole blocks.
func markBlocks(out, text []byte, set Set) { markWords(out, text, set) }
