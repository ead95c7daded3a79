package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chute-ingest/chute/internal/clickhouse/pinned"
)

// peerDelayLimit is how far the second of two replicas may lag before it is no longer waited for.
const peerDelayLimit = 60 * time.Second

type acknowledgement struct {
	copies   int
	degraded string
	// rejected is set in place of the others.
	rejected *RejectedError
}

// vetoError carries the error of Block.Check, which is no fault of the shard.
type vetoError struct{ error }

// delivery is one block on its way through a lane.
type delivery struct {
	*lane
	block *Block
	// token is the one that rows may have been stored under, if any.
	token      string
	riskLogged bool
}

// write repeats attempts until one is acknowledged.
func (l *lane) write(ctx context.Context, block *Block) (acknowledgement, error) {
	defer l.waiter.Abandon()
	d := delivery{lane: l, block: block}
	for {
		writer := l.choose()
		maybeStored := d.sentBefore()
		ack, err := d.attempt(ctx, writer)
		if err == nil {
			l.succeeded(writer)
			l.metrics.stored(writer.Address, block.Rows)
			return ack, nil
		}
		if _, vetoed := errors.AsType[vetoError](err); vetoed || ctx.Err() != nil {
			return ack, err
		}
		l.attemptFailed(ctx, writer, err)
		if classify(err) == badRows && l.Rehearse != nil {
			return acknowledgement{rejected: &RejectedError{Replica: writer.Replica, MaybeStored: maybeStored, Err: err}}, nil
		}
		if err := l.waiter.Wait(ctx, fmt.Errorf("replica %s: %w", writer.Address, err)); err != nil {
			return ack, err
		}
	}
}

// sentBefore reports whether some replica may have been given the block already.
func (d *delivery) sentBefore() bool { return d.block.Replayed || d.token != "" }

func (d *delivery) attempt(ctx context.Context, writer *replica) (acknowledgement, error) {
	if !d.Replicated {
		// A plain table remembers a token only together with its rows.
		_, err := d.insert(ctx, writer, 0)
		return acknowledgement{copies: 1}, err
	}
	before, err := d.replication(ctx, writer)
	if err == nil && d.token != "" && d.token != d.tokenAfter(before.LostParts) {
		// A block's parts are given up one by one, and each would bring another token.
		before, err = d.synchronised(ctx, writer)
	}
	if err != nil {
		return acknowledgement{}, err
	}
	again := d.sentBefore()
	duplicate, err := d.insert(ctx, writer, before.LostParts)
	if err == nil && (again || duplicate) {
		err = d.verifyResend(ctx, writer, before)
	}
	if err != nil {
		return acknowledgement{}, err
	}
	if !d.block.Quorum && d.Copies > 1 && d.MinCopies != 1 {
		return d.awaitPeer(ctx, writer, before.LostParts)
	}
	_, copies := d.quorum(d.block)
	return acknowledgement{copies: copies}, nil
}

// verifyResend makes sure that the rows exist. An insert also succeeds where Keeper
// knows the token and the part is on a dead replica alone, and 24.8 and 25.8 do not
// even call that a duplicate.
func (d *delivery) verifyResend(ctx context.Context, writer *replica, before Replication) error {
	if err := d.sync(ctx, writer); err != nil {
		return fmt.Errorf("%w: %w", errOnlyCopy, err)
	}
	if _, err := d.insert(ctx, writer, before.LostParts); err != nil {
		return err
	}
	after, err := d.replication(ctx, writer)
	if err != nil {
		return err
	}
	wentInactive := func(name string) bool { return !slices.Contains(after.Active, name) }
	if after.LostParts != before.LostParts || slices.ContainsFunc(before.Active, wentInactive) {
		return errChanged
	}
	return nil
}

