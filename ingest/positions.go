package ingest

import (
	"context"
	"slices"

	"github.com/chute-ingest/chute/ingest/intent"
	"github.com/chute-ingest/chute/ingest/kafka"
)

// startNewPartitions gives an entry to each own partition that has no offset.
func (t *term) startNewPartitions(state *groupState) error {
	p := t.pipeline
	p.noteAbsent(state.topics)
	fresh := slices.DeleteFunc(slices.Clone(t.lease.partitions), func(p kafka.Partition) bool { return state.entries[p] != nil })
	bounds, err := p.options.Broker.Bounds(t.filling, fresh)
	if err != nil {
		return err
	}
	if t.mayIngestTwice(state) {
		return stopf("group %s has no offsets, and the table already holds rows, which may have come from these topics: "+
			"set `initial_offset: earliest` to store all their records, or `initial_offset: latest` to store only new ones", p.options.Group)
	}
	latestBelow := map[string]int32{}
	for _, topic := range kafka.TopicNames(fresh) {
		latestBelow[topic] = t.latestBelow(state, topic)
	}
	for _, partition := range fresh {
		e := &entry{
			Position: kafka.Position{Offset: bounds[partition].Start, LeaderEpoch: -1},
			Metadata: intent.Metadata{TopicID: state.topics[partition.Topic].ID, LatestBelow: latestBelow[partition.Topic]},
			changed:  true,
		}
		if partition.Number < e.LatestBelow {
			e.Offset = bounds[partition].Stable
		}
		state.entries[partition] = e
	}
	return nil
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

// latestBelow says which of a topic's partitions start at their end: with
// `latest`, those that existed when the group first took the topic. The members
// agree on that through the metadata, whichever of them commits first.
func (t *term) latestBelow(state *groupState, topic string) int32 {
	var below int32
	known := t.pipeline.recreated[topic] || t.pipeline.options.NewTopicsFromStart && len(state.entries) > 0
	for p, e := range state.entries {
		if p.Topic == topic {
			below, known = max(below, e.LatestBelow), true
		}
	}
	switch {
	case t.pipeline.options.InitialOffset.Edge != Latest:
		return 0
	case known:
		return below
	default:
		return state.topics[topic].Partitions
	}
}

// repairPositions moves positions that the log no longer has.
func (t *term) repairPositions() error {
	positions := t.ledger.positions()
	readable, err := t.readable(t.filling, positions)
	if err != nil {
		return err
	}
	for _, p := range t.lease.partitions {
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
		e.Position, e.changed = kafka.Position{Offset: to, LeaderEpoch: -1}, true
	}
	return t.ledger.commit(t.working, nil, nil)
}

type span struct{ start, end int64 }

// readable returns what is left of each log below a position that was once
// read: retention moves the start, an unclean leader election the end.
func (t *term) readable(ctx context.Context, upTo map[kafka.Partition]kafka.Position) (map[kafka.Partition]span, error) {
	broker := t.pipeline.options.Broker
	bounds, err := broker.Bounds(ctx, kafka.Sorted(upTo))
	if err != nil {
		return nil, err
	}
	surviving, err := broker.Surviving(ctx, upTo)
	if err != nil {
		return nil, err
	}
	spans := make(map[kafka.Partition]span, len(upTo))
	for p := range upTo {
		spans[p] = span{bounds[p].Start, min(surviving[p], bounds[p].End)}
	}
	return spans, nil
}

func (t *term) reportGap(p kafka.Partition, from, to int64) {
	t.pipeline.log.Error("retention has deleted records before they were stored; going on from the earliest one left",
		"partition", p.String(), "first", from, "last", to-1)
	t.pipeline.metrics.gaps.WithLabelValues(p.Topic).Add(float64(to - from))
}
