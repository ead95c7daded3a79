package ingest

import (
	"context"
	"errors"
	"sync/atomic"
)

var (
	errSuperseded = errors.New("another member has settled the batch")
	errWritten    = errors.New("another member has written the block")
)

// fence stops a frozen or slow member from sending a block that others have
// written, perhaps so long ago that the server has forgotten its token.
type fence struct {
	broker Broker
	batch  *batch

	// Shards take turns, and share a fetch that began after they asked.
	turn   chan struct{}
	begun  atomic.Int64
	passed int64
	// written marks the shards whose acknowledgement some partition has recorded.
	written []bool
}

func newFence(broker Broker, b *batch) *fence {
	return &fence{broker: broker, batch: b, turn: make(chan struct{}, 1), written: make([]bool, len(b.Shards))}
}

// check fails unless every partition of the batch still carries its id, and
// waits for the shard.
func (f *fence) check(ctx context.Context, shard int) error {
	asked := f.begun.Load()
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if f.passed <= asked {
		if err := f.fetch(ctx); err != nil {
			return err
		}
	}
	if f.written[shard] {
		return errWritten
	}
	return nil
}

func (f *fence) fetch(ctx context.Context) error {
	fetch := f.begun.Add(1)
	offsets, err := f.broker.Offsets(ctx)
	if err != nil {
		return err
	}
	acknowledged, open := f.batch.StillOpen(offsets)
	if !open {
		return errSuperseded
	}
	for i := range f.written {
		// After a resend, the intent's shards are those of the old token.
		f.written[i] = f.written[i] || acknowledged[i] && !f.batch.resent
	}
	f.passed = fetch
	return nil
}
