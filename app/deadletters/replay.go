package deadletters

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest"
	"github.com/chute-ingest/chute/ingest/deadletter"
	"github.com/chute-ingest/chute/ingest/start"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/retry"
)

const progressInterval = 100 * time.Millisecond

// Replay runs the inventory's waiting letters of one class through the pipeline
// that o and destination describe. Those that are refused again become new
// letters. It waits out faults as `chute run` does, and may be stopped and run again.
func Replay(ctx context.Context, s Source, a *Inventory, class Class, o ingest.Options, destination ingest.Destination) error {
	client, err := s.client(class)
	if err != nil {
		return err
	}
	defer client.Close()
	if a.Waiting(class) > 0 {
		// An earlier run may have ended without its receipt.
		if err := a.writeReceipt(ctx, client, class); err != nil {
			return err
		}
		unwrapping := *destination.Plan
		unwrapping.Envelope = deadletter.Unwrap
		destination.Plan = &unwrapping
		o.Group, o.Topics, o.InitialOffset = s.group(class), []string{s.Topic}, start.InitialOffset{Edge: start.Earliest}
		o.Broker, o.Registerer = selection{client, a, class}, prometheus.NewRegistry()
		if err := a.run(ctx, ingest.New(o, &destination)); err != nil {
			return err
		}
		raise(a.handled[class], a.ends)
	}
	return a.writeReceipt(ctx, client, class)
}

// run drains the pipeline once it has committed all that the inventory knows.
func (a *Inventory) run(ctx context.Context, pipeline *ingest.Pipeline) error {
	finished := func() bool {
		left := maps.Clone(a.ends)
		for _, p := range pipeline.Status().Partitions {
			if p.Committed >= left[p.Partition] {
				delete(left, p.Partition)
			}
		}
		return len(left) == 0
	}
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop()
	watcher.Go(func() {
		for retry.Sleep(watching, progressInterval) == nil {
			if finished() {
				pipeline.Drain()
			}
		}
	})
	return pipeline.Run(ctx)
}

func (a *Inventory) writeReceipt(ctx context.Context, client *kafka.Client, class Class) error {
	if maps.Equal(a.handled[class], a.receipted[class]) {
		return nil
	}
	value, err := json.Marshal(receipt{Pipeline: a.Pipeline, Class: class, Below: a.handled[class]})
	if err == nil {
		err = client.Produce(ctx, []*kgo.Record{deadletter.Receipt(a.Topic, value)})
	}
	if err != nil {
		return fmt.Errorf("record how far the replay came: %w", err)
	}
	a.receipted[class] = maps.Clone(a.handled[class])
	return nil
}

// selection is the topic as one class's replay sees it: it ends where the
// inventory does, and whatever is not to be stored is a tombstone.
type selection struct {
	*kafka.Client
	inventory *Inventory
	class     Class
}

func (s selection) choose(records []*kgo.Record) []*kgo.Record {
	return slices.DeleteFunc(records, func(r *kgo.Record) bool {
		if r.Offset >= s.inventory.ends[r.Partition] {
			return true
		}
		if s.inventory.waiting[place{r.Partition, r.Offset}] != s.class {
			r.Value = nil
		}
		return false
	})
}

func (s selection) Fetch(ctx context.Context, p kafka.Partition, topicID [16]byte, offset int64, budget int) ([]*kgo.Record, int64, error) {
	if offset >= s.inventory.ends[p.Number] {
		return nil, offset, errOvertaken
	}
	records, next, err := s.Client.Fetch(ctx, p, topicID, offset, budget)
	return s.choose(records), min(next, s.inventory.ends[p.Number]), err
}

var errOvertaken = errors.New("a later replay has left a batch open that holds newer letters: stop this one and run it again")

func (s selection) Follow(from map[kafka.Partition]kafka.Position, budget int) (kafka.Reader, error) {
	reader, err := s.Client.Follow(from, budget)
	return selectingReader{reader, s}, err
}

type selectingReader struct {
	kafka.Reader
	selection selection
}

func (r selectingReader) Poll(ctx context.Context) (kafka.Polled, error) {
	polled, err := r.Reader.Poll(ctx)
	for i, run := range polled.Runs {
		polled.Runs[i] = selectingRun{run, r.selection}
	}
	return polled, err
}

type selectingRun struct {
	kafka.Run
	selection selection
}

func (r selectingRun) Unpack(into *kafka.Buffers) ([]*kgo.Record, bool, error) {
	records, more, err := r.Run.Unpack(into)
	return r.selection.choose(records), more, err
}
