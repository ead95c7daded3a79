package ingest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/chute-ingest/chute/ingest/intent"
	"github.com/chute-ingest/chute/ingest/kafka"
)

// groupState is what the whole group has stored, as of one instant. It leaves
// out offsets that belong to an earlier topic of the same name.
type groupState struct {
	entries map[kafka.Partition]*entry
	topics  map[string]kafka.Topic
}

// recover builds the ledger from what Kafka stores, and returns the batches of
// this member's partitions that may not have been written in full.
func (t *term) recover() ([]*batch, error) {
	state, err := t.readGroup()
	if err != nil {
		return nil, err
	}
	t.ledger = &ledger{pipeline: t.pipeline, lease: t.lease, topics: state.topics, entries: map[kafka.Partition]*entry{}}
	if err := t.startNewPartitions(state); err != nil {
		return nil, err
	}

	open, done := state.batches()
	var unfinished []*batch
	for _, p := range t.lease.partitions {
		e := state.entries[p]
		if e == nil {
			t.unplaced = append(t.unplaced, p)
			continue
		}
		t.ledger.entries[p] = e
		e.Done = slices.DeleteFunc(e.Done, func(id intent.ID) bool { return open[id] == nil })
		if e.Open == nil {
			continue
		}
		// Only `done` proves a batch written. A partition that has moved on proves
		// nothing: its intent may never have been stored.
		switch b := open[e.Open.Batch.ID]; {
		case done[b.ID]:
			e.settle(b.ID, e.Open.Range)
		case !slices.Contains(unfinished, b):
			unfinished = append(unfinished, b)
		}
	}
	if err := t.ledger.commit(t.working, nil, nil); err != nil {
		return nil, err
	}
	t.pipeline.hadOffsets = t.pipeline.hadOffsets || len(state.entries) > 0
	return unfinished, t.writeReceipt(state)
}

func (t *term) readGroup() (*groupState, error) {
	p := t.pipeline
	offsets, err := p.options.Broker.Offsets(t.filling)
	if err != nil {
		return nil, err
	}
	state, err := decodeGroup(p.options.Group, offsets)
	if err != nil {
		return nil, err
	}
	needed := slices.Clone(t.lease.partitions)
	for partition, e := range state.entries {
		if e.Open != nil {
			needed = append(needed, partition)
		}
	}

	names := kafka.TopicNames(needed)
	if state.topics, err = p.options.Broker.Topics(t.filling, slices.Concat(names, p.options.Topics)); err != nil {
		return nil, err
	}
	// A broker's "no such topic" may be out of date, and a batch must not be replayed in part.
	if err := missingTopics(names, state.topics); err != nil {
		return nil, err
	}
	if err := p.noteTopicIDs(state.topics); err != nil {
		return nil, err
	}
	return state, p.dropEarlierTopics(state)
}

// noteTopicIDs fails when it first sees that a topic has been recreated.
func (p *Pipeline) noteTopicIDs(topics map[string]kafka.Topic) (replaced error) {
	for name, topic := range topics {
		switch known := p.topicIDs[name]; {
		case known == topic.ID, known == [16]byte{}: // an upgrade of the brokers gives ids to old topics
		case p.formerIDs[topic.ID], topic.ID == [16]byte{}:
			return errors.Join(replaced, fmt.Errorf("the brokers' description of topic %s is older than one that they have given before", name))
		default:
			p.recreated[name], p.formerIDs[known] = true, true
			replaced = fmt.Errorf("%w: topic %s has been recreated, and is read from its start", errRejoin, name)
		}
		p.topicIDs[name] = topic.ID
	}
	return replaced
}

// dropEarlierTopics deletes the offsets that have outlived a topic which this process
// has known. An unknown topic id may as well come from a copy of the same records.
func (p *Pipeline) dropEarlierTopics(state *groupState) error {
	for _, partition := range kafka.Sorted(state.entries) {
		switch e, topic := state.entries[partition], state.topics[partition.Topic]; {
		case topic.Partitions == 0, e.TopicID == topic.ID:
		case e.TopicID == [16]byte{}:
			e.TopicID = topic.ID
		case p.formerIDs[e.TopicID], partition.Number >= topic.Partitions, !slices.Contains(p.options.Topics, partition.Topic):
			delete(state.entries, partition)
		default:
			return stopf("the offset of group %s on %s was committed for another topic of that name. Stop all instances, and run "+
				"`kafka-consumer-groups --group %[1]s --topic %[3]s --reset-offsets --execute` with `--to-current` if the topic and the offsets "+
				"were copied from another cluster, or with `--to-earliest` if the topic was recreated and holds only new records. "+
				"MirrorMaker's copy of an offset may be behind, and the records between would be stored twice: set the true one with `--to-offset`",
				p.options.Group, partition, partition.Topic)
		}
	}
	return nil
}

// decodeGroup returns a state without topics.
func decodeGroup(group string, offsets map[kafka.Partition]kafka.Committed) (*groupState, error) {
	state := &groupState{entries: map[kafka.Partition]*entry{}}
	for partition, committed := range offsets {
		stored, err := intent.Decode(committed.Metadata)
		if err != nil {
			return nil, stopf("group %s, partition %s: %w", group, partition, err)
		}
		e := &entry{Position: committed.Position, changed: stored == nil}
		if stored != nil {
			e.Metadata = *stored
		} else {
			// Some clients commit an epoch that they never saw, which would pass for a cut log.
			e.LeaderEpoch = -1
		}
		if e.Open != nil && e.Open.Range.Start != e.Offset { // reset by a tool that keeps the metadata
			e.Open, e.changed = nil, true
		}
		state.entries[partition] = e
	}
	return state, nil
}

// batches pieces the open batches together from the partitions that carry them.
func (s *groupState) batches() (open map[intent.ID]*batch, done map[intent.ID]bool) {
	open, done = map[intent.ID]*batch{}, map[intent.ID]bool{}
	for p, e := range s.entries {
		for _, id := range e.Done {
			done[id] = true
		}
		if e.Open == nil {
			continue
		}
		stored := e.Open.Batch
		b := open[stored.ID]
		if b == nil {
			b = &batch{Batch: stored, ranges: map[kafka.Partition]*offsetRange{}, token: stored.ID.String(), sealedAt: stored.Time, replayed: true}
			b.Shards = slices.Clone(stored.Shards)
			open[stored.ID] = b
		}
		b.ranges[p] = &offsetRange{Range: e.Open.Range, topicID: e.TopicID, lettersStored: !stored.LettersPending}
		b.LettersPending = b.LettersPending || stored.LettersPending
		// An acknowledgement is true whichever owner recorded it.
		for i := range min(len(b.Shards), len(stored.Shards)) {
			b.Shards[i].Pending = b.Shards[i].Pending && stored.Shards[i].Pending
		}
	}
	return open, done
}
