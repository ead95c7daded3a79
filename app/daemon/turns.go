package daemon

import (
	"context"

	"github.com/chute-ingest/chute/app/setup"
)

// turns let a few pipelines resolve at once. Dozens would make the servers too slow for each to ever finish.
type turns chan struct{}

const resolvingAtOnce = 8

func (t turns) resolve(ctx context.Context, p setup.Pipeline) (*setup.Resolved, error) {
	select {
	case t <- struct{}{}:
		defer func() { <-t }()
		return p.Resolve(ctx)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
