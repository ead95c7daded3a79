package deliver

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/chute-ingest/chute/topology"
)

// fallbackBound is how soon after Keeper has noticed a fault rows must flow again.
const fallbackBound = 15 * time.Second

func TestFallbackIsBoundedAndEndsWhenTheWriterReturns(t *testing.T) {
	faults := map[string]func(r *fakeReplica, on bool){
		"killed": func(r *fakeReplica, on bool) { r.down, r.restarts = on, r.restarts+1 },
		"frozen": func(r *fakeReplica, on bool) { r.frozen = on },
		"frozen after the data": func(r *fakeReplica, on bool) {
			r.frozen, r.hooks["data"] = false, passing(func() { r.frozen = on })
		},
		"read-only": func(r *fakeReplica, on bool) {
			if clear(r.hooks); on {
				r.hooks["replication"] = func() error { return errReadOnly }
				r.hooks["probe"] = r.hooks["replication"]
			}
		},
	}
	for name, fault := range faults {
		for _, replicas := range []int{2, 3} {
			for _, session := range []time.Duration{0, 3 * time.Second, 30 * time.Second, 10 * time.Minute} {
				t.Run(fmt.Sprint(name, "/", replicas, "/", session), func(t *testing.T) {
					inWorld(t, replicas, nil, func(w *world) {
						w.write()
						w.change("a", func(r *fakeReplica) { fault(r, true) })
						done := w.begin(w.newBlock())
						time.Sleep(session)
						w.change("a", func(r *fakeReplica) { r.inactive = true })
						w.finishes(done, fallbackBound)
						if w.lastWriter() != "b" || w.write() != "b" {
							w.Error("the rows do not go through b")
						}
						w.change("a", func(r *fakeReplica) { fault(r, false); r.inactive = false })
						time.Sleep(probeInterval + probeTimeout)
						if w.write() != "a" {
							w.Error("the rows have not moved back")
						}
					})
				})
			}
		}
	}
}

func TestASilentConnectionIsReplacedWithoutLeavingTheReplica(t *testing.T) {
	for _, name := range []string{"a", "b"} {
		inWorld(t, 2, nil, func(w *world) {
			w.write()
			w.change(name, func(r *fakeReplica) { r.partitions++ })
			w.finishes(w.begin(w.newBlock()), fallbackBound)
			w.expectSent(true, "a b1-0 0", "a b2-0 0")
		})
	}
}

func TestABusyWriterIsNotLeft(t *testing.T) {
	for _, code := range []proto.Error{proto.ErrTooManyParts, proto.ErrTooLessLiveReplicas, proto.ErrUnknownStatusOfInsert, proto.ErrMemoryLimitExceeded} {
		inWorld(t, 3, nil, func(w *world) {
			w.fail("a", "answer", serverError(code))
			done := w.begin(w.newBlock())
			w.waits(done, code.String())
			w.fail("a", "answer", nil)
			w.finishes(done, 5*time.Second)
			w.expectSent(false, "a b1-0 auto")
		})
	}
}

func TestASlowInsertIsReportedAndLeftToFinish(t *testing.T) {
	for _, refused := range []string{"nothing", "dial", "probe"} {
		inWorld(t, 3, nil, func(w *world) {
			w.write()
			w.change("a", func(r *fakeReplica) { r.insertTime = 2 * time.Minute })
			w.fail("a", refused, serverError(proto.ErrTooManySimultaneousQueries))
			done := w.begin(w.newBlock())
			w.waitsFor(time.Minute, done, "working on one call")
			w.finishes(done, 2*time.Minute)
			w.expectSent(true, "a b1-0 auto", "a b2-0 auto")
		})
	}
}

func TestAWriterThatPassesProbesButNoInsertIsBenched(t *testing.T) {
	for _, err := range []error{serverError(proto.ErrNotEnoughSpace), serverError(497), io.EOF} {
		inWorld(t, 2, nil, func(w *world) {
			w.fail("a", "insert", err)
			for range 10 {
				w.write()
				time.Sleep(time.Second)
			}
			w.expectCopies(2, "")
			w.fail("a", "insert", nil)
			if w.write() != "b" {
				w.Errorf("after %v, a is not benched", err)
			}
			time.Sleep(benchTime + probeInterval)
			if w.write() != "a" {
				w.Errorf("after %v, a is benched for good", err)
			}
		})
	}
}

func TestAPeerWhoseConnectionsWereCutStillStandsIn(t *testing.T) {
	inWorld(t, 2, nil, func(w *world) {
		for range 2 * maxStrikes {
			w.change("b", func(r *fakeReplica) { r.restarts++ })
			w.write()
		}
		w.change("a", func(r *fakeReplica) { r.down, r.inactive = true, true })
		w.finishes(w.begin(w.newBlock()), fallbackBound)
	})
}

func TestAWriterIsUsedAsSoonAsItsTableIsBack(t *testing.T) {
	inWorld(t, 3, nil, func(w *world) {
		set := func(err error) { w.fail("a", "replication", err); w.fail("a", "probe", err) }
		set(errStoreMissing)
		if w.write() != "b" {
			w.Error("b has not taken over")
		}
		set(nil)
		time.Sleep(2 * probeInterval)
		if w.write() != "a" {
			w.Error("the rows have not moved back")
		}
	})
}

func TestAfterAWholeShardWasDownTheWriterGoesFirst(t *testing.T) {
	inWorld(t, 3, nil, func(w *world) {
		setDown := func(down bool) {
			w.change("a", func(*fakeReplica) {
				for _, r := range w.replicas {
					r.down = down
				}
			})
		}
		setDown(true)
		done := w.begin(w.newBlock())
		w.waits(done, "connection refused")
		setDown(false)
		w.finishes(done, 5*time.Second)
		w.expectSent(true, "a b1-0 auto")
	})
}

func TestAnEqualReplicaIsKeptAndANearerOneIsNot(t *testing.T) {
	for datacenter, want := range map[string]string{"here": "b", "there": "a"} {
		inWorld(t, 3, func(o *Options) {
			o.Datacenter, o.Shard.Replicas[0].Datacenter = "here", "here"
			o.Shard.Replicas[1].Role, o.Shard.Replicas[1].Datacenter = topology.Write, datacenter
		}, func(w *world) {
			w.change("a", func(r *fakeReplica) { r.down = true })
			w.write()
			w.change("a", func(r *fakeReplica) { r.down = false })
			time.Sleep(time.Minute)
			if got := w.write(); got != want {
				w.Errorf("with b %s, %s writes", datacenter, got)
			}
		})
	}
}

func TestErrorsAreSorted(t *testing.T) {
	for want, errs := range map[class][]error{
		outcomeUnknown: {io.EOF, serverError(319), serverError(209)},
		tryAnother:     {serverError(242), serverError(999), errReadOnly, errUnresponsive, fmt.Errorf("%w: %w", errUnreachable, serverError(516))},
		wait:           {serverError(285), serverError(286), serverError(252), serverError(159), errChanged, fmt.Errorf("%w: %w", errUnreachable, serverError(202))},
		badRows:        {serverError(469)},
		needsOperator:  {serverError(60), serverError(497), serverError(395), errStoreMissing},
	} {
		for _, err := range errs {
			if got := classify(fmt.Errorf("wrapped: %w", err)); got != want {
				t.Errorf("%v is %s, not %s", err, got, want)
			}
		}
	}
}
