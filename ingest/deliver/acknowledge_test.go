package deliver

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/ClickHouse/ch-go/proto"
)

const doubleWarning = "rows may be stored twice"

func TestQuorumAndCopiesFollowTheReplicasAndMinCopies(t *testing.T) {
	for _, c := range []struct {
		replicas, minCopies int
		quorum              string
		copies              int
	}{{1, 0, "0", 1}, {2, 0, "0", 2}, {2, 1, "0", 1}, {2, 2, "2", 2}, {3, 0, "auto", 2}, {3, 1, "0", 1}, {3, 3, "3", 3}} {
		inWorld(t, c.replicas, func(o *Options) { o.MinCopies = c.minCopies }, func(w *world) {
			w.write()
			w.expectSent(true, "a b1-0 "+c.quorum)
			w.expectCopies(c.copies, "")
		})
	}
}

func TestATokenKeepsItsMode(t *testing.T) {
	inWorld(t, 2, nil, func(w *world) {
		block := w.newBlock()
		block.Quorum = true
		w.finishes(w.begin(block), time.Second)
		w.expectSent(true, "a b1-0 auto")
	})
	inWorld(t, 2, func(o *Options) { o.MinCopies = 2 }, func(w *world) {
		block := w.newBlock()
		block.Quorum = false
		w.change("b", func(r *fakeReplica) { r.inactive = true })
		done := w.begin(block)
		w.waits(done, "min_copies")
		w.change("b", func(r *fakeReplica) { r.inactive = false })
		w.finishes(done, 5*time.Second)
		w.expectSent(false, "a b1-0 0")
	})
}

func TestThePeerIsWaitedForUntilItIsInactiveOrFarBehind(t *testing.T) {
	for degraded, release := range map[string]func(*fakeReplica){
		"":         func(r *fakeReplica) { clear(r.hooks) },
		"inactive": func(r *fakeReplica) { r.inactive = true },
		"behind":   func(r *fakeReplica) { r.delay = peerDelayLimit + time.Second },
	} {
		inWorld(t, 2, nil, func(w *world) {
			w.fail("b", "sync", serverError(proto.ErrTimeoutExceeded))
			done := w.begin(w.newBlock())
			w.waits(done, "has not confirmed")
			w.change("b", release)
			w.finishes(done, 5*time.Second)
			w.expectSent(true, "a b1-0 0")
			if degraded == "" {
				w.expectCopies(2, "")
			} else {
				w.expectCopies(1, degraded)
			}
		})
	}
}

func TestAFrozenPeerHoldsABlockUpOnlyUntilKeeperNotices(t *testing.T) {
	inWorld(t, 2, nil, func(w *world) {
		w.write()
		w.change("b", func(r *fakeReplica) { r.frozen = true })
		done := w.begin(w.newBlock())
		w.waitsFor(30*time.Second, done, "replica b")
		w.change("b", func(r *fakeReplica) { r.inactive = true })
		w.finishes(done, fallbackBound)
		w.expectCopies(1, "inactive")
	})
}

func TestADuplicateIsTrustedOnlyAfterSyncAndASecondSend(t *testing.T) {
	inWorld(t, 3, nil, func(w *world) {
		w.change("a", func(*fakeReplica) { w.tokens["b1-0"] = true })
		w.fail("a", "sync", serverError(proto.ErrTimeoutExceeded))
		done := w.begin(w.newBlock())
		w.waits(done, "only copy")
		w.fail("a", "sync", nil)
		w.expectSent(false, "a b1-0 auto")
		w.finishes(done, 5*time.Second)
		w.expectSent(true, "a b1-0 auto", "a b1-0 auto")
	})
}

func TestADuplicateIsCheckedAgainIfAReplicaWentInactive(t *testing.T) {
	inWorld(t, 3, nil, func(w *world) {
		w.change("a", func(r *fakeReplica) {
			w.tokens["b1-0"] = true
			r.hooks["sync"] = passing(func() { w.replicas["c"].inactive = true })
		})
		w.write()
		w.expectSent(true, "a b1-0 auto", "a b1-0 auto", "a b1-0 auto", "a b1-0 auto")
	})
}

