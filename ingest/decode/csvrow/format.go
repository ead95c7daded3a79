// Package csvrow reads CSV and TSV straight into columns. It does no I/O and knows
// nothing of Kafka.
package csvrow

import (
	"errors"

	"github.com/chute-ingest/chute/ingest/decode/format"
)

// Format is CSV or TSV, with one or several lines in a record.
type Format struct {
	// Separator stands between cells. Zero means a comma, or for TSV a tab.
	Separator byte
	// TSV says that special characters are escaped with a backslash, not quoted.
	TSV bool
	// Header says whether a record starts with a line of names: "present", "absent",
	// or "auto", which is also what empty means.
	Header string
}

// NewDecoder fails for options or a layout that make no sense for lines of cells.
func (Format) NewDecoder(format.Layout) (format.Decoder, error) { return nil, errors.ErrUnsupported }
