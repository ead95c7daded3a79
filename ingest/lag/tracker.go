// Package lag follows how far a pipeline is behind, in records and in time. Nothing is decided by it.
package lag

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/internal/kafka"
)

// Report says how far a pipeline is behind.
type Report struct {
	// Lag sums the partitions' lags, and LagSeconds is the greatest of theirs.
	Lag        int64   `json:"lag"`
	LagSeconds float64 `json:"lag_seconds"`
	// LagMeasuredAt is when Kafka last told where the logs end. While it is zero, the lag is unknown.
	LagMeasuredAt time.Time `json:"lag_measured_at,omitzero"`
	// Partitions are those of the current term. While there is none, Watched take their place.
	Partitions []Partition `json:"partitions"`
	Watched    []Partition `json:"watched_partitions,omitempty"`
}

// Partition holds, for a partition, the first offset that has not reached each stage.
type Partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Fetched   int64  `json:"fetched"`
	Sealed    int64  `json:"sealed"`
	Committed int64  `json:"committed"`
	End       int64  `json:"end"`
	Lag       int64  `json:"lag"`
	// LagSeconds is the age of the oldest record that is not committed.
	LagSeconds float64 `json:"lag_seconds"`
}

// Tracker follows the offsets. Its zero value is ready, for any goroutine. It outlives a term, so that the lag stays in
// sight through a rebalance and while one term after another fails.
type Tracker struct {
	mu         sync.Mutex
	partitions map[kafka.Partition]*partitionProgress
	openSince  time.Time
	inTerm     bool
	// committedAt is when a term last told its offsets.
	committedAt, measuredAt time.Time
}

type partitionProgress struct {
	start, committed, sealed, fetched, end int64
	// dates tell the age of the records at which the uncommitted ranges begin.
	dates []date
	// behindSince is when a record was first known to be at the committed offset.
	behindSince time.Time
}

// date is the time of the first record at or after an offset.
type date struct {
	offset int64
	time   time.Time
}

// Reset forgets what the term that has ended held in memory.
func (p *Tracker) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inTerm = false
	for _, own := range p.partitions {
		own.sealed, own.fetched = 0, 0
		own.dates = slices.DeleteFunc(own.dates, func(d date) bool { return d.offset != own.committed })
	}
}

// Committed is given all of the term's partitions, and the batch that is open, if any. Its extents may be unknown.
func (p *Tracker) Committed(positions map[kafka.Partition]kafka.Position, openSince time.Time, open map[kafka.Partition]*ledger.Extent) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inTerm, p.committedAt, p.openSince = true, time.Now(), openSince
	p.setPositions(positions)
	for partition, offsets := range open {
		if own := p.partitions[partition]; own != nil {
			own.sealed = offsets.End
			own.reaches(offsets.End)
		}
	}
}

// setPositions also drops the partitions that are not among them. The caller holds the lock.
func (p *Tracker) setPositions(positions map[kafka.Partition]kafka.Position) (moved bool) {
	if p.partitions == nil {
		p.partitions = map[kafka.Partition]*partitionProgress{}
	}
	maps.DeleteFunc(p.partitions, func(partition kafka.Partition, _ *partitionProgress) bool {
		_, kept := positions[partition]
		return !kept
	})
	for partition, position := range positions {
		switch own := p.partitions[partition]; {
		case own == nil || position.Offset < own.committed: // a rewind, or a new topic of the old name
			p.partitions[partition], moved = &partitionProgress{committed: position.Offset}, true
		case position.Offset > own.committed:
			own.committed, own.behindSince, moved = position.Offset, time.Time{}, true
			own.dates = slices.DeleteFunc(own.dates, func(d date) bool { return d.offset < own.committed })
			own.reaches(own.end)
		}
	}
	return moved
}

// Fetched notes a range of the batch that is being filled, and the time of its first record.
func (p *Tracker) Fetched(partition kafka.Partition, offsets ledger.Range, first time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	own := p.partitions[partition]
	own.fetched = offsets.End
	own.reaches(offsets.End)
	own.addDate(offsets.Start, first)
}

// Measured notes where the logs start and end.
func (p *Tracker) Measured(bounds map[kafka.Partition]kafka.Bounds) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.measuredAt = time.Now()
	for partition, b := range bounds {
		if own := p.partitions[partition]; own != nil {
			own.start, own.end = b.Start, 0
			own.reaches(max(b.Stable, own.sealed, own.fetched))
		}
	}
}

// reaches notes that the log is at least this long.
func (o *partitionProgress) reaches(end int64) {
	switch o.end = max(o.end, end); {
	case o.end <= o.committed:
		o.behindSince = time.Time{}
	case o.behindSince.IsZero():
		o.behindSince = time.Now()
	}
}

func (o *partitionProgress) dateOf(offset int64) (time.Time, bool) {
	if at := slices.IndexFunc(o.dates, func(d date) bool { return d.offset == offset }); at >= 0 {
		return o.dates[at].time, true
	}
	return time.Time{}, false
}

// addDate counts a record without a timestamp, or from the future, from now on.
func (o *partitionProgress) addDate(offset int64, timestamp time.Time) {
	if _, known := o.dateOf(offset); known {
		return
	}
	if now := time.Now(); timestamp.Unix() <= 0 || timestamp.After(now) {
		timestamp = now
	}
	o.dates = append(o.dates, date{offset, timestamp})
}

func (o *partitionProgress) age(now time.Time) time.Duration {
	if o.behindSince.IsZero() {
		return 0
	}
	if timestamp, known := o.dateOf(o.committed); known && timestamp.Before(o.behindSince) {
		return now.Sub(timestamp)
	}
	return now.Sub(o.behindSince)
}

// Report does no I/O.
func (p *Tracker) Report() Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	lag, now := Report{LagMeasuredAt: p.measuredAt, Partitions: []Partition{}}, time.Now()
	for _, partition := range kafka.Sorted(p.partitions) {
		own := p.partitions[partition]
		s := Partition{Topic: partition.Topic, Partition: partition.Number, Committed: own.committed, LagSeconds: own.age(now).Seconds()}
		s.Sealed = max(own.sealed, s.Committed)
		s.Fetched = max(own.fetched, s.Sealed)
		s.End = max(own.end, s.Fetched)
		s.Lag = s.End - s.Committed
		lag.Lag, lag.LagSeconds = lag.Lag+s.Lag, max(lag.LagSeconds, s.LagSeconds)
		if p.inTerm {
			lag.Partitions = append(lag.Partitions, s)
		} else {
			lag.Watched = append(lag.Watched, s)
		}
	}
	return lag
}

// OpenSeconds is the age of the open batch, or 0.
func (p *Tracker) OpenSeconds() float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.openSince.IsZero() {
		return 0
	}
	return time.Since(p.openSince).Seconds()
}

// Joined reports whether a term has ever read the group's offsets.
func (p *Tracker) Joined() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.committedAt.IsZero()
}
