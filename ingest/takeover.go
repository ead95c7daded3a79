package ingest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/deadletter"
	"github.com/chute-ingest/chute/ingest/kafka"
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
	*groupState
	// name differs whenever the offsets do.
	name string
}

// readPredecessor fails while that group reads the topics. Its members come
// first, since the last of them commits before it leaves.
func (t *term) readPredecessor(own *groupState) (*predecessor, error) {
	o := &t.pipeline.options
	group := o.InitialOffset.Group
	if group == o.Group {
		return nil, stopf("initial_offset names the pipeline's own group %s: remove initial_offset, or set another `group`", group)
	}
	readers, err := o.Broker.ReadersOf(t.filling, group, o.Topics)
	if err != nil {
		return nil, fmt.Errorf("initial_offset: %w", err)
	}
	if len(readers) > 0 {
		return nil, fmt.Errorf("initial_offset: group %s still has a member (client %q at %s), and both would store the same records: stop that consumer",
			group, readers[0].Label, readers[0].Host)
	}
	offsets, err := o.Broker.OffsetsOf(t.filling, group)
	if err != nil {
		return nil, fmt.Errorf("initial_offset: %w", err)
	}
	state, err := decodeGroup(group, offsets)
	if err != nil {
		return nil, err
	}
	_, done := state.batches()
	digest := crc32.NewIEEE()
	for _, p := range kafka.Sorted(state.entries) {
		switch e := state.entries[p]; {
		case !slices.Contains(o.Topics, p.Topic), e.TopicID != [16]byte{} && e.TopicID != own.topics[p.Topic].ID:
			delete(state.entries, p)
			continue
		case e.Open != nil && done[e.Open.Batch.ID]:
			e.settle(e.Open.Batch.ID, e.Open.Range)
		}
		fmt.Fprintln(digest, p, state.entries[p].Offset)
	}
	return &predecessor{state, fmt.Sprintf("group %s (offsets %08x)", group, digest.Sum32())}, nil
}

// checkSuccession is for a group that has taken over. Once in a process's life it
// makes sure that the predecessor has not come back, as after a move out and in again.
func (t *term) checkSuccession(own *groupState) error {
	p := t.pipeline
	if p.options.InitialOffset.Group == "" || p.takeover.cleared {
		return nil
	}
	old, err := t.readPredecessor(own)
	switch {
	case errors.Is(err, kerr.GroupAuthorizationFailed): // the right may be withdrawn after the move
		p.takeover.cleared = true
		return nil
	case err != nil:
		return err
	default:
		return t.checkLead(own, old)
	}
}

func (t *term) checkLead(own *groupState, old *predecessor) error {
	o := &t.pipeline.options
	for _, p := range kafka.Sorted(old.entries) {
		if e := own.entries[p]; e != nil && e.Offset < old.entries[p].Offset {
			return stopf("initial_offset: on %s, group %s is at offset %d and group %s only at %d, so the records between may be stored already: "+
				"delete group %[4]s to take over anew, or remove initial_offset to store them", p, o.InitialOffset.Group, old.entries[p].Offset, o.Group, e.Offset)
		}
	}
	t.pipeline.takeover.cleared = true
	return nil
}

func (t *term) positionsOfPredecessor(o *opening) (map[kafka.Partition]kafka.Position, error) {
	old, err := t.readPredecessor(o.state)
	if err != nil {
		return nil, err
	}
	if len(old.entries) == 0 && len(o.state.entries) == 0 {
		options := &t.pipeline.options
		return nil, stopf("initial_offset: group %s does not exist, or has no offsets for %q, and group %s has none either: "+
			"correct the name; if the offsets have expired, set initial_offset to a time", options.InitialOffset.Group, options.Topics, options.Group)
	}
	if err := t.checkLead(o.state, old); err != nil {
		return nil, err
	}
	positions, err := t.inherit(o, old)
	if err != nil || len(positions) == 0 {
		return nil, err
	}
	if err := t.claim(o.state, old.name); err != nil {
		return nil, err
	}
	return positions, t.awaitQuiet(o.state, old)
}

