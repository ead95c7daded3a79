package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/ingest/stage"
	"github.com/chute-ingest/chute/sharding"
)

// shownReasons is how many reasons for refusal a finding lists.
const shownReasons = 8

// checkRecords judges the records, the key and the load. topics may be nil.
func (c *checker) checkRecords(ctx context.Context, topics *topicSample) {
	if topics == nil {
		topics = &topicSample{}
	}
	if err := c.destination.Plan.Decode.Prepare(ctx, append(slices.Concat(topics.runs...), topics.newest...)); err != nil {
		c.note(Fault, recordsSubject, "the pipeline would wait for a schema: %v", err)
		topics.runs, topics.newest = nil, nil
	}
	router, err := c.newRouter(c.destination.Plan)
	if err == nil {
		err = c.checkSample(router, topics.runs)
	}
	if err == nil {
		err = c.checkFields(slices.Concat(topics.runs...))
	}
	if err == nil {
		err = c.checkLoad(router, topics)
	}
	if err != nil {
		c.note(Fault, tableSubject, "%v", err)
	}
}

// router takes sampled records through a plan, as one batch.
type router struct {
	*stage.Stage
	slots sharding.Slots
	now   time.Time
}

func (c *checker) newRouter(p *plan.Plan) (r *router, err error) {
	r = &router{now: time.Now()}
	weights := c.target.Cluster.Weights()
	if c.target.Key == "" {
		weights = []uint32{1}
	}
	if r.slots, err = sharding.NewSlots(weights); err == nil {
		r.Stage, err = stage.New(p)
	}
	return r, err
}

// each calls visit with every part of records that the stage holds at once.
func (r *router) each(records []*kgo.Record, visit func() error) error {
	for ; len(records) > 0; records = records[len(r.Records()):] {
		r.Decode(records)
		r.Route(r.now, r.slots)
		if err := visit(); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkSample(r *router, runs [][]*kgo.Record) error {
	sample := &Sample{}
	c.report.Sample = sample
	var key *keyObserver
	if p := c.destination.Plan; p.Key != nil {
		var err error
		if key, err = newKeyObserver(p, c.target.Cluster.Weights()); err != nil {
			return err
		}
	}
	for number, run := range runs {
		if err := r.each(run, func() error {
			sample.tally(r.Stage)
			if key == nil {
				return nil
			}
			return key.observe(r, number)
		}); err != nil {
			return err
		}
	}
	c.judgeRefusals(sample)
	if key != nil {
		for _, f := range key.judge(sample) {
			c.add(f)
		}
	}
	return nil
}

func (s *Sample) tally(staged *stage.Stage) {
	for _, shard := range staged.Shards() {
		if shard != batcher.Dropped {
			s.Rows++
		}
	}
	s.Filtered += staged.Count(len(staged.Records())).Filtered
	for i, r := range staged.Records() {
		if s.Records++; r.Value == nil {
			s.Tombstones++
		}
		refusal := staged.Refusals()[i]
		if refusal == nil {
			continue
		}
		at := slices.IndexFunc(s.Refusals, func(known *Refusal) bool { return known.Column == refusal.Column && known.Reason == refusal.Cause })
		if at < 0 {
			at = len(s.Refusals)
			s.Refusals = append(s.Refusals, &Refusal{Column: refusal.Column, Reason: refusal.Cause, Topic: r.Topic, Partition: r.Partition, Offset: r.Offset})
		}
		s.Refusals[at].Records++
		s.Refused++
	}
}

func (c *checker) judgeRefusals(s *Sample) {
	if s.Records == 0 {
		c.note(Skipped, recordsSubject, "no record was sampled")
		return
	}
	if s.Filtered > 0 {
		c.note(OK, recordsSubject, "%s of the sampled records leave no row, as the filter drops them or they hold none", percent(float64(s.Filtered)/float64(s.Records)))
	}
	if s.Refused == 0 {
		c.note(OK, recordsSubject, "the sample of %s gives %s, and none is refused", count(s.Records, "record"), count(s.Rows, "row"))
		return
	}
	slices.SortStableFunc(s.Refusals, func(a, b *Refusal) int { return b.Records - a.Records })
	f := Finding{Level: Advice, Subject: recordsSubject, Message: fmt.Sprintf("%d of %s sampled (%s) would go to the dead letters; `chute explain` shows one",
		s.Refused, count(s.Records, "record"), percent(float64(s.Refused)/float64(s.Records)))}
	for _, r := range s.Refusals[:min(len(s.Refusals), shownReasons)] {
		reason := r.Reason
		if r.Column != "" {
			reason = "column " + r.Column + ": " + reason
		}
		f.Details = append(f.Details, fmt.Sprintf("%s: %s (%s/%d, offset %d)", count(r.Records, "record"), reason, r.Topic, r.Partition, r.Offset))
	}
	if more := len(s.Refusals) - shownReasons; more > 0 {
		f.Details = append(f.Details, count(more, "more reason")+", which --json lists")
	}
	c.add(f)
}
