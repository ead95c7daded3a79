package check

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chute-ingest/chute/app/explain"
	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/ingest/plan"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// longestValue bounds how much of a column is kept to tell rows apart and to name a hot value.
const longestValue = 200

// keyObserver gathers what sampled rows show of a key.
type keyObserver struct {
	keySample
	inputs []*keyInput
}

// keyInput is a column that records give the key.
type keyInput struct {
	plan.Description
	// epochs counts the rows in which it is a number that reads as about the record's own time.
	epochs int
}

func newKeyObserver(p *plan.Plan, weights []uint32) (*keyObserver, error) {
	usage, err := p.KeyUsage()
	if err != nil {
		return nil, err
	}
	o := &keyObserver{keySample: newKeySample(weights, p.Key.Format)}
	o.clock, o.random = usage.Clock, usage.Random
	for _, c := range p.Columns() {
		if c.FromRecord && c.Index >= 0 && slices.Contains(usage.Columns, c.Name) {
			o.inputs = append(o.inputs, &keyInput{Description: c})
		}
	}
	return o, nil
}

// observe takes the rows that r holds, which belong to the given run.
func (o *keyObserver) observe(r *router, run int) (err error) {
	keys, values := r.Keys(r.now), make([]*explain.Values, len(o.inputs))
	for i, input := range o.inputs {
		if values[i], err = explain.NewValues(r.Block().Columns[input.Index]); err != nil {
			return err
		}
	}
	texts := make([]string, len(o.inputs))
	for i, record := range r.Records() {
		for row, end := r.Rows(i); row < end; row++ {
			if r.Shards()[row] == batcher.Dropped {
				continue
			}
			for k, input := range o.inputs {
				literal := values[k].Literal(row)
				if isEpochNear(literal, record.Timestamp) {
					input.epochs++
				}
				if len(literal) > longestValue {
					literal = literal[:longestValue] + "..."
				}
				texts[k] = input.Name + " = " + literal
			}
			o.add(run, keys[row], int(r.Shards()[row]), strings.Join(texts, ", "))
		}
	}
	return nil
}

// isEpochNear reports whether text is a number of seconds, or of their thousandths,
// millionths or billionths, that lies within a day of t.
func isEpochNear(text string, t time.Time) bool {
	const day = 24 * 60 * 60
	number, err := strconv.ParseFloat(text, 64)
	return err == nil && t.Unix() > 2*day && slices.ContainsFunc([]float64{1, 1e3, 1e6, 1e9}, func(perSecond float64) bool {
		return math.Abs(number/perSecond-float64(t.Unix())) < day
	})
}

// judge advises on the key, and describes it in sample.
func (o *keyObserver) judge(sample *Sample) []Finding {
	var times []string
	for _, input := range o.inputs {
		kind := input.Type.Unwrap().Kind
		if kind >= chtype.Date && kind <= chtype.DateTime64 || o.all.rows > 0 && float64(input.epochs) >= mostRows*float64(o.all.rows) {
			times = append(times, input.Name)
		}
	}
	if o.random || len(times) < len(o.inputs) {
		times = nil
	} else if o.clock {
		times = append(times, "now()")
	}
	return o.keySample.judge(sample, times)
}
