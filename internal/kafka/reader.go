package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/internal/retry"
)

const (
	// Brokers send at least one record batch, however small the request.
	smallestFetch, largestFetch = 16 << 10, 4 << 20
	// fetchPause lets records collect at a broker that had no more: few large answers cost both sides less.
	fetchPause = 10 * time.Millisecond
	// lookUpInterval bounds how long a deposed leader, or a follower that has fallen out of sync, can hold up a partition.
	lookUpInterval = 30 * time.Second
	// While a partition has no broker, look-ups follow each other after pauses that double between these.
	firstLookUpPause, lastLookUpPause = 25 * time.Millisecond, time.Second

	noBroker = -1
)

// Reader follows partitions. It is for one goroutine, but for Stalled.
type Reader interface {
	// Poll waits for committed records and transaction markers, in order within
	// each partition. After an error the reader is of no further use.
	Poll(ctx context.Context) (Polled, error)
	// Stalled returns a fault that Poll has been waiting out for at least so long, or nil.
	Stalled(least time.Duration) error
	Close()
}

// Polled is what one broker has sent.
type Polled struct {
	Runs []Run
	// EndsBacklog is set once: when every partition has been read to its end.
	EndsBacklog bool
}

// reader sends its own fetches, since franz-go's consumer would decompress and
// parse all of a broker's records in one goroutine. Requests run in the
// background; only Poll changes the cursors.
type reader struct {
	*Client
	// fetches has connections of its own, as a fetch holds one up while it waits for records.
	fetches *kgo.Client
	budget  int
	packer  packer

	// cursors has those first that have waited longest for records.
	cursors []*cursor
	brokers map[int32]*brokerState
	behind  int // cursors that have yet to reach their end
	// longestStall is nil while no cursor has one.
	longestStall atomic.Pointer[stall]

	// followerFailed is when one last did. The leaders would go on naming it, so for a while they are not told the rack.
	followerFailed time.Time

	lookUpTimer *time.Timer
	lookingUp   bool
	lookedUp    time.Time
	lookUpPause time.Duration

	open     context.Context
	close    context.CancelFunc
	requests sync.WaitGroup
	// answers carries, for each request that has ended, what Poll is to do about it.
	answers chan func() (Polled, error)
}

// cursor is where a partition is read, and from whom.
type cursor struct {
	Partition
	Position
	topicID [16]byte
	// broker is the leader, or the follower that it has named.
	broker     int32
	isFollower bool
	// epoch is the leader's, and checkedEpoch the last under which Position was found in the log.
	epoch, checkedEpoch int32
	fetching, caughtUp  bool
	// stall is nil once a broker has answered for the partition without an error.
	stall *stall
}

type brokerState struct{ fetching, drained bool }

// Follow reads from the given offsets, holding about budget bytes of answers at
// most. It never moves a position by itself: a gap or a cut in the log is an error.
func (c *Client) Follow(from map[Partition]Position, budget int) (Reader, error) {
	fetches, err := c.newClient()
	if err != nil {
		return nil, err
	}
	r := &reader{
		Client: c, fetches: fetches, budget: budget, brokers: map[int32]*brokerState{}, behind: len(from),
		lookUpTimer: time.NewTimer(0), answers: make(chan func() (Polled, error)),
	}
	for _, p := range Sorted(from) {
		r.cursors = append(r.cursors, &cursor{Partition: p, Position: from[p], broker: noBroker, epoch: -1, checkedEpoch: -1})
	}
	r.open, r.close = context.WithCancel(context.Background())
	return r, nil
}

func (r *reader) Close() {
	r.close()
	r.lookUpTimer.Stop()
	r.fetches.Close()
	r.requests.Wait()
}

func (r *reader) Poll(ctx context.Context) (Polled, error) {
	for {
		select {
		case <-ctx.Done():
			return Polled{}, context.Cause(ctx)
		case <-r.lookUpTimer.C:
			r.lookUp()
		case apply := <-r.answers:
			polled, err := apply()
			if err != nil {
				return Polled{}, err
			}
			r.publishStall()
			r.fetchAll()
			if len(polled.Runs) > 0 || polled.EndsBacklog {
				return polled, nil
			}
		}
	}
}

// ask runs request in the background, and what it returns in Poll.
func (r *reader) ask(request func() func() (Polled, error)) {
	r.requests.Go(func() {
		select {
		case r.answers <- request():
		case <-r.open.Done():
		}
	})
}

// lookUp asks for the leaders. Partitions that have a broker go on meanwhile.
func (r *reader) lookUp() {
	partitions := make([]Partition, len(r.cursors))
	for i, c := range r.cursors {
		partitions[i] = c.Partition
	}
	r.lookingUp = true
	r.ask(func() func() (Polled, error) {
		found, err := r.Client.lookUp(r.open, TopicNames(partitions))
		return func() (Polled, error) {
			r.lookingUp, r.lookedUp = false, time.Now()
			r.lookUpTimer.Reset(lookUpInterval)
			if !isPassing(err) {
				return Polled{}, err
			}
			return Polled{}, r.adoptLeaders(found, err)
		}
	})
}

// adoptLeaders never goes back to an earlier leader.
func (r *reader) adoptLeaders(found layouts, lookUpErr error) error {
	for _, c := range r.cursors {
		if topic, listed := found[c.Topic]; listed && topic.err == nil && topic.id != c.topicID && c.topicID != [16]byte{} {
			return fmt.Errorf("read %s: the topic has been recreated", c.Partition)
		}
		switch leader, err := found.leaderOf(c.Partition, max(c.epoch, c.LeaderEpoch)); {
		case err == nil:
			c.topicID, c.broker, c.isFollower, c.epoch = leader.topicID, leader.broker, false, leader.epoch
		case c.broker != noBroker:
		case errors.Is(err, errOldLeader) && c.stall != nil && c.stall.lasted > lookUpInterval:
			// Nothing else shows that a topic without an id has been recreated.
			return fmt.Errorf("read %s: %w", c.Partition, err)
		default:
			r.fail(c, cmp.Or(lookUpErr, err))
		}
	}
	return nil
}

