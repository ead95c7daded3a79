package start

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/deadletter"
	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/retry"
)

const (
	// longestQuiet is how long a predecessor's offsets must stand still. A consumer
	// that assigns itself partitions is no member, and shows only by its commits.
	longestQuiet = 10 * time.Second
	// shortestOffsetLife is the least that any Kafka release keeps an offset by default.
	shortestOffsetLife = 24 * time.Hour
)

// takeover is what the terms remember about an initial_offset with a group or a time.
type takeover struct {
	// seen names the predecessor's offsets, which have not moved after since.
	seen  string
	since time.Time
	// cleared says that this process has found the predecessor idle.
	cleared bool
	// receipt is to be written once the group has offsets.
	receipt []byte
}

// predecessor is the group that initial_offset names, as far as it concerns the pipeline's topics.
type predecessor struct {
	*ledger.Group
	// name differs whenever the offsets do.
	name string
}

// readPredecessor fails while that group reads the topics. Its members come
// first, since the last of them commits before it leaves.
func (s *Starter) readPredecessor(ctx context.Context, own *ledger.Group) (*predecessor, error) {
	o := &s.options
	group := o.InitialOffset.Group
	if group == o.Group {
		return nil, retry.Finalf("initial_offset names the pipeline's own group %s: remove initial_offset, or set another `group`", group)
	}
	readers, err := o.Broker.ReadersOf(ctx, group, o.Topics)
	if err != nil {
		return nil, fmt.Errorf("initial_offset: %w", err)
	}
	if len(readers) > 0 {
		return nil, fmt.Errorf("initial_offset: group %s still has a member (client %q at %s), and both would store the same records: stop that consumer",
			group, readers[0].Label, readers[0].Host)
	}
	offsets, err := o.Broker.OffsetsOf(ctx, group)
	if err != nil {
		return nil, fmt.Errorf("initial_offset: %w", err)
	}
	state, err := decodeGroup(group, offsets)
	if err != nil {
		return nil, err
	}
	ledger.Recover(state, kafka.Sorted(state.Entries)) // settles what is done
	digest := crc32.NewIEEE()
	for _, p := range kafka.Sorted(state.Entries) {
		if e := state.Entries[p]; !slices.Contains(o.Topics, p.Topic) || e.TopicID != [16]byte{} && e.TopicID != own.Topics[p.Topic].ID {
			delete(state.Entries, p)
			continue
		}
		fmt.Fprintln(digest, p, state.Entries[p].Offset)
	}
	return &predecessor{state, fmt.Sprintf("group %s (offsets %08x)", group, digest.Sum32())}, nil
}

// checkSuccession is for a group that has taken over. Once in a process's life it
// makes sure that the predecessor has not come back, as after a move out and in again.
func (s *Starter) checkSuccession(ctx context.Context, own *ledger.Group) error {
	if s.options.InitialOffset.Group == "" || s.takeover.cleared {
		return nil
	}
	old, err := s.readPredecessor(ctx, own)
	switch {
	case errors.Is(err, kerr.GroupAuthorizationFailed): // the right may be withdrawn after the move
		s.takeover.cleared = true
		return nil
	case err != nil:
		return err
	default:
		return s.checkLead(own, old)
	}
}

func (s *Starter) checkLead(own *ledger.Group, old *predecessor) error {
	o := &s.options
	for _, p := range kafka.Sorted(old.Entries) {
		if e := own.Entries[p]; e != nil && e.Offset < old.Entries[p].Offset {
			return retry.Finalf("initial_offset: on %s, group %s is at offset %d and group %s only at %d, so the records between may be stored already: "+
				"delete group %[4]s to take over anew, or remove initial_offset to store them", p, o.InitialOffset.Group, old.Entries[p].Offset, o.Group, e.Offset)
		}
	}
	s.takeover.cleared = true
	return nil
}

func (s *Starter) positionsOfPredecessor(ctx context.Context, o *opening) (map[kafka.Partition]kafka.Position, error) {
	old, err := s.readPredecessor(ctx, o.state)
	if err != nil {
		return nil, err
	}
	if len(old.Entries) == 0 && len(o.state.Entries) == 0 {
		options := &s.options
		return nil, retry.Finalf("initial_offset: group %s does not exist, or has no offsets for %q, and group %s has none either: "+
			"correct the name; if the offsets have expired, set initial_offset to a time", options.InitialOffset.Group, options.Topics, options.Group)
	}
	if err := s.checkLead(o.state, old); err != nil {
		return nil, err
	}
	positions, err := s.inherit(ctx, o, old)
	if err != nil || len(positions) == 0 {
		return nil, err
	}
	if err := s.claim(ctx, o, old.name); err != nil {
		return nil, err
	}
	return positions, s.awaitQuiet(ctx, o.state, old)
}

