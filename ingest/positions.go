package ingest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chute-ingest/chute/ingest/intent"
	"github.com/chute-ingest/chute/ingest/kafka"
)

// startNewPartitions gives an entry to each own partition that has no offset. One
// whose leader does not answer is left for a later term, if there are others to read.
func (t *term) startNewPartitions(state *groupState) error {
	p := t.pipeline
	p.noteAbsent(state.topics)
	fresh := slices.DeleteFunc(slices.Clone(t.lease.partitions), func(p kafka.Partition) bool { return state.entries[p] != nil })
	if t.mayIngestTwice(state) {
		return stopf("group %s has no offsets, and the table already holds rows, which may have come from these topics: "+
			"set `initial_offset: earliest` to store all their records, or `initial_offset: latest` to store only new ones, "+
			"or `initial_offset: {group: NAME}` to go on where another consumer has stopped", p.options.Group)
	}
	if len(fresh) == 0 {
		return t.checkSuccession(state)
	}
	// Every member judges all partitions, so that none begins where another would stop.
	o, below := &opening{state: state}, map[string]int32{}
	for _, topic := range p.options.Topics {
		below[topic] = t.initialBelow(state, topic)
		for _, partition := range state.topics[topic].Each(topic) {
			if state.entries[partition] == nil && partition.Number < below[topic] {
				o.partitions = append(o.partitions, partition)
			}
		}
	}
	initial, err := t.initialPositions(o)
	if err != nil {
		return err
	}
	bounds, err := p.options.Broker.Bounds(t.filling, fresh)
	if len(bounds) == 0 && len(fresh) == len(t.lease.partitions) {
		return err
	}
	for _, partition := range kafka.Sorted(bounds) {
		position, given := initial[partition]
		switch {
		case p.options.InitialOffset.Edge == Latest && partition.Number < below[partition.Topic]:
			position = at(bounds[partition].Stable)
		case !given:
			position = at(bounds[partition].Start)
		}
		metadata := intent.Metadata{TopicID: state.topics[partition.Topic].ID, LatestBelow: below[partition.Topic]}
		state.entries[partition] = &entry{Position: position, Metadata: metadata, changed: true}
	}
	return nil
}

func at(offset int64) kafka.Position { return kafka.Position{Offset: offset, LeaderEpoch: -1} }

// opening is what the group has yet to find a place for.
type opening struct {
	state *groupState
	// partitions have no offset, and come under initial_offset.
	partitions []kafka.Partition
}

// initialPositions applies a group or a time. A partition that it leaves out starts at an edge.
func (t *term) initialPositions(o *opening) (map[kafka.Partition]kafka.Position, error) {
	switch initial := t.pipeline.options.InitialOffset; {
	case len(o.partitions) == 0:
		return nil, t.checkSuccession(o.state)
	case initial.Group != "":
		return t.positionsOfPredecessor(o)
	case !initial.Time.IsZero():
		return t.positionsAtTime(o)
	case initial.Edge == "":
		return nil, stopf("group %s began with an initial_offset, and %s has no offset yet: give this instance the same initial_offset",
			t.pipeline.options.Group, o.partitions[0])
	default:
		return nil, nil
	}
}

func (t *term) positionsAtTime(o *opening) (map[kafka.Partition]kafka.Position, error) {
	p, since := t.pipeline, t.pipeline.options.InitialOffset.Time
	name := "time " + since.UTC().Format(time.RFC3339Nano)
	if time.Now().Before(since) {
		return nil, fmt.Errorf("initial_offset: the %s has yet to come", name)
	}
	if err := t.claim(o.state, name); err != nil {
		return nil, err
	}
	// The ends come first: a record that arrives between the two requests is then not skipped.
	bounds, err := p.options.Broker.Bounds(t.filling, o.partitions)
	if err != nil {
		return nil, err
	}
	// Brokers give negative times other meanings.
	firsts, err := p.options.Broker.FirstSince(t.filling, kafka.TopicNames(o.partitions), time.UnixMilli(max(since.UnixMilli(), 0)))
	if err != nil {
		return nil, err
	}
	positions := map[kafka.Partition]kafka.Position{}
	for _, partition := range o.partitions {
		// Not the stable end: what an open transaction has written so far is older than the time too.
		log, offset := bounds[partition], bounds[partition].End
		if first, found := firsts[partition]; found {
			offset = first.Offset
		}
		if positions[partition] = at(offset); offset == log.Start && log.Start > 0 {
			p.log.Warn("retention has left no record from before initial_offset.time, and may have deleted some from after it", "partition", partition.String())
		}
	}
	return positions, nil
}

