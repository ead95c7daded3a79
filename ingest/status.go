package ingest

import (
	"fmt"
	"sync"
	"time"

	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/kafka"
)

// Status is a pipeline's state for people.
type Status struct {
	// Waiting says, in plain words, what holds the pipeline up.
	Waiting []string `json:"waiting,omitempty"`
	// Lag sums the partitions' lags.
	Lag int64 `json:"lag"`
	// OpenSeconds is the age of the batch that is recorded and not yet settled, if any.
	OpenSeconds float64           `json:"open_batch_seconds"`
	Partitions  []PartitionStatus `json:"partitions"`
	Shards      []deliver.Status  `json:"shards"`
}

// PartitionStatus holds, for a partition of this instance, the first offset that has not reached each stage.
type PartitionStatus struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Fetched   int64  `json:"fetched"`
	Sealed    int64  `json:"sealed"`
	Committed int64  `json:"committed"`
	End       int64  `json:"end"`
	Lag       int64  `json:"lag"`
}

// Status does no I/O.
func (p *Pipeline) Status() Status {
	status := p.progress.snapshot()
	for _, problem := range []string{p.termWaiter.Problem(), p.brokerWaiter.Problem(), p.letterWaiter.Problem(), p.schemaWaiter.Problem()} {
		if problem != "" {
			status.Waiting = append(status.Waiting, problem)
		}
	}
	if p.sifting.Load() {
		status.Waiting = append(status.Waiting, siftingNotice)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.target != nil {
		for _, shard := range p.target.shards {
			s := shard.Status()
			if status.Shards = append(status.Shards, s); s.Waiting != "" {
				status.Waiting = append(status.Waiting, fmt.Sprintf("shard %d: %s", s.Shard, s.Waiting))
			}
		}
	}
	return status
}

// progress follows the offsets of the current term.
type progress struct {
	mu         sync.Mutex
	partitions map[kafka.Partition]*PartitionStatus
	openSince  time.Time
}

func (p *progress) reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.partitions, p.openSince = nil, time.Time{}
}

// committed also introduces the term's partitions. open may be nil.
func (p *progress) committed(positions map[kafka.Partition]kafka.Position, open *batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.partitions == nil {
		p.partitions = map[kafka.Partition]*PartitionStatus{}
	}
	for partition, position := range positions {
		if p.partitions[partition] == nil {
			p.partitions[partition] = &PartitionStatus{Topic: partition.Topic, Partition: partition.Number}
		}
		p.partitions[partition].Committed = position.Offset
	}
	if p.openSince = (time.Time{}); open != nil {
		p.openSince = open.sealedAt
		for partition, offsets := range open.ranges {
			if own := p.partitions[partition]; own != nil {
				own.Sealed = offsets.End
			}
		}
	}
}

func (p *progress) fetched(partition kafka.Partition, offsets *offsetRange) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.partitions[partition].Fetched = offsets.End
}

func (p *progress) measured(bounds map[kafka.Partition]kafka.Bounds) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for partition, b := range bounds {
		p.partitions[partition].End = b.Stable
	}
}

func (p *progress) snapshot() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := Status{Partitions: []PartitionStatus{}, Shards: []deliver.Status{}}
	if !p.openSince.IsZero() {
		status.OpenSeconds = time.Since(p.openSince).Seconds()
	}
	for _, partition := range kafka.Sorted(p.partitions) {
		s := *p.partitions[partition]
		s.Sealed = max(s.Sealed, s.Committed)
		s.Fetched = max(s.Fetched, s.Sealed)
		s.End = max(s.End, s.Fetched)
		s.Lag = s.End - s.Committed
		status.Lag += s.Lag
		status.Partitions = append(status.Partitions, s)
	}
	return status
}
