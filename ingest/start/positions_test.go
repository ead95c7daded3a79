package start

import (
	"context"
	"errors"
	"testing"

	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/internal/kafka"
)

var errNoLeader = errors.New("no leader")

// halfLed has a leader for topic a alone.
type halfLed struct{ Broker }

func (halfLed) Bounds(context.Context, []kafka.Partition) (map[kafka.Partition]kafka.Bounds, error) {
	return map[kafka.Partition]kafka.Bounds{{Topic: "a"}: {Stable: 5}}, errNoLeader
}

func TestAPatternStartsAtTheLatestOfAllItsTopicsOrOfNone(t *testing.T) {
	for pattern, placed := range map[bool]int{true: 0, false: 1} {
		group := &ledger.Group{Entries: map[kafka.Partition]*ledger.Entry{}, Topics: map[string]kafka.Topic{"a": {Partitions: 1}, "b": {Partitions: 1}}}
		s := New(Options{Topics: []string{"a", "b"}, InitialOffset: InitialOffset{Edge: Latest}, NewTopicsFromStart: pattern, Broker: halfLed{}})
		if err := s.Place(t.Context(), group, []kafka.Partition{{Topic: "a"}, {Topic: "b"}}, true); errors.Is(err, errNoLeader) != pattern || len(group.Entries) != placed {
			t.Errorf("with a pattern %t: %d partitions are placed; %v", pattern, len(group.Entries), err)
		}
	}
}
