package ingest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/chute-ingest/chute/ingest/lag"
	"github.com/chute-ingest/chute/internal/kafka"
)

// stalledBroker answers all but its reader's fetches.
type stalledBroker struct {
	Broker
	kafka.Reader
	stall error
}

func (stalledBroker) Topics(context.Context, []string) (map[string]kafka.Topic, error) {
	return map[string]kafka.Topic{}, nil
}

func (stalledBroker) Bounds(context.Context, []kafka.Partition) (map[kafka.Partition]kafka.Bounds, error) {
	return map[kafka.Partition]kafka.Bounds{}, nil
}

func (b stalledBroker) Follow(map[kafka.Partition]kafka.Position, int) (kafka.Reader, error) {
	return b, nil
}

func (b stalledBroker) Stalled(time.Duration) error { return b.stall }

func TestAStalledReaderIsReportedThoughTheBrokersAnswerAllElse(t *testing.T) {
	broker := stalledBroker{stall: errors.New("no fetch is answered")}
	term := &term{pipeline: &Pipeline{options: Options{Broker: broker}, lag: &lag.Tracker{}}, lease: &lease{}}
	if err := term.look(t.Context()); err != nil {
		t.Errorf("without a reader: %v", err)
	}
	if _, err := term.pipeline.follow(nil, 0); err != nil {
		t.Fatal(err)
	}
	if err := term.look(t.Context()); !errors.Is(err, broker.stall) {
		t.Errorf("while reading: %v", err)
	}
}
