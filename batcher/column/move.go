package column

// span is where a string is in a column's data.
type span struct{ from, length int }

const (
	// moveSlack is how far moveSpans may write past the last string.
	moveSlack = 96
	// spansAhead is how many more spans than it is given moveSpans may look at, to fetch their bytes early.
	spansAhead = 16
)

// copySpans is moveSpans for any processor.
func copySpans(to, from []byte, spans []span) {
	for _, s := range spans {
		to = to[copy(to, from[s.from:s.from+s.length]):]
	}
}
