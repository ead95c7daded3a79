//go:build !amd64 || purego

package column

// moveSpans writes the spans of from end to end. to holds them and moveSlack more.
func moveSpans(to, from []byte, spans []span) { copySpans(to, from, spans) }
