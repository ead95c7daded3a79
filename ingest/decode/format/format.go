// Package format is what every record format offers to package decode, and what
// the formats share. It knows nothing of Kafka.
package format

import (
	"context"

	"github.com/chute-ingest/chute/batcher/column"
)

// Format makes decoders. Any number of goroutines may share it.
type Format interface {
	// NewDecoder fails for a layout that the format cannot fill.
	NewDecoder(Layout) (Decoder, error)
}

// Preparer is a Format whose records name their schemas.
type Preparer interface {
	// IsPrepared reports whether a record needs no Prepare. It costs next to nothing.
	IsPrepared(record []byte) bool
	// Prepare fetches what decoding the records needs. An error means wait and ask again.
	// A record that is itself at fault gives no error here: Decode refuses it.
	Prepare(ctx context.Context, records [][]byte) error
}

// Layout says which columns a decoder fills, and from where.
type Layout struct {
	Fields []Field
	// Root is the path to the row, or to an array of rows, inside a record.
	Root []string
	// Unmatched, if set, is called for each field of a row that no column reads.
	// name is valid during the call.
	Unmatched func(name []byte)
}

// Field says where in a row a column's value is.
type Field struct {
	Column *column.Column
	// Path is the keys that lead to the value. One of digits is also an index of an array.
	Path []string
}

// Decoder appends the rows of records to columns. It is for one goroutine, and does no I/O.
type Decoder interface {
	// Decode appends the rows of a record and returns their number. room is how many
	// bytes the rows may take apart from the contents of their strings. After a fault,
	// which is valid until the next call, the caller must truncate the columns.
	Decode(record []byte, room int) (int, *Fault)
	// Room returns what the last record has left of its room.
	Room() int
}

// Deferrer is a Decoder that leaves a column short while the rows have no value for
// it, so that a row costs what it holds and not what the table has.
type Deferrer interface {
	// CatchUp gives every column the rows that it lacks. It must precede any other use of the columns.
	CatchUp()
}

// Fault is why a record was refused.
type Fault struct {
	// Column is empty if the fault is not one column's.
	Column string
	// Cause holds nothing of the record.
	Cause string
	// Value is the part of the record that is at fault, and may share its memory.
	Value []byte
}

// TooLarge is the cause given for a record that needs more room than it has.
const TooLarge = "the record's rows would take too much memory for a record of its size"
