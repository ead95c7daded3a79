package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// shownFields is how many unread fields a finding lists.
const shownFields = 50

// checkFields lists the fields that no column reads and the columns that no field fills.
func (c *checker) checkFields(records []*kgo.Record) error {
	survey, err := c.destination.Plan.Decode.Survey(records)
	if err != nil {
		return err
	}
	// Either alone is usually meant. Both together suggest a name that is spelled in two ways.
	level := OK
	if len(survey.Unmatched) > 0 && len(survey.Unfilled) > 0 {
		level = Advice
	}
	if times := survey.Unmatched; len(times) > 0 {
		names := slices.SortedFunc(maps.Keys(times), func(a, b string) int { return cmp.Or(times[b]-times[a], cmp.Compare(a, b)) })
		f := Finding{Level: level, Subject: fieldsSubject, Message: "no column reads these fields of the sample, so they are not stored"}
		for _, name := range names[:min(len(names), shownFields)] {
			f.Details = append(f.Details, fmt.Sprintf("%s (%s)", name, count(times[name], "time")))
		}
		if len(names) > shownFields {
			f.Details = append(f.Details, "and rarer ones")
		}
		c.add(f)
	}
	if len(survey.Unfilled) > 0 {
		f := Finding{Level: level, Subject: fieldsSubject, Message: "no sampled record fills these columns; columns.NAME.path reads a field of another name"}
		for _, spec := range survey.Unfilled {
			name := spec.Name
			if spec.HasDefault {
				name += " (takes its default)"
			}
			f.Details = append(f.Details, name)
		}
		c.add(f)
	}
	return nil
}
