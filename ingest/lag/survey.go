package lag

import (
	"context"
	"slices"
	"time"

	"github.com/chute-ingest/chute/internal/kafka"
)

// Interval is how often the ends of the logs are measured.
const Interval = 5 * time.Second

const (
	// assignmentLife is how long after its last term a pipeline takes its partitions for its own.
	assignmentLife = 30 * time.Second
	// Records that a term has not read for this long are looked up for their age.
	unreadFor = 3 * time.Second
	// A look-up costs a fetch, so a round makes only a few.
	lookUpsInRound = 4
	lookUpBudget   = 64 << 10
)

// Broker is the part of *kafka.Client that measuring needs.
type Broker interface {
	kafka.Fetcher
	Topics(ctx context.Context, names []string) (map[string]kafka.Topic, error)
	Offsets(ctx context.Context) (map[kafka.Partition]kafka.Committed, error)
	Bounds(ctx context.Context, partitions []kafka.Partition) (map[kafka.Partition]kafka.Bounds, error)
}

// Source is what a pipeline reads.
type Source struct {
	Broker Broker
	Topics []string
	// FromStart says that a partition without an offset will be read from its start.
	FromStart bool
}

// Measure finds out what a pipeline that is held up, or does not run, does not learn by itself:
// the offsets while no term lasts, and the age of records that it has not read. It joins
// no group. Call it every few seconds; it asks nothing of Kafka while records flow.
func (p *Tracker) Measure(ctx context.Context, o Source, termsFail bool) error {
	if p.needsSurvey(termsFail) {
		if err := p.survey(ctx, o); err != nil {
			return err
		}
	}
	return p.lookUpDates(ctx, o.Broker)
}

// needsSurvey is true when no term lasts long enough to measure the lag.
func (p *Tracker) needsSurvey(termsFail bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return (termsFail || !p.inTerm) && time.Since(p.measuredAt) > Interval
}

// survey measures the partitions of the last term or, if that is long ago, all of them.
func (p *Tracker) survey(ctx context.Context, o Source) error {
	p.mu.Lock()
	partitions, committedAt := kafka.Sorted(p.partitions), p.committedAt
	p.mu.Unlock()
	if time.Since(committedAt) > assignmentLife {
		topics, err := o.Broker.Topics(ctx, o.Topics)
		if err != nil {
			return err
		}
		partitions = nil
		for name, topic := range topics {
			for number := range topic.Partitions {
				partitions = append(partitions, kafka.Partition{Topic: name, Number: number})
			}
		}
	}
	offsets, err := o.Broker.Offsets(ctx)
	if err != nil {
		return err
	}
	bounds, err := o.Broker.Bounds(ctx, partitions)
	if err != nil {
		return err
	}
	positions := map[kafka.Partition]kafka.Position{}
	for _, partition := range partitions {
		if committed, found := offsets[partition]; found {
			positions[partition] = committed.Position
		} else if o.FromStart {
			positions[partition] = kafka.Position{Offset: bounds[partition].Start}
		}
	}
	p.mu.Lock()
	// A term knows better. Offsets that move without one are another member's work.
	if !p.inTerm && p.committedAt.Equal(committedAt) && p.setPositions(positions) {
		p.openSince = time.Time{}
	}
	p.mu.Unlock()
	p.Measured(bounds)
	return nil
}

// undated is a partition whose oldest uncommitted record is of unknown age.
type undated struct {
	kafka.Partition
	partitionProgress
}

// undatedPartitions returns those that have been behind the longest.
func (p *Tracker) undatedPartitions() []undated {
	p.mu.Lock()
	defer p.mu.Unlock()
	var found []undated
	for partition, own := range p.partitions {
		if _, known := own.dateOf(own.committed); !known && !own.behindSince.IsZero() && (!p.inTerm || time.Since(own.behindSince) >= unreadFor) {
			found = append(found, undated{partition, *own})
		}
	}
	slices.SortFunc(found, func(a, b undated) int { return a.behindSince.Compare(b.behindSince) })
	return found[:min(len(found), lookUpsInRound)]
}

func (p *Tracker) lookUpDates(ctx context.Context, broker Broker) error {
	for _, u := range p.undatedPartitions() {
		topics, err := broker.Topics(ctx, []string{u.Topic})
		if err != nil {
			return err
		}
		records, _, err := broker.Fetch(ctx, u.Partition, topics[u.Topic].ID, max(u.committed, u.start), lookUpBudget)
		if err != nil {
			return err
		}
		timestamp := u.behindSince // for a stretch of markers and aborted records
		if len(records) > 0 {
			timestamp = records[0].Timestamp
		}
		p.mu.Lock()
		if own := p.partitions[u.Partition]; own != nil && own.committed == u.committed {
			own.addDate(u.committed, timestamp)
		}
		p.mu.Unlock()
	}
	return nil
}