func TestABlockWhosePartsAreLostOneByOneTakesOneNewToken(t *testing.T) {
	inWorld(t, 2, nil, func(w *world) {
		w.change("a", func(r *fakeReplica) {
			w.tokens["b1-0"] = true
			r.hooks["sync"] = func() error {
				if w.lost < 3 {
					w.lost++
					return serverError(proto.ErrTimeoutExceeded)
				}
				return nil
			}
			w.replicas["b"].hooks["sync"] = passing(func() { w.lost = 3 })
		})
		w.write()
		w.expectSent(true, "a b1-0 0", "a b1-3 0", "a b1-3 0")
		if w.logged(doubleWarning) != 1 {
			w.Error("the new token is not logged once")
		}
	})
}

func TestALostPartBringsANewTokenOnlyWhereItCouldBeTheBlocks(t *testing.T) {
	inWorld(t, 2, nil, func(w *world) {
		// The peer's SYNC has returned by giving a part up.
		w.change("b", func(r *fakeReplica) { r.hooks["sync"] = once(passing(func() { w.lost++ })) })
		w.write()
		w.expectSent(true, "a b1-0 0", "a b1-1 0", "a b1-1 0")

		// The writer has just stored the block, and gives up a part of the dropped peer.
		w.change("b", func(r *fakeReplica) { r.inactive = true })
		w.change("a", func(r *fakeReplica) { r.hooks["answer"] = once(passing(func() { w.lost++ })) })
		w.write()
		w.expectSent(true, "a b2-1 0")
	})
}

func TestOnlyARepeatPastTheWindowIsReportedAsAPossibleDouble(t *testing.T) {
	for _, c := range []struct {
		age      time.Duration
		replayed bool
		warnings int
	}{{time.Minute, true, 0}, {2 * time.Hour, false, 0}, {2 * time.Hour, true, 1}} {
		inWorld(t, 3, nil, func(w *world) {
			block := w.newBlock()
			block.Sealed, block.Replayed = time.Now().Add(-c.age), c.replayed
			w.finishes(w.begin(block), time.Second)
			if got := w.logged(doubleWarning); got != c.warnings {
				w.Errorf("%+v: %d warnings", c, got)
			}
		})
	}
}

func TestEverySendIsCheckedAndAVetoEndsTheWrite(t *testing.T) {
	inWorld(t, 3, nil, func(w *world) {
		veto, checks := errors.New("superseded"), 0
		block := w.newBlock()
		block.Check = func(context.Context) error {
			if checks++; checks == 3 {
				return veto
			}
			return nil
		}
		w.change("a", func(r *fakeReplica) { r.hooks["answer"] = once(func() error { return io.EOF }) })
		if err := <-w.begin(block); !errors.Is(err, veto) {
			w.Errorf("Write gave %v", err)
		}
		w.expectSent(true, "a b1-0 auto", "a b1-0 auto")
		if s := w.shard.Status(); s.RowsAcknowledged != 0 || s.Waiting != "" || !s.Replicas[0].Healthy {
			w.Errorf("the status is %+v", s)
		}
	})
}

func TestWriteEndsWithItsContext(t *testing.T) {
	inWorld(t, 1, nil, func(w *world) {
		w.write()
		w.change("a", func(r *fakeReplica) { r.frozen = true })
		ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
		defer cancel()
		began := time.Now()
		if err := w.shard.Write(ctx, w.newBlock()); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Minute {
			w.Errorf("after %v Write gave %v", time.Since(began), err)
		}
	})
}

func TestUnreplicatedTablesNeedEveryReplicaOnce(t *testing.T) {
	inWorld(t, 2, func(o *Options) { o.Replicated = false }, func(w *world) {
		w.change("b", func(r *fakeReplica) { r.down = true })
		done := w.begin(w.newBlock())
		w.waits(done, "replica b")
		w.change("b", func(r *fakeReplica) { r.down = false })
		w.finishes(done, 5*time.Second)
		w.expectSent(true, "a b1-0 0", "b b1-0 0")
		w.expectCopies(2, "")
	})
}

func TestAResendIsVerifiedThoughTheServerCallsItNoDuplicate(t *testing.T) {
	for _, replicas := range []int{2, 3} {
		inWorld(t, replicas, nil, func(w *world) {
			block := w.newBlock()
			block.Replayed = true
			w.change("b", func(r *fakeReplica) { r.inactive = true })
			w.fail("a", "sync", serverError(proto.ErrTimeoutExceeded))
			// The first answer is the silent one, since this world has not seen the token.
			done := w.begin(block)
			w.waits(done, "only copy")
			w.fail("a", "sync", nil)
			w.finishes(done, time.Minute)
		})
	}
}
