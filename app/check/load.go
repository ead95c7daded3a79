package check

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher"
	"github.com/chute-ingest/chute/ingest/fill"
)

// manyParts is the rate a second, for one table and shard, above which merges and Keeper begin to fall behind.
const manyParts = 2

// batchSample is what the newest records say of a batch.
type batchSample struct {
	records, rows, bytes int
	// shards has an entry for each row of the records, dropped or not.
	shards []uint16
}

func (c *checker) checkLoad(r *router, topics *topicSample) error {
	limits := c.destination.Limits
	records := lastBatch(topics.newest, limits)
	batch := batchSample{records: len(records)}
	if err := r.each(records, func() error {
		kept := len(slices.DeleteFunc(slices.Clone(r.Shards()), func(shard uint16) bool { return shard == batcher.Dropped }))
		batch.rows, batch.bytes = batch.rows+kept, batch.bytes+r.Block().Size()*kept/max(len(r.Shards()), 1)
		batch.shards = append(batch.shards, r.Shards()...)
		return nil
	}); err != nil {
		return err
	}
	load := &Load{RecordsPerSecond: topics.rate, InsertsPerSecond: batch.insertRate(topics.rate, limits)}
	var unknown error
	load.PartitionsPerBlock, unknown = c.partitionsPerBlock(records, batch.shards)
	load.PartsPerSecond = load.InsertsPerSecond * float64(load.PartitionsPerBlock)
	c.report.Load = load
	c.judgeParts(load, unknown)
	c.judgeWindow(load)
	return nil
}

// lastBatch returns those of the newest records that one batch would hold.
func lastBatch(newest []*kgo.Record, limits fill.Limits) []*kgo.Record {
	newest = newest[max(len(newest)-limits.MaxRows, 0):]
	return newest[max(slices.IndexFunc(newest, func(r *kgo.Record) bool {
		return newest[len(newest)-1].Timestamp.Sub(r.Timestamp) <= limits.MaxWait
	}), 0):]
}

// insertRate is one a max_wait, as the topic may get busier, or more if batches fill sooner.
func (b batchSample) insertRate(recordRate float64, limits fill.Limits) float64 {
	rate := 1 / limits.MaxWait.Seconds()
	if b.records == 0 {
		return max(rate, recordRate/float64(limits.MaxRows))
	}
	perRecord := max(float64(b.rows)/float64(limits.MaxRows), float64(b.bytes)/float64(limits.MaxBytes)) / float64(b.records)
	return max(rate, recordRate*perRecord)
}

// partitionsPerBlock returns the most table partitions that the records span on one shard: at least 1, also with an error.
func (c *checker) partitionsPerBlock(records []*kgo.Record, shards []uint16) (int, error) {
	if c.target.PartitionKey == "" {
		return 1, nil
	}
	byPartition, err := c.destination.Plan.ByPartition()
	if err != nil {
		return 1, err
	}
	r, err := c.newRouter(byPartition)
	if err != nil {
		return 1, err
	}
	type part struct {
		shard     uint16
		partition uint64
	}
	parts, byShard, most := map[part]bool{}, map[uint16]int{}, 1
	err = r.each(records, func() error {
		for row, partition := range r.Keys(r.now) {
			if p := (part{shards[row], partition}); p.shard != batcher.Dropped && r.Shards()[row] != batcher.Dropped && !parts[p] {
				parts[p] = true
				byShard[p.shard]++
				most = max(most, byShard[p.shard])
			}
		}
		shards = shards[r.Block().Rows():]
		return nil
	})
	return most, err
}

func (c *checker) judgeParts(load *Load, unknown error) {
	f := Finding{Level: OK, Subject: partsSubject, Message: fmt.Sprintf("about %s a second on a shard, for each instance: an insert every %s s (%s records a second lately), into %s",
		rounded(load.PartsPerSecond), rounded(1/load.InsertsPerSecond), rounded(load.RecordsPerSecond), count(load.PartitionsPerBlock, "table partition"))}
	if unknown != nil {
		f.Message += fmt.Sprintf(" or more, as chute cannot evaluate PARTITION BY %s", c.target.PartitionKey)
	}
	if load.PartsPerSecond > manyParts {
		remedy := "raise batch.max_wait"
		if load.InsertsPerSecond > 1/c.destination.Limits.MaxWait.Seconds() {
			remedy = "batches fill early, so raise batch.max_rows, batch.max_bytes or memory_limit"
		}
		if load.PartitionsPerBlock > 1 {
			remedy += ", or choose a coarser PARTITION BY"
		}
		f.Level, f.Message = Advice, f.Message+". Merges may fall behind: "+remedy
	}
	c.add(f)
}

func (c *checker) judgeWindow(load *Load) {
	window, parts := time.Duration(math.MaxInt64), 0
	for _, tables := range c.target.Shards {
		if own := tables.Window(time.Duration(float64(time.Second) / load.PartsPerSecond)); own < window {
			window, parts = own, tables.WindowParts
		}
	}
	load.WindowSeconds = math.Round(window.Seconds())
	fact := fmt.Sprintf("at that rate the tables remember an insert for %s s (they keep %s); a replay after a crash needs %.0f s",
		humanize.Commaf(load.WindowSeconds), count(parts, "token"), c.NeededWindow.Seconds())
	switch {
	case c.NeededWindow == 0:
		c.note(OK, windowSubject, "with delivery: at_least_once, no deduplication window is needed")
	case window >= c.NeededWindow:
		c.note(OK, windowSubject, "%s", fact)
	case c.startable: // else the table has a fault, which comes first
		c.note(Advice, windowSubject, "%s: a replay could be stored twice. Raise the deduplication window to %.0f parts or more, or write fewer parts",
			fact, math.Ceil(10*c.NeededWindow.Seconds()*load.PartsPerSecond))
	}
}