// noteAbsent remembers the topics that do not exist. All that they will hold is
// new, as in one that has been recreated.
func (p *Pipeline) noteAbsent(existing map[string]kafka.Topic) {
	for _, name := range p.options.Topics {
		if _, exists := existing[name]; !exists {
			p.recreated[name] = true
		}
	}
}

// mayIngestTwice is true for a group without offsets, unless the table is empty,
// the topics are newer than this process, or the operator has decided.
func (t *term) mayIngestTwice(state *groupState) bool {
	p := t.pipeline
	// The table was looked at before the offsets, so another member's first rows cannot mislead.
	holdsRows := t.HasRows || p.hadOffsets
	isOld := func(topic string) bool { return !p.recreated[topic] }
	return len(state.entries) == 0 && holdsRows && p.options.InitialOffset == InitialOffset{} && slices.ContainsFunc(p.options.Topics, isOld)
}

// initialBelow says which of a topic's partitions come under initial_offset: those
// that existed when the group first took the topic. The others are read from their
// start. The members agree on that through the metadata, whichever commits first.
func (t *term) initialBelow(state *groupState, topic string) int32 {
	o := &t.pipeline.options
	var below int32
	// A group or a time is as true of a topic that a pattern finds later.
	known := t.pipeline.recreated[topic] || o.InitialOffset.Edge == Latest && o.NewTopicsFromStart && len(state.entries) > 0
	for p, e := range state.entries {
		if p.Topic == topic {
			below, known = max(below, e.LatestBelow), true
		}
	}
	switch {
	case o.InitialOffset.Edge == Earliest:
		return 0
	case known, o.InitialOffset == InitialOffset{}:
		return below
	default:
		return state.topics[topic].Partitions
	}
}

// repairPositions moves positions that the log no longer has. It passes over a
// partition whose leader does not answer, as the reader ends the term at a gap or a cut.
func (t *term) repairPositions() error {
	positions := t.ledger.positions()
	readable, err := t.readable(t.filling, positions)
	if err != nil && len(readable) == 0 {
		return err
	}
	for _, p := range kafka.Sorted(readable) {
		from, to := positions[p].Offset, max(readable[p].start, readable[p].end)
		if from == to {
			continue
		}
		if from < to {
			t.reportGap(p, from, to)
		} else {
			t.pipeline.log.Warn("the log has been cut below the committed offset; reading on from the cut", "partition", p.String(), "committed", from, "cut", to)
		}
		e := t.ledger.entries[p]
		e.Position, e.changed = at(to), true
	}
	return t.ledger.commit(t.working, nil, nil)
}

type span struct{ start, end int64 }

// readable returns what is left of each log below a position that was once
// read: retention moves the start, an unclean leader election the end. With an
// error it still returns the partitions whose leaders have answered.
func (t *term) readable(ctx context.Context, upTo map[kafka.Partition]kafka.Position) (map[kafka.Partition]span, error) {
	broker := t.pipeline.options.Broker
	bounds, boundsErr := broker.Bounds(ctx, kafka.Sorted(upTo))
	answering := map[kafka.Partition]kafka.Position{}
	for p := range bounds {
		answering[p] = upTo[p]
	}
	surviving, err := broker.Surviving(ctx, answering)
	spans := make(map[kafka.Partition]span, len(upTo))
	for p, end := range surviving {
		spans[p] = span{bounds[p].Start, end}
	}
	return spans, cmp.Or(boundsErr, err)
}

func (t *term) reportGap(p kafka.Partition, from, to int64) {
	t.pipeline.log.Error("retention has deleted records before they were stored; going on from the earliest one left",
		"partition", p.String(), "first", from, "last", to-1)
	t.pipeline.metrics.gaps.WithLabelValues(p.Topic).Add(float64(to - from))
}
