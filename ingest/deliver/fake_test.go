package deliver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ClickHouse/ch-go/proto"
	"github.com/prometheus/client_golang/prometheus"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	"github.com/chute-ingest/chute/internal/retry"
	"github.com/chute-ingest/chute/topology"
)

// world is a shard of fake replicas, named a, b and c, of which a has the write
// role. It lives in a synctest bubble.
type world struct {
	*testing.T
	shard *Shard

	mu       sync.Mutex
	replicas map[string]*fakeReplica
	lost     uint64
	tokens   map[string]bool
	// sent lists the inserts whose data went out, as "replica token quorum".
	sent    []string
	open    int // connections
	log     bytes.Buffer
	batches int
}

type fakeReplica struct {
	down, frozen, inactive bool
	// Connections from before a restart are cut, and those from before a partition are silent.
	restarts, partitions int
	delay                time.Duration
	// hooks run, with the world locked, at the start of the named call, and may fail it.
	hooks      map[string]func() error
	insertTime time.Duration
}

func serverError(code proto.Error) error { return &chconn.ServerError{Code: int(code)} }

func inWorld(t *testing.T, replicas int, adjust func(*Options), test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, replicas: map[string]*fakeReplica{}, tokens: map[string]bool{}}
		o := Options{
			Shard: topology.Shard{Number: 1}, Dial: w.dial, Replicated: true, Copies: replicas, Window: time.Hour,
			Log: slog.New(slog.NewTextHandler(w, nil)), Metrics: NewMetrics(prometheus.NewRegistry()),
		}
		for _, name := range []string{"a", "b", "c"}[:replicas] {
			w.replicas[name] = &fakeReplica{hooks: map[string]func() error{}}
			o.Shard.Replicas = append(o.Shard.Replicas, topology.Replica{Address: name, Role: topology.Read})
		}
		o.Shard.Replicas[0].Role = topology.Write
		if adjust != nil {
			adjust(&o)
		}
		w.shard = NewShard(o)
		t.Cleanup(func() {
			synctest.Wait()
			w.shard.Close()
			if w.open != 0 {
				t.Errorf("%d connections are left open", w.open)
			}
		})
		test(w)
	})
}

func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

func (w *world) change(name string, change func(*fakeReplica)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(w.replicas[name])
}

// fail makes a call fail until it is given nil.
func (w *world) fail(name, call string, err error) {
	w.change(name, func(r *fakeReplica) { r.hooks[call] = func() error { return err } })
}

// newBlock is named b1, b2 and so on.
func (w *world) newBlock() *Block {
	w.batches++
	return &Block{
		Rows: 10, Batch: fmt.Sprint("b", w.batches), Quorum: w.shard.UsesQuorum(), Sealed: time.Now(),
		Check: func(context.Context) error { return nil }, Ranges: func() string { return "t/0 0-10" },
	}
}

func (w *world) begin(block *Block) <-chan error {
	done := make(chan error, 1)
	go func() { done <- w.shard.Write(w.Context(), block) }()
	return done
}

func (w *world) finishes(done <-chan error, within time.Duration) {
	w.Helper()
	select {
	case err := <-done:
		if err != nil {
			w.Fatal(err)
		}
	case <-time.After(within):
		w.Fatalf("no acknowledgement within %v: %+v", within, w.shard.Status())
	}
}

// waits checks that a write is still under way after any timeout, and that the status gives the cause.
func (w *world) waits(done <-chan error, cause string) {
	w.Helper()
	w.waitsFor(20*time.Minute, done, cause)
}

func (w *world) waitsFor(d time.Duration, done <-chan error, cause string) {
	w.Helper()
	select {
	case err := <-done:
		w.Fatalf("the write has ended: %v", err)
	case <-time.After(d):
	}
	if waiting := w.shard.Status().Waiting; !strings.Contains(waiting, cause) {
		w.Errorf("the status says %q, not %q", waiting, cause)
	}
}

// write delivers a new block without delay, and returns the replica that took it.
func (w *world) write() string {
	w.Helper()
	w.finishes(w.begin(w.newBlock()), 2*time.Second)
	return w.lastWriter()
}