// isPassing is false for a broker's refusal that asking again will not cure.
func isPassing(err error) bool {
	refusal, fromBroker := errors.AsType[*kerr.Error](err)
	return !errors.Is(err, ErrOtherCluster) && (!fromBroker || refusal.Retriable)
}

// fetchAll keeps one fetch under way at each broker.
func (r *reader) fetchAll() {
	byBroker, sources, lost := map[int32][]*cursor{}, map[int32]bool{}, false
	for _, c := range r.cursors {
		if c.broker == noBroker {
			lost = true
			continue
		}
		if sources[c.broker] = true; r.brokers[c.broker] == nil {
			r.brokers[c.broker] = &brokerState{}
		}
		if !c.fetching && !r.brokers[c.broker].fetching {
			byBroker[c.broker] = append(byBroker[c.broker], c)
		}
	}
	// Beside those under way, one answer is being handed out and one decoded.
	size := min(max(r.budget/(len(sources)+2), smallestFetch), largestFetch)
	for broker, cursors := range byBroker {
		r.fetch(broker, cursors, size)
	}
	if lost && !r.lookingUp {
		if time.Since(r.lookedUp) > 2*lastLookUpPause {
			r.lookUpPause = 0
		}
		r.lookingUp, r.lookUpPause = true, min(max(2*r.lookUpPause, firstLookUpPause), lastLookUpPause)
		r.lookUpTimer.Reset(r.lookUpPause)
	}
}

func (r *reader) fetch(broker int32, cursors []*cursor, size int) {
	state, request := r.brokers[broker], newFetchRequest(size)
	if time.Since(r.followerFailed) > lookUpInterval {
		request.Rack = r.options.Rack
	}
	unchecked, positions, epochs := map[Partition]leader{}, map[Partition]Position{}, make([]int32, len(cursors))
	for i, c := range cursors {
		addToFetch(request, c.Partition, c.topicID, c.Offset, c.epoch)
		// A new leader may lack the end of what its predecessor has served.
		if c.fetching, epochs[i] = true, c.epoch; c.LeaderEpoch < c.epoch && c.checkedEpoch != c.epoch {
			unchecked[c.Partition], positions[c.Partition] = leader{epoch: c.epoch}, c.Position
		}
	}
	state.fetching = true
	drained := state.drained
	r.ask(func() func() (Polled, error) {
		if drained {
			_ = retry.Sleep(r.open, fetchPause) // if it ends early, so does the request
		}
		var answers map[Partition]*kmsg.FetchResponseTopicPartition
		ends, err := epochEnds(r.open, r.fetches.Broker(int(broker)), unchecked, positions)
		if err == nil {
			answers, err = r.sendFetch(r.open, r.fetches.Broker(int(broker)), request)
		}
		return func() (Polled, error) {
			state.fetching = false
			if err != nil {
				r.fetches.ForceMetadataRefresh() // the broker may have moved
			}
			for i, c := range cursors {
				c.fetching = false
				end, asked := ends[c.Partition]
				switch fault := cmp.Or(err, end.err); {
				case !isPassing(fault):
					return Polled{}, fmt.Errorf("read from broker %d: %w", broker, fault)
				case fault != nil:
					r.fail(c, fault)
					delete(answers, c.Partition)
				case asked && end.value < c.Offset:
					return Polled{}, &kgo.ErrDataLoss{Topic: c.Topic, Partition: c.Number, ConsumedTo: c.Offset, ConsumedToEpoch: c.LeaderEpoch, ResetTo: end.value}
				default:
					c.checkedEpoch = epochs[i]
				}
			}
			return r.advance(state, cursors, answers)
		}
	})
}

// advance moves the cursors past what a broker has answered.
func (r *reader) advance(state *brokerState, cursors []*cursor, answers map[Partition]*kmsg.FetchResponseTopicPartition) (Polled, error) {
	wasBehind, more, served := r.behind > 0, false, map[*cursor]int{}
	for _, c := range cursors {
		answer := answers[c.Partition]
		if answer == nil { // failed, or over a quota, for which franz-go delays the next request
			continue
		}
		err := kerr.ErrorForCode(answer.ErrorCode)
		switch {
		case err != nil && (isPassing(err) || c.isFollower): // only the leader knows the log's bounds
			r.fail(c, err)
			continue
		case err == nil && answer.PreferredReadReplica >= 0 && answer.PreferredReadReplica != c.broker:
			c.broker, c.isFollower = answer.PreferredReadReplica, true
			continue
		}
		before := c.Offset
		if err == nil {
			c.Position, err = r.packer.pack(c.Partition, c.Position, answer)
		}
		if err != nil {
			return Polled{}, fmt.Errorf("read %s: %w", c.Partition, err)
		}
		if c.stall = nil; c.Offset > before {
			served[c] = 1
		}
		if c.Offset < answer.LastStableOffset {
			more = true
		} else if !c.caughtUp {
			c.caughtUp = true
			r.behind--
		}
	}
	state.drained = !more || len(served) == 0
	slices.SortStableFunc(r.cursors, func(a, b *cursor) int { return cmp.Compare(served[a], served[b]) })
	return Polled{Runs: r.packer.take(), EndsBacklog: wasBehind && r.behind == 0}, nil
}