// awaitPeer waits for a second copy for as long as a peer is able to make one.
func (d *delivery) awaitPeer(ctx context.Context, writer *replica, lostParts uint64) (acknowledgement, error) {
	for {
		shard, err := d.replication(ctx, writer)
		switch {
		case err != nil:
			return acknowledgement{}, err
		case len(shard.Active) < 2:
			return d.oneCopy("the other replica is inactive")
		case len(d.replicas) < 2:
			return d.oneCopy("the other replica is not in the cluster's definition")
		case shard.LostParts != lostParts:
			return acknowledgement{}, errChanged
		}
		peer, fault := d.peerOf(writer)
		if fault == nil {
			var seen Replication
			if seen, fault = d.copyTo(ctx, peer); fault == nil && seen.Name != "" && seen.Name == shard.Name {
				peer.disconnect()
				fault = fmt.Errorf("%w: it leads to the writer, %s: give each replica an address of its own", errWrongNode, seen.Name)
			}
			switch {
			case fault != nil:
				d.callFailed(ctx, peer, fault)
			case seen.Delay > peerDelayLimit:
				return d.oneCopy(fmt.Sprintf("replica %s is over %v behind", peer.Address, peerDelayLimit))
			case seen.LostParts != lostParts:
				return acknowledgement{}, errChanged
			default:
				return acknowledgement{copies: 2}, nil
			}
		}
		if err := d.waiter.Wait(ctx, fmt.Errorf("replica %s is active but has not confirmed its copy: %w", peer.Address, fault)); err != nil {
			return acknowledgement{}, err
		}
	}
}

func (d *delivery) oneCopy(cause string) (acknowledgement, error) {
	if d.MinCopies > 1 { // raised since the token took its mode
		return acknowledgement{}, fmt.Errorf("%w: %s", errTooFewCopies, cause)
	}
	return acknowledgement{copies: 1, degraded: cause}, nil
}

// copyTo returns the peer's view. Unless that is too far behind, the peer has synchronised.
func (d *delivery) copyTo(ctx context.Context, peer *replica) (Replication, error) {
	seen, err := d.replication(ctx, peer)
	if err != nil || seen.Delay > peerDelayLimit {
		return seen, err
	}
	return d.synchronised(ctx, peer)
}

// synchronised returns a replica's view after SYNC, which also returns when it
// gives a part up for lost.
func (d *delivery) synchronised(ctx context.Context, r *replica) (Replication, error) {
	if err := d.sync(ctx, r); err != nil {
		return Replication{}, err
	}
	return d.replication(ctx, r)
}

// tokenAfter counts lost parts in the token. That frees a block whose only copy
// is gone for good: its old token would answer "duplicate" for ever.
func (d *delivery) tokenAfter(lostParts uint64) string {
	return fmt.Sprintf("%s-%d", d.block.Batch, lostParts)
}

func (d *delivery) insert(ctx context.Context, writer *replica, lostParts uint64) (duplicate bool, err error) {
	token := d.tokenAfter(lostParts)
	quorum, _ := d.quorum(d.block)
	began := time.Now()
	err = d.use(ctx, writer, pinned.InsertTimeout, func(ctx context.Context, node Node) (err error) {
		duplicate, err = node.Insert(ctx, Attempt{Block: d.block, Token: token, Quorum: quorum, BeforeData: func() error {
			if err := d.block.Check(ctx); err != nil {
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				return vetoError{err}
			}
			d.reportRisk(token)
			d.token = token
			d.metrics.sent(writer.Address)
			return nil
		}})
		return err
	})
	if err == nil {
		d.metrics.inserted(time.Since(began))
	}
	if duplicate {
		d.metrics.duplicate()
	}
	return duplicate, err
}

// reportRisk makes it known when a block goes out that the server may no longer
// recognise. It still goes: a double is better than a loss.
func (d *delivery) reportRisk(token string) {
	var cause string
	switch {
	case d.riskLogged:
		return
	case d.token != "" && d.token != token:
		cause = "the shard lost a part while the block was being retried"
	case d.sentBefore() && time.Since(d.block.Sealed) > d.Window:
		cause = "the block may be older than the deduplication window"
	default:
		return
	}
	d.riskLogged = true
	d.metrics.possibleDouble()
	d.Log.Warn("rows may be stored twice", "cause", cause, "batch", d.block.Batch, "ranges", d.block.Ranges())
}

func (d *delivery) replication(ctx context.Context, r *replica) (state Replication, err error) {
	err = d.use(ctx, r, queryTimeout, func(ctx context.Context, node Node) (err error) {
		state, err = node.Replication(ctx)
		return err
	})
	return state, err
}

func (d *delivery) sync(ctx context.Context, r *replica) error {
	return d.use(ctx, r, pinned.InsertTimeout, func(ctx context.Context, node Node) error { return node.Sync(ctx) })
}
