package schemarow

import (
	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode/format"
)

// Op is what a step does with its value.
type Op uint8

// The things to do. OpInt, OpBits and OpBytes are OpPut for the commonest values, for which
// a format may take the short cuts Reader.PutInt, Step.PutBits and Reader.PutBytes.
const (
	// OpSkip passes over the value.
	OpSkip Op = iota
	// OpPut gives a scalar to Reader.Put.
	OpPut
	OpInt
	OpBits
	OpBytes
	// OpNull passes over the value and calls Reader.PutNull.
	OpNull
	// OpText writes the value as JSON between Reader.BeginText and Reader.EndText.
	OpText
	// OpEach takes all of Steps with the same value, and calls End.
	OpEach
	// OpUnion takes the one of Steps that the value chooses.
	OpUnion
	// OpRecord takes Steps with the fields, to which they are parallel, and calls End.
	OpRecord
	// OpList spends Size and takes Steps for each item of an Array, or for each key and
	// value of a Map, and calls End.
	OpList
	// OpRow calls Reader.BeginRow and takes the one of Steps.
	OpRow
)

// Step says what to do with one value. Unless it leads to rows, it appends exactly
// one row to each column that reads the value or something inside it.
type Step struct {
	Op Op
	// Wire is that of Type.
	Wire uint8
	// TakesNoBlank says that empty text spells no value of Column.
	TakesNoBlank bool
	put          conversion
	// Column is that of a step which fills just one, with a scalar or with text.
	Column *column.Column
	Type   *Type
	Steps  []*Step
	// Size is the room that an item of a list takes, or a row.
	Size int

	// Unmatched is the name to report for a field that no column reads, else nil.
	Unmatched []byte
	// Watched says that fields of this record which its type lacks are reported, after Prefix.
	Watched bool
	Prefix  string

	name        string           // of the table's column, if the step serves just one
	columns     []*column.Column // all that the step appends to
	leadsToRows bool
	nulls       []*column.Column // of OpNull: those that read the value itself
	missing     []*column.Column // those that find nothing to read in it
	ends        []*column.Column // the containers that the step completes
	variant     *column.Column   // the Variant that it completes, with a value in member
	member      int

	// Of OpText.
	opening  string
	rawBytes bool
	take     func(text []byte) *format.Fault
}

// End completes a step, once all those inside it have been taken.
func (s *Step) End() {
	for _, c := range s.missing {
		c.AppendAbsent()
	}
	for _, c := range s.ends {
		c.EndRow()
		c.MarkPresent()
	}
	if s.variant != nil {
		s.variant.EndMember(s.member)
		s.variant.MarkPresent()
	}
}
