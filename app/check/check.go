// Package check finds out what `chute run` would meet, and advises on the
// sharding keys. It writes nothing, and goes on after any fault.
package check

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chute-ingest/chute/ingest"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/topology/catalog"
)

// pipelinesAtOnce bounds the samples in memory and the connections to a node.
const pipelinesAtOnce = 4

// Pipeline is a pipeline as `chute run` would start it.
type Pipeline struct {
	Discovery catalog.Options
	Kafka     kafka.Options
	Ingest    ingest.Options
	// Settings are the user's, for every INSERT.
	Settings map[string]string
	// NeededWindow is how long the tables must remember a token, or 0.
	NeededWindow time.Duration
	// Topics returns the topics to read, which a pattern leaves out of Kafka and Ingest.
	Topics func(ctx context.Context) ([]string, error)
	// Resolve makes run's checks at start. Where lenient, it leaves out those that
	// do not bear on how a record is decoded and placed.
	Resolve func(ctx context.Context, lenient bool) (*catalog.Target, *ingest.Destination, error)
}

// Run checks the pipelines, on a sample of about sampleSize records each.
func Run(ctx context.Context, pipelines []Pipeline, sampleSize int) *Report {
	report := &Report{OK: true, Joins: []Join{}}
	checkers := make([]*checker, len(pipelines))
	var group errgroup.Group
	group.SetLimit(pipelinesAtOnce)
	for i, p := range pipelines {
		c := &checker{Pipeline: p, report: &PipelineReport{Name: p.Ingest.Name, Topics: []string{}, Table: p.Discovery.Table}}
		checkers[i], report.Pipelines = c, append(report.Pipelines, c.report)
		group.Go(func() error { c.run(ctx, sampleSize); return nil })
	}
	_ = group.Wait() // faults are findings

	var tables []*catalog.Target
	for _, c := range checkers {
		report.OK = report.OK && c.report.count(Fault) == 0
		if c.target == nil || slices.ContainsFunc(tables, func(t *catalog.Target) bool { return t.Table == c.target.Table }) {
			continue
		}
		for _, earlier := range tables {
			report.Joins = append(report.Joins, judgeJoin(earlier, c.target))
		}
		tables = append(tables, c.target)
	}
	return report
}

// checker checks one pipeline.
type checker struct {
	Pipeline
	// target and destination are nil if not even a lenient Resolve succeeds.
	target      *catalog.Target
	destination *ingest.Destination
	// startable says that the strict one has.
	startable bool
	// deniedInput says that a server has refused input() for want of inputGrant.
	deniedInput bool

	mu     sync.Mutex // guards report.Findings
	report *PipelineReport
}

func (c *checker) run(ctx context.Context, sampleSize int) {
	var topics *topicSample
	var group sync.WaitGroup
	group.Go(func() { topics = c.checkKafka(ctx, sampleSize) })
	c.resolve(ctx)
	c.checkProtection()
	c.checkRegistry(ctx)
	if inspection, err := catalog.Inspect(ctx, c.Discovery); err == nil { // Resolve has reported the same error
		c.checkNodes(ctx, inspection)
		c.checkStores(inspection)
	}
	group.Wait()

	if topics != nil {
		defer topics.client.Close()
		c.checkGroup(ctx, topics)
	}
	if c.target != nil {
		c.checkRecords(ctx, topics)
	}
	slices.SortStableFunc(c.report.Findings, func(a, b Finding) int { return a.Subject.rank() - b.Subject.rank() })
}

func (c *checker) resolve(ctx context.Context) {
	var err error
	c.target, c.destination, err = c.Resolve(ctx, false)
	if c.startable = err == nil; !c.startable {
		c.deniedInput = chconn.LacksGrant(err) && strings.Contains(err.Error(), inputGrant)
		c.note(Fault, tableSubject, "%v", err)
		if c.target, c.destination, err = c.Resolve(ctx, true); err != nil {
			c.note(Fault, tableSubject, "%v", err)
			c.note(Skipped, recordsSubject, "the records, the key and the load cannot be judged until the table is usable")
			return
		}
	}
	t := c.target
	c.report.Table, c.report.Key = t.Table.String(), t.Key
	c.note(OK, tableSubject, "%s; the nodes that answered agree on its %s", describeTarget(t), count(len(t.Columns), "column"))
	if t.Key != "" {
		c.note(OK, paritySubject, "chute and %s compute %s alike for made-up rows with edge values", t.Nodes[0].Replica.Address, t.Key)
	}
}

func describeTarget(t *catalog.Target) string {
	switch shards := count(len(t.Cluster.Shards), "shard"); {
	case t.Broadcast:
		return t.Table.String() + " is copied to the " + shards + " of cluster " + t.Cluster.Name
	case t.Table == t.Local:
		return t.Table.String() + " is written directly"
	default:
		return t.Table.String() + " leads to " + t.Local.String() + " on " + shards + " of cluster " + t.Cluster.Name
	}
}
