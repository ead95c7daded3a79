package lag

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/internal/kafka"
)

// oneLog is a topic of one partition, as the measuring of lag sees it.
type oneLog struct {
	Broker
	times     []time.Time
	committed int64
	fetches   int
}

func onlyPartition() kafka.Partition { return kafka.Partition{Topic: "t"} }

func positionAt(offset int64) map[kafka.Partition]kafka.Position {
	return map[kafka.Partition]kafka.Position{onlyPartition(): {Offset: offset}}
}

func (*oneLog) Topics(context.Context, []string) (map[string]kafka.Topic, error) {
	return map[string]kafka.Topic{"t": {Partitions: 1}}, nil
}

func (l *oneLog) Offsets(context.Context) (map[kafka.Partition]kafka.Committed, error) {
	return map[kafka.Partition]kafka.Committed{onlyPartition(): {Position: kafka.Position{Offset: l.committed}}}, nil
}

func (l *oneLog) Bounds(context.Context, []kafka.Partition) (map[kafka.Partition]kafka.Bounds, error) {
	return map[kafka.Partition]kafka.Bounds{onlyPartition(): {Stable: int64(len(l.times))}}, nil
}

func (l *oneLog) Fetch(_ context.Context, _ kafka.Partition, _ [16]byte, offset int64, _ int) ([]*kgo.Record, int64, error) {
	l.fetches++
	return []*kgo.Record{{Timestamp: l.times[offset]}}, offset + 1, nil
}

func expectLag(t *testing.T, got Report, records int64, age time.Duration) {
	t.Helper()
	if got.Lag != records || got.LagSeconds != age.Seconds() {
		t.Errorf("the lag is %d records and %v s, not %d and %v", got.Lag, got.LagSeconds, records, age)
	}
}

func (p *Tracker) fetchedRange(start, end int64, first time.Time) {
	p.Fetched(onlyPartition(), ledger.Range{Start: start, End: end}, first)
}

func TestLagFollowsTheOldestUncommittedRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Tracker
		p.Committed(positionAt(0), time.Time{}, nil)
		p.fetchedRange(0, 10, time.Now().Add(-time.Hour))
		p.fetchedRange(10, 20, time.Now().Add(-time.Minute))
		expectLag(t, p.Report(), 20, time.Hour)
		p.Committed(positionAt(10), time.Time{}, nil)
		expectLag(t, p.Report(), 10, time.Minute)

		p.Reset()
		time.Sleep(time.Minute)
		expectLag(t, p.Report(), 10, 2*time.Minute)
		p.Committed(positionAt(10), time.Time{}, nil)
		expectLag(t, p.Report(), 10, 2*time.Minute)

		p.Committed(positionAt(20), time.Time{}, nil)
		time.Sleep(time.Hour)
		expectLag(t, p.Report(), 0, 0)
		p.Measured(map[kafka.Partition]kafka.Bounds{onlyPartition(): {Stable: 21}})
		expectLag(t, p.Report(), 1, 0) // the idle hour does not count

		p.Committed(nil, time.Time{}, nil)
		if lag := p.Report(); len(lag.Partitions)+len(lag.Watched) > 0 {
			t.Errorf("a revoked partition is still shown: %+v", lag)
		}
	})
}

func TestLagGrowsWhateverTheProducersClockSays(t *testing.T) {
	for _, timestamp := range []time.Time{time.UnixMilli(-1), time.UnixMilli(0), time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)} {
		synctest.Test(t, func(t *testing.T) {
			var p Tracker
			p.Committed(positionAt(0), time.Time{}, nil)
			p.fetchedRange(0, 1, timestamp)
			time.Sleep(time.Minute)
			expectLag(t, p.Report(), 1, time.Minute)
		})
	}
}

func TestLagIsMeasuredWithoutATerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &oneLog{times: []time.Time{time.Now().Add(-time.Hour), time.Now().Add(-time.Minute)}}
		var p Tracker
		measureAfter := func(d time.Duration) Report {
			time.Sleep(d)
			if err := p.Measure(t.Context(), Source{Broker: log}, false); err != nil {
				t.Fatal(err)
			}
			return p.Report()
		}
		expectLag(t, measureAfter(0), 2, time.Hour)
		log.times = append(log.times, time.Now())
		expectLag(t, measureAfter(time.Minute), 3, time.Hour+time.Minute)
		if log.fetches != 1 {
			t.Errorf("one record's age took %d fetches", log.fetches)
		}
		log.committed = 1 // by another member
		expectLag(t, measureAfter(time.Minute), 2, 3*time.Minute)
		log.committed = 3
		expectLag(t, measureAfter(time.Minute), 0, 0)
	})
}

func TestOnlyRecordsThatATermLeavesUnreadAreLookedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := &oneLog{times: []time.Time{time.Now().Add(-time.Hour)}}
		var p Tracker
		p.Committed(positionAt(0), time.Time{}, nil)
		p.Measured(map[kafka.Partition]kafka.Bounds{onlyPartition(): {Stable: 1}})
		for _, age := range []time.Duration{0, time.Hour + unreadFor} {
			if err := p.lookUpDates(t.Context(), log); err != nil {
				t.Fatal(err)
			}
			expectLag(t, p.Report(), 1, age)
			time.Sleep(unreadFor)
		}
	})
}