// inherit returns the predecessor's positions, if each is certain to leave no gap and no double.
func (s *Starter) inherit(ctx context.Context, o *opening, old *predecessor) (map[kafka.Partition]kafka.Position, error) {
	options := &s.options
	group := options.InitialOffset.Group
	bounds, err := options.Broker.Bounds(ctx, o.partitions)
	if err != nil {
		return nil, err
	}
	recent, err := options.Broker.FirstSince(ctx, kafka.TopicNames(o.partitions), time.Now().Add(-shortestOffsetLife))
	if err != nil {
		return nil, err
	}
	const remedy = "set its offset there with kafka-consumer-groups --reset-offsets"
	oldTopics := kafka.TopicNames(kafka.Sorted(old.Entries))
	positions := map[kafka.Partition]kafka.Position{}
	for _, p := range o.partitions {
		e, log := old.Entries[p], bounds[p]
		first, hasRecent := recent[p]
		switch {
		case e != nil && e.Open != nil:
			return nil, retry.Finalf("initial_offset: group %s has left a batch open on %s, which may be partly stored: "+
				"run its pipeline once more and stop it with SIGTERM, or set `group: %[1]s` in place of initial_offset", group, p)
		case e != nil && e.Offset < log.Start:
			return nil, retry.Finalf("initial_offset: group %s is at offset %d of %s, but retention has deleted the records below %d: "+
				"if that is the right group, and the loss is accepted, "+remedy, group, e.Offset, p, log.Start)
		case e != nil && e.Offset > log.End:
			return nil, retry.Finalf("initial_offset: group %s is at offset %d of %s, which ends at %d, so the topic has been recreated or cut: "+remedy, group, e.Offset, p, log.End)
		case e != nil:
			positions[p] = e.Position
		case log.Start == log.End:
		case !slices.Contains(oldTopics, p.Topic) && options.NewTopicsFromStart && len(o.state.Entries) > 0:
		case !slices.Contains(oldTopics, p.Topic):
			return nil, retry.Finalf("initial_offset: group %s has no offsets for topic %s: "+remedy+"; once the other topics are taken over, removing initial_offset reads it from its start", group, p.Topic)
		case !hasRecent || first.Offset > log.Start:
			// A commit for younger records could not have expired, so those are unread.
			return nil, retry.Finalf("initial_offset: group %s has no offset for %s, whose older records it may have stored: "+remedy, group, p)
		}
	}
	return positions, nil
}

// awaitQuiet fails if the predecessor's offsets move within the quiet period.
func (s *Starter) awaitQuiet(ctx context.Context, own *ledger.Group, old *predecessor) error {
	group, quiet := s.options.InitialOffset.Group, min(s.options.SessionTimeout/2, longestQuiet)
	if s.takeover.seen != old.name {
		s.takeover.seen, s.takeover.since = old.name, time.Now()
		s.options.Log.Info("taking over the offsets of another group, if they stand still", "from", group, "for", quiet.String())
	}
	if err := retry.Sleep(ctx, quiet-time.Since(s.takeover.since)); err != nil {
		return err
	}
	again, err := s.readPredecessor(ctx, own)
	if err == nil && again.name != old.name {
		return fmt.Errorf("initial_offset: group %s is still committing, and both would store the same records: stop that consumer", group)
	}
	return err
}

// claim fails if the pipeline has started from the same place before, and has lost
// its offsets since. Only a receipt in the dead-letter topic outlives them.
func (s *Starter) claim(ctx context.Context, o *opening, place string) error {
	receipt, err := json.Marshal(map[string]string{"pipeline": s.options.Name, "started_from": place})
	if err != nil {
		return err
	}
	if len(o.state.Entries) == 0 && o.hasRows {
		var used time.Time
		err := s.options.Broker.Scan(ctx, s.options.DeadLetterTopic, func(r *kgo.Record) {
			if deadletter.IsReceipt(r) && bytes.Equal(r.Value, receipt) {
				used = r.Timestamp
			}
		})
		if err != nil {
			return fmt.Errorf("initial_offset: look for an earlier start: %w", err)
		}
		// Another member may have committed, and written that receipt, a moment ago.
		offsets, err := s.options.Broker.Offsets(ctx)
		if err != nil {
			return err
		}
		if !used.IsZero() && len(offsets) == 0 {
			return retry.Finalf("initial_offset: the pipeline has already started from %s, on %s, and group %s has lost its offsets since, so all from there on would be stored again: "+
				"set initial_offset to the time at which the pipeline stopped", place, used.UTC().Format(time.DateOnly), s.options.Group)
		}
	}
	s.takeover.receipt = receipt
	return nil
}

// Committed follows the commit of what Place has added. It may write a receipt to the dead-letter topic.
func (s *Starter) Committed(ctx context.Context, state *ledger.Group, write func(context.Context, []*kgo.Record) error) error {
	s.hadOffsets = s.hadOffsets || len(state.Entries) > 0
	if s.takeover.receipt == nil || len(state.Entries) == 0 {
		return nil
	}
	if err := write(ctx, []*kgo.Record{deadletter.Receipt(s.options.DeadLetterTopic, s.takeover.receipt)}); err != nil {
		return fmt.Errorf("initial_offset: write a receipt: %w", err)
	}
	s.options.Log.Info("started from initial_offset, which may be removed once every partition has an offset")
	s.takeover.receipt = nil
	return nil
}