func (w *world) lastWriter() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.sent[len(w.sent)-1][:1]
}

// expectSent compares the inserts since its last call, with immediate repeats left out unless all is set.
func (w *world) expectSent(all bool, want ...string) {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	got := w.sent
	if w.sent = nil; !all {
		got = slices.Compact(got)
	}
	if !slices.Equal(got, want) {
		w.Errorf("sent %q, not %q", got, want)
	}
}

func (w *world) expectCopies(copies int, degraded string) {
	w.Helper()
	if s := w.shard.Status(); s.Copies != copies || !strings.Contains(s.Degraded, degraded) || (s.Degraded == "") != (degraded == "") {
		w.Errorf("%d copies (%q), not %d (%q)", s.Copies, s.Degraded, copies, degraded)
	}
}

func (w *world) logged(text string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Count(w.log.String(), text)
}

type fakeNode struct {
	w                    *world
	name                 string
	restarts, partitions int
}

func (w *world) dial(ctx context.Context, replica topology.Replica) (Node, error) {
	n := &fakeNode{w: w, name: replica.Address}
	w.change(n.name, func(r *fakeReplica) { n.restarts, n.partitions = r.restarts, r.partitions })
	if err := n.call(ctx, "dial", func(*fakeReplica) { w.open++ }); err != nil {
		return nil, err
	}
	return n, nil
}

// call waits while the connection is silent, and then runs do with the world locked.
func (n *fakeNode) call(ctx context.Context, name string, do func(*fakeReplica)) (err error) {
	for silent := true; ; {
		n.w.change(n.name, func(r *fakeReplica) {
			switch silent = r.frozen || r.partitions != n.partitions; {
			case silent:
			case r.down:
				err = errors.New("connection refused")
			case r.restarts != n.restarts:
				err = io.EOF
			case r.hooks[name] != nil:
				err = r.hooks[name]()
			}
			if !silent && err == nil {
				do(r)
			}
		})
		if !silent {
			return err
		}
		if err := retry.Sleep(ctx, 250*time.Millisecond); err != nil {
			return err
		}
	}
}

func (n *fakeNode) Insert(ctx context.Context, attempt Attempt) (duplicate bool, err error) {
	var takes time.Duration
	if err := n.call(ctx, "insert", func(r *fakeReplica) { takes = r.insertTime }); err != nil {
		return false, err
	}
	if err := attempt.BeforeData(); err != nil {
		return false, err
	}
	err = n.call(ctx, "data", func(*fakeReplica) {
		key := attempt.Token
		if !n.w.shard.options.Replicated {
			key += n.name
		}
		duplicate, n.w.tokens[key] = n.w.tokens[key], true
		n.w.sent = append(n.w.sent, strings.Join([]string{n.name, attempt.Token, attempt.Quorum}, " "))
	})
	if err == nil && takes > 0 {
		err = retry.Sleep(ctx, takes)
	}
	if err == nil {
		err = n.call(ctx, "answer", func(*fakeReplica) {})
	}
	return duplicate && err == nil, err
}

func (n *fakeNode) Replication(ctx context.Context) (state Replication, err error) {
	err = n.call(ctx, "replication", func(r *fakeReplica) {
		state = Replication{LostParts: n.w.lost, Delay: r.delay}
		for name, replica := range n.w.replicas {
			if !replica.inactive {
				state.Active = append(state.Active, name)
			}
		}
	})
	return state, err
}

func (n *fakeNode) Sync(ctx context.Context) error { return n.call(ctx, "sync", func(*fakeReplica) {}) }

func (n *fakeNode) Probe(ctx context.Context) error {
	return n.call(ctx, "probe", func(*fakeReplica) {})
}

func (n *fakeNode) Close() { n.w.change(n.name, func(*fakeReplica) { n.w.open-- }) }

// passing returns a hook that lets the call go on.
func passing(effect func()) func() error {
	return func() error { effect(); return nil }
}

// once returns a hook that has its effect on the first call only.
func once(effect func() error) func() error {
	done := false
	return func() error {
		if done {
			return nil
		}
		done = true
		return effect()
	}
}
