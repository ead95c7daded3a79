package ingest

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"time"

	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/fill"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/internal/registry"
)

// redirectGrace is how long a batch gets to finish before a new destination
// that could replay it takes over.
const redirectGrace = 2 * time.Second

var errRedirected = errors.New("the destination has changed")

// Destination is how records become rows and where those go. It is never
// changed once a pipeline has it.
type Destination struct {
	Plan *plan.Plan
	// Shards are in the cluster's order. The pipeline supplies Log and Metrics.
	Shards []deliver.Options
	// HasRows says that the table held rows when it was last looked at.
	HasRows bool
	// TableIDs tell this table from one of the same name in another cluster.
	TableIDs []string
	// CheckColumns, if set, fails if a column that Plan fills has been modified or dropped.
	// With strict it also fails if one has been added, or if that cannot be told.
	CheckColumns func(ctx context.Context, strict bool) error
	// Registry is where Plan finds the records' schemas, or nil.
	Registry *registry.Client
	Limits   fill.Limits
}

// fingerprint covers what decides a row's block in a batch of the first n
// shards, but for the weights, which the intent holds.
func (d *Destination) fingerprint(n int) uint64 {
	hash := fnv.New64a()
	_, _ = io.WriteString(hash, d.Plan.Routing(n))
	for _, shard := range d.Shards[:n] {
		_, _ = fmt.Fprintf(hash, "%q", fmt.Sprint(shard.Shard.Identity))
	}
	return hash.Sum64()
}

// canReplay reports whether d gives the same blocks as the destination that
// sealed a batch of n shards with the given fingerprint.
func (d *Destination) canReplay(n int, fingerprint uint64) bool {
	return n > 0 && n <= len(d.Shards) && d.fingerprint(n) == fingerprint
}

// succeeds reports whether d can replay the batches that earlier seals.
func (d *Destination) succeeds(earlier *Destination) bool {
	n := len(earlier.Shards)
	return d.canReplay(n, earlier.fingerprint(n))
}

// Redirect applies d from the next batch, without leaving the group. An open
// batch moves to d's replicas if d routes alike, and else finishes as it was sealed.
func (p *Pipeline) Redirect(d *Destination) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !d.succeeds(p.wanted) {
		p.former = p.wanted
	}
	p.wanted = d
	if t := p.term; t != nil {
		t.stopFilling(errRedirected)
		if d.succeeds(t.Destination) {
			time.AfterFunc(redirectGrace, func() { t.abort(errRedirected) })
		}
	}
}

// target is a Destination with its connections.
type target struct {
	*Destination
	shards []*deliver.Shard
}

func (p *Pipeline) newTarget(d *Destination) *target {
	t := &target{Destination: d}
	for _, options := range d.Shards {
		options.Log, options.Metrics = p.log, p.metrics.shards
		t.shards = append(t.shards, deliver.NewShard(options))
	}
	return t
}

func (t *target) close() {
	for _, shard := range t.shards {
		shard.Close()
	}
}

// adopt replaces the target, between terms.
func (p *Pipeline) adopt(d *Destination) {
	var next *target
	if d != nil {
		next = p.newTarget(d)
	}
	p.mu.Lock()
	previous := p.target
	p.target = next
	p.mu.Unlock()
	if previous != nil {
		previous.close()
	}
}
