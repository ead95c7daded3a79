package start

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/retry"
)

// Place gives an entry to each leased partition that has no offset, given whether the table
// holds rows. One whose leader does not answer is left for a later term, if there are others to read.
func (s *Starter) Place(ctx context.Context, state *ledger.Group, leased []kafka.Partition, hasRows bool) error {
	s.NoteAbsent(state.Topics)
	fresh := slices.DeleteFunc(slices.Clone(leased), func(p kafka.Partition) bool { return state.Entries[p] != nil })
	// The table was looked at before the offsets, so another member's first rows cannot mislead.
	hasRows = hasRows || s.hadOffsets
	if hasRows && s.mayIngestTwice(state) {
		return retry.Finalf("group %s has no offsets, and the table already holds rows, which may have come from these topics: "+
			"set `initial_offset: earliest` to store all their records, or `initial_offset: latest` to store only new ones, "+
			"or `initial_offset: {group: NAME}` to go on where another consumer has stopped", s.options.Group)
	}
	if len(fresh) == 0 {
		return s.checkSuccession(ctx, state)
	}
	// Every member judges all partitions, so that none begins where another would stop.
	o, below := &opening{state: state, hasRows: hasRows}, map[string]int32{}
	for _, topic := range s.options.Topics {
		below[topic] = s.initialBelow(state, topic)
		for _, partition := range state.Topics[topic].Each(topic) {
			if state.Entries[partition] == nil && partition.Number < below[topic] {
				o.partitions = append(o.partitions, partition)
			}
		}
	}
	initial, err := s.initialPositions(ctx, o)
	if err != nil {
		return err
	}
	bounds, err := s.options.Broker.Bounds(ctx, fresh)
	// A topic that the first commit left out would pass for one that the pattern has found later.
	allAtOnce := s.options.InitialOffset.Edge == Latest && s.options.NewTopicsFromStart && len(state.Entries) == 0
	if err != nil && (allAtOnce || len(bounds) == 0 && len(fresh) == len(leased)) {
		return err
	}
	for _, partition := range kafka.Sorted(bounds) {
		position, given := initial[partition]
		switch {
		case s.options.InitialOffset.Edge == Latest && partition.Number < below[partition.Topic]:
			position = kafka.At(bounds[partition].Stable)
		case !given:
			position = kafka.At(bounds[partition].Start)
		}
		state.Begin(partition, position, below[partition.Topic])
	}
	return nil
}

// opening is what the group has yet to find a place for.
type opening struct {
	state   *ledger.Group
	hasRows bool
	// partitions have no offset, and come under initial_offset.
	partitions []kafka.Partition
}

// initialPositions applies a group or a time. A partition that it leaves out starts at an edge.
func (s *Starter) initialPositions(ctx context.Context, o *opening) (map[kafka.Partition]kafka.Position, error) {
	switch initial := s.options.InitialOffset; {
	case len(o.partitions) == 0:
		return nil, s.checkSuccession(ctx, o.state)
	case initial.Group != "":
		return s.positionsOfPredecessor(ctx, o)
	case !initial.Time.IsZero():
		return s.positionsAtTime(ctx, o)
	case initial.Edge == "":
		return nil, retry.Finalf("group %s began with an initial_offset, and %s has no offset yet: give this instance the same initial_offset",
			s.options.Group, o.partitions[0])
	default:
		return nil, nil
	}
}

func (s *Starter) positionsAtTime(ctx context.Context, o *opening) (map[kafka.Partition]kafka.Position, error) {
	since := s.options.InitialOffset.Time
	name := "time " + since.UTC().Format(time.RFC3339Nano)
	if time.Now().Before(since) {
		return nil, fmt.Errorf("initial_offset: the %s has yet to come", name)
	}
	if err := s.claim(ctx, o, name); err != nil {
		return nil, err
	}
	// The ends come first: a record that arrives between the two requests is then not skipped.
	bounds, err := s.options.Broker.Bounds(ctx, o.partitions)
	if err != nil {
		return nil, err
	}
	// Brokers give negative times other meanings.
	firsts, err := s.options.Broker.FirstSince(ctx, kafka.TopicNames(o.partitions), time.UnixMilli(max(since.UnixMilli(), 0)))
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
		if positions[partition] = kafka.At(offset); offset == log.Start && log.Start > 0 {
			s.options.Log.Warn("retention has left no record from before initial_offset.time, and may have deleted some from after it", "partition", partition.String())
		}
	}
	return positions, nil
}

// NoteAbsent remembers the topics that do not exist. All that they will hold is
// new, as in one that has been recreated.
func (s *Starter) NoteAbsent(existing map[string]kafka.Topic) {
	for _, name := range s.options.Topics {
		if _, exists := existing[name]; !exists {
			s.recreated[name] = true
		}
	}
}

// mayIngestTwice is true for a group without offsets, unless
// the topics are newer than this process, or the operator has decided.
func (s *Starter) mayIngestTwice(state *ledger.Group) bool {
	isOld := func(topic string) bool { return !s.recreated[topic] }
	return len(state.Entries) == 0 && s.options.InitialOffset == InitialOffset{} && slices.ContainsFunc(s.options.Topics, isOld)
}

// initialBelow says which of a topic's partitions come under initial_offset: those
// that existed when the group first took the topic. The others are read from their
// start. The members agree on that through the metadata, whichever commits first.
func (s *Starter) initialBelow(state *ledger.Group, topic string) int32 {
	o := &s.options
	var below int32
	// A group or a time is as true of a topic that a pattern finds later.
	known := s.recreated[topic] || o.InitialOffset.Edge == Latest && o.NewTopicsFromStart && len(state.Entries) > 0
	for p, e := range state.Entries {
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
		return state.Topics[topic].Partitions
	}
}