// inherit returns the predecessor's positions, if each is certain to leave no gap and no double.
func (t *term) inherit(o *opening, old *predecessor) (map[kafka.Partition]kafka.Position, error) {
	options := &t.pipeline.options
	group := options.InitialOffset.Group
	bounds, err := options.Broker.Bounds(t.filling, o.partitions)
	if err != nil {
		return nil, err
	}
	recent, err := options.Broker.FirstSince(t.filling, kafka.TopicNames(o.partitions), time.Now().Add(-shortestOffsetLife))
	if err != nil {
		return nil, err
	}
	const remedy = "set its offset there with kafka-consumer-groups --reset-offsets"
	oldTopics := kafka.TopicNames(kafka.Sorted(old.entries))
	positions := map[kafka.Partition]kafka.Position{}
	for _, p := range o.partitions {
		e, log := old.entries[p], bounds[p]
		first, hasRecent := recent[p]
		switch {
		case e != nil && e.Open != nil:
			return nil, stopf("initial_offset: group %s has left a batch open on %s, which may be partly stored: "+
				"run its pipeline once more and stop it with SIGTERM, or set `group: %[1]s` in place of initial_offset", group, p)
		case e != nil && e.Offset < log.Start:
			return nil, stopf("initial_offset: group %s is at offset %d of %s, but retention has deleted the records below %d: "+
				"if that is the right group, and the loss is accepted, "+remedy, group, e.Offset, p, log.Start)
		case e != nil && e.Offset > log.End:
			return nil, stopf("initial_offset: group %s is at offset %d of %s, which ends at %d, so the topic has been recreated or cut: "+remedy, group, e.Offset, p, log.End)
		case e != nil:
			positions[p] = e.Position
		case log.Start == log.End:
		case !slices.Contains(oldTopics, p.Topic) && options.NewTopicsFromStart && len(o.state.entries) > 0:
		case !slices.Contains(oldTopics, p.Topic):
			return nil, stopf("initial_offset: group %s has no offsets for topic %s: "+remedy+"; once the other topics are taken over, removing initial_offset reads it from its start", group, p.Topic)
		case !hasRecent || first.Offset > log.Start:
			// A commit for younger records could not have expired, so those are unread.
			return nil, stopf("initial_offset: group %s has no offset for %s, whose older records it may have stored: "+remedy, group, p)
		}
	}
	return positions, nil
}

// awaitQuiet fails if the predecessor's offsets move within the quiet period.
func (t *term) awaitQuiet(own *groupState, old *predecessor) error {
	p := t.pipeline
	group, quiet := p.options.InitialOffset.Group, min(p.options.SessionTimeout/2, longestQuiet)
	if p.takeover.seen != old.name {
		p.takeover.seen, p.takeover.since = old.name, time.Now()
		p.log.Info("taking over the offsets of another group, if they stand still", "from", group, "for", quiet.String())
	}
	if err := retry.Sleep(t.filling, quiet-time.Since(p.takeover.since)); err != nil {
		return err
	}
	again, err := t.readPredecessor(own)
	if err == nil && again.name != old.name {
		return fmt.Errorf("initial_offset: group %s is still committing, and both would store the same records: stop that consumer", group)
	}
	return err
}

// claim fails if the pipeline has started from the same place before, and has lost
// its offsets since. Only a receipt in the dead-letter topic outlives them.
func (t *term) claim(state *groupState, place string) error {
	p := t.pipeline
	receipt, err := json.Marshal(map[string]string{"pipeline": p.options.Name, "started_from": place})
	if err != nil {
		return err
	}
	if len(state.entries) == 0 && (t.HasRows || p.hadOffsets) {
		var used time.Time
		err := p.options.Broker.Scan(t.filling, p.options.DeadLetterTopic, func(r *kgo.Record) {
			if deadletter.IsReceipt(r) && bytes.Equal(r.Value, receipt) {
				used = r.Timestamp
			}
		})
		if err != nil {
			return fmt.Errorf("initial_offset: look for an earlier start: %w", err)
		}
		// Another member may have committed, and written that receipt, a moment ago.
		offsets, err := p.options.Broker.Offsets(t.filling)
		if err != nil {
			return err
		}
		if !used.IsZero() && len(offsets) == 0 {
			return stopf("initial_offset: the pipeline has already started from %s, on %s, and group %s has lost its offsets since, so all from there on would be stored again: "+
				"set initial_offset to the time at which the pipeline stopped", place, used.UTC().Format(time.DateOnly), p.options.Group)
		}
	}
	p.takeover.receipt = receipt
	return nil
}

// writeReceipt follows the commit of the positions that claim was for.
func (t *term) writeReceipt(state *groupState) error {
	p := t.pipeline
	if p.takeover.receipt == nil || len(state.entries) == 0 {
		return nil
	}
	if err := p.archive(t.working, []*kgo.Record{deadletter.Receipt(p.options.DeadLetterTopic, p.takeover.receipt)}); err != nil {
		return fmt.Errorf("initial_offset: write a receipt: %w", err)
	}
	p.log.Info("started from initial_offset, which may be removed once every partition has an offset")
	p.takeover.receipt = nil
	return nil
}
