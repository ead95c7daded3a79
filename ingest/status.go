package ingest

import (
	"fmt"

	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/lag"
	"github.com/chute-ingest/chute/internal/retry"
)

// Status is a pipeline's state for people.
type Status struct {
	// Waiting lists the errors that hold the pipeline up, and Holdups says what each comes to.
	Waiting []string `json:"waiting,omitempty"`
	Holdups []Holdup `json:"holdups,omitempty"`
	// Joined is true once the pipeline has had an assignment and read the group's offsets.
	Joined bool `json:"joined"`
	lag.Report
	// OpenSeconds is the age of the batch that is recorded and not yet settled, if any.
	OpenSeconds float64 `json:"open_batch_seconds"`
	Totals
	// Errors counts the failed attempts, but for those on a shard.
	Errors map[Cause]int64  `json:"errors"`
	Shards []deliver.Status `json:"shards"`
}

// Totals add up the batches that a Pipeline has settled.
type Totals struct {
	Settled     int64 `json:"records"`
	DeadLetters int64 `json:"dead_letters"`
	// WriteSeconds is the time from their sealing to their settlement.
	WriteSeconds float64 `json:"write_seconds"`
}

// Cause names what a pipeline can wait for.
type Cause string

// The causes.
const (
	Start       Cause = "start"
	Kafka       Cause = "kafka"
	Recovery    Cause = "recovery"
	Registry    Cause = "registry"
	DeadLetters Cause = "dead_letters"
	ClickHouse  Cause = "clickhouse"
)

// Causes lists them all.
func Causes() []Cause { return []Cause{Start, Kafka, Recovery, Registry, DeadLetters, ClickHouse} }

// Holdup is one thing that a pipeline waits for.
type Holdup struct {
	Cause Cause `json:"cause"`
	// Summary is a sentence in plain words, and Detail the last error.
	Summary string `json:"summary"`
	Detail  string `json:"detail"`
}

// HeldUp adds a holdup.
func (s *Status) HeldUp(h Holdup) {
	s.Waiting, s.Holdups = append(s.Waiting, h.Detail), append(s.Holdups, h)
}

// Status does no I/O.
func (p *Pipeline) Status() Status {
	status := Status{
		Joined: p.lag.Joined(), Report: p.lag.Report(), OpenSeconds: p.lag.OpenSeconds(),
		Totals: p.metrics.sums(), Errors: map[Cause]int64{}, Shards: []deliver.Status{},
	}
	recovering := "The pipeline has to start over from its committed offsets, and cannot get going."
	if !status.Joined {
		recovering = "The pipeline cannot take up its work in the consumer group."
	}
	for _, w := range []struct {
		*retry.Waiter
		cause   Cause
		summary string
	}{
		{p.termWaiter, Recovery, recovering},
		{p.brokerWaiter, Kafka, "Kafka does not answer, or lacks a topic."},
		{p.letterWaiter, DeadLetters, "Refused records cannot be written to the dead-letter topic."},
		{p.schemaWaiter, Registry, "The schema registry does not give a schema that the next records need."},
		{p.rereadWaiter, Registry, "The schema registry does not give a schema that an open batch needs."},
	} {
		status.Errors[w.cause] += w.Failures()
		if problem := w.Problem(); problem != "" {
			status.HeldUp(Holdup{w.cause, w.summary, problem})
		}
	}
	if p.sifting.Load() {
		status.HeldUp(Holdup{ClickHouse, "ClickHouse has rejected some rows of a block.", siftingNotice})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.target != nil {
		for _, shard := range p.target.shards {
			s := shard.Status()
			if status.Shards = append(status.Shards, s); s.Waiting != "" {
				status.HeldUp(Holdup{ClickHouse, fmt.Sprintf("Shard %d %s.", s.Shard, s.Reason), fmt.Sprintf("shard %d: %s", s.Shard, s.Waiting)})
			}
		}
	}
	return status
}
