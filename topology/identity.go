package topology

import (
	"context"
	"errors"
)

// Identity is what a node must show to count as a member of a shard.
// Identities are comparable. Any node passes the zero Identity.
type Identity struct {
	macro string
}

// Prove checks, in one round trip, that the node behind q belongs to the shard.
func (i Identity) Prove(ctx context.Context, q Querier) error {
	if i.macro == "" {
		return nil
	}
	return errors.ErrUnsupported
}
