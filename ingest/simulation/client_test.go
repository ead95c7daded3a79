package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/deadletter"
	"github.com/chute-ingest/chute/ingest/start"
	"github.com/chute-ingest/chute/internal/kafka"
)

// These are as package kafka sets them.
const requestTimeout, fetchWait = 10 * time.Second, 500 * time.Millisecond

// client is a process's ingest.Broker.
type client struct {
	*process
	broker *broker
	// History is nil, as the simulated groups start at the earliest record.
	start.History
}

// ask is a request that cannot fail but on the way.
func ask[T any](ctx context.Context, p *process, what string, answer func() T) (T, error) {
	return request[T]{what: what, hazard: 1, serve: func() (T, error) { return answer(), nil }}.send(ctx, p)
}

func (c client) Members(ctx context.Context) ([]kafka.Member, error) {
	return ask(ctx, c.process, "members", func() (members []kafka.Member) {
		c.countTerm()
		for _, m := range c.broker.group.members {
			members = append(members, kafka.Member{Label: m.label, Host: m.id})
		}
		return members
	})
}

func (c client) Offsets(ctx context.Context) (map[kafka.Partition]kafka.Committed, error) {
	return request[map[kafka.Partition]kafka.Committed]{what: "offsets", hazard: 4, serve: func() (map[kafka.Partition]kafka.Committed, error) {
		return c.broker.stableOffsets(c.process)
	}}.send(ctx, c.process)
}

func (c client) Commit(as kafka.Generation, offsets map[kafka.Partition]kafka.Committed) error {
	w := c.world
	// A refusal is an answer, unlike an error of the request.
	commit := request[error]{what: "commit", hazard: 8, serve: func() (error, error) { return c.broker.commit(c.process, as, offsets), nil }}
	patience := requestTimeout
	w.mu.Lock()
	_ = c.proceed(context.Background(), c.name+" commits") // the clock starts on waking
	if dice := w.dice(c.name + " commits"); w.strikes(commitLate, dice, c.name) {
		patience = oneOf(dice, between(dice, time.Millisecond, time.Second), requestTimeout)
		commit.delay = w.lasting(patience + between(dice, 0, 15*time.Second))
	}
	w.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	refusal, err := commit.send(ctx, c.process)
	if err != nil {
		return fmt.Errorf("%w: %w", kafka.ErrUnanswered, err)
	}
	return refusal
}

func (c client) Topics(ctx context.Context, names []string) (map[string]kafka.Topic, error) {
	return ask(ctx, c.process, "topics", func() map[string]kafka.Topic {
		topics := map[string]kafka.Topic{}
		for _, name := range names {
			topics[name] = kafka.Topic{ID: topicID(name), Partitions: int32(c.world.partitions)}
		}
		return topics
	})
}

func (c client) Bounds(ctx context.Context, partitions []kafka.Partition) (map[kafka.Partition]kafka.Bounds, error) {
	return ask(ctx, c.process, "bounds", func() map[kafka.Partition]kafka.Bounds {
		bounds := map[kafka.Partition]kafka.Bounds{}
		for _, p := range partitions {
			end := int64(len(c.broker.logs[p]))
			if stale := c.misledBy(p); stale != nil {
				if end = stale.watermark; end < c.broker.offsets[p].Offset {
					c.world.note(staleEnd, p.String())
				}
			}
			bounds[p] = kafka.Bounds{Stable: end, End: end}
		}
		return bounds
	})
}

func (c client) Surviving(ctx context.Context, positions map[kafka.Partition]kafka.Position) (map[kafka.Partition]int64, error) {
	return request[map[kafka.Partition]int64]{what: "surviving", hazard: 1, serve: func() (_ map[kafka.Partition]int64, err error) {
		surviving := map[kafka.Partition]int64{}
		for _, p := range kafka.Sorted(positions) {
			position := positions[p]
			if stale := c.misledBy(p); stale != nil && stale.epoch < position.LeaderEpoch {
				c.world.note(staleEpoch, p.String())
				err = cmp.Or(err, fmt.Errorf("%s: %w", p, kerr.UnknownLeaderEpoch))
				continue
			}
			surviving[p] = position.Offset
			// Asked about an epoch before the record's, a broker answers with that epoch's end.
			for position.LeaderEpoch >= 0 && surviving[p] > 0 && c.broker.logs[p][surviving[p]-1].epoch > position.LeaderEpoch {
				surviving[p]--
			}
		}
		return surviving, err
	}}.send(ctx, c.process)
}

func (c client) Fetch(ctx context.Context, p kafka.Partition, id [16]byte, offset int64, _ int) ([]*kgo.Record, int64, error) {
	if id != topicID(p.Topic) {
		return nil, offset, errors.New("unknown topic id")
	}
	type fetched struct {
		records []*kgo.Record
		next    int64
	}
	f, err := ask(ctx, c.process, "fetch "+p.String(), func() fetched {
		end := int64(len(c.broker.logs[p]))
		if stale := c.misledBy(p); stale != nil {
			if end = stale.watermark; end <= offset {
				c.world.note(staleFetch, p.String())
				c.world.sleep(fetchWait)
			}
		}
		records, next := c.broker.read(p, offset, end, c.world.dice(c.name+" fetches"))
		return fetched{slices.DeleteFunc(records, func(r *kgo.Record) bool { return r.Attrs.IsControl() }), next}
	})
	return f.records, f.next, err
}

func (c client) EnsureLetterTopic(ctx context.Context, _ string) error {
	_, err := ask(ctx, c.process, "archive", func() none { return none{} })
	return err
}

