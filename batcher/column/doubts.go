package column

import (
	"fmt"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// Doubt is a part of a type of which some servers misread some values, though not its zero.
type Doubt struct {
	Subject string
	// Condition is SQL that holds on a server that reads them rightly.
	Condition string
}

// Doubts returns what to ask a server before it is sent values of t.
func Doubts(t *chtype.Type) []Doubt { return doubts(t, false) }

func doubts(t *chtype.Type, inJSON bool) (found []Doubt) {
	ask := func(subject, typeName, text string) {
		found = append(found, Doubt{subject, fmt.Sprintf(`toString(getSubcolumn(CAST('{"p":"%s"}', 'JSON(p %s)'), 'p')) = '%[1]s'`, text, typeName)})
	}
	switch {
	case inJSON && (t.Kind == chtype.Time || t.Kind == chtype.Time64):
		ask("a Time in a typed path", "Time", "-01:02:03")
	case inJSON && t.Kind == chtype.Variant:
		ask("a Variant in a typed path", "Variant(Int64, String)", "1.5")
	}
	for _, elem := range t.Elems {
		found = append(found, doubts(elem, inJSON || t.Kind == chtype.JSON)...)
	}
	return found
}
