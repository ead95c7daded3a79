package sharding

import (
	"strconv"
	"time"

	"github.com/chute-ingest/chute/batcher/column"
)

// Values returns the key of each row of the block that was just routed, at the
// same now. The slice is valid until the router's next call.
func (r *Router) Values(b *column.Block, now time.Time) []uint64 {
	return r.key.Evaluate(b, r.rowSeeds, now).Integers()
}

// Format writes one of a router's Values as a number of the key's type.
func (k *Key) Format(value uint64) string {
	if k.program.Type().Kind.IsSigned() {
		return strconv.FormatInt(int64(value), 10)
	}
	return strconv.FormatUint(value, 10)
}
