package deadletters

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/chute-ingest/chute/internal/terminal"
)

// WriteText describes the inventory for people.
func (a *Inventory) WriteText(w io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s in %s", a.Pipeline, terminal.Count(len(a.waiting), "dead letter"), a.Topic)
	var others []string
	for _, other := range []struct {
		n    int
		what string
	}{{a.Replayed, "already replayed"}, {a.Repeats, "repeated"}, {a.Foreign, "not of this pipeline"}} {
		if other.n > 0 {
			others = append(others, fmt.Sprint(other.n, " ", other.what))
		}
	}
	if len(others) > 0 {
		fmt.Fprintf(&text, " (and %s)", strings.Join(others, ", "))
	}
	text.WriteString("\n")
	for _, r := range a.Reasons {
		reason := r.Reason
		if r.Column != "" {
			reason = "column " + r.Column + ": " + reason
		}
		fmt.Fprintf(&text, "\n%9d  %s\n", r.Letters, terminal.Safe(reason))
		fmt.Fprintf(&text, "%9s  from %s to %s\n", "", r.First.Format(time.DateTime), r.Last.Format(time.DateTime+" MST"))
		fmt.Fprintf(&text, "%9s  first: %s\n", "", terminal.Safe(strings.TrimSpace(r.Example+"  "+r.Value)))
		if r.PossiblyStored > 0 {
			fmt.Fprintf(&text, "%9s  possibly stored: %d\n", "", r.PossiblyStored)
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}