func (c client) Produce(ctx context.Context, letters []*kgo.Record) error {
	_, err := request[none]{what: "dead letters", hazard: 1, serve: func() (none, error) {
		if time.Now().Before(c.broker.lettersStalledUntil) {
			return none{}, kerr.NotEnoughReplicas
		}
		for _, letter := range letters {
			headers := map[string]string{}
			for _, header := range letter.Headers {
				headers[header.Key] = string(header.Value)
			}
			number, _ := strconv.ParseInt(headers[deadletter.HeaderPartition], 10, 32)
			offset, _ := strconv.Atoi(headers[deadletter.HeaderOffset])
			c.world.auditLetter(letter, headers[deadletter.HeaderPossiblyStored] == "true", c.broker.logs[kafka.Partition{Topic: headers[deadletter.HeaderTopic], Number: int32(number)}][offset])
		}
		return none{}, nil
	}}.send(ctx, c.process)
	return err
}

func (c client) Follow(from map[kafka.Partition]kafka.Position, _ int) (kafka.Reader, error) {
	return &reader{client: c, partitions: kafka.Sorted(from), positions: maps.Clone(from)}, nil
}

type reader struct {
	client
	partitions []kafka.Partition
	positions  map[kafka.Partition]kafka.Position
}

func (r *reader) Close() {}

func (r *reader) Stalled(time.Duration) error { return nil }

func (r *reader) Poll(ctx context.Context) (polled kafka.Polled, err error) {
	w := r.world
	for len(polled.Runs) == 0 && err == nil {
		w.mu.Lock()
		w.await(ctx, &r.broker.appended, func() bool {
			return slices.ContainsFunc(r.partitions, func(p kafka.Partition) bool { return r.positions[p].Offset < r.end(p) })
		})
		w.mu.Unlock()
		polled.Runs, err = ask(ctx, r.process, "poll", r.advance)
	}
	return polled, err
}

type run []*kgo.Record

func (run) Size() int { return 0 }

func (r run) Unpack(*kafka.Buffers) ([]*kgo.Record, bool, error) { return r, false, nil }

func (r *reader) advance() (runs []kafka.Run) {
	dice := r.world.dice(r.name + " polls")
	for _, i := range dice.Perm(len(r.partitions)) {
		p := r.partitions[i]
		read, next := r.broker.read(p, r.positions[p].Offset, r.end(p), dice)
		if r.positions[p] = (kafka.Position{Offset: next}); len(read) > 0 {
			runs = append(runs, run(read))
		}
	}
	return runs
}

// Join does what franz-go does for a member of a cooperative group.
func (c client) Join(label string, listener kafka.Listener) (leave func(), err error) {
	ctx, cancel := context.WithCancel(context.Background())
	m := &membership{client: c, label: label, listener: listener}
	left := make(chan none)
	go func() {
		defer close(left)
		m.run(ctx)
	}()
	return func() {
		cancel()
		<-left
		listener.Revoked(m.owned)
		if !c.world.static {
			ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
			defer cancel()
			_, _ = ask(ctx, c.process, "leave", func() bool { return c.broker.group.leave(m.generation.MemberID) })
		}
	}, nil
}

type membership struct {
	client
	label      string
	listener   kafka.Listener
	generation kafka.Generation
	owned      []kafka.Partition
}

func (m *membership) run(ctx context.Context) {
	for {
		err := m.rejoin(ctx)
		for err == nil {
			err = m.heartbeat(ctx)
		}
		switch {
		case ctx.Err() != nil, errors.Is(err, errCrashed):
			return
		case errors.Is(err, kafka.ErrRebalancing), errors.Is(err, errCut):
			continue
		}
		m.listener.Revoked(m.owned)
		m.listener.Failed(err)
		if m.owned, m.generation = nil, (kafka.Generation{}); errors.Is(err, kafka.ErrFenced) {
			return
		}
	}
}

func (m *membership) rejoin(ctx context.Context) error {
	id, claimed := m.generation.MemberID, m.owned
	got, err := request[assignment]{what: "join", hazard: 1, serve: func() (assignment, error) {
		if ctx.Err() != nil { // the connection is closed
			return assignment{}, errCut
		}
		return m.broker.group.join(m.process, id, m.label, claimed)
	}}.send(ctx, m.process)
	if err != nil {
		return err
	}
	lost, added := without(m.owned, got.partitions), without(got.partitions, m.owned)
	m.generation, m.owned = got.generation, got.partitions
	m.listener.Revoked(lost)
	m.listener.Assigned(added, got.generation)
	if len(lost) > 0 {
		return kafka.ErrRebalancing
	}
	return nil
}

func (m *membership) heartbeat(ctx context.Context) error {
	interval := time.NewTimer(min(m.world.sessionTimeout/6, 3*time.Second))
	defer interval.Stop()
	select {
	case <-interval.C:
	case <-ctx.Done():
	}
	as := m.generation
	beat := request[none]{what: "heartbeat", serve: func() (none, error) { return none{}, m.broker.group.heartbeat(as) }}
	m.world.mu.Lock()
	if time.Now().Before(m.frozenUntil) { // on waking it may first have to find the coordinator again
		beat.delay = between(m.world.dice(m.name+" wakes"), 0, time.Second)
	}
	m.world.mu.Unlock()
	if _, err := beat.send(ctx, m.process); !errors.Is(err, errCut) {
		return err
	}
	return nil
}

func without(partitions, others []kafka.Partition) []kafka.Partition {
	return slices.DeleteFunc(slices.Clone(partitions), func(p kafka.Partition) bool { return slices.Contains(others, p) })
}
