package column

import (
	"time"

	"github.com/chute-ingest/chute/internal/chtype"
)

// conversion is what a column needs to check and convert values.
type conversion struct {
	zone *time.Location
	cell [32]byte // a value on its way in
}

func newConversion(*chtype.Type) conversion { return conversion{} }
