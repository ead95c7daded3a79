package start

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/retry"
)

// ErrRejoin marks what takes a new membership, such as a topic that has been deleted and made again.
var ErrRejoin = errors.New("joining the group again")

// ReadGroup returns what the group has stored, but for offsets that belong to an earlier topic of the same name.
func (s *Starter) ReadGroup(ctx context.Context, leased []kafka.Partition) (*ledger.Group, error) {
	offsets, err := s.options.Broker.Offsets(ctx)
	if err != nil {
		return nil, err
	}
	state, err := decodeGroup(s.options.Group, offsets)
	if err != nil {
		return nil, err
	}
	needed := slices.Clone(leased)
	for partition, e := range state.Entries {
		if e.Open != nil {
			needed = append(needed, partition)
		}
	}

	names := kafka.TopicNames(needed)
	if state.Topics, err = s.options.Broker.Topics(ctx, slices.Concat(names, s.options.Topics)); err != nil {
		return nil, err
	}
	// A broker's "no such topic" may be out of date, and a batch must not be replayed in part.
	if err := kafka.MissingTopics(names, state.Topics); err != nil {
		return nil, err
	}
	if err := s.noteTopicIDs(state.Topics); err != nil {
		return nil, err
	}
	return state, s.dropEarlierTopics(state)
}

// noteTopicIDs fails when it first sees that a topic has been recreated.
func (s *Starter) noteTopicIDs(topics map[string]kafka.Topic) (replaced error) {
	for name, topic := range topics {
		switch known := s.topicIDs[name]; {
		case known == topic.ID, known == [16]byte{}: // an upgrade of the brokers gives ids to old topics
		case s.formerIDs[topic.ID], topic.ID == [16]byte{}:
			return errors.Join(replaced, fmt.Errorf("the brokers' description of topic %s is older than one that they have given before", name))
		default:
			s.recreated[name], s.formerIDs[known] = true, true
			replaced = fmt.Errorf("%w: topic %s has been recreated, and is read from its start", ErrRejoin, name)
		}
		s.topicIDs[name] = topic.ID
	}
	return replaced
}

// dropEarlierTopics deletes the offsets that have outlived a topic which this process
// has known. An unknown topic id may as well come from a copy of the same records.
func (s *Starter) dropEarlierTopics(state *ledger.Group) error {
	for _, partition := range kafka.Sorted(state.Entries) {
		switch e, topic := state.Entries[partition], state.Topics[partition.Topic]; {
		case topic.Partitions == 0, e.TopicID == topic.ID:
		case e.TopicID == [16]byte{}:
			e.TopicID = topic.ID
		case s.formerIDs[e.TopicID], partition.Number >= topic.Partitions, !slices.Contains(s.options.Topics, partition.Topic):
			delete(state.Entries, partition)
		default:
			return retry.Finalf("the offset of group %s on %s was committed for another topic of that name. Stop all instances, and run "+
				"`kafka-consumer-groups --group %[1]s --topic %[3]s --reset-offsets --execute` with `--to-current` if the topic and the offsets "+
				"were copied from another cluster, or with `--to-earliest` if the topic was recreated and holds only new records. "+
				"MirrorMaker's copy of an offset may be behind, and the records between would be stored twice: set the true one with `--to-offset`",
				s.options.Group, partition, partition.Topic)
		}
	}
	return nil
}

func decodeGroup(group string, offsets map[kafka.Partition]kafka.Committed) (*ledger.Group, error) {
	state, err := ledger.ReadGroup(offsets)
	if err != nil {
		return nil, retry.Finalf("group %s, %w", group, err)
	}
	return state, nil
}
