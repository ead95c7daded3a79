package decode

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher/column"
)

// maxSurveyNames bounds a survey of records whose keys are data.
const maxSurveyNames = 1000

// Survey is how well some records fit the columns.
type Survey struct {
	// Unmatched counts the fields that no column reads, for the first 1,000 names.
	Unmatched map[string]int
	// Unfilled is the columns that read a field, and got a value in no row. It is empty without rows.
	Unfilled []column.Spec
}

// Survey decodes records for which Prepare has succeeded.
func (p *Plan) Survey(records []*kgo.Record) (Survey, error) {
	survey := Survey{Unmatched: map[string]int{}}
	o := p.options
	o.Columns = slices.Clone(o.Columns)
	for i := range o.Columns {
		o.Columns[i].HasDefault = true // so that absence is recorded
	}
	o.Unmatched = func(field []byte) {
		if name := excerpt(field); survey.Unmatched[name] > 0 || len(survey.Unmatched) < maxSurveyNames {
			survey.Unmatched[name]++
		}
	}
	d, err := (&Plan{o}).newDecoder()
	if err != nil {
		return Survey{}, err
	}
	rows, absent := 0, make([]int, len(o.Columns))
	for _, r := range records {
		if d.Reset(); !HasValue(r) || d.Decode(r) != nil {
			continue
		}
		rows += d.Rows()
		for i, c := range d.Block().Columns {
			absent[i] += c.AbsentRows()
		}
	}
	for i, spec := range p.options.Columns {
		if rows > 0 && absent[i] == rows && len(o.Sources[i].Path) > 0 {
			survey.Unfilled = append(survey.Unfilled, spec)
		}
	}
	return survey, nil
}
