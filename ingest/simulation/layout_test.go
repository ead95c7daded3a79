package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/chute-ingest/chute/ingest"
	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/internal/chconn"
	"github.com/chute-ingest/chute/internal/schema"
	"github.com/chute-ingest/chute/topology"
)

// layout is one version of the cluster's definition.
type layout struct {
	weights []uint32
	// writers has a bit for each replica with the write role.
	writers uint
	plan    *plan.Plan
}

func datacenter(i int) string { return fmt.Sprint("dc", i) }

// newLayout defines the cluster anew, over all the shards that exist.
func (w *world) newLayout(dice *rand.Rand) {
	l := layout{writers: 1 + dice.UintN(7)}
	for range w.shards {
		l.weights = append(l.weights, oneOf[uint32](dice, 0, 1, 1, 1, 2, 5))
	}
	l.weights[dice.IntN(len(l.weights))]++

	target := &schema.Target{
		Table: chconn.Table{Database: "db", Name: "events"}, Local: chconn.Table{Database: "db", Name: "events_local"}, Zone: time.UTC,
		Columns: []schema.Column{{Name: "id", Type: "UInt64", KeyType: "UInt64"}, {Name: "origin", Type: "String", KeyType: "String"}},
	}
	if len(w.shards) > 1 {
		target.Key = w.key
	}
	var err error
	if l.plan, err = plan.Compile(target, plan.Mapping{}); err != nil {
		panic(err)
	}
	w.layouts = append(w.layouts, l)
	w.history.add("the weights are %v, and the write replicas %03b", l.weights, l.writers)
}

// redirect changes the cluster. The instances learn of it one by one.
func (w *world) redirect(dice *rand.Rand) {
	switch {
	case w.rekeys && w.key == hashKey:
		w.key = randomKey
		w.note(newKey, w.key)
	case !w.rekeys && dice.IntN(3) == 0:
		w.addShard(w.shardKinds[0])
	}
	w.newLayout(dice)
	for _, p := range w.slots {
		w.after(w.lasting(between(dice, 0, 8*time.Second)), func() {
			w.history.add("%s is redirected", p.name)
			p.pipeline.Redirect(p.destination())
		})
	}
}

// destination is what the process would discover now.
func (p *process) destination() *ingest.Destination {
	w := p.world
	l := w.layouts[len(w.layouts)-1]
	d := &ingest.Destination{
		Plan: l.plan, Witnesses: []string{"the table"},
		HasRows: slices.ContainsFunc(w.broker.records, func(r *record) bool { return len(r.parts) > 0 }),
		Limits:  ingest.Limits{MaxWait: w.maxWait, MaxRows: w.maxRows, MaxBytes: 8 << 20, FetchBytes: 1 << 20},
	}
	for i, s := range w.shards {
		described := topology.Shard{Number: i + 1, Weight: l.weights[i], InternalReplication: s.replicated}
		for j, n := range s.nodes {
			role := topology.Read
			if l.writers>>j&1 == 1 {
				role = topology.Write
			}
			described.Replicas = append(described.Replicas, topology.Replica{Address: n.address, Datacenter: datacenter((i + j) % w.datacenters), Role: role})
		}
		d.Shards = append(d.Shards, deliver.Options{
			Shard: described, Datacenter: p.datacenter, Dial: s.dialer(p),
			Replicated: s.replicated, Copies: s.replicas, MinCopies: w.minCopies, Window: time.Hour,
		})
	}
	return d
}
