package schemarow

import (
	"strconv"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode/format"
)

const (
	// maxDepth is how deep records, arrays and maps may nest.
	maxDepth = 256
	// maxPlans is how many schemas a reader keeps its steps for.
	maxPlans = 256
	// maxKeptBuffer is the most that a buffer keeps between records.
	maxKeptBuffer = 1 << 20

	nothingAtRoot = "the record has nothing at the root path"
)

// Reader is the part of a decoder that does not depend on the wire encoding. It is
// for one goroutine. A method that reports false has set Fault.
type Reader struct {
	// Rows counts the rows of the record being read.
	Rows  int
	Fault format.Fault
	// Text is the JSON being written.
	Text []byte

	room, depth int
	rawBytes    bool   // bytes in Text stand for themselves, and are not in base64
	scratch     []byte // the text of a scalar, or a name
	numeral     column.Numeral

	layout   format.Layout
	plans    map[*Type]*Step
	lastPlan *Step
}

// NewReader returns a reader that fills the columns of layout.
func NewReader(layout format.Layout) Reader {
	return Reader{layout: layout, plans: map[*Type]*Step{}}
}

// Begin starts a record.
func (r *Reader) Begin(room int) {
	r.Rows, r.room, r.depth = 0, room, 0
	if cap(r.Text) > maxKeptBuffer || cap(r.scratch) > maxKeptBuffer {
		r.Text, r.scratch = nil, nil
	}
}

// Emptied returns a buffer for use with the next record: this one, unless it has grown large.
func Emptied(buffer []byte) []byte {
	if cap(buffer) > maxKeptBuffer {
		return nil
	}
	return buffer[:0]
}

// Plan returns the step for a whole record of type t.
func (r *Reader) Plan(t *Type) *Step {
	if r.lastPlan == nil || r.lastPlan.Type != t {
		r.lastPlan = r.findPlan(t)
	}
	return r.lastPlan
}

func (r *Reader) findPlan(t *Type) *Step {
	if r.plans[t] == nil {
		if len(r.plans) >= maxPlans {
			r.ForgetPlans()
		}
		r.plans[t] = compile(r, t)
	}
	return r.plans[t]
}

// ForgetPlans lets go of the steps for the types met so far.
func (r *Reader) ForgetPlans() { clear(r.plans) }

// Refuse sets Fault and reports false.
func (r *Reader) Refuse(cause string, value []byte) bool {
	r.Fault = format.Fault{Cause: cause, Value: value}
	return false
}

// Room returns how many more bytes the record's rows may take.
func (r *Reader) Room() int { return r.room }

// Spend takes count times size out of the room.
func (r *Reader) Spend(count, size int) bool {
	if r.room -= count * size; r.room < 0 {
		return r.Refuse(format.TooLarge, nil)
	}
	return true
}

// BeginRow starts the row of an OpRow.
func (r *Reader) BeginRow(s *Step) bool {
	r.Rows++
	return r.Spend(1, s.Size)
}

// Enter goes into a record, an array or a map whose depth no step bounds.
func (r *Reader) Enter() bool {
	if r.depth++; r.depth > maxDepth {
		return r.refuseDepth()
	}
	return true
}

func (r *Reader) refuseDepth() bool {
	return r.Refuse("values are nested more than "+strconv.Itoa(maxDepth)+" deep", nil)
}

// Leave undoes Enter.
func (r *Reader) Leave() { r.depth-- }

// Report tells of a field that no column reads.
func (r *Reader) Report(name []byte) { r.layout.Unmatched(name) }

// ReportNumber tells of a field of the record that s reads, which its type lacks.
func (r *Reader) ReportNumber(s *Step, number int64) {
	r.scratch = strconv.AppendInt(append(append(r.scratch[:0], s.Prefix...), '#'), number, 10)
	r.Report(r.scratch)
}

// PutNull takes an OpNull.
func (r *Reader) PutNull(s *Step) {
	for _, c := range s.nulls {
		c.AppendNull()
	}
	s.End()
}

// PutAbsent stands in for any step whose value is not there.
func (r *Reader) PutAbsent(s *Step) bool {
	if s.leadsToRows {
		return r.Refuse(nothingAtRoot, nil)
	}
	for _, c := range s.columns {
		c.AppendAbsent()
	}
	return true
}

// BeginText starts an OpText.
func (r *Reader) BeginText(s *Step) {
	r.Text, r.rawBytes = append(r.Text[:0], s.opening...), s.rawBytes
}

// EndText completes an OpText, which has failed unless written.
func (r *Reader) EndText(s *Step, written bool) bool {
	if written && r.Spend(1, len(r.Text)) {
		if s.opening != "" {
			r.Text = append(r.Text, '}')
		}
		fault := s.take(r.Text)
		if fault == nil {
			return true
		}
		r.Fault = *fault
	}
	return r.Blame(s)
}

// Blame lays Fault on the column that s serves, and reports false.
func (r *Reader) Blame(s *Step) bool {
	if r.Fault.Column == "" {
		r.Fault.Column = s.name
	}
	return false
}
